"""exp, log and sin as plain arithmetic, to about 1e-13, for arguments that are known to be in range.

The C library's take one number a call and were most of a search's time. These compile to vector instructions.
"""

from math import factorial
from typing import Any

import numpy as np
from numba import njit

# Nothing compiled in this package allocates, so it does without reference counting (_nrt), which is slow.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "_nrt": False}
_NOT_FROM_PYTHON: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # compiles sooner
compiled = njit(**OPTIONS, **_NOT_FROM_PYTHON)

# Taylor series, highest power first.
_EXP = np.array([1 / factorial(k) for k in range(11, -1, -1)])
_SIN = np.array([(-1) ** k / factorial(2 * k + 1) for k in range(8, -1, -1)])
_ATANH = np.array([1 / (2 * k + 1) for k in range(7, -1, -1)])
_LN2 = float(np.log(2))
_ROOT_HALF = int(np.float64(np.sqrt(0.5)).view(np.int64))


@compiled
def exp(x: float) -> float:
    """2 ** k * exp(r), with the power of two written straight into a float's exponent."""
    x = max(x, -700.0)
    k = np.floor(x * (1 / _LN2) + 0.5)
    r, total = x - k * _LN2, 0.0
    for i in range(len(_EXP)):
        total = total * r + _EXP[i]
    return total * np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)


@compiled
def log(x: float) -> float:
    """k log 2 + log m, with m between the roots of a half and of two. About -709 at zero."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _ROOT_HALF) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    s, total = (m - 1) / (m + 1), 0.0
    for i in range(len(_ATANH)):
        total = total * (s * s) + _ATANH[i]
    return np.int32(k) * _LN2 + 2 * s * total


@compiled
def sin(x: float) -> float:
    """Plus or minus sin(r), with r within a quarter turn of zero."""
    k = np.floor(x * (1 / np.pi) + 0.5)
    r, total = x - k * np.pi, 0.0
    for i in range(len(_SIN)):
        total = total * (r * r) + _SIN[i]
    return r * total * (1 - 2 * (k - 2 * np.floor(k / 2)))
