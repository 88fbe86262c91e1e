"""How close predictions come to measurements."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from dod.errors import InputError


class Accuracy(BaseModel):
    """A figure that is undefined, such as R² of a constant, is null."""

    rows: int
    r2: float | None
    rmse: float | None
    rmae: float | None = Field(description="The largest absolute error over the measurements' sd")
    mre: float | None = Field(description="The mean of |error / measurement|, over non-zero measurements")


def measure(measured: ArrayLike, predicted: ArrayLike) -> Accuracy:
    y, guess = np.asarray(measured, dtype=float), np.asarray(predicted, dtype=float)
    if y.ndim != 1 or y.shape != guess.shape or not len(y):
        raise InputError(
            f"Cannot compare values of shapes {y.shape} and {guess.shape}. Give one of each a row."
        )
    errors, varies = np.abs(guess - y), y.min() < y.max()
    with np.errstate(all="ignore"):
        figures = {
            "r2": 1 - np.mean(errors**2) / y.var() if varies else np.nan,
            "rmse": np.sqrt(np.mean(errors**2)),
            "rmae": errors.max() / y.std(ddof=1) if varies else np.nan,
            "mre": np.mean(errors[y != 0] / np.abs(y[y != 0])) if y.any() else np.nan,
        }
    return Accuracy(
        rows=len(y), **{name: float(v) if np.isfinite(v) else None for name, v in figures.items()}
    )
