"""A bounded Newton search for likelihoods that supply their own approximate curvature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from dod.arrays import Array

LONGEST_STEP = 2.0  # parameters are logarithms
# The least keeps the step finite where the likelihood is flat.
DAMPINGS = 0.02 * 2.0 ** np.arange(50)[:, None]


class Point(NamedTuple):
    parameters: Array  # (k,)
    value: float
    derivatives: Callable[[], tuple[Array, Array]]  # gradient (k,), curvature (k, k); only asked if needed


def minimise(
    evaluate: Callable[[Array], Point], start: Array, lower: Array, upper: Array, tolerance: float = 0.02
) -> Point:
    """Descend until a step gains less than `tolerance`, which suits a log likelihood."""
    point = evaluate(np.clip(start, lower, upper))
    previous = None
    for _ in range(60):
        gradient, curvature = point.derivatives()
        if previous:
            curvature = _secant_update(curvature, point.parameters - previous[0], gradient - previous[1])
        previous = point.parameters, gradient
        blocked = np.where(gradient > 0, point.parameters <= lower, point.parameters >= upper)
        step = _step(gradient * ~blocked, curvature, blocked)
        if -gradient @ step < tolerance:
            break
        for fraction in (1, 0.3, 0.05):
            trial = evaluate(np.minimum(np.maximum(point.parameters + fraction * step, lower), upper))
            if trial.value < point.value:
                break
        else:
            break
        gain, point = point.value - trial.value, trial
        if gain < tolerance:
            break
    return point


def _step(gradient: Array, curvature: Array, blocked: Array) -> Array:
    """Levenberg and Marquardt's step, damped until it is short enough to trust."""
    free = ~blocked
    values, vectors, _ = lapack.dsyev(curvature * free * free[:, None])
    steps = (gradient @ vectors / (-np.abs(values) - DAMPINGS)) @ vectors.T
    return steps[np.argmax(np.abs(steps).max(axis=1) <= LONGEST_STEP)]


def _secant_update(curvature: Array, step: Array, change: Array) -> Array:
    """One BFGS update, which makes the curvature right along the last step."""
    expected = curvature @ step
    seen, predicted = step @ change, step @ expected
    if not 0.1 * predicted < seen < 10 * predicted:
        return curvature
    return curvature + change[:, None] * (change / seen) - expected[:, None] * (expected / predicted)
