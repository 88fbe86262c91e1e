"""A time column as numbers, whether it holds numbers, h:mm:ss or timestamps."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dod.errors import InputError
from dod.storage.tables.headers import TIME_UNITS, key, time_headers, words
from dod.storage.tables.notes import listed
from dod.storage.tables.sheets.table import Table
from dod.storage.tables.units import SECONDS, convert

_CLOCK = (
    r"^(?P<sign>-?)(?:(?P<d>\d+)(?: days?,? |[.:](?=\d+:\d+:)))?"
    r"(?P<a>\d+):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d(?:[.,]\d+)?))?$"
)
_ZERO_CLOCK = r"0?0:00(?::00(?:\.0+)?)?"
_LIKE_A_CLOCK = r"(?i)-?\d+(?:[.:]\d+| days?,? \d+)?:\d\d"
_LIKE_A_DATE = r"\d{4}[-/.]\d|\d+[./-]\d+[./-]\d|.*[A-Za-z]{3}.*\d{4}"
_DATE = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d\d)\b,?"
_WITH_UNIT = rf"(?i)^(\d+(?:[.,]\d+)?) ?({'|'.join(TIME_UNITS)})$"
EARLIEST_EPOCH = 6e8  # 1989 in seconds since 1970, and longer than any run
EXCEL_1970 = 25569  # a spreadsheet keeps a date as days since 1900
NO_TIME = "is not a time. Write a number, h:mm:ss, or a date and time such as 2025-01-31 14:30:00."


class Times(NamedTuple):
    values: NDArray[np.float64]  # (rows,) NaN where the cell is empty
    unit: str | None
    absolute: bool  # moments on a clock, in seconds (since 1970 if dated), rather than time since a start


def time_column(table: Table, name: str | None = None) -> str | None:
    """The named column, or else the one whose header says time; None if there is none."""
    if name is not None:
        return table.column(name)
    found = time_headers(table.headers)
    if len(found) > 1:
        raise InputError(
            f"{table.name} has several time columns: {listed(found)}. Name one with the time option."
        )
    return table.column(found[0]) if found else None


def elapsed(table: Table, name: str, runs: ArrayLike | None = None, unit: str | None = None) -> Times:
    """Time since the start, in `unit` if the column's is known. Timestamps count from each run's first.

    With `unit` None, clock times come in a unit that suits them; "" stands for a study that declares none.
    """
    values, own, absolute = read_times(table, name)
    if absolute:
        groups = np.zeros(len(values)) if runs is None else runs
        # Seconds since 1970 carry round-off below a microsecond.
        values = np.round(values - pd.Series(values).groupby(groups).transform("min").to_numpy(), 6)
    if not unit and (absolute or not table.is_numeric(table.column(name))):
        if unit == "":
            raise InputError(
                f"{table.name}: column {name!r} holds clock times. Give the study's time a unit."
            )
        longest = np.nanmax(values, initial=0)
        unit = "h" if longest >= 2 * 3600 else "min" if longest >= 120 else "s"
    if unit and own:
        values = convert(values, own, unit, f"{table.name}: column {name!r}")
    return Times(values, unit or own, absolute)


def read_times(table: Table, name: str) -> Times:
    header = table.column(name)
    column = table.frame[header]
    if table.is_numeric(header):
        return _from_numbers(table.numbers(header), header, table.units.get(header))
    if column.dtype.kind == "m":
        return Times(column.dt.total_seconds().to_numpy(), "s", False)
    if column.dtype.kind == "M":
        return Times(_since_1970(pd.to_datetime(column, utc=True)), "s", True)

    codes, cells = table.labels(header).factorize()
    text = pd.Series(cells, dtype=str)
    if re.match(_LIKE_A_CLOCK, text[0][:40]):
        return _from_clock(table, header, text, codes)
    if re.match(_LIKE_A_DATE, text[0][:40]):
        return Times(_spread(table, header, _from_dates(table, header, text), codes), "s", True)
    parts = text.replace("0", "0 s").str.extract(_WITH_UNIT)
    if parts[0].isna().all() or text.str.fullmatch(r"[\d.,]+").sum() > 1:
        table.numbers(header)  # refuses, naming the cell that spoils a column of numbers
    seconds = parts[0].str.replace(",", ".").astype(float) * parts[1].str.lower().map(TIME_UNITS).map(SECONDS)
    return Times(_spread(table, header, seconds.to_numpy(float), codes), "s", False)


def _spread(
    table: Table, header: str, values: NDArray[np.float64], codes: NDArray[np.intp]
) -> NDArray[np.float64]:
    """From the distinct cells back to the rows, refusing a cell that was not understood."""
    values = np.append(values, np.nan)[codes]
    unread = np.isnan(values) & (codes >= 0)
    if unread.any():
        raise table.error(header, unread.argmax(), NO_TIME)
    return values


def _from_numbers(values: NDArray[np.float64], header: str, unit: str | None) -> Times:
    named = [TIME_UNITS[word] for word in words(unit or "") if word in TIME_UNITS]
    unit = named[0] if len(named) == 1 and "/" not in (unit or "") else unit
    earliest = np.nanmin(values, initial=np.inf)
    if EARLIEST_EPOCH < earliest < np.inf and unit in (None, "s", "ms"):
        return Times(values / (1000 if earliest > 1000 * EARLIEST_EPOCH else 1), "s", True)
    is_dated = bool({"timestamp", "date", "datetime"} & set(words(header)))
    if is_dated and unit is None and EXCEL_1970 < earliest < 3 * EXCEL_1970:
        return Times(((values - EXCEL_1970) * 86400).round(3), "s", True)
    return Times(values, unit, False)


def _on_dates(table: Table, header: str, dates: str) -> Times:
    """Times of day, beside a column that gives the date wherever it changes."""
    moments = table.labels(dates).ffill().str.removesuffix(" 00:00:00") + " " + table.labels(header)
    codes, cells = moments.factorize()
    seconds = _from_dates(table, dates, pd.Series(cells, dtype=str))
    return Times(_spread(table, header, seconds, codes), "s", True)


def _from_clock(table: Table, header: str, text: pd.Series, codes: NDArray[np.intp]) -> Times:
    """`text` holds the distinct cells, and `codes` says which of them each row has."""
    said = set(words(header))
    dates = [other for other in table.headers if key(other) in ("date", "datum")]
    if dates and not said & {"elapsed", "duration"} and not re.fullmatch(_ZERO_CLOCK, text[0]):
        return _on_dates(table, header, dates[0])
    parts = text.str.extract(_CLOCK)
    days, first, second, third = (parts[part].str.replace(",", ".").astype(float) for part in "dabc")
    short = first.notna() & third.isna()
    scale = np.where(short, _short_clock_unit(table, header, codes, short), 3600)
    seconds = days.fillna(0) * 86400 + (first + second / 60) * scale + third.fillna(0)
    values = _spread(table, header, np.where(parts["sign"] == "-", -seconds, seconds).round(6), codes)
    if said & {"clock", "day", "uhrzeit"}:
        if (back := np.diff(values) < -12 * 3600).any():
            raise table.error(header, back.argmax() + 1, "may lie past midnight. Add a column called 'date'.")
        return Times(values, "s", True)
    if "elapsed" not in said and 6 * 3600 <= seconds.min() <= seconds.max() < 86400:
        remedy = "Call the column 'clock time' to count from each run's first row, or else 'elapsed time'."
        raise table.error(header, np.nanargmin(values), f"may be a time of day or a duration. {remedy}")
    return Times(values, "s", False)


def _short_clock_unit(table: Table, header: str, codes: NDArray[np.intp], short: pd.Series) -> float:
    """Seconds in the 1 of "1:30"."""
    unit = table.units.get(header, "").casefold()
    if TIME_UNITS.get(unit) == "min" or re.fullmatch("m+(in)?:s+(ec)?", unit):
        return 60
    if TIME_UNITS.get(unit) == "h" or unit.startswith("h") or "clock" in words(header) or not short.any():
        return 3600
    remedy = "End the header with (h:mm) or (mm:ss)."
    raise table.error(header, (codes == short.argmax()).argmax(), f"may be in hours or in minutes. {remedy}")


def _from_dates(table: Table, header: str, text: pd.Series) -> NDArray[np.float64]:
    """Seconds since 1970, NaN where a cell is no date. Day and month are never guessed."""
    parts = text.str.extract(_DATE)
    if parts[0].isna().any():
        return _parse_dates(text)
    year = parts[3].where(parts[3].str.len() == 4, "20" + parts[3])
    rest = text.str.replace(_DATE, "", regex=True)
    first, second = parts[0].str.zfill(2), parts[2].str.zfill(2)
    day_first = _parse_dates(year + "-" + second + "-" + first + rest)
    if (parts[1] == ".").all() or (first > "12").any():
        return day_first
    month_first = _parse_dates(year + "-" + first + "-" + second + rest)
    # Within one day, the time that has passed is the same either way.
    if not (second > "12").any() and np.ptp(np.nan_to_num(day_first - month_first)) > 1:
        row = table.labels(header).notna().argmax()
        raise table.error(header, row, "may have the day or the month first. Write dates as 2025-01-31.")
    return month_first


def _parse_dates(text: pd.Series) -> NDArray[np.float64]:
    iso = text.str.fullmatch(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-][\d:]+)?)?").all()
    return _since_1970(pd.to_datetime(text, format="ISO8601" if iso else "mixed", utc=True, errors="coerce"))


def _since_1970(moments: pd.Series) -> NDArray[np.float64]:
    return (moments - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds().to_numpy(float)
