"""What matters when: Sobol indices of the predicted curves over time, and each factor's average effect."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dod.arrays import Array
from dod.designs.space_filling import sobol
from dod.errors import LimitError
from dod.parallel import one_thread, report
from dod.planning.features import time_weights
from dod.records.decisions import Influence, Sensitivity
from dod.spec import Region, Spec

if TYPE_CHECKING:
    from dod.models import Model, ResponseModel

PAIRS = 1024
BACKGROUND = 128  # points that an effect is averaged over
SETTINGS = 5
MOST_TIMES = 1000


def sensitivity(spec: Spec, model: "Model", times: Any = None) -> Sensitivity:
    """Over uniform conditions. All the knots of a profile count as one factor."""
    grid, region = model.checked_times(times), spec.region
    if len(grid) > MOST_TIMES:
        raise LimitError(f"Sensitivity takes at most {MOST_TIMES:,} times, not {len(grid):,}.")
    first, second = _pairs(region, np.random.default_rng(spec.seed))
    responses: dict[str, dict[str, Influence]] = {}
    spread = {}
    with one_thread():
        for name, response in model.responses.items():
            report("sensitivity", len(responses), len(model.responses))
            curves = np.array([response.mean(first, grid), response.mean(second, grid)])
            spread[name] = curves.std(axis=(0, 1)).tolist()
            responses[name] = {
                factor: _influence(region, factor, response, first, second, curves, grid)
                for factor in spec.factors
            }
    return Sensitivity(
        times=grid.tolist(), responses=responses, spread=spread, message=_in_words(spec, responses)
    )


def _pairs(region: Region, rng: np.random.Generator) -> tuple[Array, Array]:
    """Two independent sets of points: halves of one Sobol sequence, wherever those are feasible."""
    halves = []
    for half in np.hsplit(sobol(PAIRS, 2 * region.size, rng), 2):
        x = region.snap(half)
        usable = region.feasible(x) & (not region.profiles or np.isclose(x, half).all(axis=1))
        halves.append(np.where(usable[:, None], x, rng.permutation(region.sample(PAIRS, rng))))
    return halves[0], halves[1]


def _influence(
    region: Region,
    name: str,
    response: "ResponseModel",
    first: Array,
    second: Array,
    curves: Array,
    times: Array,
) -> Influence:
    """Saltelli's estimator of the first-order index and Jansen's of the total. `curves` is (2, pairs, m)."""
    mixed, usable = _with_setting(region, name, first, second[:, region.columns[name]])
    change = response.mean(mixed, times) - curves[0, usable]
    variance = curves.var(axis=(0, 1))
    # Where the curves hardly differ, as at a common start, the shares would be of the model's own wobble.
    wobble = np.maximum(response.variance(first[:16], times).mean(axis=0) / 4, 1e-3 * variance.max())
    scale = np.where(variance > wobble, variance, np.inf) * max(len(change), 1)
    total = ((change**2).sum(axis=0) / 2 / scale).clip(0, 1)
    alone = (((curves[1, usable] - curves.mean(axis=(0, 1))) * change).sum(axis=0) / scale).clip(0, total)
    weights = variance * (time_weights(np.sort(times))[times.argsort().argsort()] if np.ptp(times) else 1)
    settings, effect = _effect(region, name, response, first[:BACKGROUND], times)
    return Influence(
        first_order=alone.tolist(),
        total=total.tolist(),
        overall=total @ weights / (weights.sum() or 1),
        settings=settings,
        effect=effect,
    )


def _effect(
    region: Region, name: str, response: "ResponseModel", others: Array, times: Array
) -> tuple[list[Any], list[list[float]]]:
    """Settings from low to high, with a profile held level, and the mean curve at each."""
    factor = region.factors[name]
    count = len(factor.levels) if factor.levels else min(factor.choices or SETTINGS, SETTINGS)
    codes = np.repeat(factor.snap(np.linspace(0, 1, count)[:, None]), factor.width, axis=1)
    if factor.profile == "legendre":
        codes[:, 1:] = 0.5
    settings, effect = [], []
    for code in codes:
        x, _ = _with_setting(region, name, others, code)
        if len(x := x[np.isclose(x[:, region.columns[name]], code).all(axis=1)]):
            settings += factor.settings(factor.clean(code[None]))
            effect.append(response.mean(x, times).mean(axis=0).tolist())
    return settings, effect


def _with_setting(region: Region, name: str, x: Array, codes: Array) -> tuple[Array, Array]:
    """The points with one factor changed and the constraints restored, where they can be; and which."""
    changed = x.copy()
    changed[:, region.columns[name]] = codes
    if codes.ndim == 1:
        changed = region.repair(changed, {name: region.decode(changed[0])[0][name]})
    else:
        changed = region.repair(changed)
    usable = region.feasible(changed)
    return changed[usable], usable


def _in_words(spec: Spec, responses: dict[str, dict[str, Influence]]) -> str:
    parts = []
    for name, factors in responses.items():
        ranked = sorted(factors, key=lambda factor: -factors[factor].overall)[:3]
        shares = [f"{f} ({factors[f].overall:.0%})" for f in ranked if factors[f].overall >= 0.005]
        parts.append(f"{name} depends on {', '.join(shares) or 'no factor, as far as the runs show'}.")
    if spec.constraints:
        parts.append("Constraints tie factors together, so their shares are approximate.")
    return " ".join(parts)
