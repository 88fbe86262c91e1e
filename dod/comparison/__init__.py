"""Which model predicts a table, and how well: screening, splitting, ranking, and using the winner.

ranking.py      the face: `compare`, which takes settings.py and gives result.py
preparation.py  a table -> training and test rows, with columns.py, screening.py, selection.py and splits.py
contest.py      cross-validates the models of contenders.py and logarithms.py; average.py joins the leaders
accuracy.py     how close predictions come to measurements
predictor.py    the winner, which predicts from a table and can be saved
adaptive.py     a surrogate for a costly function, which needs no table
"""

import lazy_loader

# The names in __init__.pyi load on first use: the server reads results without scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
