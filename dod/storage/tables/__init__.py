"""The one reader of users' tables, and the writer of ours.

Reading takes three steps, and each has a folder that uses only those before it:

files/      a file of any format becomes a `Grid` of cells for each sheet
sheets/     a grid becomes a `Table`, with headers, numbers and units
runs/       tables in any layout become runs, and imply a study

All three share headers.py, units.py, limits.py and notes.py.

exports.py  a study as a table
writing.py  any table as a file
"""

import lazy_loader

# The names in __init__.pyi load on first use: a server passes an `Upload` on without pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
