"""The one representation of a network, whether it was written as equations or came from SBML."""

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from dod.arrays import Array
from dod.kinetics.terms import PIECE, Graph, Op, Term, Value, divide, less, select, varies
from dod.spec.mechanism import Unknown

MAX_STATES = 1000

Role = Literal["rate", "energy", "concentration", "other"]


@dataclass(frozen=True)
class Jump:
    """A sudden change of the states, such as a dose."""

    time: Value
    states: list[Value]  # just after it, in terms of those just before


@dataclass(frozen=True)
class Fitted:
    """An input whose value calibration must find."""

    given: Unknown
    meaning: str
    role: Role


@dataclass(frozen=True, eq=False)
class System:
    """Differential equations in terms of time, the states, and inputs that each run may set."""

    states: list[Term]
    initial: list[Value]
    rates: list[Value]  # of change of the states
    outputs: dict[str, Value]  # whatever can be asked for by name
    shown: list[str]  # the outputs given when none is asked for
    inputs: dict[str, list[Term]]  # one term for a number, and one for each knot of a profile
    defaults: dict[str, float]  # an input without one must be given
    jumps: list[Jump] = field(default_factory=list)
    unknowns: dict[str, Fitted] = field(default_factory=dict)
    never_negative: Set[str] = frozenset()  # of the inputs

    def input_values(self, numbers: Mapping[str, Array]) -> dict[Term, Any]:
        """Each input's term, with its column of `numbers` (runs, knots) or else its default."""
        values: dict[Term, Any] = {}
        for name, terms in self.inputs.items():
            values.update(
                zip(terms, numbers[name].T if name in numbers else [self.defaults[name]], strict=True)
            )
        return values

    @cached_property
    def breakpoints(self) -> list[Value]:
        """The times at which a state or a rate jumps. One that is not finite never comes."""
        comparisons = [term for term in Graph(self.rates).operations if term.op is Op.LESS]
        gaps = Graph(term.arguments[1] - term.arguments[0] for term in comparisons if not varies(term))
        crossings = zip(gaps.substitute({PIECE: 0.0}), gaps.slopes([PIECE]), strict=True)
        switches = [divide(-gap, slope[PIECE]) for gap, slope in crossings if slope]
        return switches + [jump.time for jump in self.jumps]


def unless_given(given: Value, usual: Value) -> Value:
    """For an input whose usual value is a formula. Its default is infinite, which no run may give."""
    return select(less(given, math.inf), given, usual)
