"""From tables to runs.

reading.py       the way in: `read_runs`; single.py reads one run's curves, or a list of conditions
roles.py         which columns to look for; guessing.py chooses them where no study does
layouts.py       with wide.py, cuts each layout into pieces.py: rows that know their run
gathering.py     runs from pieces: their curves by measurements.py, their conditions by settings.py
account.py       tells the user how the columns were taken
inference.py     the study that the runs imply
"""
