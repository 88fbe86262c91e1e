"""The array type shared by the numerical code, and its way into JSON."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def with_nulls(values: Array) -> list[Any]:
    """Lists for JSON, with null for whatever is not finite."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
