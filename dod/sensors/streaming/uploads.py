"""Checks what is streamed to a sensor: columns of values beside a column of times."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd

from dod.errors import InputError, LimitError
from dod.sensors.tables.batches import LARGEST, SWITCHES, Layout
from dod.sensors.tables.columns import is_status
from dod.spec.names import unknown

MOST_VALUES = 2_000_000  # in one upload
LONGEST_NAME = 200


def check_batch_name(name: str) -> None:
    if not isinstance(name, str) or not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise InputError(f"A batch's name is text of 1 to {LONGEST_NAME} printable characters.")


def rows_of(data: Mapping[str, Any], names: Sequence[str], layout: Layout) -> dict[float, dict[str, Any]]:
    """The values of `names` by time. `data` holds a list for each column, or one value each."""
    if not hasattr(data, "items"):
        raise InputError('Give the data by column, as in {"time": [1, 2], "pressure": [548, 550]}.')
    columns = {name: _as_list(values) for name, values in data.items()}
    time = next((name for name in ("time", layout.time, layout.lab_time) if name in columns), None)
    if time is None:
        raise InputError("The data have no `time`. Give the time of each row.")
    times = [_moment(value, layout) for value in columns.pop(time)]
    if len(times) * len(columns) > MOST_VALUES:
        raise LimitError(f"One upload may hold {MOST_VALUES:,} values. Send them in parts.")
    if len(set(times)) < len(times):
        raise InputError("A time occurs twice. Give each moment one row.")
    rows: dict[float, dict[str, Any]] = {time: {} for time in times}
    for name, values in columns.items():
        if name not in names and name in layout.ignored and name not in layout.qualities:
            continue
        if name not in names:
            raise InputError(f"Nothing was stored: {unknown('column', name, names)}")
        if len(values) != len(times):
            raise InputError(f"{name!r} has {len(values)} values for {len(times)} times. Use null for a gap.")
        for position, (row, value) in enumerate(zip(rows.values(), values, strict=True), 1):
            if value is None or value is pd.NA or value != value:  # NaN is a gap too
                continue
            if name == layout.phase:
                row[name] = _label(value)
            elif not is_status(value):
                row[name] = _number(value, f"Value {position} of {name!r}")
    return rows


def _as_list(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) or not hasattr(values, "__len__") else list(values)


def _number(value: Any, what: str) -> float:
    if isinstance(value, str) and value.lower() in SWITCHES:
        return SWITCHES[value.lower()]
    if not isinstance(value, Real | np.bool_) or not abs(cast(float, value)) <= LARGEST:
        raise InputError(f"{what} is {value!r:.60}. Give a finite number, or null for a gap.")
    return float(value)


def _label(value: Any) -> str:
    """As a table would show it: step 2.0 is step 2."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()[
        :LONGEST_NAME
    ]


def _moment(value: Any, layout: Layout) -> float:
    if not layout.timestamps:
        return _number(value, "A time")
    try:
        if isinstance(value, np.datetime64):
            value = pd.Timestamp(value)
        if isinstance(value, Real):
            value = datetime.fromtimestamp(float(value), UTC)
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).timestamp()
    except (ValueError, OverflowError, OSError, AttributeError):
        raise InputError(
            f"{value!r:.60} is not a time like 2025-01-31T14:30:00, nor seconds since 1970."
        ) from None
    return seconds / 3600
