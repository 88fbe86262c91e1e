"""Kriging of the borehole function beside scikit-learn, pylibkriging and GPy: python -m benchmarks.kriging

Every library gets inputs in the unit cube and a Gaussian kernel, which suits this function best; dod has to
find that out. Errors and times are geometric means over several Latin hypercubes.
"""

import warnings
from functools import partial

import GPy
import numpy as np
import pylibkriging
from scipy.stats import gmean, qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from benchmarks.timing import print_table, timed
from dod.surrogates import Kriging

DESIGNS = {50: 8, 200: 3, 1000: 1}  # points: how many designs
LOW = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
HIGH = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])


def borehole(x):
    """The flow of water through a borehole between two aquifers."""
    bore, reach, upper, upper_head, lower, lower_head, length, conductivity = (LOW + x * (HIGH - LOW)).T
    ratio = np.log(reach / bore)
    resistance = ratio * (1 + 2 * length * upper / (ratio * bore**2 * conductivity) + upper / lower)
    return 2 * np.pi * upper * (upper_head - lower_head) / resistance


# Each fits, and returns a function that gives the mean and its uncertainty.
def with_dod(x, y):
    return partial(Kriging().fit(x, y).predict, return_std=True)


def with_scikit_learn(x, y):
    kernel = ConstantKernel() * RBF(np.ones(x.shape[1])) + WhiteKernel(1e-4, (1e-10, 1))
    return partial(GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y).predict, return_std=True)


def with_pylibkriging(x, y):
    model = pylibkriging.Kriging(y, np.asfortranarray(x), "gauss", "constant", True)

    def predict(new):  # in blocks, since its time grows as the square of the points in one call
        blocks = [model.predict(np.asfortranarray(block), True, False, False) for block in np.split(new, 100)]
        return [np.concatenate([block[part] for block in blocks]) for part in (0, 1)]

    return predict


def with_gpy(x, y):
    model = GPy.models.GPRegression(x, y[:, None], GPy.kern.RBF(8, ARD=True), normalizer=True, noise_var=1e-4)
    model.optimize()
    return model.predict


LIBRARIES = {
    "dod": with_dod,
    "scikit-learn": with_scikit_learn,
    "pylibkriging": with_pylibkriging,
    "GPy": with_gpy,
}


def measure(fit, points):
    """Relative RMSE, and milliseconds for the fit and for the fit with 10,000 predictions."""
    new, found = np.random.default_rng(0).random((10_000, 8)), []
    for seed in range(DESIGNS[points]):
        x = qmc.LatinHypercube(8, rng=seed).random(points)
        fitting, predict = timed(partial(fit, x, borehole(x)), budget=0.1)
        predicting, (mean, *_) = timed(lambda p=predict: p(new.copy()), budget=0.1)
        error = np.sqrt(np.mean((np.ravel(mean) - borehole(new)) ** 2)) / borehole(new).std()
        found.append((error, 1000 * fitting, 1000 * (fitting + predicting)))
    return gmean(found)


def rows():
    for points in DESIGNS:
        ours = measure(with_dod, points)
        for name, fit in LIBRARIES.items():
            error, fitting, total = ours if name == "dod" else measure(fit, points)
            yield (
                points,
                name,
                error,
                ours[0] / error,
                fitting,
                f"{fitting / ours[1]:.1f}x",
                total,
                f"{total / ours[2]:.1f}x",
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        "Targets: error within 1.1x of the best; fit 5x faster than scikit-learn; total 2x faster than all.\n"
    )
    header = ["Points", "Library", "Relative RMSE", "dod's / this", "Fit, ms", "dod is faster"]
    print_table([*header, "Fit and 10,000 predictions, ms", "dod is faster"], rows())
