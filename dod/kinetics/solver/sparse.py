"""Gaussian elimination on symbols, so that the tape holds the few operations that are not on zeros."""

from collections.abc import Callable, Mapping, Sequence

from dod.errors import LimitError
from dod.kinetics.terms import Value, divide, dot, multiply_add

MAX_OPERATIONS = 1_000_000  # a network of 140 species that all affect each other


def factorise(matrix: Sequence[Mapping[int, Value]]) -> Callable[[Sequence[Value]], list[Value]]:
    """A function that gives the x for which `matrix @ x + b = 0`. Each row maps columns to entries.

    Pivots are on the diagonal, in Markowitz's order of least fill. That suits a stiff method's matrix, whose
    diagonal grows as the step shrinks: a poor pivot costs one rejected step.
    """
    rows = {i: dict(row) for i, row in enumerate(matrix)}
    columns = {j: {i for i, row in rows.items() if j in row} for j in rows}
    lower: list[dict[int, Value]] = [{} for _ in matrix]
    pivots: list[tuple[int, Value, dict[int, Value]]] = []
    operations = 0
    while rows:
        k = min(rows, key=lambda k: (len(rows[k]) - 1) * (len(columns[k]) - 1))
        upper = rows.pop(k)
        inverse = divide(-1.0, upper.pop(k))
        pivots.append((k, inverse, upper))
        below = sorted(columns.pop(k) - {k})
        operations += len(below) * len(upper)
        if operations > MAX_OPERATIONS:
            raise LimitError(
                f"This network is stiff, and so densely linked that one step takes over {MAX_OPERATIONS:,} "
                "operations. Lump some of its species."
            )
        for i in below:
            lower[i][k] = factor = rows[i].pop(k) * inverse
            for j, entry in upper.items():
                rows[i][j] = multiply_add(factor, entry, rows[i].get(j, 0.0))
        for j in upper:
            columns[j] = columns[j].union(below) - {k}

    def solve(b: Sequence[Value]) -> list[Value]:
        x = list(b)
        for k, _, _ in pivots:
            x[k] = dot(lower[k].values(), [x[j] for j in lower[k]], x[k])
        for k, inverse, upper in reversed(pivots):
            x[k] = dot(upper.values(), [x[j] for j in upper], x[k]) * inverse
        return x

    return solve
