"""Wraps a method's step in its error control: accept or reject, resize, and stop with a reason."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.kinetics.solver.methods import Step
from dod.kinetics.solver.tape import Tape, assemble
from dod.kinetics.system import System
from dod.kinetics.terms import TIME, Term, Value, Varies, less, minimum, power, select

# What each run brings to the solver, beside its system's inputs.
END, RTOL, ATOL, MAX_STEPS, LONGEST, SHORTEST = (Term(Varies.NEVER) for _ in range(6))

SAFETY, MOST_SHRINK, MOST_GROWTH = 0.85, 0.1, 8.0
WARNINGS_OF_STIFFNESS, SMOOTH_SPAN = 3, 12.0
PATIENCE = 500.0  # steps in which a run may show that it will speed up
MOST_STEPS = 10_000_000
MOST_TIGHTENING = 1e-9  # of atol: a run may start from a trace, and then be fed


class Outcome(IntEnum):
    RUNNING = 0
    SOLVED = 1
    BLEW_UP = 2
    STEP_LIMIT = 3
    STIFF = 4  # the explicit method gives way to the implicit one


STATUS = ("not run", "ok", "blew up", "step limit")  # the outcomes that users see


@dataclass(frozen=True)
class Accuracy:
    rtol: float = 1e-6
    atol: float = 1e-9
    max_steps: int = 100_000  # of one run, rejected ones included

    def __post_init__(self) -> None:
        if not (1e-14 <= self.rtol < 1 and 1e-100 <= self.atol < 1e100):
            raise InputError("rtol must lie between 1e-14 and 1, and atol between 1e-100 and 1e100.")
        if not 1 <= self.max_steps <= MOST_STEPS:
            raise InputError(f"max_steps must lie between 1 and {MOST_STEPS:,}.")

    def absolute_for(self, initial: Array) -> Array:
        """(runs,) `atol`, or less where it would swamp a run's `initial` amounts (runs, states)."""
        small = max(self.rtol, Accuracy.rtol) * np.abs(initial).max(axis=1)
        return np.where(small > 0, np.clip(small, MOST_TIGHTENING * self.atol, self.atol), self.atol)


def controlled(system: System, method: Callable[[System, Value], Step]) -> Tape:
    """The tape that tries one step of `method`."""
    wish, outcome, tries, warnings = (Term(Varies.FREELY) for _ in range(4))
    left = END - TIME
    last = less(left, 1.05 * wish)
    size = select(last, left, wish)
    step = method(system, size)

    error = _squared_error(system, step)
    accepted = less(error, 1.0)  # and NaN is not
    time = select(accepted, select(last, END, TIME + size), TIME)
    factor = SAFETY * power(error, -0.1)
    factor = select(less(MOST_SHRINK, factor), minimum(factor, MOST_GROWTH), MOST_SHRINK)
    next_wish = minimum(size * factor, LONGEST)

    next_warnings = warnings + accepted * _looks_stiff(step, left / size, tries)
    reasons = [
        (less(WARNINGS_OF_STIFFNESS - 1, next_warnings), Outcome.STIFF),
        (less(MAX_STEPS, tries + 1.5), Outcome.STEP_LIMIT),
        # Not sooner: an instant reaction late in a run needs steps too short to move the clock.
        (less(next_wish, SHORTEST), Outcome.BLEW_UP),
        (accepted * last, Outcome.SOLVED),
    ]
    reason: Value = float(Outcome.RUNNING)
    for holds, code in reasons:  # the last that holds counts
        reason = select(holds, float(code), reason)
    always = [(1.0, value) for value in (time, next_wish, reason, tries + 1.0, next_warnings)]
    return assemble(
        carried=[TIME, wish, outcome, tries, warnings, *system.states],
        updates=always + [(accepted, state) for state in step.states],
        curves=list(zip(step.states, *step.shape, strict=True)),
    )


def _looks_stiff(step: Step, steps_left: Value, tries: Value) -> Value:
    """1 if the implicit method would do better from here. It is never so for a step without strain."""
    # An explicit step is unstable once it spans 3.5 time constants, and held back from about 1. At a tight
    # tolerance it is held back sooner: by then it spans more of them than accuracy would allow a smooth run.
    span = minimum(1.0, SMOOTH_SPAN * power(RTOL, 0.2))
    hopeless = less(PATIENCE, tries) * less(MAX_STEPS, steps_left)
    # An implicit step costs more, and the more so in a large network: it must save enough explicit ones.
    far_to_go = less(40.0 + 4 * len(step.states), steps_left)
    return far_to_go * less(select(hopeless, 0.0, span * span), step.strain)


def _squared_error(system: System, step: Step) -> Value:
    """The mean square of the errors, each over its tolerance."""
    relative, absolute = RTOL * RTOL / 2, ATOL * ATOL
    total: Value = 0.0
    for old, new, error in zip(system.states, step.states, step.errors, strict=True):
        allowed = relative * (old * old + new * new) + absolute
        # The last term rejects a step so wild that its tolerance overflows, which would excuse any error.
        total = total + error * (error / allowed) + 1e-280 * allowed
    return total / len(system.states)
