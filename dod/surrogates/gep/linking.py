"""Compiled linking of a chromosome's genes: their weighted sum, by least squares, without the idle ones."""

from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.surrogates.gep.elementary import compiled
from dod.surrogates.gep.expression import Nodes, mean

EXACT = 1e-14  # a mean squared error, as a share of the variance, below which only length matters
_DISTINCT = 1e-4  # a gene closer than this to a sum of others would need huge weights that cancel


class Link(NamedTuple):
    """Working space for the QR factorisation of the centred genes."""

    used: Array  # (G,)
    basis: Array  # (G, m) orthonormal
    triangle: Array  # (G, G + 1): R, and beside it the target in the basis
    inverse: Array  # (G, G) of R
    weights: Array  # (G,)
    residual: Array  # (m,)
    leverage: Array  # (m,) of each row on its own fitted value


@compiled
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for r in range(len(a)):
        total += a[r] * b[r]
    return total


@compiled
def centre(values: Array, out: Array) -> None:
    """Take away the mean. `out` must be another array, or the loop runs a row at a time."""
    level = mean(values)
    for r in range(len(out)):
        out[r] = values[r] - level


@compiled
def project_out(direction: Array, values: Array) -> float:
    """Take away from `values` their part along a unit `direction`, and return its size."""
    along = dot(direction, values)
    for r in range(len(values)):
        values[r] -= along * direction[r]
    return along


@compiled
def regress(nodes: Nodes, y: Array, link: Link, may_drop: bool) -> float:
    """Weigh the genes in use by Gram-Schmidt, and return the mean squared error.

    A gene that only repeats others is dropped if `may_drop`, and otherwise makes the error infinite.
    """
    genes = len(link.used)
    centre(y, link.residual)
    for g in range(genes):
        if not link.used[g]:
            continue
        column = link.basis[g]
        centre(nodes.values[g, 0], column)
        whole = np.sqrt(dot(column, column))
        for h in range(g):
            if link.used[h]:
                link.triangle[h, g] = project_out(link.basis[h], column)
        link.triangle[g, g] = length = np.sqrt(dot(column, column))
        if length > _DISTINCT * whole:
            shrink = 1 / length
            for r in range(len(column)):
                column[r] *= shrink
            link.triangle[g, genes] = project_out(column, link.residual)
        elif may_drop:
            link.used[g] = False
        else:
            return np.inf
    _solve_weights(link)
    return dot(link.residual, link.residual) / len(y)


@compiled
def _solve_weights(link: Link) -> None:
    genes = len(link.used)
    for g in range(genes - 1, -1, -1):
        link.weights[g] = 0.0
        for column in range(genes):
            total = 1.0 if column == g else 0.0
            for h in range(g + 1, column + 1):
                if link.used[h]:
                    total -= link.triangle[g, h] * link.inverse[h, column]
            link.inverse[g, column] = total / link.triangle[g, g] if link.used[g] else 0.0
            link.weights[g] += link.inverse[g, column] * link.triangle[column, genes]


@compiled
def prune(nodes: Nodes, y: Array, parsimony: float, link: Link) -> float:
    """Drop the genes that lower the log error by less than `parsimony` a node, and return the error."""
    while True:
        error, weakest, least = regress(nodes, y, link, True), -1, 0.0
        for g in range(len(link.used)):
            if link.used[g]:
                rise = link.weights[g] ** 2 / dot(link.inverse[g], link.inverse[g]) / len(y)
                worth = np.log1p(rise / (error + EXACT)) - parsimony * (nodes.sizes[g] + 1)
                if worth < least:
                    weakest, least = g, worth
        if weakest < 0:
            return error
        link.used[weakest] = False


@compiled
def fitness(nodes: Nodes, parsimony: float, link: Link) -> float:
    """The log of the leave-one-out error, plus `parsimony` a node."""
    size = 0
    for g in range(len(link.used)):
        size += link.used[g] * (nodes.sizes[g] + 1)
    room = max(1 - size / (2 * len(link.residual)), 0.05)  # with a constant for every row, anything fits
    return np.log(_leave_one_out(link) + EXACT) + parsimony * size / room


@compiled
def _leave_one_out(link: Link) -> float:
    """The mean squared error of each row under weights fitted to the others (PRESS)."""
    rows, leverage, total = len(link.residual), link.leverage, 0.0
    leverage.fill(1 / rows)
    for g in range(len(link.used)):
        if link.used[g]:
            for r in range(rows):
                leverage[r] += link.basis[g, r] ** 2
    for r in range(rows):
        total += (link.residual[r] / max(1 - leverage[r], 1e-9)) ** 2
    return total / rows
