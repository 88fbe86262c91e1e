"""The fitness of chromosomes, after a few compiled Levenberg-Marquardt steps on their constants."""

from typing import NamedTuple

import numpy as np
from numba import njit

from dod.arrays import Array
from dod.surrogates.gep.elementary import OPTIONS, compiled
from dod.surrogates.gep.expression import Nodes, Rows, express, pass_slope_down, run, slope_by_constant
from dod.surrogates.gep.linking import Link, centre, dot, fitness, project_out, prune, regress
from dod.surrogates.gep.symbols import Symbol

_LENIENCE = 0.1  # before tuning, only genes that show next to no promise are dropped


class Scored(NamedTuple):
    chromosomes: Array  # (n, G, L, 2) with tuned constants, and a constant at the root of each idle gene
    scores: Array  # (n,) lower is better
    weights: Array  # (n, G) of the genes; 0 for one that is left out


class _Step(NamedTuple):
    """Working space for the p constants that are tuned."""

    places: Array  # (p, 2) the gene and position of each
    before: Array  # (p,) their values before the step
    jacobian: Array  # (p, m)
    normal: Array  # (p, p + 1) the normal equations, upper triangle, beside their right-hand side
    solved: Array  # (p, p + 1) the same after elimination; the last column is the step


def score(chromosomes: Array, rows: Rows, steps: int, parsimony: float) -> Scored:
    count, genes, length, _ = chromosomes.shape
    m, p = len(rows.y), genes * length
    zeros, empty = np.zeros, np.empty  # what is as long as the rows is written before it is read
    nodes = Nodes(
        zeros(genes, int), zeros((genes, length), int), empty((genes, length, m)), zeros((length, 2)),
        empty((length, m)),
    )  # fmt: skip
    link = Link(
        zeros(genes, bool), empty((genes, m)), zeros((genes, genes + 1)), zeros((genes, genes)), zeros(genes),
        empty(m), empty(m),
    )  # fmt: skip
    step = _Step(zeros((p, 2), int), zeros(p), empty((p, m)), zeros((p, p + 1)), zeros((p, p + 1)))
    scored = Scored(chromosomes.copy(), zeros(count), zeros((count, genes)))
    # Arrays that have travelled to a worker may be read-only, which numba would compile for afresh.
    _score_all(scored, Rows(*map(np.copy, rows)), int(steps), float(parsimony), nodes, link, step)
    return scored


# numba's cache watches only this file: after editing a function that this one calls, delete __pycache__.
@njit(**OPTIONS, cache=True, nogil=True)
def _score_all(
    scored: Scored, rows: Rows, steps: int, parsimony: float, nodes: Nodes, link: Link, step: _Step
) -> None:
    for i in range(len(scored.scores)):
        chromosome = scored.chromosomes[i]
        for g in range(len(chromosome)):
            express(chromosome[g], g, nodes)
            link.used[g] = run(chromosome[g], g, rows, nodes)
        if steps:
            error = prune(nodes, rows.y, _LENIENCE * parsimony, link)
            _tune(chromosome, error, rows, steps, nodes, link, step)
        prune(nodes, rows.y, parsimony, link)
        scored.scores[i] = fitness(nodes, parsimony, link)
        for g in range(len(chromosome)):
            scored.weights[i, g] = link.weights[g]
            if not link.used[g]:
                chromosome[g, 0, 0] = Symbol.CONSTANT.value


@compiled
def _tune(
    chromosome: Array, error: float, rows: Rows, steps: int, nodes: Nodes, link: Link, step: _Step
) -> None:
    """The weights are solved exactly at every step, and so are projected out of it (Kaufman 1975)."""
    damping, size, moved = 0.1, 0, True
    for _ in range(steps):
        if moved:
            size = _differentiate(chromosome, rows, nodes, link, step)
            _form_normal_equations(size, link, step)
        _solve_damped(size, damping * error * len(rows.y), step)
        _move(chromosome, size, 1.0, step)
        trial = regress(nodes, rows.y, link, False) if _rerun(chromosome, rows, nodes, link) else np.inf
        moved = trial < error
        if moved and trial > 0.99 * error:
            return
        error, damping = (trial, damping * 0.2) if moved else (error, damping * 20)
        if not moved:
            _move(chromosome, size, 0.0, step)
    if not moved:
        _rerun(chromosome, rows, nodes, link)


@compiled
def _rerun(chromosome: Array, rows: Rows, nodes: Nodes, link: Link) -> bool:
    defined = True
    for g in range(len(chromosome)):
        defined = defined and (not link.used[g] or run(chromosome[g], g, rows, nodes))
    return defined


@compiled
def _move(chromosome: Array, size: int, share: float, step: _Step) -> None:
    for p in range(size):
        change = share * step.solved[p, size] if share else 0.0  # the step may be NaN
        chromosome[step.places[p, 0], step.places[p, 1], 1] = step.before[p] + change


@compiled
def _differentiate(chromosome: Array, rows: Rows, nodes: Nodes, link: Link, step: _Step) -> int:
    """Fill in the Jacobian by back-propagation, and return the number of constants in it."""
    size = 0
    for g in range(len(chromosome)):
        if not link.used[g]:
            continue
        for r in range(len(rows.y)):
            nodes.slopes[0, r] = link.weights[g]
        for k in range(nodes.sizes[g]):
            symbol, constant = int(chromosome[g, k, 0]), chromosome[g, k, 1]
            if symbol < Symbol.CONSTANT:
                pass_slope_down(symbol, constant, g, k, nodes)
            if symbol >= Symbol.CONSTANT or symbol == Symbol.POW:
                slope_by_constant(symbol, g, k, rows, nodes)
                if _is_news(nodes.slopes[k], link, step.jacobian[size]):
                    step.places[size, 0], step.places[size, 1], step.before[size] = g, k, constant
                    size += 1
    return size


@compiled
def _is_news(slope: Array, link: Link, column: Array) -> bool:
    """Fill a column of the Jacobian with a slope, less what the weights can do as well. Is anything left?"""
    centre(slope, column)
    for g in range(len(link.used)):
        if link.used[g]:
            project_out(link.basis[g], column)
    return dot(column, column) > 1e-16 * dot(slope, slope)


@compiled
def _form_normal_equations(size: int, link: Link, step: _Step) -> None:
    for p in range(size):
        for q in range(p, size):
            step.normal[p, q] = dot(step.jacobian[p], step.jacobian[q])
        step.normal[p, size] = dot(step.jacobian[p], link.residual)


@compiled
def _solve_damped(size: int, damping: float, step: _Step) -> None:
    """Gaussian elimination, which needs no pivoting as the damped matrix is positive definite."""
    solved = step.solved
    for p in range(size):
        for q in range(p, size + 1):
            solved[p, q] = step.normal[p, q]
        solved[p, p] += damping + 1e-12 * solved[p, p]
    for p in range(size):
        for q in range(p + 1, size):
            ratio = solved[p, q] / solved[p, p]
            for column in range(q, size + 1):
                solved[q, column] -= ratio * solved[p, column]
    for p in range(size - 1, -1, -1):
        for q in range(p + 1, size):
            solved[p, size] -= solved[p, q] * solved[q, size]
        solved[p, size] /= solved[p, p]
