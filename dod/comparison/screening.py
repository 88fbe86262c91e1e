"""Finding gross errors in a table, such as a slipped decimal point, and leaving its honest extremes alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVR

from dod.arrays import Array
from dod.designs.folds import held_out, make_folds, thin
from dod.estimators import checked
from dod.scaling import standardised
from dod.surrogates.kriging import Kriging

_MIN_ROWS = 20  # fewer cannot tell an error from a feature
_MAX_SHARE = 0.1  # more suspects than this are a second regime, not errors
_NEIGHBOURS = 8
_SIGMAS = 6.0
_LENIENT_SIGMAS = 4.0  # for the checks that can only clear a suspect
_FLOOR = 0.15  # of the target's spread: on exact data, a miss of a few of these is the guess's fault
_OVERSHOOT = 7.0  # times its guess, from the median; a slipped decimal point gives ten or more
_SKEW, _TAILS = 1.5, 2.5  # ratios of quantile ranges, which are 1 and 1.9 for a normal distribution
_GAP = 1.6  # the mildest outlier must be this many times further out than the wildest good row


@dataclass(frozen=True)
class Outlier:
    row: int  # counted from 0
    column: int | None  # the input at fault, or None for the target
    value: float
    expected: float


def screen(X: ArrayLike, y: ArrayLike) -> list[Outlier]:
    """The rows with an input far beyond all others, or a target that the other rows contradict.

    A value that is only large is kept: it must be out on a logarithmic scale too, out against the scatter of
    rows like it, and apart from the tail of that scatter.
    """
    x, target = checked(BaseEstimator(), X, y, y_numeric=True)
    if len(target) < _MIN_ROWS:
        return []
    found = {outlier.row: outlier for outlier in _wild_inputs(x, target)}
    rest = np.setdiff1d(np.arange(len(target)), list(found))
    for row, expected in contradicted(x[rest], target[rest]).items():
        found[rest[row]] = Outlier(int(rest[row]), None, float(target[rest[row]]), expected)
    return [found[row] for row in sorted(found)]


def _wild_inputs(x: Array, y: Array) -> list[Outlier]:
    wild = np.column_stack([_beyond(column, 4) & _beyond(_tamed(column), 1) for column in x.T])
    suspect = wild.any(axis=1)
    if suspect.mean() > _MAX_SHARE:
        return []
    followed = _beyond(y, 0.25)  # a target that went as far says that the setting was real
    columns, typical = wild.argmax(axis=1), np.median(x, axis=0)
    return [
        Outlier(int(row), int(columns[row]), float(x[row, columns[row]]), float(typical[columns[row]]))
        for row in np.flatnonzero(suspect & ~followed)
    ]


def _beyond(values: Array, spans: float) -> Array:
    """Which values lie past an empty stretch that is `spans` times as wide as the bulk of them."""
    ordered, edge = np.sort(values), int(np.ceil(_MAX_SHARE / 2 * len(values)))
    bulk = ordered[edge:-edge]
    if len(np.unique(bulk)) < 3:  # a switch, of which one side may be rare
        return np.zeros(len(values), dtype=bool)
    gaps = ordered[:-1][np.diff(ordered) > spans * (bulk[-1] - bulk[0])]
    below, above = gaps[gaps < bulk[0]].max(initial=-np.inf), gaps[gaps >= bulk[-1]].min(initial=np.inf)
    return (values <= below) | (values > above)


def _tamed(values: Array) -> Array:
    """On a logarithmic scale towards a long tail, if there is one."""
    low, lower, middle, upper, high = np.quantile(np.unique(values), [0.1, 0.25, 0.5, 0.75, 0.9])
    if high - middle > _SKEW * (middle - low):
        return np.arcsinh(3 * (values - low) / (middle - low))
    if middle - low > _SKEW * (high - middle):
        return np.arcsinh(3 * (values - high) / (high - middle))
    if high - low > _TAILS * (upper - lower):
        return np.arcsinh(4 * (values - middle) / (upper - lower))
    return values


def contradicted(x: Array, y: Array) -> dict[int, float]:
    """Row -> the target that the other rows suggest for it, where its own is a gross error."""
    if len(y) < _MIN_ROWS or len(np.unique(y)) < 5:
        return {}
    views = [standardised(x), standardised(rankdata(x, axis=0))]
    relevance = np.abs(views[1].T @ standardised(rankdata(y)[:, None]))[:, 0] / len(y)
    near = _neighbours(views[1] * np.sqrt(0.3 + relevance))
    surprise, expected = _surprise(views, y, near)
    surprise[_overshoots(y, expected, _OVERSHOOT)] = 0
    if surprise.max() > _SIGMAS and (tamed := _tamed(y)) is not y:
        second, guess = _surprise(views, tamed, near)
        surprise = np.minimum(surprise, _SIGMAS / _LENIENT_SIGMAS * second)
        surprise[_overshoots(tamed, guess, np.sqrt(_OVERSHOOT))] = 0
    order = np.argsort(-surprise, kind="stable")[: int(_MAX_SHARE * len(y)) + 1]
    ranked = surprise[order]
    breaks = np.flatnonzero((ranked[:-1] > _SIGMAS) & (ranked[:-1] > _GAP * ranked[1:]))
    suspects = _unexplained(views[0], y, order[: breaks.max(initial=-1) + 1])
    return {int(row): float(expected[row]) for row in suspects}


def _unexplained(x: Array, y: Array, suspects: Array) -> Array:
    """A second opinion from Kriging, which follows sharper bends and knows where it has no data."""
    if not len(suspects):
        return suspects
    others = thin(np.setdiff1d(np.arange(len(y)), suspects), 400)
    model = Kriging().fit(x[others], y[others])
    mean, sd = model.predict(x[suspects], return_std=True)
    allowed = _LENIENT_SIGMAS * np.sqrt(sd**2 + model.noise_variance_) + 0.25 * np.abs(mean - np.median(y))
    return suspects[np.abs(y[suspects] - mean) > allowed]


def _neighbours(x: Array) -> Array:
    """(n, _NEIGHBOURS): the nearest other rows."""
    return NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(x).kneighbors(return_distance=False)


def _surprise(views: list[Array], y: Array, near: Array) -> tuple[Array, Array]:
    """Each target's distance from the kindest of several guesses, in local scatter; and the best guess.

    No guess has seen the row, and each comes from a loss that other outliers cannot drag far.
    """
    spread = np.subtract(*np.quantile(np.unique(y), [0.84, 0.16])) / 2
    scaled = (y - np.median(y)) / spread
    kernels = [(views[0], "linear"), (views[0], "rbf"), (views[1], "rbf")]
    misses = scaled - np.array([_guess(view, scaled, kernel) for view, kernel in kernels])
    best = misses[np.median(np.abs(misses), axis=1).argmin()]
    # Beside a cliff every smooth guess is wrong, but the row has neighbours that agree with it.
    lonely = np.sort(np.abs(scaled[near] - scaled[:, None]), axis=1)[:, 1]
    miss = np.minimum(np.abs(misses).min(axis=0), 2 * lonely)
    alike = _neighbours((scaled - best)[:, None])
    local = [np.quantile(np.abs(best[rows]), 0.7, axis=1) for rows in (near, alike)]
    scatter = np.maximum(np.maximum(*local), max(1.48 * np.median(np.abs(best)), _FLOOR))
    return miss / scatter, y - spread * best


def _overshoots(y: Array, expected: Array, factor: float) -> Array:
    """Rows guessed to be among the highest that are higher still, or the reverse: guesses lag in a tail."""
    place, middle = (rankdata(expected) - 0.5) / len(y), np.median(y)
    outward = np.where(y > expected, 1 - place, place) < max(0.08, 4 / len(y))
    return outward & (np.abs(y - middle) < factor * np.abs(expected - middle))


def _guess(x: Array, y: Array, kernel: str) -> Array:
    machine = SVR(kernel=kernel, C=5.0 if kernel == "rbf" else 0.3, epsilon=0.05, gamma=0.3 / x.shape[1])

    def predict(fit: Array, check: Array) -> Array:
        rows = thin(fit, 600)
        return machine.fit(x[rows], y[rows]).predict(x[check])

    return held_out(predict, make_folds(len(y), 10), len(y))
