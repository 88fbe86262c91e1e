"""Surrogate models as scikit-learn estimators on plain arrays, and the genetic search that tunes them.

base.py     what most estimators share; names.py has their short names
kriging.py  a thin face over gaussian/, whose numerics the curve models use directly
genetic/    the one genetic algorithm, and GeneticSearchCV
gep/        the search for a formula, which uses that algorithm too

Every other module is one estimator.
"""

import lazy_loader

# The names in __init__.pyi load on first use: curve models use gaussian/ without scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
