"""What each name in a mechanism's formulas stands for."""

import math
from collections.abc import Callable, Iterable

from dod.errors import InputError, LimitError
from dod.kinetics import schedules
from dod.kinetics.system import Fitted, Role, unless_given
from dod.kinetics.terms import TIME, Term, Value, Varies, as_value, maximum, varies
from dod.spec import Spec
from dod.spec.levels import parse_with_levels
from dod.spec.mechanism import Amount, Mechanism, Unknown
from dod.spec.names import unknown

MAX_NESTING = 30  # of definitions that use other definitions


class Scope:
    """Turns formulas into terms, and collects the inputs that they turn out to need.

    Without a study, any name that the mechanism does not define is taken for a factor.
    """

    def __init__(self, mechanism: Mechanism, species: Iterable[str], study: Spec | None) -> None:
        self.mechanism, self.study = mechanism, study
        self.factors = study.factors if study else {}
        self.states = {name: Term(Varies.FREELY) for name in species}
        self.inputs: dict[str, list[Term]] = {}
        self.defaults: dict[str, float] = {}
        self.unknowns: dict[str, Fitted] = {}
        self.never_negative = set(self.states)
        self.read: set[str] = set()
        self._known: dict[tuple[str, bool], Value] = {}
        self._open: list[str] = []
        self._declared = _declared(mechanism, self.states)
        self.volume: Value = math.nan  # the caller's to set, once the constants have their names
        for name, value in mechanism.parameters.items():
            self.add_input(name, value)

    def add_input(self, name: str, value: float | Unknown, meaning: str = "", role: Role = "other") -> Term:
        """A constant that a run may set by name. An `Unknown` one is to be fitted."""
        if role == "rate":
            self.never_negative.add(name)
        if not isinstance(value, Unknown):
            self.defaults[name] = value
        elif name not in self.factors:
            self.unknowns[name] = Fitted(value, meaning, role)
            if value.guess is not None:
                self.defaults[name] = value.guess
        return self.inputs.setdefault(name, [Term(Varies.NEVER)])[0]

    def free_name(self, name: str) -> str:
        """`name`, with primes if the user has taken it for something else."""
        return self.free_name(name + "'") if name in self._declared or name in self.factors else name

    def changing(self, amount: Amount) -> Value:
        """A formula that is read throughout the run. A species stands for its concentration at that time."""
        return self._value(amount, at_start=False)

    def fixed(self, amount: Amount) -> Value:
        """A formula that is read once. A species stands for its concentration at the start."""
        value = self._value(amount, at_start=True)
        if varies(value):
            raise InputError(f"{amount!r:.200} is needed before the run starts, so it cannot depend on time.")
        return value

    def named(self, name: str, at_start: bool = False) -> Value:
        self.read.add(name)
        if name in self._open and name in self.states and self._open[-1] == name:
            return self._factor(name)  # as in initial = { catalyst = "catalyst" }
        if (name, at_start) not in self._known:
            self._known[name, at_start] = self._look_up(name, at_start)
        return self._known[name, at_start]

    def _value(self, amount: Amount, at_start: bool) -> Value:
        if not isinstance(amount, str):
            return amount
        formula = parse_with_levels(amount, self.factors, [*self._declared, *self.inputs])
        return as_value(
            formula.evaluate({name: self.named(name, at_start) for name in sorted(formula.names)})
        )

    def _look_up(self, name: str, at_start: bool) -> Value:
        mechanism = self.mechanism
        if name in self.states:
            # A step may overshoot zero. A root of that is NaN, and S / (Km + S) has a pole there.
            return (
                self._within(name, lambda: self._start(name)) if at_start else maximum(self.states[name], 0.0)
            )
        if name in mechanism.definitions:
            return self._within(name, lambda: self._value(mechanism.definitions[name], at_start))
        if name in mechanism.profiles:
            return self._within(name, lambda: self._profile(name))
        if name == "time":
            return TIME
        if (
            name == "volume"
            and not at_start
            and name not in self.factors
            and name not in mechanism.parameters
        ):
            return self.volume
        return self._factor(name)

    def _within(self, name: str, work: Callable[[], Value]) -> Value:
        if name in self._open:
            raise InputError(f"{name!r} is defined in terms of itself, through {' and '.join(self._open)}.")
        if len(self._open) >= MAX_NESTING:
            raise LimitError(f"Definitions use each other more than {MAX_NESTING} deep, at {name!r}.")
        self._open.append(name)
        value = work()
        self._open.pop()
        return value

    def _start(self, name: str) -> Value:
        """A run may set any species' starting concentration by its name."""
        given = self.mechanism.initial.get(name, 0.0)
        if not isinstance(given, str):
            return self.add_input(name, given, f"{name} at the start", "concentration")
        usual = self.fixed(given)
        if name in self.inputs:
            return usual
        return unless_given(self.add_input(name, math.inf), usual)

    def _profile(self, name: str) -> Value:
        profile = self.mechanism.profiles[name]
        numbers = [time for time in profile.time if not isinstance(time, str)]
        if numbers != sorted(numbers):
            raise InputError(f"The times of the profile {name!r} must ascend.")
        times, values = (list(map(self.fixed, amounts)) for amounts in (profile.time, profile.value))
        return schedules.through_points(times, values, profile.shape)

    def _factor(self, name: str) -> Value:
        factor = self.factors.get(name)
        if self.study and not factor and name not in self.inputs:
            problem = unknown("name", name, [*self.factors, *self._declared, *self.inputs])
            raise InputError(
                f"The mechanism uses the {problem} (To fit it, give `parameters` {name} = {{}}.)"
            )
        knots = self.inputs.setdefault(
            name, [Term(Varies.NEVER) for _ in range(factor.width if factor else 1)]
        )
        if self.study and factor and factor.profile:
            return schedules.of_factor(factor, knots, self.study.time.end)
        return knots[0]


def _declared(mechanism: Mechanism, species: Iterable[str]) -> dict[str, str]:
    """What kind of thing each name is. None may be two things."""
    kinds = {"time": "the time"}
    groups = {
        "a species": species,
        "a parameter": mechanism.parameters,
        "a definition": mechanism.definitions,
        "a profile": mechanism.profiles,
    }
    for kind, names in groups.items():
        for name in names:
            if kinds.setdefault(name, kind) != kind:
                raise InputError(f"In the mechanism, {name!r} is both {kinds[name]} and {kind}; rename one.")
    return kinds
