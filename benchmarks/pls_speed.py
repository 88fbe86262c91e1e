"""The PRESS search for 1 to 20 components, against the fastest of ikpls's four ways to do it.

dod's time is that of a whole `fit`: checking the table, the search, and the final model with its scores.
"""

import contextlib
import io
from functools import partial

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS as FastFolds
from ikpls.numpy import PLS as Refitting

from benchmarks.timing import print_table, timed
from dod.designs.folds import make_folds
from dod.pls import PLS

COMPONENTS = 20
CASES = [(500, 1000, 10, 2), (500, 1000, 500, 10), (100_000, 100, 10, 2)]  # rows, columns, folds, target


def table(rows, columns):
    """Thirty latent variables of falling size, plus noise."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(rows, 30)) * 0.85 ** np.arange(30)
    x = latent @ rng.normal(size=(30, columns)) + 0.1 * rng.normal(size=(rows, columns))
    return x, latent @ rng.normal(size=30) + 0.1 * rng.normal(size=rows)


def ikpls_press(kind, algorithm, x, y, labels, scale):
    def squares(measured, predicted):
        return np.sum((predicted - measured) ** 2, axis=(1, 2))

    with contextlib.redirect_stdout(io.StringIO()):
        model = kind(algorithm=algorithm, scale_X=scale, scale_Y=scale)
        return sum(model.cross_validate(x, y, COMPONENTS, labels, squares, n_jobs=1, verbose=0).values())


def race(rows, columns, folds, target, scale):
    x, y = table(rows, columns)
    labels = np.empty(rows, dtype=int)
    for label, (_, checked) in enumerate(make_folds(rows, folds)):
        labels[checked] = label
    ways = [(FastFolds, 1), (FastFolds, 2), (Refitting, 1), (Refitting, 2)]
    if folds == rows:
        ways.pop()  # forming X'X anew for each of 500 folds is several times slower than the other ways
    results = [timed(partial(ikpls_press, *way, x, y, labels, scale), budget=0.5) for way in ways]
    theirs, press = min(results, key=lambda result: result[0])
    ours, model = timed(lambda: PLS(scale=scale, max_components=COMPONENTS, cv=folds).fit(x, y))
    name = f"{rows:,} x {columns:,}, " + ("leave-one-out" if folds == rows else f"{folds}-fold")
    difference = f"{np.abs(model.press_ / press - 1).max():.0e}"
    return name, "scaled" if scale else "centred", theirs, ours, theirs / ours, target, difference


if __name__ == "__main__":
    print_table(
        ["Case", "Columns", "ikpls, s", "dod, s", "Times faster", "Target", "Largest relative gap in PRESS"],
        (race(*case, scale) for case in CASES for scale in (False, True)),
    )
