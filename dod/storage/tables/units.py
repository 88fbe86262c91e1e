"""Conversion between the unit in a header and the study's."""

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dod.errors import InputError
from dod.storage.tables.headers import TIME_UNITS

# What a lab means by these, where pint means something else or nothing.
LAB_SPELLINGS = {
    **dict.fromkeys(["c", "°c", "oc", "degc", "celsius"], "degC"),
    **dict.fromkeys(["f", "°f", "degf"], "degF"),
    **dict.fromkeys(["-", "1", "fraction"], "dimensionless"),
    **dict.fromkeys(["eq", "eq.", "equiv", "equiv.", "equivalents"], "equiv"),
    **dict.fromkeys(["%", "pct"], "percent"),
    **TIME_UNITS,
}
# In a header written in capitals, MM is not megamolar.
IN_CAPITALS = {
    unit.upper(): unit for unit in ("mM", "μM", "nM", "mL", "μL", "g", "mg", "μg", "kg", "mol", "mmol")
}
SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
# Names with small powers only: pint would work out 9**9**9.
_TERM = r"(?:1|(?:[^\W\d]|[°%]){1,20}(?:\^-?\d)?)"
_SIMPLE_UNIT = re.compile(rf"{_TERM}(?: ?[ */] ?{_TERM}){{0,5}}")


def convert(values: NDArray[np.float64], unit: str, to: str, what: str) -> NDArray[np.float64]:
    """`what` names the column in the refusal of a clash."""
    source, target = _spelled(unit), _spelled(to)
    if source == target:
        return values
    if source in SECONDS and target in SECONDS:  # the usual case, without the cost of loading pint
        return values * SECONDS[source] / SECONDS[target]
    converted = _by_pint(values, source, target)
    if converted is not None:
        return converted
    if source.casefold().replace(" ", "") == target.casefold().replace(" ", ""):
        return values
    raise InputError(
        f"{what} is in {unit}, which cannot be converted to {to}. Give it in {to}, or correct the header."
    )


def _spelled(unit: str) -> str:
    unit = unicodedata.normalize("NFKC", unit.replace("º", "°")).replace("−", "-").replace("·", " ").strip()
    unit = LAB_SPELLINGS.get(unit.casefold().replace(" ", ""), unit)
    unit = re.sub(r"\w+", lambda word: IN_CAPITALS.get(word[0], word[0]), unit)
    return re.sub(r"(?<=[^\W\d])(?:\*\*)?(-?\d)\b", r"^\1", unit)  # L-1 and m3


def _by_pint(values: NDArray[np.float64], source: str, target: str) -> NDArray[np.float64] | None:
    import pint

    if not (_SIMPLE_UNIT.fullmatch(source) and _SIMPLE_UNIT.fullmatch(target)):
        return None
    try:
        converted = _registry().Quantity(values, source).m_as(target)
    except (pint.PintError, ValueError, TypeError):
        return None
    return _without_round_off(converted)


def _without_round_off(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """343.15 K is 70 degC, not 69.99999999999997, which would be a level or a bound of its own."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** (11 - np.floor(np.log10(np.abs(values))))
        rounded = np.round(values * scale) / scale
    return np.where(np.isfinite(rounded) & (scale >= 1), rounded, values)


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
