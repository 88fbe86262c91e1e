"""What is kept on the disk, and users' tables.

disk.py      files and folders that appear whole or not at all
database.py  a versioned SQLite file that keeps what it has acknowledged
ledger.py    one study's record in such a file; readings.py holds its curves
changes.py   what may happen to a run; past_runs.py adds a table's runs, and spec_changes.py the spec
uploads.py   measurements as they arrive and leave
cube.py      the measurements as a zarr cube, built from the ledger; editions.py replaces it under its readers
archive.py   the file format of fitted estimators
tables/      reading and writing users' tables
"""
