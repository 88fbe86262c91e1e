"""Smoothing by GCV and FPCA beside scikit-fda: python -m benchmarks.smoothing

Simulated curves of 100 noisy samples, with 30 cubic B-splines and 3 components. scikit-fda tries 11 penalties
and dod 51. The error is the RMSE of the rebuilt curves against the true ones; the noise is 0.05.
"""

from functools import partial

import numpy as np
import skfda
from skfda.misc.operators import LinearDifferentialOperator
from skfda.misc.regularization import L2Regularization
from skfda.preprocessing.dim_reduction import FPCA
from skfda.preprocessing.smoothing import BasisSmoother, validation
from skfda.representation.basis import BSplineBasis

from benchmarks.timing import print_table, timed
from dod.curves import Observations, fpca

GRID = np.linspace(0, 1, 100)


def with_dod(times, values):
    found = fpca(Observations.of(times, values), most_knots=28)
    return found.mean(GRID) + found.scores[:, :3] @ found.components(GRID)[:3]


def with_scikit_fda(times, values):
    basis, bending = BSplineBasis((0, 1), n_basis=30), L2Regularization(LinearDifferentialOperator(2))
    search = validation.SmoothingParameterSearch(
        BasisSmoother(basis, regularization=bending),
        np.logspace(-8, 2, 11),
        scoring=validation.LinearSmootherGeneralizedCVScorer(),
    )
    data = skfda.FDataGrid(values, times)
    smoothed = search.fit(data).best_estimator_.set_params(return_basis=True).fit_transform(data)
    components = FPCA(3)
    return components.inverse_transform(components.fit_transform(smoothed))(GRID)[..., 0]


def rows():
    for count, even in ((100, True), (5000, True), (100, False), (5000, False)):
        rng = np.random.default_rng(0)
        scores = rng.normal(size=(count, 3, 1)) * [[1], [0.5], [0.2]]

        def curves(t, scores=scores):
            return np.exp(-3 * t) + sum(scores[:, k] * np.sin((k + 1) * np.pi * t) for k in range(3))

        times = GRID if even else np.sort(rng.random((count, 100)), axis=1)
        values, figures = rng.normal(curves(times), 0.05), []
        for library in (with_dod, with_scikit_fda)[: 1 + even]:
            seconds, rebuilt = timed(partial(library, times, values))
            figures += [1000 * seconds, float(np.sqrt(np.mean((rebuilt - curves(GRID)) ** 2)))]
        ending = [f"{figures[2] / figures[0]:.0f}x"] if even else ["cannot", "", ""]
        yield count, "shared" if even else "each its own", *figures, *ending


if __name__ == "__main__":
    print("Target: 10x faster than scikit-fda.\n")
    print_table(["Curves", "Times", "dod, ms", "error", "scikit-fda, ms", "error", "dod is faster"], rows())
