"""The winner of `dod compare` against tuned scikit-learn models on real tables, and its time on long ones."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from benchmarks.timing import PUBLIC_DATA, print_table
from dod.comparison import compare
from dod.designs.folds import thin
from dod.surrogates import GEP

GP_ROWS = 600  # scikit-learn's Gaussian process takes minutes beyond this


def tables(data: Path) -> dict[str, tuple[pd.DataFrame, str]]:
    debutanizer = np.loadtxt(data / "tables" / "debutanizer.txt", skiprows=4)
    cancer = datasets.load_breast_cancer(as_frame=True).data.filter(like="mean")
    return {
        "gasoline": (pd.read_csv(data / "tables" / "gasoline.csv"), "octane"),
        "diabetes": (datasets.load_diabetes(as_frame=True).frame, "target"),
        "wine": (datasets.load_wine(as_frame=True).data, "alcohol"),
        "iris": (datasets.load_iris(as_frame=True).data, "petal width (cm)"),
        "breast cancer": (cancer, "mean fractal dimension"),
        "debutanizer": (pd.DataFrame(debutanizer, columns=[*(f"u{j}" for j in range(1, 8)), "y"]), "y"),
    }


def peers(x: np.ndarray, y: np.ndarray, ordered: bool) -> list[object]:
    """SVR, random forest and Gaussian process, each tuned on the training rows."""
    inputs = x.shape[1]
    search = {"cv": TimeSeriesSplit(4) if ordered else KFold(4, shuffle=True, random_state=0)}
    search["scoring"] = "neg_mean_squared_error"
    svr = {"C": [0.1, 1, 10, 100], "gamma": np.logspace(-3, 0.5, 6) / inputs, "epsilon": [0.03, 0.3]}
    forest = {"max_features": [0.33, 1.0], "min_samples_leaf": [1, 5]}
    tuned = [
        GridSearchCV(SVR(), svr, **search),
        GridSearchCV(RandomForestRegressor(random_state=0), forest, **search),
    ]
    lengths = np.full(inputs if inputs <= 30 else 1, 2 * inputs**0.5)  # a length an input, but for spectra
    process = GaussianProcessRegressor(1.0 * Matern(lengths, nu=2.5) + WhiteKernel(0.1), normalize_y=True)
    rows = thin(np.arange(len(y)), GP_ROWS)
    scaled = [TransformedTargetRegressor(model, transformer=StandardScaler()).fit(x, y) for model in tuned]
    return [*scaled, process.fit(x[rows], y[rows])]


def accuracy_row(name: str, table: pd.DataFrame, target: str) -> list[object]:
    result, _ = compare(table, target)
    test = result.parts["test"].rows
    training = np.setdiff1d(np.arange(len(table)), test)
    x, y = table.drop(columns=target).to_numpy(), table[target].to_numpy()
    x = StandardScaler().fit(x[training]).transform(x)
    models = peers(x[training], y[training], result.split == "time")
    errors = [float(np.sqrt(np.mean((model.predict(x[test]) - y[test]) ** 2))) for model in models]
    best = result.models[0]
    winner, ours = " + ".join(best.settings.get("of", [best.name])), best.accuracy["test"].rmse
    return [name, result.split, winner, ours, *errors, ours / min(errors)]


def time_row(rows: int) -> list[object]:
    x, y = datasets.make_friedman1(rows, 8, noise=1.0, random_state=0)
    wall, processor = time.perf_counter(), time.process_time()
    result, _ = compare(pd.DataFrame(x).add_prefix("x").assign(y=y), "y")
    times = time.perf_counter() - wall, time.process_time() - processor
    return [f"{rows:,}", *times, result.models[0].accuracy["test"].rmse, " ".join(result.notes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=PUBLIC_DATA)
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument("--time", type=int, nargs="+", metavar="ROWS", help="time simulated tables instead")
    options = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        if options.time:
            GEP(generations=1).fit(np.eye(3), np.arange(3))  # compiles, the first time after installing
            header = ["rows of 8 inputs", "seconds", "CPU seconds", "test RMSE (noise 1)", "notes"]
            print_table(header, map(time_row, options.time))
            return
        real = tables(options.data)
        header = ["test RMSE", "split", "winner", "dod", "SVR", "forest", "GP", "dod / best of them"]
        print_table(header, (accuracy_row(name, *real[name]) for name in options.tables or real))


if __name__ == "__main__":
    main()
