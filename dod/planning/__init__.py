"""From a model to decisions. Nothing is imported here, since recording an upload loads this package.

Which runs next
    asking.py        hands out runs, one asker at a time; latest.py keeps the fitted model
    proposals.py     chooses them, by one of the next three; sampling.py gives their sample times
    start.py         before there is a model
    learning.py      to learn the curves
    seeking.py       to pursue a goal
    stopping.py      when enough is known
What the model advises
    optimum.py       the best recipe
    design_space.py  where the specifications hold; peeling.py finds the largest box (box.py) inside
    sensitivity.py   what matters when
    forecast.py      the rest of a running batch
What these share
    goal.py          a goal's formulas, which read the features.py of curves from draws.py
    outcomes.py      what those formulas give, and how good that is
    search.py        good points among those that may be run; hazard.py says which are likely to fail
"""
