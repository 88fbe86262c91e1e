"""When to take a run's samples.

Even times are the default, since curves that share their times are the easiest to compare. A run gets times
of its own where the model sees something early or sudden, which even times would miss.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dod.arrays import Array
from dod.planning.features import mean, time_weights, value_at
from dod.spec import Spec

if TYPE_CHECKING:
    from dod.models import Model
    from dod.models.response import ResponseModel

GRID = np.linspace(0, 1, 41) ** 1.5  # shares of the batch; most reactions are fastest at first
MOST_CHOSEN = 10  # beyond these, samples go into the widest gaps
MOST_RESPONSES = 12
SUDDEN = 0.17  # the curve error of joining even samples by straight lines, from which times are chosen
SURPRISE = 1.0  # times the model's variance: shapes that it has not seen, which only samples there can show


def sample_times(spec: Spec, model: "Model | None", x: Array, needed: Sequence[float]) -> list[list[float]]:
    """For each point: the study's list, or its count of times, which include the `needed` if they fit."""
    count, end = spec.time.samples, spec.time.end
    if isinstance(count, list):
        return [count] * len(x)
    fixed = sorted({end, *needed} if len(needed) <= count // 2 else {end})
    even, times = _with(_even(count) * end, fixed), _with(GRID * end, fixed)
    responses = list(model.responses.values())[:MOST_RESPONSES] if model else []
    if count <= len(fixed) or all(_missed_between(even, r, x, times) < SUDDEN for r in responses):
        return [_tidy(even, fixed, end)] * len(x)
    covariance, noise = (
        np.stack(part, 1) for part in zip(*(_doubt(r, x, times) for r in responses), strict=True)
    )
    start = np.searchsorted(times, fixed).tolist()
    chosen = (
        _most_telling(*point, times, start, min(count, MOST_CHOSEN))
        for point in zip(covariance, noise, strict=True)
    )
    return [_tidy(_filled(times[rows], count), fixed, end) for rows in chosen]


def _even(count: int) -> Array:
    """Shares of the batch. With very few, none is spent on the start."""
    return np.linspace(0, 1, count + (count < 4))[-count:]


def _missed_between(samples: Array, response: "ResponseModel", x: Array, times: Array) -> float:
    """The curve error of straight lines through the predicted curves at these sample times."""
    curves = response.link.forward(response.mean(x, np.concatenate([samples, times])))
    misses = value_at(samples, curves[:, : len(samples)], times) - curves[:, len(samples) :]
    return float(np.sqrt(mean(times, misses**2).mean())) / response.spread


def _with(times: Array, fixed: Sequence[float]) -> Array:
    """`times`, with the nearest one moved to each of `fixed`."""
    for time in fixed:
        times = np.delete(times, np.abs(times - time).argmin()) if len(times) else times
    return np.union1d(times, fixed)


def _doubt(response: "ResponseModel", x: Array, times: Array) -> tuple[Array, Array]:
    """The covariance (n, m, m) of a new run's curve and its assay noise (n, m), in units of the spread."""
    noise = response.noise_variance(x, times)
    covariance = response.curve_covariance(x, times) + response.run_covariance(x, times)
    covariance = covariance - noise[..., None] * np.eye(len(times))
    size = np.diagonal(covariance, axis1=1, axis2=2) @ time_weights(times) / times[-1]
    clock = (times / times[-1]) ** 0.75
    apart = 6 * np.abs(clock[:, None] - clock)
    covariance = covariance + SURPRISE * size[:, None, None] * (1 + apart) * np.exp(-apart)
    return covariance / response.spread**2, noise / response.spread**2 + 1e-10


def _most_telling(covariance: Array, noise: Array, times: Array, fixed: list[int], count: int) -> list[int]:
    """The rows of `times` that leave least of `covariance` (responses, m, m): greedily, then by swaps."""
    weights = time_weights(times)

    def best_beside(rows: list[int]) -> int:
        seen = covariance[:, rows]
        total = seen[:, :, rows] + noise[:, rows, None] * np.eye(len(rows))
        left = covariance - seen.mT @ np.linalg.solve(total, seen)
        gain = (left**2 @ weights / (np.diagonal(left, axis1=1, axis2=2).clip(0) + noise)).sum(axis=0)
        gain[rows] = -1
        return int(gain.argmax())

    free: list[int] = []
    while len(fixed) + len(free) < count:
        free.append(best_beside(fixed + free))
    for _ in range(len(free)):
        free = [*free[1:], best_beside(fixed + free[1:])]
    return sorted(fixed + free)


def _filled(times: Array, count: int) -> Array:
    """`count` times: these, the start, and more at even steps within the gaps, the widest first."""
    if count <= len(times):
        return times
    times = np.union1d(times, [0])
    gaps = np.diff(times)
    pieces = 1 + np.floor(gaps / times[-1] * (count - len(times))).astype(int)
    while pieces.sum() + 1 < count:
        pieces[(gaps / pieces).argmax()] += 1
    return np.interp(np.arange(count), np.append(0, pieces.cumsum()), times)


def _tidy(times: Array, fixed: Sequence[float], end: float) -> list[float]:
    """Rounded as far as keeps them apart, for someone with a clock."""
    step = min(end / 25, np.diff(times).min(initial=end) / 3)
    return [time if time in fixed else round(time, -int(np.floor(np.log10(step)))) for time in times.tolist()]
