"""What a header says: its name, its unit, and whether it is the one that is asked for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

TIME_UNITS = {
    "ms": "ms",
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], "s"),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], "min"),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], "h"),
    **dict.fromkeys(["d", "day", "days"], "d"),
}
# Without brackets, only these count as units: most short words are also some unit or other.
_AMOUNT = r"[kmµμun]?(?:g|mol|L|l)"
COMMON_UNIT = (
    rf"(?i:{'|'.join(TIME_UNITS)}|deg ?[CF]|rpm|m?bar|psi|atm|ppm|ppb|pct|percent|eq|equiv)"
    r"|[°º] ?[CF]|℃|K|[kM]?Pa|[mµμun]?M|(?:mol|wt|vol|area)? ?%"
    rf"|{_AMOUNT}(?:(?:/|_per_|_)(?:{_AMOUNT}|h|min|s))?"
)
_BRACKETED = re.compile(r"(.*\S)\s*(?:[(（]([^()]+)[)）]|\[([^\[\]]+)\])")
_SUFFIXED = re.compile(rf"(.+?)(?:\s+in\s+|\s*[/,]\s*|[_\s]+)({COMMON_UNIT}|[CF])")
_AFTER_SLASH = re.compile(r"(.+?) / (\S.{0,19})")
LONGEST_HEADER = 200
ACHIEVED = ("achieved", "actual")
CACHED_HEADERS = 50_000

TIME_NAMES = {"time", "t", "elapsed", "elapsedtime", "timestamp", "datetime", "zeit", "temps", "tiempo"}
_NUMBERED = "(?:id|no|nr|number|name|label|#)?"
RUN_HEADERS = (f"run{_NUMBERED}", f"batch{_NUMBERED}")
# These name runs in some tables, and whole campaigns or single samples in others.
POSSIBLE_RUN_HEADERS = f"(?:experiment|exp|entry|trial|well|reactor|vessel|flask|vial|id){_NUMBERED}"


@lru_cache(CACHED_HEADERS)
def key(name: str) -> str:
    """A name regardless of letter case, spacing and punctuation between words."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_]+|(?<=\w)[-.](?=[^\W\d])|[.:]$", "", plain) or plain


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).casefold())


@lru_cache(CACHED_HEADERS)
def split_unit(header: str) -> tuple[str, str | None]:
    """`Time (min)`, `time / min` and `time_min` are all ("time", "min")."""
    if len(header) > LONGEST_HEADER:
        return header, None
    if (found := _BRACKETED.fullmatch(header)) and (found[2] or "").casefold() not in ACHIEVED:
        return found[1].rstrip(" _/,"), (found[2] or found[3]).strip()
    if found := _AFTER_SLASH.fullmatch(header):
        return found[1], found[2]
    found = _SUFFIXED.fullmatch(header)
    if found and _is_unit_of(found[1], found[2]):
        return found[1], re.sub("_per_|_", "/", found[2])
    return header, None


def _is_unit_of(name: str, suffix: str) -> bool:
    """One letter is more often a label, as in `product_C`, unless the name calls for that unit."""
    if len(suffix) > 1 or suffix in "%℃":
        return True
    if suffix in "CFK":
        return "temp" in name.casefold() or name == "T"
    return suffix.casefold() in TIME_UNITS and (key(name) in TIME_NAMES or "time" in name.casefold())


def plain_name(header: str) -> str:
    """The header without a unit that is set apart from it; `acid_mM` stays whole."""
    name, _ = split_unit(header)
    return header if header[len(name) :].startswith("_") else name


def with_unit(name: str, unit: str) -> str:
    """The header for a quantity, unless its name gives the unit already."""
    if not unit or key(split_unit(name)[1] or "") == key(unit):
        return name
    return f"{name} [{unit}]" if "(" in unit else f"{name} ({unit})"


def matching(name: str, headers: Iterable[str]) -> list[str]:
    """The headers that mean `name`, by the strictest comparison that finds any."""
    headers = list(headers)
    if name in headers:
        return [name]
    bare = {header: split_unit(header)[0] for header in headers}
    wanted, (wanted_bare, wanted_unit) = key(name), split_unit(name)
    is_unit = re.fullmatch(COMMON_UNIT, wanted_unit or "")  # T (inlet) is not T (outlet)
    return (
        [header for header in headers if bare[header] == name]
        or [header for header in headers if key(header) == wanted]
        or [header for header in headers if key(bare[header]) == wanted]
        or [header for header in headers if is_unit and key(bare[header]) == key(wanted_bare)]
    )


def time_headers(headers: Iterable[str]) -> list[str]:
    """The headers that look most like a time column's. A capital T is a temperature."""
    bare = {header: name for header in headers if (name := split_unit(header)[0]) != "T" or _in_time(header)}
    return (
        [header for header, name in bare.items() if key(name) == "time"]
        or [header for header, name in bare.items() if key(name) in TIME_NAMES]
        or [header for header, name in bare.items() if {"time", "timestamp", "elapsed"} & set(words(name))]
        or [header for header in bare if len(header) > 1 and key(header) in TIME_UNITS]
    )


def _in_time(header: str) -> bool:
    return (split_unit(header)[1] or "").casefold() in TIME_UNITS


def distinct(names: list[str]) -> list[str]:
    """Numbers the repeats of a header, so that no column hides another."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        unique = name
        while seen[unique]:
            seen[name] += 1
            unique = f"{name} #{seen[name]}"
        seen[unique] += 1
        result.append(unique)
    return result
