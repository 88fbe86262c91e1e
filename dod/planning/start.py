"""The runs that come before there is a model."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from dod.arrays import Array
from dod.designs import classical, space_filling
from dod.planning.search import Search, keys, smoothed
from dod.spec import Factor, Spec

USUAL_SIZE = 8
EVEN_DESIGNS = {
    "space-filling": space_filling.space_filling,
    "latin-hypercube": space_filling.latin_hypercube,
    "sobol": space_filling.sobol,
}


def start_size(spec: Spec) -> int:
    if spec.design.start in EVEN_DESIGNS:
        return spec.design.size or max(USUAL_SIZE, spec.region.size + 1)
    return max(len(_classical_design(spec)), spec.design.size or 0)


def still_to_run(spec: Spec, search: Search, taken: Array, count: int) -> Array:
    """Up to `count` runs of the starting design.

    Any earlier run stands in for a space-filling one. A classical design is only whole with its own points.
    """
    region = spec.region
    if spec.design.start in EVEN_DESIGNS:
        size = start_size(spec) if len(taken) else max(start_size(spec), count)
        count = min(count, size - len(taken))
        if count <= 0:
            return taken[:0]
        x = _even_design(spec.design.start, size, region.size, spec.seed).copy()
        x = smoothed(region, x) if spec.goal else x
    else:
        x = _classical_design(spec)
        x = x[np.isclose(x, region.repair(x, search.pinned)).all(axis=1)]  # the others wait for their block
    x = search.allowed(x)
    return x[space_filling.farthest_first(region.features(x), region.features(taken), count)]


def fill_gaps(search: Search, taken: Array, count: int) -> Array:
    """Up to `count` points in the emptiest parts of the region."""
    x, features = search.pool(max(512, 4 * count)), search.region.features
    return x[space_filling.farthest_first(features(x), features(taken), count)]


def least_repeated(search: Search, taken: Array) -> Array:
    """(1, d): the point to run again when all have been run."""
    x = replace(search, avoid=frozenset()).pool(512)
    before = keys(taken)
    return x[[np.argmin([before.count(key) for key in keys(x)])]]


@lru_cache(maxsize=32)
def _even_design(kind: str, runs: int, columns: int, seed: int) -> Array:
    """Kept, since reactors ask for its runs one at a time."""
    return EVEN_DESIGNS[kind](runs, columns, np.random.default_rng(seed))


def _classical_design(spec: Spec) -> Array:
    """Moved onto the constraints. Named levels are crossed with the design, as they have no middle."""
    region, kind = spec.region, spec.design.start
    columns = [factor for factor in spec.factors.values() for _ in range(factor.width)]
    crossed = np.array([_is_crossed(factor, kind) for factor in columns])
    counts = [len(factor.levels or []) for factor, cross in zip(columns, crossed, strict=True) if cross]
    levels = classical.factorial(counts)
    size = spec.design.size and max(1, spec.design.size // len(levels))
    numeric = np.empty((1, 0)) if crossed.all() else _numeric_design(kind, int((~crossed).sum()), size)
    classical.check_size(len(levels) * len(numeric))
    x = np.empty((len(levels), len(numeric), region.size))
    x[..., crossed], x[..., ~crossed] = levels[:, None], numeric
    x = region.repair(x.reshape(-1, region.size))
    x = x[region.feasible(x)]
    return x[list(dict(zip(keys(x), range(len(x)), strict=True)).values())]


def _is_crossed(factor: Factor, kind: str) -> bool:
    if kind == "factorial":
        return bool(factor.levels)
    return factor.categorical and not (kind == "fractional" and factor.choices == 2)


def _numeric_design(kind: str, factors: int, size: int | None) -> Array:
    match kind:
        case "factorial":
            return classical.factorial([max(2, int((size or 0) ** (1 / factors) + 1e-9))] * factors)
        case "fractional":
            return classical.fractional(factors, size)
        case "box-behnken":
            return classical.box_behnken(factors)
    return classical.central_composite(factors, face_centred=kind == "face-centred")
