"""Finds the most probable constants. Each step simulates all starts and all their trials as one ensemble."""

from functools import partial

import numpy as np

from dod.arrays import Array
from dod.kinetics.calibration.problem import Problem
from dod.parallel import run_tasks

STARTS_A_TASK = 8  # fixed, so that the result is the same on any number of workers
HEATS = ((8, 6), (3, 12), (2, 30))  # (starts kept, steps that they then take)
START_SPREAD = 0.6  # of the prior's
ROUGH_RUNS = 10
FINALISTS, FINAL_STEPS = 3, 25
APART = 0.2  # in z: closer starts have found the same fit
TRIALS = np.array([0.03, 0.4, 6.0])  # of the last damping
LONGEST_STEP = 0.7
SETTLED = 0.01  # in log probability
NOISE_BELIEF = 2  # how many samples the first estimate of the noise is worth


def search(problem: Problem, starts: int, seed: int) -> tuple[Array, Array]:
    """The best few local optima z (b, p) and their costs (b,), best first."""
    size, tasks = len(problem.priors), -(-starts // STARTS_A_TASK)
    z = START_SPREAD * np.random.default_rng(seed).standard_normal((tasks * STARTS_A_TASK, size))
    z[0] = 0
    if size:
        groups = np.split(np.clip(z, *problem.bounds), tasks)
        heats = partial(_heats, problem.rough(ROUGH_RUNS))
        z = np.vstack(run_tasks(heats, groups, name="calibrating", seconds=0.02 * size))
        z = descend(problem, _best_apart(problem, z, FINALISTS), FINAL_STEPS)
    costs = cost(problem, z, problem.misses(z))
    return z[np.argsort(costs)], np.sort(costs)


def cost(problem: Problem, z: Array, misses: Array) -> Array:
    """Minus the log posterior, with the size of each response's noise integrated out."""
    counts = problem.membership.sum(axis=0) + NOISE_BELIEF
    with np.errstate(all="ignore"):
        total = np.log(mean_squares(problem, misses)) @ counts + np.sum(z**2, axis=-1)
    return np.where(np.isnan(total), np.inf, total / 2)


def descend(problem: Problem, start: Array, steps: int, held: Array | None = None) -> Array:
    """Where each of the starts (b, p) gets to, without moving the constants that are `held` (b, p)."""
    held = np.zeros(start.shape, bool) if held is None else held
    z, damping, active = start.copy(), np.full(len(start), 10.0), np.arange(len(start))
    for _ in range(steps):
        misses, slopes = problem.linearise(z[active])
        costs = cost(problem, z[active], misses)
        active, misses, slopes, costs = (part[np.isfinite(costs)] for part in (active, misses, slopes, costs))
        if not len(active):
            break
        dampings = damping[active, None] * TRIALS
        trials, trial_costs = _trials(problem, z[active], misses, slopes, dampings, held[active])
        rows, best = np.arange(len(active)), trial_costs.argmin(axis=1)
        gain = costs - trial_costs[rows, best]
        z[active[gain > 0]] = trials[rows, best][gain > 0]
        best_damping = dampings[rows, best % len(TRIALS)].clip(0.1)
        damping[active] = np.where(gain > 0, best_damping, 100 * dampings[:, -1])
        active = active[np.where(gain > 0, (gain > SETTLED) | (damping[active] > 10), damping[active] < 1e7)]
        if not len(active):
            break
    return z


def _heats(problem: Problem, z: Array) -> Array:
    for kept, steps in HEATS:
        z = descend(problem, _best_apart(problem, z, kept), steps)
    return z


def _best_apart(problem: Problem, z: Array, most: int) -> Array:
    kept: list[Array] = []
    for point in z[np.argsort(cost(problem, z, problem.misses(z)))]:
        if len(kept) < most and all(np.abs(point - other).max() > APART for other in kept):
            kept.append(point)
    return np.array(kept)


def mean_squares(problem: Problem, misses: Array) -> Array:
    """(..., r) of each response's misses, drawn a little towards 1."""
    return (misses**2 @ problem.membership + NOISE_BELIEF) / (problem.membership.sum(axis=0) + NOISE_BELIEF)


def _trials(
    problem: Problem, z: Array, misses: Array, slopes: Array, dampings: Array, held: Array
) -> tuple[Array, Array]:
    """Points (b, 2 t, p) and their costs: a step for each of t dampings, and each again with a correction.

    Constants that trade off lie in a curved valley, which a straight step leaves. The correction takes back
    what the step got wrong, like the geodesic acceleration of Transtrum and Sethna (2012).
    """
    low, high = problem.bounds
    weighted = slopes / mean_squares(problem, misses)[:, None, problem.samples.response]
    downhill = np.einsum("bpn,bn->bp", weighted, misses) - z
    pinned = held | np.where(downhill > 0, z >= high, z <= low)
    diagonal = 1 + dampings[..., None] + 1e15 * pinned[:, None]
    curvature = (weighted @ slopes.swapaxes(1, 2))[:, None] + diagonal[..., None] * np.eye(z.shape[1])

    def moved(origin: Array, force: Array) -> Array:
        step = np.linalg.solve(curvature, force[..., None])[..., 0]
        length = np.abs(step).max(axis=-1, keepdims=True)
        return np.clip(origin + step / np.maximum(length / LONGEST_STEP, 1), low, high)

    straight = moved(z[:, None], downhill[:, None])
    found = problem.misses(straight)
    surprise = np.nan_to_num(found - misses[:, None] + (straight - z[:, None]) @ slopes, posinf=0, neginf=0)
    curved = moved(straight, surprise @ weighted.swapaxes(1, 2))
    trials = np.hstack([straight, curved])
    return trials, cost(problem, trials, np.hstack([found, problem.misses(curved)]))
