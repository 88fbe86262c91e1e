"""The `[mechanism]` table: a reaction scheme and the vessel that it runs in.

Only the shape is checked here. `dod.kinetics.Network` reads the equations and formulas.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from dod.spec.section import Section

MAX_REACTIONS = 2000
MAX_EVENTS = 200  # of each kind: feeds, doses, profiles, and points of one profile


class Unknown(Section):
    """A constant to be fitted. It is positive unless `low` says otherwise."""

    guess: float | None = None
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        given = [value for value in (self.low, self.guess, self.high) if value is not None]
        if given != sorted(given) or (self.low is not None and self.low == self.high):
            raise ValueError("an unknown constant needs low <= guess <= high, with low below high")
        if self.low is None and any(value <= 0 for value in given):
            raise ValueError("an unknown constant is taken to be positive; give `low` if it may not be")
        return self


def _form(given: Any) -> str:
    return (
        "formula" if isinstance(given, str) else "unknown" if isinstance(given, dict | Unknown) else "number"
    )


# A value is checked only as the form that it has, so that a fault gets one message and not one for each form.
_BY_FORM = Discriminator(
    _form, custom_error_type="form", custom_error_message="This form is not allowed here"
)
_Number = Annotated[float, Tag("number")]
_Size = Annotated[float, Field(ge=0), Tag("number")]
_Formula = Annotated[str, Tag("formula")]
_Unknown = Annotated[Unknown, Tag("unknown")]

Amount = Annotated[_Number | _Formula, _BY_FORM]
Quantity = Annotated[_Size | _Formula, _BY_FORM]
FittedAmount = Annotated[_Number | _Formula | _Unknown, _BY_FORM]
FittedQuantity = Annotated[_Size | _Formula | _Unknown, _BY_FORM]
Parameter = Annotated[_Number | _Unknown, _BY_FORM]


class Reaction(Section):
    """Mass action, unless `rate` gives the law. A `k` that is left out is fitted, and its `Ea` with it."""

    equation: str = Field(max_length=1000)
    k: FittedQuantity | None = None
    Ea: FittedAmount | None = None  # kJ/mol
    k_reverse: FittedQuantity | None = None
    Ea_reverse: FittedAmount | None = None
    rate: Amount | None = None  # net, as concentration per time

    @model_validator(mode="after")
    def _check_law(self) -> Self:
        constants = (self.k, self.Ea, self.k_reverse, self.Ea_reverse)
        if self.rate is not None and any(constant is not None for constant in constants):
            raise ValueError(f"{self.equation!r} has both a rate law and k or Ea; keep one of the two")
        return self


class Feed(Section):
    """A stream that flows in from `start` to `stop`, adding volume and whatever it carries."""

    rate: Quantity  # volume per time
    concentrations: dict[str, Quantity] = {}
    start: Amount = 0.0
    stop: Amount | None = None


class Dose(Section):
    """An addition all at once. A sample taken at that very time sees it."""

    time: Quantity
    amounts: dict[str, Quantity] = {}  # concentration times volume
    volume: Quantity = 0.0


class Profile(Section):
    """A setting that varies over time, such as a temperature ramp. It is level outside its points."""

    time: list[Amount] = Field(min_length=1, max_length=MAX_EVENTS)
    value: list[Amount]
    shape: Literal["linear", "steps"] = "linear"

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.time) != len(self.value):
            raise ValueError("a profile needs one value for each time")
        return self


class Mechanism(Section):
    """Species and definitions that have a response's name are the measured ones."""

    reactions: list[Reaction] = Field(min_length=1, max_length=MAX_REACTIONS)
    initial: dict[str, FittedQuantity] = {}  # concentrations; other species start at 0
    parameters: dict[str, Parameter] = {}
    definitions: dict[str, str] = {}  # named formulas, such as a growth rate or a yield
    temperature: Amount | None = None  # a factor, a profile, or a formula of them and of time
    temperature_unit: Literal["degC", "K"] | None = None  # left out: the factor's unit, or else degC
    reference_temperature: float | None = None  # where each k applies, in the temperature's unit
    volume: Quantity = 1.0  # at the start
    feeds: list[Feed] = Field(default=[], max_length=MAX_EVENTS)
    doses: list[Dose] = Field(default=[], max_length=MAX_EVENTS)
    profiles: dict[str, Profile] = Field(default={}, max_length=MAX_EVENTS)
