"""Runs needed for a given curve error, the coverage of the bands, and the honesty of the stopping rule.

    python -m benchmarks.runs_needed                 everything that is not yet saved, then the tables
    python -m benchmarks.runs_needed --redo dod --processes network culture --noise 0.005 --seeds 2

It draws curve error against runs in benchmarks/results/runs_needed_<noise>.png.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from benchmarks.campaigns import ACCURACIES, BASELINE_RUNS, PROCESSES, campaign
from benchmarks.held_out_processes import HELD_OUT
from benchmarks.saved import RESULTS, RIVALS, common_options, results
from benchmarks.timing import print_table

Campaigns = dict[str, dict[str, list[list[dict]]]]  # process -> method -> seed -> a record after each batch


@dataclass(frozen=True)
class Saving:
    """How many times fewer runs. Where the error was met before the first batch or never, only a bound."""

    factor: float
    bound: str = ""  # ">" or "<"; "?" for a mean over both kinds

    def __str__(self) -> str:
        return f"{self.bound}{self.factor:.2f}x"

    @classmethod
    def of(cls, runs: np.ndarray, errors: np.ndarray, aim: float) -> "Saving":
        """From the runs after which the error stays at or below `aim`, interpolated on log-log axes."""
        if errors[-1] > aim:
            return cls(BASELINE_RUNS / runs[-1], "<")
        if errors.max() <= aim:
            return cls(BASELINE_RUNS / runs[0], ">")
        last = np.flatnonzero(errors > aim)[-1]
        pair = [last + 1, last]
        return cls(BASELINE_RUNS / np.exp(np.interp(np.log(aim), np.log(errors[pair]), np.log(runs[pair]))))

    @classmethod
    def mean(cls, savings: list["Saving"]) -> "Saving":
        bounds = {saving.bound for saving in savings} - {""}
        return cls(geometric_mean([s.factor for s in savings]), "?" if len(bounds) > 1 else "".join(bounds))


def geometric_mean(values):
    return np.exp(np.mean(np.log(values), axis=0))


def column(seeds: list[list[dict]], field: str) -> np.ndarray:
    """(seeds, batches)"""
    return np.array([[record[field] for record in records] for records in seeds])


def learning_curve(seeds: list[list[dict]]) -> tuple[np.ndarray, np.ndarray]:
    return column(seeds, "runs")[0], geometric_mean(column(seeds, "error"))


def error_at_baseline(seeds: list[list[dict]]) -> float:
    runs, errors = learning_curve(seeds)
    return float(errors[runs == BASELINE_RUNS][0])


def label(name: str) -> str:
    notes = ["held out"] * (PROCESSES[name] in HELD_OUT) + ["not kinetic"] * (not PROCESSES[name].kinetic)
    return f"{name} ({', '.join(notes)})" if notes else name


def print_errors(found: Campaigns, methods: list[str]) -> None:
    print(f"Curve error at {BASELINE_RUNS} runs, as a geometric mean over the seeds:\n")
    rows = ([label(name), *(error_at_baseline(by[m]) for m in methods)] for name, by in found.items())
    print_table(["Process", *methods], rows)


def print_savings(found: Campaigns, baselines: list[str]) -> None:
    print(f"Times fewer runs that dod needs to reach a baseline's error at {BASELINE_RUNS} runs. Targets: 3x")
    print("against published and 2x against the best; and never more than 1.15 times the best's error.\n")
    savings, rows = {}, []
    for name, by in found.items():
        aims = {method: error_at_baseline(by[method]) for method in baselines}
        best = min(RIVALS, key=aims.__getitem__)
        savings[name] = [Saving.of(*learning_curve(by["dod"]), aims[m]) for m in [*baselines, best]]
        rows.append([label(name), *savings[name], best, error_at_baseline(by["dod"]) / aims[best]])
    kinetic = [name for name in found if PROCESSES[name].kinetic]
    held_out = [name for name in kinetic if PROCESSES[name] in HELD_OUT]
    for title, names in (("kinetic", kinetic), ("kinetic, held out", held_out)):
        if names:
            means = map(Saving.mean, zip(*(savings[name] for name in names), strict=True))
            rows.append([f"**Geometric mean: {title}**", *means, "", ""])
    print_table(["Process", *baselines, "best", "which is", "error / best's"], rows)


def print_coverage(found: Campaigns) -> None:
    print("True values inside the 95% bands, averaged over the seeds. Target: 92% to 98% from 16 runs on.\n")
    runs = column(next(iter(found.values()))["dod"], "runs")[0]
    shown, rows = np.isin(runs, [8, 16, 24, 32, 48, runs[-1]]), []
    for name, by in found.items():
        coverage = column(by["dod"], "coverage").mean(axis=0)
        shares = [*coverage[shown], coverage[runs >= 16].min(), coverage[runs >= 16].max()]
        rows.append([label(name), *(f"{share:.1%}" for share in shares)])
    print_table(["Process", *(f"{n} runs" for n in runs[shown]), "least from 16", "most from 16"], rows)


def stopping_outcome(records: list[dict], which: int) -> dict:
    """What came of following the advice for the accuracy `ACCURACIES[which]`."""
    reached = [record["runs"] for record in records if record["error"] <= ACCURACIES[which]]
    stop = next((record for record in records if record["reasons"][which] in ("accuracy", "noise")), None)
    reason = stop["reasons"][which] if stop else None
    overdue = reason != "accuracy" and bool(reached) and records[-1]["runs"] >= 1.5 * reached[0]
    right = reason == "accuracy" and stop["runs"] in reached
    return {
        "said": reason == "accuracy",
        "right": right,
        "delay": stop["runs"] / reached[0] if right else np.nan,
        "overdue": overdue,
        "gave_up": reason == "noise",
        "too_soon": reason == "noise" and bool(reached),
    }


def print_stopping(found: Campaigns) -> None:
    print(
        'The stopping rule. Targets: "reached" is true 90% of the time, and said within 1.5x the runs needed.'
    )
    print("A campaign that reached the accuracy, ran half as long again and was never told counts as late.\n")
    every = range(len(ACCURACIES))
    groups = {label(name): ([name], every) for name in found}
    groups |= {f"All, accuracy {ACCURACIES[which]}": (found, [which]) for which in every}
    rows = []
    for title, (names, accuracies) in (groups | {"**All**": (found, every)}).items():
        outcomes = [stopping_outcome(r, k) for name in names for r in found[name]["dod"] for k in accuracies]
        count = {key: sum(outcome[key] for outcome in outcomes) for key in outcomes[0]}
        delays = np.array([outcome["delay"] for outcome in outcomes if outcome["right"]])
        right, timely = (
            _of(count["right"], count["said"]),
            _of((delays <= 1.5).sum(), len(delays) + count["overdue"]),
        )
        delay = f"{geometric_mean(delays):.2f}x" if len(delays) else "-"
        rows.append([title, len(outcomes), right, timely, delay, count["gave_up"], count["too_soon"]])
    header = [
        "Campaigns",
        '"Reached" was true',
        "Said within 1.5x",
        "Mean delay",
        '"Out of reach"',
        "yet reached",
    ]
    print_table(["Process", *header], rows)


def _of(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "-"


def draw(found: Campaigns, noise: float) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    across = min(3, len(found))
    down = -(-len(found) // across)
    figure = Figure(figsize=(4.2 * max(across, 2), 3.2 * down + 0.8), layout="constrained")
    for place, (name, by) in enumerate(found.items(), 1):
        axes = figure.add_subplot(down, across, place, title=label(name), xlabel="runs", ylabel="curve error")
        for (method, seeds), marker in zip(by.items(), "o..s^D", strict=False):
            runs, errors = learning_curve(seeds)
            (line,) = axes.loglog(runs, errors, marker + "-" * (len(runs) > 1), markersize=5, label=method)
            each = column(seeds, "error")
            axes.fill_between(
                runs, each.min(axis=0), each.max(axis=0), color=line.get_color(), alpha=0.12, lw=0
            )
        axes.set_xticks([8, 16, 24, 32, 48, 64], ["8", "16", "24", "32", "48", "64"])
        axes.set_xticks([], minor=True)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.grid(alpha=0.3)
    figure.suptitle(f"Simulated processes at {noise:.1%} noise: geometric mean and range of the seeds")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(RESULTS / f"runs_needed_{noise}.png", dpi=100)


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--processes", nargs="+", choices=list(PROCESSES), default=list(PROCESSES))
    parser.add_argument("--noise", nargs="+", type=float, default=[0.005, 0.03], help="of a response's range")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--runs",
        type=int,
        default=BASELINE_RUNS,
        choices=range(BASELINE_RUNS, 400, 4),
        metavar="N",
        help="of dod's campaigns",
    )
    options = parser.parse_args()
    methods, seeds = options.methods, range(options.seeds)

    def case(method: str, name: str, noise: float, seed: int) -> tuple:
        return method, name, noise, seed, options.runs if method == "dod" else BASELINE_RUNS

    cases = [case(*parts) for parts in product(methods, options.processes, options.noise, seeds)]
    saved = results(campaign, cases, options)
    for noise in options.noise:
        print(f"### Noise of {noise:.1%}, {options.seeds} seeds\n")
        found = {
            name: {method: [saved[case(method, name, noise, seed)] for seed in seeds] for method in methods}
            for name in options.processes
        }
        print_errors(found, methods)
        if {"dod", *RIVALS} <= set(methods):
            print_savings(found, [method for method in methods if method != "dod"])
        if "dod" in methods:
            print_coverage(found)
            print_stopping(found)
        draw(found, noise)


if __name__ == "__main__":
    main()
