"""The mean of a few fitted models, whose errors partly cancel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dod.arrays import Array


@dataclass(frozen=True)
class Average:
    members: list[Any]

    def predict(self, x: Array) -> Array:
        return np.mean([member.predict(x) for member in self.members], axis=0)
