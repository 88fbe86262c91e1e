"""Runs saved by a right reaction scheme with no constants, and what a wrong one costs."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

from benchmarks.campaigns import BASELINE_RUNS, PROCESSES, START, campaign
from benchmarks.processes import Process
from benchmarks.runs_needed import column, error_at_baseline, geometric_mean
from benchmarks.saved import common_options, results
from benchmarks.schemes import RIGHT, WRONG, Scheme
from benchmarks.timing import print_table


@dataclass(frozen=True)
class Described(Process):
    """A process whose study has a mechanism."""

    mechanism: Scheme = field(default_factory=dict)

    def spec(self, **tables: Any) -> dict[str, Any]:
        return super().spec(mechanism=self.mechanism, **tables)


SCHEMES = {(name, "right"): scheme for name, scheme in RIGHT.items()} | WRONG
PROCESSES |= {
    f"{name}, {fault}": Described(**vars(PROCESSES[name]), mechanism=scheme)
    for (name, fault), scheme in SCHEMES.items()
}


def described_campaign(*case: Any) -> list[dict]:
    """A worker that is sent this function imports this module, and so knows the described processes."""
    return campaign(*case)


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=24, help="of the campaigns with a wrong scheme")
    options = parser.parse_args()

    def found(method: str, name: str, noise: float, runs: int) -> list[list[dict]]:
        cases = [(method, name, noise, seed, runs) for seed in range(options.seeds)]
        return list(results(described_campaign, cases, options).values())

    def right(name: str, noise: float) -> list[object]:
        aim = error_at_baseline(found("published", name, noise, BASELINE_RUNS))
        seeds = found("dod", f"{name}, right", noise, START)
        error, worst = float(geometric_mean(column(seeds, "error"))[0]), column(seeds, "error").max()
        return [
            name,
            f"{noise:.1%}",
            aim,
            error,
            worst,
            "yes" if error <= aim else "no",
            f"{column(seeds, 'coverage').mean():.0%}",
        ]

    def wrong(name: str, fault: str, noise: float) -> list[object]:
        errors = (
            column(found("dod", each, noise, options.runs), "error") for each in (name, f"{name}, {fault}")
        )
        without, with_it = map(geometric_mean, errors)
        return [
            f"{name}: {fault}",
            f"{noise:.1%}",
            without[-1],
            with_it[-1],
            " / ".join(f"{r:.2f}" for r in with_it / without),
        ]

    noises = (0.005, 0.03)
    header = [
        f"Published, {BASELINE_RUNS} runs",
        f"Right scheme, {START} runs",
        "Worst seed",
        "6x fewer runs",
        "In the 95% band",
    ]
    print_table(["Process", "Noise", *header], (right(*case) for case in product(RIGHT, noises)))
    header = [f"No scheme, {options.runs} runs", "With it", "Ratio after each batch (target: at most 1)"]
    print_table(
        ["Wrong scheme", "Noise", *header], (wrong(*key, noise) for key, noise in product(WRONG, noises))
    )


if __name__ == "__main__":
    main()
