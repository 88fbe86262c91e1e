"""From cells to typed tables.

reading.py  the way in: `read_table` and `read_sheets`
outline.py  where the header and the rows are; blocks.py parts tables that are stacked on one sheet
cells.py    numbers as people spell them; times.py does the same for times
table.py    what comes of it: a DataFrame that can still say where each cell came from
"""
