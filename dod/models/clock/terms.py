"""The clock model's parameters, their priors, and the covariance terms that they give.

Parameters come in batches, (b, p), so that one call gives every finite difference.
"""

from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.models.clock.inputs import SUMMARIES, Inputs, integral, settings_of, still_features
from dod.spec.region import Region

REACH = 6.0  # how many of its prior's standard deviations a parameter may move
KNEES = np.array([0.2, 0.55, 0.9])  # where the shared clock may speed up or slow down
WARP = ("pace", "pace_squared", "profile_pace", "lag", "stretch", "gain", "bend")  # what factors do to it


class Term(NamedTuple):
    """Two samples covary by their sizes, times the correlations of their places and of their clocks."""

    size: Array  # (b, N)
    clock: Array  # (b, N) in length scales
    place: Array  # (b, rows, f) in length scales
    own: Array  # (b, 1) more variance, which a curve shares with no other

    def at(self, index: int) -> "Term":
        return Term(*(part[index] for part in self))


class Parameters:
    """Names the entries of the parameter vector, which count standard deviations from the prior's mean."""

    def __init__(self, region: Region, x: Array, *, lag: bool, blocked: bool) -> None:
        names = np.array(region.feature_factors)[still_features(region)]
        self.lag = lag
        self.still, profiles = len(names), len(region.profiles)
        # A curve through two settings says nothing of curvature.
        self.curved = np.array(
            [len(np.unique(column)) > 2 for column in settings_of(region, x).T], dtype=bool
        )
        # The levels of one categorical factor share a length scale.
        _, factor, columns = np.unique(names, return_inverse=True, return_counts=True)
        self.length_of = np.r_[factor, len(columns) + np.arange(profiles * SUMMARIES)].astype(int)
        self.spacing = np.r_[np.where(columns[factor] > 1, 0.5**0.5, 1), np.ones(profiles * SUMMARIES)]
        lengths, curved = len(columns) + profiles * SUMMARIES, int(self.curved.sum())
        priors = {  # name: (count, mean, standard deviation); scales are logarithms
            "pace": (self.still, 0, 1.5),
            "pace_squared": (curved, 0, 1.0),
            "profile_pace": (2 * profiles, 0, 1.0),
            "onset": (1, -1.5, 1.5),
            "knees": (len(KNEES), 0, 0.7),
            "lag": (self.still * lag, 0, 0.2),
            "stretch": (self.still * lag, 0, 0.15),
            "gain": (len(self.length_of), 0, 0.3),
            "bend": (curved, 0, 1.0),
            "shared_size": (1, 0, 1.0),
            "shared_span": (1, -1, 1.0),
            "size": (1, -1, 1.5),
            "span": (1, -1, 1.0),
            "lengths": (lengths, 0.1, 0.8),
            "mix": (len(self.length_of), 0, 0.7),
            "swell": (3 * lag, 0, 0.5),
            "own": (1, -3.5, 1.5),
            "fixed_size": (1, -2, 1.5),
            "fixed_span": (1, 0, 1.0),
            "fixed_lengths": (lengths, 0.1, 0.8),
            "fixed_swell": (3 * lag, 0, 0.5),
            "block": (3 * blocked, 0, 1.5),
            "noise": (1, 0, 1.0),
        }
        counts, means, deviations = zip(*priors.values(), strict=True)
        edges = np.cumsum([0, *counts])
        self.slices = {name: slice(*edges[i : i + 2]) for i, name in enumerate(priors)}
        self.mean, self.deviation = np.repeat(means, counts), np.repeat(deviations, counts)
        # The more levels a factor has, the fewer runs there are to place each of them.
        self.deviation[self.slices["mix"]][: self.still] *= np.minimum(3 / columns[factor], 1)
        self.warp = np.repeat([name in WARP for name in priors], counts)

    def named(self, standard: Array) -> dict[str, Array]:
        values = self.mean + self.deviation * standard
        return {name: values[..., part] for name, part in self.slices.items()}

    def lowest(self, gap: float) -> Array:
        """The least of each entry, for samples that lie a `gap` apart.

        No likelihood can see what happens between times that all runs share, so the curve must not be able
        to swing there. Nor may the clock run backwards.
        """
        least = self.mean - REACH * self.deviation
        least[self.slices["knees"]] = -0.6
        for name in ("shared_span", "span", "fixed_span"):
            least[self.slices[name]] = np.log(max(1.3 * gap, 0.01))
        return (least - self.mean) / self.deviation

    def terms(self, standard: Array, inputs: Inputs) -> list[Term]:
        """The curve that all share on the clock, each place's departure from it, and what keeps wall time."""
        p = self.named(standard)
        place = np.repeat(inputs.places[None], len(standard), axis=0)
        bent = np.flatnonzero(self.curved)
        place[..., bent] = _bend(place[..., bent], p["bend"][:, None])
        clock = self._clock(p, inputs, place)
        gain = np.exp(_linear(place, p["gain"]))[:, inputs.row]
        wall, flat, none = _early(inputs.time, p["onset"]), np.ones_like(gain), np.zeros_like(p["own"])

        def scaled(name: str) -> Array:
            return place * (self.spacing * np.exp(-p[name][:, self.length_of]))[:, None]

        # A curve's shape often follows one mix of the factors, such as the ratio of two rates.
        mixed = np.concatenate([scaled("lengths"), _linear(place, p["mix"])[..., None]], axis=-1)
        size, fixed_size = gain * np.exp(p["size"]), flat * np.exp(p["fixed_size"])
        if self.lag:
            size *= _swell(wall, clock, p["swell"])
            fixed_size *= _swell(wall, wall, p["fixed_swell"])
        return [
            Term(gain * np.exp(p["shared_size"]), clock * np.exp(-p["shared_span"]), place[..., :0], none),
            Term(size, clock * np.exp(-p["span"]), mixed, np.exp(2 * p["own"])),
            Term(fixed_size, wall * np.exp(-p["fixed_span"]), scaled("fixed_lengths"), none),
        ]

    def block_term(self, standard: Array, inputs: Inputs, blocks: Array) -> Term:
        """A shift that a block's curves share, and that may change slowly with time and conditions."""
        size, span, length = np.exp(self.named(standard)["block"] + [-2, 0, 1]).T[..., None]
        apart = 10 * blocks[inputs.row_curve, None] + 0 * length[..., None]  # too far to correlate
        place = np.concatenate([inputs.places / length[..., None], apart], axis=-1)
        return Term(size * np.ones_like(inputs.time), inputs.time / span, place, 0 * size)

    def _clock(self, p: dict[str, Array], inputs: Inputs, place: Array) -> Array:
        """(b, N): 0 at the start, and about 1 at the end of a run in the middle of the region."""
        still = place[..., : self.still]
        squares = inputs.places[:, : self.still][:, self.curved] ** 2 - 1 / 12
        pace = np.exp(_linear(still, p["pace"]) + p["pace_squared"] @ squares.T)[:, inputs.row]
        elapsed = inputs.time
        if inputs.path.size:
            powers = np.concatenate([inputs.path, inputs.path**2 - 1 / 12], axis=-1)
            distinct, which = np.unique(p["profile_pace"], axis=0, return_inverse=True)
            rate = np.exp(np.moveaxis(powers @ distinct.T, -1, 0))
            elapsed = integral(rate, inputs.curve, inputs.time)[which.ravel()]
        clock = _early(pace * elapsed, p["onset"])
        if self.lag:
            stretch, lag = (_linear(still, p[name])[:, inputs.row] for name in ("stretch", "lag"))
            clock = 0.5 + (clock - 0.5) * np.exp(stretch) + lag
        return clock + _linear(np.tanh(4 * (clock[..., None] - KNEES)) / 4, p["knees"])


def _linear(features: Array, weights: Array) -> Array:
    """(b, rows) from features (b, rows, f) and weights (b, f)."""
    return (features @ weights[..., None])[..., 0]


def _early(time: Array, log_onset: Array) -> Array:
    """Linear before the onset and logarithmic after it, so that every run starts at the same reading."""
    onset = np.exp(log_onset)
    return np.log1p(np.maximum(time, 0) / onset) / np.log1p(1 / onset)


def _swell(wall: Array, clock: Array, weights: Array) -> Array:
    """Runs may differ less, or more: at the very start, late rather than early, and in the middle."""
    start, late, middle = weights.T[..., None]
    centred = clock - 0.6
    return np.exp(
        2 * start * np.exp(-wall / 0.15)
        + late * np.tanh(2 * centred)
        + middle * (np.exp(-((centred / 0.3) ** 2)) - 0.5)
    )


def _bend(settings: Array, bend: Array) -> Array:
    """A factor's own scale, between logarithmic and exponential, with its range kept at 1."""
    bend = bend + 1e-4  # the limit at 0 is the straight line
    return np.expm1(bend * np.clip(settings, -3, 3)) / (2 * np.sinh(bend / 2))
