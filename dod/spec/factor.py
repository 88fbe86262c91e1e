"""One operating condition, and its three forms.

A *setting* is what a user writes: a number, a level, or a profile's list of numbers. Its *numbers* are the
same as floats, with a named level as its position. Its *code* maps those onto 0 to 1.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dod.arrays import Array
from dod.errors import InputError, LimitError
from dod.spec.names import check_label, unknown
from dod.spec.section import Section, plain

MAX_LEVELS = 1000
MAX_KNOTS = 50
MAX_LEGENDRE = 12  # coefficients
DEFAULT_KNOTS = 4
LARGEST = 1e100  # of any number from a user: squares and sums of it stay finite
DIGITS = 13  # of a decoded number: few enough to drop the rounding error of coding it

Level = bool | int | float | str
Setting = Level | list[float]


class Factor(Section):
    """A range (`low` and `high`), a list of `levels`, or a range with a `profile` over time."""

    low: float | None = Field(None, ge=-LARGEST, le=LARGEST)
    high: float | None = Field(None, ge=-LARGEST, le=LARGEST)
    unit: str = Field("", max_length=100)
    scale: Literal["linear", "log"] = "linear"
    step: float | None = Field(None, gt=0, description="Proposals are `low` plus a whole number of steps.")
    integer: bool = False
    levels: list[Level] | None = Field(None, min_length=1, max_length=MAX_LEVELS)
    shared: bool = Field(False, description="One value for a whole block of reactors.")
    profile: Literal["steps", "linear", "legendre"] | None = None
    knots: int | None = Field(None, ge=1, le=MAX_KNOTS, description="How many numbers describe the profile.")
    max_rate: float | None = Field(None, gt=0, description="The fastest change per unit of time.")
    total: float | tuple[float, float] | None = Field(
        None, description="The most that the profile may integrate to, or [least, most]."
    )

    @model_validator(mode="before")
    @classmethod
    def _default_knots(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("profile") and given.get("knots") is None:
            return {**given, "knots": DEFAULT_KNOTS}
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.levels:
            self._check_levels(self.levels)
        else:
            self._check_range()
        if self.profile:
            self._check_profile()
        else:
            self._refuse(("knots", "max_rate", "total"), "needs a `profile`")
        return self

    def _refuse(self, keys: Sequence[str], why: str) -> None:
        for key in keys:
            if getattr(self, key) != Factor.model_fields[key].default:
                raise InputError(f"`{key}` {why}")

    def _check_levels(self, levels: list[Level]) -> None:
        self._refuse(("low", "high", "scale", "step", "integer", "profile"), "does not go with `levels`")
        if min(len(set(levels)), len(set(map(str, levels)))) < len(levels):
            raise InputError("a level is listed twice")
        for level in levels:
            if isinstance(level, str):
                check_label(level)
            elif abs(level) > LARGEST:
                raise LimitError(f"a level may be at most {LARGEST:g} in size")

    def _check_range(self) -> None:
        if self.low is None or self.high is None:
            raise InputError("give `low` and `high`, or `levels`")
        if self.low >= self.high:
            raise InputError(f"low ({self.low:g}) must be below high ({self.high:g}); or give one level")
        if self.scale == "log" and self.low <= 0:
            raise InputError(f"a log scale needs low above 0, but low is {self.low:g}")
        if self.integer and any(value % 1 for value in (self.low, self.high, self.step or 1)):
            raise InputError("low, high and step of an integer factor must be whole numbers")
        if self.spacing and not 1 - 1e-9 <= (self.high - self.low) / self.spacing <= 1e12:
            raise InputError(f"step ({self.spacing:g}) must fit between low and high 1 to 1e12 times")

    def _check_profile(self) -> None:
        if self.profile == "legendre":
            self._refuse(("scale", "step", "integer"), "does not go with a Legendre profile")
        if self.profile == "legendre" and self.width > MAX_LEGENDRE:
            raise LimitError(f"a Legendre profile has at most {MAX_LEGENDRE} coefficients; use linear knots")
        if self.profile == "linear" and self.width < 2:
            raise InputError("a linear profile needs at least 2 knots")
        if isinstance(self.total, tuple) and self.total[0] > self.total[1]:
            raise InputError("write `total` as [least, most]")

    @property
    def width(self) -> int:
        """How many columns its code has."""
        return self.knots or 1

    @property
    def categorical(self) -> bool:
        """Whether its levels are names. Two or more levels that are all numbers are points on a scale."""
        levels = self.levels or []
        return len(levels) == 1 or any(isinstance(level, str | bool) for level in levels)

    @property
    def ordered_levels(self) -> list[Any]:
        """The levels in the order of their codes: names as written, numbers ascending."""
        return list(self.levels or []) if self.categorical else sorted(self.levels or [])

    @property
    def spacing(self) -> float | None:
        """The gap between the numbers that a stepped or whole-number factor can be set to."""
        return self.step or (1.0 if self.integer else None)

    @property
    def choices(self) -> int | None:
        """How many values one column can take; None if it is continuous."""
        if self.levels:
            return len(self.levels)
        low, high = self.bounds
        return math.floor((high - low) / self.spacing + 1e-9) + 1 if self.spacing else None

    @property
    def bounds(self) -> tuple[float, float]:
        """Of its numbers."""
        if self.low is not None and self.high is not None:
            return self.low, self.high
        numbers = self._level_numbers()
        return float(numbers[0]), float(numbers[-1])

    def numbers(self, settings: Sequence[Any], name: str) -> Array:
        """(n, width) from n settings, which are checked but may lie outside the bounds."""
        if self.categorical:
            return self._positions(settings, name)
        try:
            rows = [self._knots(setting) for setting in settings] if self.profile else settings
            numbers = np.array(rows, dtype=float).reshape(len(settings), self.width)
        except (TypeError, ValueError, OverflowError):
            if len(settings) > 1:  # one at a time, to name the one at fault
                return np.vstack([self.numbers([setting], name) for setting in settings])
            wanted = f"a list of {self.width} numbers" if self.profile else "a number"
            raise InputError(f"The factor {name!r} must be {wanted}, but is {settings[0]!r:.80}.") from None
        usable = (np.abs(numbers) <= LARGEST) & ((numbers > 0) | (self.scale != "log"))
        if not usable.all():
            wanted = "finite and above 0, as its scale is log" if self.scale == "log" else "a finite number"
            at_fault = plain(settings[int(np.argmin(usable.all(axis=1)))])
            raise InputError(f"The factor {name!r} must be {wanted}, but is {at_fault!r:.80}.")
        return numbers

    def settings(self, numbers: Array) -> list[Any]:
        """n settings, as Python's own values, from numbers (n, width)."""
        if self.categorical:
            levels = self.ordered_levels
            return [levels[position] for position in numbers[:, 0].astype(int)]
        if self.profile:
            return numbers.tolist()
        whole = self.integer or any(isinstance(level, int) for level in self.levels or ())
        return [int(number) if whole and number.is_integer() else number for number in numbers[:, 0].tolist()]

    def encode(self, numbers: Array) -> Array:
        """Codes (..., width) from numbers of that shape."""
        if self.levels:
            return _extended(numbers, self._level_numbers(), self._level_codes())
        low, high = self.bounds
        if self.scale == "log":
            return np.log(numbers / low) / math.log(high / low)
        return (numbers - self._origin()) / (high - low)

    def decode(self, codes: Array) -> Array:
        """Numbers (..., width) from codes of that shape."""
        if self.categorical:
            return self.nth(self.position(codes))
        if self.levels:
            return _extended(codes, self._level_codes(), self._level_numbers())
        low, high = self.bounds
        return low * (high / low) ** codes if self.scale == "log" else self._origin() + codes * (high - low)

    def clean(self, codes: Array) -> Array:
        """`decode` for people: the level itself, 0.3 for 0.30000000000000004, and no hair past a bound."""
        if self.levels:
            return self.nth(self.position(codes))
        numbers = self.decode(codes)
        numbers = rounded(numbers, numbers if self.scale == "log" else max(map(abs, self.bounds)))
        inside = np.clip(numbers, self.decode(np.zeros(self.width)), self._top())
        return np.where(np.abs(codes - 0.5) <= 0.5 + 1e-9, inside, numbers)

    def position(self, codes: Array) -> Array:
        """Which of its `choices` each code stands for, counted from 0."""
        count = self.choices or 1
        if self.spacing is None:
            return np.clip(np.floor(codes * count), 0, count - 1)
        return np.clip(np.rint((self.decode(codes) - self.bounds[0]) / self.spacing), 0, count - 1)

    def nth(self, positions: Array) -> Array:
        """The numbers of the `choices` at these positions."""
        if self.levels:
            return self._level_numbers()[positions.astype(int)]
        return self.bounds[0] + positions * self.spacing

    def snap(self, codes: Array) -> Array:
        """The nearest codes that can be set."""
        codes = np.clip(codes, 0, 1)
        return np.clip(self.encode(self.nth(self.position(codes))), 0, 1) if self.choices else codes

    def _origin(self) -> Array:
        """The numbers whose code is 0. Legendre coefficients after the first swing about 0."""
        low, high = self.bounds
        origin = np.full(self.width, low)
        if self.profile == "legendre":
            origin[1:] = (low - high) / 2
        return origin

    def _top(self) -> Array:
        return np.where(self._origin() == self.bounds[0], self.bounds[1], -self._origin())

    def _level_numbers(self) -> Array:
        levels = self.ordered_levels
        return np.array(range(len(levels)) if self.categorical else levels, dtype=float)

    def _level_codes(self) -> Array:
        count = len(self.levels or ())
        return (np.arange(count) + 0.5) / count

    def _positions(self, settings: Sequence[Any], name: str) -> Array:
        # By text as well as by value, since a table cannot tell the level "1" from the number 1.
        known = {form: i for i, level in enumerate(self.ordered_levels) for form in (str(level), level)}
        positions = np.empty((len(settings), 1))
        for row, setting in enumerate(map(plain, settings)):
            position = known.get(setting, known.get(str(setting))) if isinstance(setting, Level) else None
            if position is None:
                raise InputError(
                    f"The factor {name!r} has the {unknown('level', setting, self.ordered_levels)}"
                )
            positions[row] = position
        return positions

    def _knots(self, setting: Any) -> Any:
        """One number stands for a profile that is constant."""
        if np.ndim(setting):
            return setting
        return [setting] + [0.0 if self.profile == "legendre" else setting] * (self.width - 1)


def rounded(numbers: Array, size: Array | float) -> Array:
    """To `DIGITS` significant digits of a number as large as `size`."""
    scale = 10.0 ** (DIGITS - 1 - np.floor(np.log10(np.clip(np.abs(size), 1e-290, 1e290))))
    return np.rint(numbers * scale) / scale + 0.0


def _extended(at: Array, x: Array, y: Array) -> Array:
    """Linear interpolation that carries on beyond both ends."""
    if len(x) == 1:
        return np.full(np.shape(at), y[0])
    left = np.clip(np.searchsorted(x, at, side="right") - 1, 0, len(x) - 2)
    return y[left] + (at - x[left]) * np.diff(y)[left] / np.diff(x)[left]
