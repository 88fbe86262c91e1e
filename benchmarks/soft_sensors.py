"""Soft sensors against the usual PLS models, on a simulated resin plant and on three public data sets."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import PUBLIC_DATA, print_table
from dod.designs.folds import make_folds
from dod.pls import PLS
from dod.sensors import SoftSensor, simulate_plant
from dod.storage.tables import read_table

TIME = "time (h)"
DRYER_CONDITIONS = [*(f"Z{number}" for number in range(1, 12)), "WgtCake"]
DRYER_QUALITIES = [*(f"Y{number}" for number in range(1, 12)), "SolventConc"]
ANALYSER_DELAY = 8


def rmse(predicted, measured):
    return float(np.sqrt(np.nanmean((np.asarray(predicted) - np.asarray(measured)) ** 2)))


def resin_plant(seed):
    """The 107 or so lab values of 6 held-out batches, each beside what was estimated when it was sampled."""
    logs, labs = simulate_plant(seed=seed)
    tags, qualities = logs.columns[3:], labs.columns[2:]
    sensor = SoftSensor(lab_delay="20 min").fit(logs[logs.batch <= "B27"], labs[labs.batch <= "B27"])
    filled = logs.assign(**logs.groupby("batch")[tags].ffill()).sort_values(TIME)
    table = pd.merge_asof(labs.sort_values(TIME), filled, on=TIME, by="batch")
    train, test = table[table.batch <= "B27"], table[table.batch > "B27"]
    baseline = {
        q: PLS(max_components=34).fit(train[tags], train[q], train.batch).predict(test[tags])
        for q in qualities
    }
    for use, given in (("as they arrive", labs), ("none", None)):
        estimates = sensor.estimate(logs[logs.batch > "B27"], given).sort_values("time")
        found = pd.merge_asof(test[["batch", TIME]], estimates, left_on=TIME, right_on="time", by="batch")
        for q in qualities:
            measured = test[q].to_numpy()
            inside = (found[f"{q}_lower"] <= measured) & (measured <= found[f"{q}_upper"])
            yield q, use, rmse(baseline[q], measured), rmse(found[q], measured), inside.mean()


def resin(data, seeds=5):
    columns = ["quality", "labs", "pls", "sensor", "coverage"]
    results = pd.DataFrame([row for seed in range(seeds) for row in resin_plant(seed)], columns=columns)
    results["ratio"] = results.sensor / results.pls
    print_table(
        [
            "Quality",
            "Lab values used",
            "RMSE of PLS",
            "RMSE of the sensor",
            "Ratio",
            "Range of the ratio",
            "Coverage",
        ],
        (
            (
                *names,
                g.pls.mean(),
                g.sensor.mean(),
                g.ratio.mean(),
                f"{g.ratio.min():.2f} to {g.ratio.max():.2f}",
                f"{g.coverage.mean():.1%}",
            )
            for names, g in results.groupby(["quality", "labs"])
        ),
    )


def unfolded(logs, points=100):
    """One row a batch: every tag resampled to the same number of points, the clock among them."""
    grid = np.linspace(0, 1, points)
    return np.array(
        [
            np.concatenate(
                [np.interp(grid, np.linspace(0, 1, len(log)), log[tag]) for tag in log.columns[1:]]
            )
            for _, log in logs.groupby("batch_id")
        ]
    )


def dryer(data):
    """All choices are made anew inside each of 5 folds, for the sensor and for unfolded PLS alike."""
    logs = pd.read_csv(data / "plant" / "dryer_trajectories.csv")
    labs = pd.read_csv(data / "plant" / "dryer_quality.csv")
    wide, measured = unfolded(logs), labs[DRYER_QUALITIES]
    mean, pls, sensed, claimed = (measured * np.nan for _ in range(4))
    for fit, check in make_folds(len(labs), seed=1):
        training = logs.batch_id.isin(labs.batch_id[fit])
        sensor = SoftSensor(quality=DRYER_QUALITIES).fit(logs[training], labs.iloc[fit])
        sensed.iloc[check] = sensor.forecast(logs[~training], done=True)[DRYER_QUALITIES]
        for q in DRYER_QUALITIES:
            known = fit[measured[q].notna()[fit]]
            mean.loc[check, q] = measured[q][known].mean()
            pls.loc[check, q] = PLS().fit(wide[known], measured[q][known]).predict(wide[check])
            claimed.loc[check, q] = float(q not in sensor.summary.unpredictable)
    print_table(
        [
            "Quality",
            "RMSE of the mean",
            "Unfolded PLS",
            "Sensor",
            "Sensor / PLS",
            "Folds that call it predictable",
        ],
        (
            (q, *errors, errors[2] / errors[1], f"{round(5 * claimed[q].mean())} of 5")
            for q in DRYER_QUALITIES
            for errors in [[rmse(each[q], measured[q]) for each in (mean, pls, sensed)]]
        ),
    )


def debutanizer(data):
    """The file's y is already moved to the row of its sample, so a result is known only 8 rows later."""
    table = read_table(data / "tables" / "debutanizer.txt").frame
    half, tags = len(table) // 2, table.columns[:-1]
    train, test = table[:half], table[half:]
    static = rmse(PLS().fit(train[tags], train.y).predict(test[tags]), test.y)
    sensor = SoftSensor(quality=["y"], lab_delay=ANALYSER_DELAY).fit(train)
    rows = [("Static PLS", static, 1.0, "")]
    last = rmse(table.y.shift(ANALYSER_DELAY)[half:], test.y)
    rows.append(("The last lab value, 8 rows old", last, last / static, ""))
    for name, given in (("Sensor, no lab values", table[tags]), ("Sensor, lab values 8 rows late", table)):
        found = sensor.estimate(given)[half:]
        error = rmse(found.y, test.y)
        rows.append(
            (name, error, error / static, f"{test.y.between(found.y_lower, found.y_upper).mean():.1%}")
        )
    print_table(["Estimate", "RMSE", "Ratio", "Coverage"], rows)
    print(sensor.summary.qualities[0].statement, sensor.summary.qualities[0].during.model, "\n")


def sbr(data):
    """Each batch is judged by a sensor that saw neither it nor the two faulty ones."""
    logs = pd.read_csv(data / "plant" / "sbr_trajectories.csv")
    normal = np.setdiff1d(logs.batch_id, [34, 37])
    found = []
    for fit, check in make_folds(len(normal)):
        sensor = SoftSensor(time="sample", quality=[]).fit(logs[logs.batch_id.isin(normal[fit])])
        found.append(sensor.estimate(logs[logs.batch_id.isin(normal[check])]))
    sensor = SoftSensor(time="sample", quality=[]).fit(logs[logs.batch_id.isin(normal)])
    found.append(sensor.estimate(logs[logs.batch_id.isin([34, 37])]))
    flagged = pd.concat(found, ignore_index=True).query("unusual")
    print_table(
        ["Flagged batch, of 53", "From sample", "Samples flagged", "Largest novelty", "Tags named then"],
        (
            (name, int(g.time.min()), len(g), g.novelty.max(), g.tags[g.novelty.idxmax()])
            for name, g in flagged.groupby("batch")
        ),
    )
    everything = SoftSensor(time="sample", quality=[]).fit(logs)
    print("Trained on all 53, it calls these unusual:", ", ".join(everything.summary.unusual_batches))


if __name__ == "__main__":
    cases = {case.__name__: case for case in (resin, dryer, debutanizer, sbr)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=cases)
    parser.add_argument("--data", type=Path, default=PUBLIC_DATA)
    options = parser.parse_args()
    for name in [options.only] if options.only else cases:
        cases[name](options.data)
