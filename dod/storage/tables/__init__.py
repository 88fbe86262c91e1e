"""The one reader of users' tables, and the writer of ours.

A file is read in three steps:

1. `sources` (with `delimited` and `workbook`) turns a path or an `upload` into a `grid` for each sheet.
2. `outline` finds the `headers` and `cells` reads the numbers, which makes a `table`.
3. `layouts` and `wide` cut tables into `pieces`, whose `measurements` and `settings` make `runs`.
   `roles` says which columns to look for, and `times` and `units` convert them.

Without a spec, `guessing` finds the roles and `inference` writes one. `single` reads one run's curves, or a
list of conditions. `limits` bounds each step, and `notes` tell the user what it did.

`exports` lays a study out as a table, and `writing` makes a file of any table.
"""

import lazy_loader

# The names in __init__.pyi load on first use: a server passes an `Upload` on without pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
