"""A study that suits a table of past runs. It claims no more than the table shows."""

import re
from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np

from dod.errors import InputError
from dod.spec import Spec, load_spec
from dod.spec.formula import quote
from dod.storage.tables.headers import words
from dod.storage.tables.runs.gathering import ImportedRun
from dod.storage.tables.runs.reading import Imported

COUNTS = {"count", "number", "n", "num", "cycles", "passes", "stages", "washes", "additions", "doses"}
# With so wide a range, proposing whole numbers costs no accuracy.
WHOLE_NUMBER_SPAN = 50
MOST_LISTED_TIMES = 200
MOST_MIXTURE_FACTORS = 10

_AMOUNT_NAME = re.compile(r"conc|yield|conversion|mass|viscosity|tit(er|re)|density|absorbance|area|\bod")
_AMOUNT_UNIT = re.compile(r"[kmµμun]?(M|g|mol)(/.*)?|pp[mb]")
_SIGNED_NAME = re.compile(
    r"\b(temp|delta|diff|change|log|ln\b|potential|voltage|current|rate|heat|flux|error)|δ"
)
_SIGNED_UNIT = re.compile(r"(deg|°|º)? ?[CF]|℃|m?[VAW]|dB")


def infer_spec(imported: Imported, name: str) -> Spec:
    """The region is the one that the runs span; widen it by updating the study."""
    runs, units = imported.runs, imported.units
    if not imported.factors:
        raise InputError(
            f"The table has {len(runs)} run(s), but no conditions that differ. Name the factors, or give "
            "a table of conditions with a row for each run and a column for each factor. To look at a plate "
            "without them, name `well` as the factor."
        )
    settings = {factor: [run.conditions[factor] for run in runs] for factor in imported.factors}
    factors = {
        name: _factor(name, values) | {"unit": units.get(name, "")} for name, values in settings.items()
    }
    responses = {name: _response(name, units.get(name, ""), runs) for name in imported.responses}
    return load_spec(
        {
            "name": name,
            "time": _time(runs) | {"unit": units.get("time", "")},
            "factors": factors,
            "responses": responses,
            "constraints": _mixture({name: settings[name] for name in factors if "low" in factors[name]}),
        }
    )


def _factor(name: str, settings: list[Any]) -> dict[str, Any]:
    distinct = list(dict.fromkeys(settings))
    if len(distinct) == 1 or isinstance(distinct[0], str):
        return {"levels": distinct}
    low, high = min(distinct), max(distinct)
    factor: dict[str, Any] = {"low": low, "high": high}
    # Decades alone are no sign: 0.1, 25, 50, 75, 100 was laid out on a linear scale.
    if low > 0 and high >= 30 * low and (np.median(distinct) < high / 3 or len(distinct) == 2):
        return factor | {"scale": "log"}
    if not any(value % 1 for value in distinct) and (
        high - low >= WHOLE_NUMBER_SPAN or COUNTS & set(words(name))
    ):
        factor["integer"] = True
    return factor


def _response(name: str, unit: str, runs: list[ImportedRun]) -> dict[str, Any]:
    """Zero is a bound for an amount, noise aside, and for whatever comes near zero and never crosses it."""
    values = np.concatenate([np.array(run.data.get(name, []), float) for run in runs])
    if np.isnan(values).all():
        return {"unit": unit}
    least, most = np.nanmin(values), np.nanmax(values)
    spoken = " ".join(words(name))
    is_amount = _AMOUNT_NAME.search(spoken) or _AMOUNT_UNIT.fullmatch(unit)
    is_bounded = least >= -0.05 * most if is_amount else 0 <= least <= most / 4
    if is_bounded and most > 0 and not (_SIGNED_NAME.search(spoken) or _SIGNED_UNIT.fullmatch(unit)):
        return {"unit": unit, "low": 0}
    return {"unit": unit}


def _time(runs: list[ImportedRun]) -> dict[str, Any]:
    """New runs are sampled as most past ones were, or else as often."""
    schedules = [tuple(dict.fromkeys(run.data["time"])) for run in runs if run.data]
    end = max((schedule[-1] or 0 for schedule in schedules), default=0)
    if not end:
        raise InputError(
            "Every measurement is at time 0. Check the time column, or name it with the time option."
        )
    usual, count = Counter(schedules).most_common(1)[0]
    if 2 * count >= len(schedules) and len(usual) <= MOST_LISTED_TIMES and (usual[-1] or 0) >= 0.9 * end:
        return {"end": end, "samples": list(usual)}
    return {"end": end, "samples": min(int(np.median(list(map(len, schedules)))), MOST_LISTED_TIMES)}


def _mixture(settings: dict[str, list[float]]) -> list[str]:
    """Factors that add up to 1 or 100 in several different runs are shares, and must go on doing so."""
    if len(settings) > MOST_MIXTURE_FACTORS:
        return []
    for size in range(2, len(settings) + 1):
        for names in combinations(settings, size):
            shares = np.array([settings[name] for name in names]).T
            for whole in (1, 100):
                if np.allclose(shares.sum(axis=1), whole, rtol=0.011) and len(np.unique(shares, axis=0)) > 3:
                    return [f"{' + '.join(map(quote, names))} == {whole}"]
    return []
