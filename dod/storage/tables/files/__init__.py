"""From a file's bytes to cells. The content decides the format, not the file's name.

upload.py     a file's name and bytes
delimited.py  CSV and other text
packed.py     workbooks and Parquet, which unpacking.py opens in a process of its own
grid.py       what comes of either: the cells of one sheet, as text
"""
