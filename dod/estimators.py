"""What the scikit-learn estimators in `surrogates` and `pls` share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from dod.arrays import Array
from dod.errors import InputError


def checked(estimator: BaseEstimator, *data: Any, **options: Any) -> Any:
    """scikit-learn's check of X, or of X and y, with its complaint as an `InputError`."""
    try:
        return validate_data(estimator, *data, dtype=np.float64, **options)
    except ValueError as error:
        raise InputError(str(error)) from error


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level is a probability between 0 and 1, such as 0.95, not {level}.")


def finite_table(X: Any) -> Array:
    """X as (rows, inputs), checked as for an estimator."""
    return checked(BaseEstimator(), X)
