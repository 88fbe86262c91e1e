"""What the scikit-learn estimators in `surrogates` and `pls` share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from dod.errors import InputError


def checked(estimator: BaseEstimator, *data: Any, **options: Any) -> Any:
    """scikit-learn's check of X, or of X and y, with its complaint as an `InputError`."""
    try:
        return validate_data(estimator, *data, dtype=np.float64, **options)
    except ValueError as error:
        raise InputError(str(error)) from error
