"""JSON replies, and files."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import FileResponse, JSONResponse
from starlette.background import BackgroundTask

from dod.storage.disk import storage_errors
from dod_api.encoding import to_json

BYTES = "application/octet-stream"
A_FILE: dict[str, Any] = {"response_class": FileResponse, "responses": {200: {"content": {BYTES: {}}}}}


class JsonWithoutNaN(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json(content)


class Encoded(Response):
    """JSON that the engine has already written, since encoding a large reply here would hold up uploads."""

    media_type = "application/json"


def download(content: bytes, name: str, media_type: str) -> Response:
    """A file for a browser to save under `name`."""
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, media_type=media_type, headers=headers)


def made_file(make: Callable[[Path], Path], inside: Path) -> FileResponse:
    """A file too large for memory. `make` writes it into a scratch folder, which goes once it is sent."""
    with storage_errors(inside):
        scratch = TemporaryDirectory(prefix=".download-", dir=inside)
        file = make(Path(scratch.name))
    return FileResponse(
        file, filename=file.name, media_type=BYTES, background=BackgroundTask(scratch.cleanup)
    )
