"""One reading at a time: live.py answers, uploads.py checks what is sent, and stream.py keeps it."""
