"""Random curves from the model, on which goals and specifications are worked out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dod.arrays import Array
from dod.planning.features import value_at

if TYPE_CHECKING:
    from dod.models import Model

ROUGH = np.array([0, 0.08, 0.2, 0.35, 0.5, 0.65, 0.82, 1])  # shares of the batch


@dataclass(frozen=True)
class Draws:
    """Unless `joint`, every point gets the same random numbers, so outcomes change smoothly with it."""

    count: int
    rough: bool = False  # departures from the mean at a few times only, which is enough for a search
    joint: bool = False
    new_batch: bool = False  # with the variation from run to run

    def of(self, model: "Model", name: str, x: Array, times: Array, needed: Sequence[float]) -> Array:
        """(count, n, m). Even a rough draw is exact at those of `times` that are `needed`."""
        few = np.unique([np.abs(times - time).argmin() for time in (*ROUGH * times[-1], *needed)])
        if not self.rough or len(few) == len(times):
            return self._exact(model, name, x, times)
        mean, declared = model.responses[name].mean(x, times), model.spec.responses[name]
        departures = self._exact(model, name, x, times[few]) - mean[:, few]
        low, high = declared.low, declared.high
        curves = mean + _joined(departures, times[few], times)
        return curves.clip(-np.inf if low is None else low, np.inf if high is None else high)

    def only_at(self, model: "Model", name: str, x: Array, times: Array, read: Sequence[float]) -> Array:
        """(count, n, m) for a curve that is only `read` at a few times: straight lines between those."""
        return _joined(self._exact(model, name, x, np.array(read)), np.array(read), times)

    def _exact(self, model: "Model", name: str, x: Array, times: Array) -> Array:
        response, seed = model.responses[name], list(model.responses).index(name)
        if self.joint:
            return response.joint_draws(x, times, self.count, seed)
        return response.draws(x, times, self.count, seed, self.new_batch)


def _joined(values: Array, known: Array, times: Array) -> Array:
    """`values` (..., k) at the `known` times, interpolated to `times`."""
    return values @ value_at(known, np.eye(len(known)), times)
