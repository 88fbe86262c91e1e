"""Numbers, names and conditions as people write them."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

from dod.spec import Spec

SYMBOLS = {"degC": "°C", "degF": "°F"}


def escaped(text: str) -> str:
    """Users' text for Plotly, which would otherwise read tags, `%{...}` and `$...$` in it."""
    return html.escape(text, quote=False).replace("%", "&#37;").replace("$", "&#36;")


def number(value: float | None, digits: int = 3) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if min(10**digits - 0.5, 1e5) <= abs(value) < 1e7 else f"{value + 0.0:.{digits}g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str], most: int = 8) -> str:
    shown = [*items[:most], f"{len(items) - most} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def sentences(*parts: object) -> str:
    """Those that are text, joined; `condition and "A sentence."` leaves one out."""
    return " ".join(part for part in parts if isinstance(part, str) and part)


def some_of(shown: int, count: int, noun: str) -> str:
    return f"{shown:,} of {counted(count, noun)}" if shown < count else counted(count, noun)


def label(name: str, unit: str | None) -> str:
    """For an axis or a column. A name may hold its unit already, as `A mol/L` does."""
    if not unit or name.endswith((f" {unit}", f"({unit})", f"[{unit}]")):
        return name
    return f"{name} ({SYMBOLS.get(unit, unit)})"


def setting(value: Any, unit: str = "", digits: int = 4) -> str:
    """A number, a level or the knots of a profile."""
    if isinstance(value, str | bool):
        return str(value)
    text = (
        " → ".join(number(knot, digits) for knot in value)
        if isinstance(value, list)
        else number(value, digits)
    )
    return f"{text} {SYMBOLS.get(unit, unit)}".rstrip()


def formula(text: str) -> str:
    """Without the quotes that only a parser needs."""
    return "`".join(part.replace("`", "") for part in text.split("``"))


def conditions(spec: Spec, settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {setting(value, spec.factors[name].unit)}" for name, value in settings.items())
