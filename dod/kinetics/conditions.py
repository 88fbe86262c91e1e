"""Checks the conditions and times that a user asks to simulate, and turns them into arrays."""

import warnings
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.kinetics.system import System
from dod.spec import Factor, Region
from dod.spec.names import unknown

Numbers = dict[str, Array]  # an input's name -> (runs, 1), or (runs, knots) for a profile


def as_numbers(columns: Mapping[str, Any], system: System, factors: Mapping[str, Factor]) -> Numbers:
    """Those `columns` of settings that are factors or inputs. A gap takes the mechanism's own value."""
    numbers = {}
    for name, settings in columns.items():
        if name in factors:
            numbers[name] = factors[name].numbers(list(settings), name)
        elif name in system.inputs:
            numbers[name] = _numbers(settings, name, system.defaults.get(name))
            if name in system.never_negative and (numbers[name] < 0).any():
                raise InputError(f"{name!r} cannot be negative, but is {numbers[name].min():g} in some run.")
    return numbers


def numbers_at(region: Region, x: Array) -> Numbers:
    numbers = region.numbers(x)
    return {name: numbers[:, columns] for name, columns in region.columns.items()}


def check_names(names: Sequence[Any], system: System, factors: Mapping[str, Factor], strict: bool) -> None:
    """Refuses a missing input, and a name that is not known.

    Unless `strict`, such a name may be a factor that the mechanism ignores, and passes if it is no near miss.
    """
    spare = [name for name in names if name not in system.inputs and name not in factors and name != "run"]
    unset = [name.casefold() for name in system.inputs if name not in names]
    for name in spare:
        if strict or name in system.outputs or get_close_matches(str(name).casefold(), unset, cutoff=0.75):
            raise InputError(f"The conditions give the {unknown('name', name, system.inputs)}")
    if missing := [name for name in system.inputs if name not in names and name not in system.defaults]:
        listed = ", ".join(map(repr, missing[:20]))
        fit = ", or fit the unknown constants to some runs" if system.unknowns.keys() & missing else ""
        raise InputError(f"The mechanism has no value for {listed}. Give each in the conditions{fit}.")
    if spare:
        warnings.warn(f"The mechanism does not use {', '.join(map(repr, spare))}.", stacklevel=3)


def read_times(times: Any) -> Array:
    try:
        numbers = np.atleast_1d(np.asarray(times, dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"The times must be a list of numbers, but are {times!r:.80}.") from None
    if numbers.ndim != 1 or not numbers.size or not np.all(np.isfinite(numbers) & (numbers >= 0)):
        raise InputError(
            "The times must be a list of finite numbers from 0 up, as every run starts at time 0."
        )
    return numbers


def by_name(conditions: Any) -> tuple[int, dict[Any, Any]]:
    """The number of runs, and a column of settings for each name."""
    if hasattr(conditions, "columns"):
        if not conditions.columns.is_unique:
            raise InputError("Two columns of the conditions have the same name; drop one.")
        return len(conditions), dict(zip(conditions.columns, conditions.to_numpy().T, strict=True))
    if not isinstance(conditions, Sequence) or not all(isinstance(run, Mapping) for run in conditions):
        raise InputError("The conditions must be a DataFrame or a list of dicts; [{}] is one run as written.")
    names = dict.fromkeys(name for run in conditions for name in run)
    return len(conditions), {name: [run.get(name) for run in conditions] for name in names}


def _numbers(settings: Any, name: str, default: float | None) -> Array:
    try:
        numbers = np.array(settings, dtype=float).reshape(len(settings), 1)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{name!r} must be one number for each run. Levels and profiles need Network.from_spec."
        ) from None
    unusable = np.isinf(numbers) if default is not None else ~np.isfinite(numbers)
    if unusable.any():
        run = int(np.argmax(unusable))
        raise InputError(f"{name!r} must be a finite number, but in run {run} it is {settings[run]}.")
    return numbers if default is None else np.where(np.isnan(numbers), default, numbers)
