"""What is believed of each unknown constant before the fit."""

import math
from typing import NamedTuple, Self

from dod.kinetics.calibration.magnitudes import Magnitude
from dod.kinetics.system import Fitted

USUAL_ENERGY, ENERGY_SPREAD = 60.0, 30.0  # kJ/mol
LOG_SPREAD = {"rate": 3.0, "concentration": 3.0, "other": 4.0}
OPEN = Magnitude(math.nan, 0.0)  # not worked out yet


class Prior(NamedTuple):
    """A normal distribution of a constant, or of its logarithm, on which scale the other fields are too."""

    logarithmic: bool
    mean: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, fitted: Fitted, magnitude: Magnitude = OPEN) -> Self:
        """The mean is `magnitude` unless the user's guess or bounds give one, or it is an energy."""
        guess, low, high = fitted.given.guess, fitted.given.low or 0.0, fitted.given.high
        high = math.inf if high is None else high
        logarithmic = fitted.role != "energy" and low >= 0 and guess != 0
        if logarithmic:
            mean = math.log(guess or magnitude.size)
            spread = math.hypot(LOG_SPREAD[fitted.role], magnitude.doubt)
            low, high = math.log(low) if low else -math.inf, math.log(high)
        elif fitted.role == "energy":
            mean, spread = USUAL_ENERGY if guess is None else guess, ENERGY_SPREAD
        else:
            mean = max(low, 0.0) if guess is None else guess
            spread = 2 * (mean - low) or 1.0
        if math.isfinite(high - low):
            mean, spread = (low + high) / 2 if guess is None else mean, (high - low) / 2
        return cls(logarithmic, min(max(mean, low), high), spread, low, high)

    @property
    def centre(self) -> float:
        """In the constant's own unit."""
        return math.exp(self.mean) if self.logarithmic else self.mean
