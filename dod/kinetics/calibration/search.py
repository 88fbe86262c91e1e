"""Finds the most probable constants. Each step simulates all starts and all their trials as one ensemble."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.kinetics.calibration.problem import Problem
from dod.parallel import run_tasks

STARTS_A_TASK = 8  # fixed, so that the result is the same on any number of workers
HEATS = ((8, 6), (3, 12), (2, 30))  # (starts kept, steps that they then take)
ROUGH_RUNS = 10
FINALISTS, FINAL_STEPS = 3, 25
APART = 0.2  # in z: closer starts have found the same fit
TRIALS = np.array([0.03, 0.4, 6.0])  # of the last damping
LONGEST_STEP = 0.7
SETTLED = 0.01  # in log probability


class Scouting(NamedTuple):
    """Where one task looks for its starts."""

    spread: float  # in z
    draws: int  # of which the best are kept
    share: float = 1.0  # of each run, for the first heat; an oscillation's start has fewer false optima


NEAR = [Scouting(0.6, STARTS_A_TASK)]
FAR = [Scouting(0.6, 300, 0.12), Scouting(1.6, 300), Scouting(1.0, 300, 0.2), Scouting(2.4, 300)]


def search(problem: Problem, starts: int, seed: int, ways: Sequence[Scouting]) -> Array:
    """The best few local optima z (b, p). Tasks take turns at the `ways`."""
    size, rng = len(problem.priors), np.random.default_rng(seed)
    if not size:
        return np.empty((1, 0))
    turns = islice(cycle(ways), math.ceil(starts / STARTS_A_TASK))
    tasks = [(rng.normal(0, way.spread, (way.draws, size)), way.share) for way in turns]
    tasks[0][0][0] = 0  # one start is at the user's guesses
    heats = partial(_heats, problem.rough(ROUGH_RUNS))
    z = np.vstack(run_tasks(heats, tasks, name="calibrating", seconds=0.02 * size))
    return descend(problem, _best_apart(problem, z, FINALISTS), FINAL_STEPS)


def descend(
    problem: Problem, start: Array, steps: int, held: Array | None = None, known: Array | None = None
) -> Array:
    """Where each of the starts (b, p) gets to, without moving the constants that are `held` (b, p).

    Slopes (p, N) that are `known` from nearby save p simulations a step.
    """
    held = np.zeros(start.shape, bool) if held is None else held
    z, damping, active = start.copy(), np.full(len(start), 10.0), np.arange(len(start))
    for _ in range(steps):
        if known is None:
            misses, slopes = problem.linearise(z[active])
        else:
            misses, slopes = problem.misses(z[active]), np.tile(known, (len(active), 1, 1))
        costs = problem.costs(z[active], misses)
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


def _heats(problem: Problem, task: tuple[Array, float]) -> Array:
    z, share = np.clip(task[0], *problem.bounds), task[1]
    for (kept, steps), seen in zip(HEATS, np.geomspace(share, 1, len(HEATS)), strict=True):
        stage = problem.rough(ROUGH_RUNS, seen)
        z = descend(stage, _best_apart(stage, z, kept), steps)
    return z


def _best_apart(problem: Problem, z: Array, most: int) -> Array:
    kept: list[Array] = []
    for point in z[np.argsort(problem.costs(z))]:
        if len(kept) < most and all(np.abs(point - other).max() > APART for other in kept):
            kept.append(point)
    return np.array(kept)


def _trials(
    problem: Problem, z: Array, misses: Array, slopes: Array, dampings: Array, held: Array
) -> tuple[Array, Array]:
    """Points (b, 2 t, p) and their costs: a step for each of t dampings, and each again with a correction.

    Constants that trade off lie in a curved valley, which a straight step leaves. The correction takes back
    what the step got wrong, like the geodesic acceleration of Transtrum and Sethna (2012).
    """
    low, high = problem.bounds
    weighted = slopes / problem.mean_squares(misses)[:, None, problem.samples.response]
    downhill = np.einsum("bpn,bn->bp", weighted, misses) - z
    pinned = held | np.where(downhill > 0, z >= high, z <= low)
    diagonal = 1 + dampings[..., None] + 1e15 * pinned[:, None]
    curvature = (weighted @ slopes.swapaxes(1, 2))[:, None] + diagonal[..., None] * np.eye(z.shape[1])

    def moved(origin: Array, force: Array) -> Array:
        step = np.linalg.solve(curvature, force[..., None])[..., 0]
        length = np.abs(step).max(axis=-1, keepdims=True, initial=0)
        return np.clip(origin + step / np.maximum(length / LONGEST_STEP, 1), low, high)

    straight = moved(z[:, None], downhill[:, None])
    found = problem.misses(straight)
    surprise = np.nan_to_num(found - misses[:, None] + (straight - z[:, None]) @ slopes, posinf=0, neginf=0)
    curved = moved(straight, surprise @ weighted.swapaxes(1, 2))
    trials = np.hstack([straight, curved])
    return trials, problem.costs(trials, np.hstack([found, problem.misses(curved)]))
