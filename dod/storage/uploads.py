"""Measurements as they arrive and leave: a column of times, and a column with gaps for each response."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.errors import InputError, LimitError
from dod.spec import Spec
from dod.spec.factor import LARGEST
from dod.spec.names import unknown

MAX_VALUES = 10_000_000  # in one upload

Curves = dict[str, Array]  # for each response, (N, 2): time and value, finite, in order of time


def as_columns(data: Any, spec: Spec) -> Mapping[str, Any]:
    """One run's measurements from a dict, a DataFrame, or any table that the table reader takes."""
    if data is None or isinstance(data, Mapping):
        return data or {}
    if hasattr(data, "columns"):
        data = data.reset_index() if data.index.name == "time" and "time" not in data else data
        numeric = all(dtype.kind in "fi" for dtype in data.dtypes)
        if numeric and data.columns.is_unique and {"time", *spec.responses}.issuperset(data.columns):
            return {name: column.to_numpy(float, na_value=np.nan) for name, column in data.items()}
    elif isinstance(data, Number):
        raise InputError("Give measurements with their times, as {'time': [...], response: [...]}.")
    from dod.storage.tables import read_curve

    return read_curve(data, spec)


def to_curves(data: Mapping[str, Any], responses: Collection[str]) -> Curves:
    """Checked curves from `{"time": [...], response: [...]}`. None or NaN is a gap."""
    if not data:
        return {}
    for name in data:
        if name != "time" and name not in responses:
            raise InputError(f"The measurements have the {unknown('response', name, ['time', *responses])}")
    if "time" not in data:
        raise InputError("The measurements need a column called 'time'.")
    times = _column("time", data["time"])
    if len(times) * (len(data) - 1) > MAX_VALUES:
        raise LimitError(f"One upload may hold {MAX_VALUES:,} values; send these in pieces.")
    curves = {name: _curve(name, times, _column(name, data[name])) for name in data if name != "time"}
    return {name: curve for name, curve in curves.items() if len(curve)}


def to_columns(curves: Curves) -> dict[str, list[Any]]:
    """The reverse of `to_curves`. A time gets a further row for each repeat of an assay."""
    first = next(iter(curves.values()), np.empty((0, 2)))[:, 0]
    if all(np.array_equal(curve[:, 0], first) for curve in curves.values()):
        return {"time": first.tolist(), **{name: curve[:, 1].tolist() for name, curve in curves.items()}}
    rows = {name: numbered(curve[:, 0]) for name, curve in curves.items()}
    every = np.unique(np.concatenate(list(rows.values())))
    columns = {"time": every.real.tolist()}
    for name, curve in curves.items():
        column = np.full(len(every), None)
        column[np.searchsorted(every, rows[name])] = curve[:, 1]
        columns[name] = column.tolist()
    return columns


def in_order(curve: Array) -> Array:
    """By time; repeats of one time keep their order."""
    return curve.take(curve[:, 0].argsort(kind="stable"), axis=0)


def numbered(times: Array) -> Array:
    """Ascending times made distinct: time + ik for the k-th repeat. NumPy sorts those by time, then k."""
    return times + 1j * (np.arange(len(times)) - np.searchsorted(times, times))


def _curve(name: str, times: Array, values: Array) -> Array:
    if len(values) != len(times):
        raise InputError(
            f"There are {len(times)} times but {len(values)} values of {name!r}. Mark a gap with null or NaN."
        )
    measured = ~np.isnan(values)
    if (untimed := measured & ~(times >= 0)).any():
        at = int(untimed.argmax())
        raise InputError(
            f"The time of {name!r} at position {at} (from 0) is {times[at]}; it must be 0 or more."
        )
    return in_order(np.array([times, values]).T[measured] + 0.0)  # adding 0 turns -0 into 0


def _column(name: str, given: Any) -> Array:
    try:
        if getattr(getattr(given, "dtype", None), "kind", "f") in "mMc":  # NumPy would count nanoseconds
            raise TypeError
        if isinstance(given, np.ma.MaskedArray):
            given = np.ma.filled(given.astype(float), np.nan)
        column = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError, OverflowError):
        raise _not_numbers(name, given) from None
    if column.ndim > 1:
        raise InputError(f"{name!r} must be a flat list of numbers.")
    if (too_large := np.abs(column) > LARGEST).any():
        at = int(too_large.argmax())
        raise _bad_value(name, at, float(column[at]))
    return column


def _not_numbers(name: str, given: Any) -> InputError:
    for at, value in enumerate(given if isinstance(given, Sequence) and not isinstance(given, str) else ()):
        try:
            float(0 if value is None else value)
        except (TypeError, ValueError, OverflowError):
            return _bad_value(name, at, value)
    return InputError(f"{name!r} must be a list of plain numbers, but is {given!r:.80}.")


def _bad_value(name: str, at: int, value: Any) -> InputError:
    return InputError(
        f"{name!r} at position {at} (from 0) is {value!r:.40}. Send a finite number, at most {LARGEST:g} in "
        "size, or null for a gap. Nothing was recorded."
    )
