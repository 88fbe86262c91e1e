"""Takes many runs of one system from breakpoint to breakpoint."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.kinetics.solver import control
from dod.kinetics.solver.control import Accuracy, Outcome, controlled
from dod.kinetics.solver.kernel import advance
from dod.kinetics.solver.methods import explicit_step, implicit_step
from dod.kinetics.solver.tape import LANES, NOW, OUTCOME, STATES, STEP, WARNINGS, Tape
from dod.kinetics.system import System
from dod.kinetics.terms import PIECE, TIME, Graph, Term

Values = Mapping[Term, Any]  # a number for all runs, or one for each

FIRST_STEP = 3e-3  # of the run's length, as are the two below
LONGEST_DRIVEN_STEP = 0.02  # where a rate is a formula of time, so that no pulse is stepped over
SHORTEST_STEP = 1e-50


class Solver:
    """A run's result does not depend on the others that are solved with it. Safe to share between threads."""

    def __init__(self, system: System) -> None:
        self.system = system
        self._initial = Graph(system.initial)
        self._breakpoints = Graph(system.breakpoints)
        self._jumps = [(Graph([jump.time]), Graph(jump.states)) for jump in system.jumps]
        self._longest = LONGEST_DRIVEN_STEP if TIME in Graph(system.rates).unknowns else 1.0

    @cached_property
    def _explicit(self) -> Tape:
        return controlled(self.system, explicit_step)

    @cached_property
    def _implicit(self) -> Tape:
        return controlled(self.system, implicit_step)

    def solve(self, inputs: Values, times: Array, accuracy: Accuracy, out: Array) -> Array:
        """Fill `out` (runs, m, states) at ascending `times` (runs, m), and give each run's `Outcome`.

        Runs start at time 0. One that fails is NaN from there on.
        """
        runs, end = len(times), times[:, -1]
        values = {**inputs, control.RTOL: accuracy.rtol}
        values |= {control.MAX_STEPS: accuracy.max_steps, control.SHORTEST: SHORTEST_STEP * end}
        values |= {control.LONGEST: self._longest * end, TIME: 0.0, PIECE: 0.0}
        carried = np.zeros((runs, STATES + len(self.system.states)))
        carried[:, STATES:] = _columns(self._initial.evaluate(values), runs)
        carried[:, OUTCOME] = Outcome.SOLVED
        values[control.ATOL] = accuracy.absolute_for(carried[:, STATES:])
        breakpoints = _columns([*self._breakpoints.evaluate(values), end], runs)

        moved = np.ones(runs, bool)
        while moved.any():
            now = carried[:, NOW].copy()
            self._jump(values, carried, moved)
            stop = np.where(breakpoints > now[:, None], breakpoints, np.inf).min(axis=1)
            moved &= (now < end) & (carried[:, OUTCOME] == Outcome.SOLVED)
            carried[:, STEP] = FIRST_STEP * end
            piece = values | {control.END: stop, PIECE: (now + stop) / 2}
            if moved.any():
                _play(self._explicit, piece, carried, moved, times, out)
            if (stiff := carried[:, OUTCOME] == Outcome.STIFF).any():
                _play(self._implicit, piece, carried, stiff, times, out)

        outcome = carried[:, OUTCOME].astype(np.int8)
        outcome[~np.isfinite(carried[:, STATES:]).all(axis=1)] = Outcome.BLEW_UP
        carried[outcome != Outcome.SOLVED, STATES:] = np.nan
        run, sample = np.nonzero(times >= carried[:, NOW, None])  # no step has gone past these
        out[run, sample] = carried[run, STATES:]
        return outcome

    def _jump(self, values: Values, carried: Array, arrived: Array) -> None:
        for time, change in self._jumps:
            due = arrived & (time.evaluate(values)[0] == carried[:, NOW])
            if due.any():
                before = dict(zip(self.system.states, carried[:, STATES:].T, strict=True))
                after = change.evaluate({**values, **before, TIME: carried[:, NOW], PIECE: carried[:, NOW]})
                carried[due, STATES:] = _columns(after, len(carried))[due]


def _play(tape: Tape, values: Values, carried: Array, chosen: Array, times: Array, out: Array) -> None:
    """Advance the chosen runs' rows of `carried` as far as this tape takes them."""
    runs = np.flatnonzero(chosen)
    rows = np.hstack([carried, _columns(tape.constants.evaluate(values), len(carried))])[runs]
    rows[:, WARNINGS] = 0
    lanes = np.full((2, LANES), -1)
    advance(tape.program, tape.registers(), lanes, rows, runs, times, out)
    carried[runs] = rows[:, : carried.shape[1]]


def _columns(values: Sequence[Any], runs: int) -> Array:
    table = np.empty((len(values), runs))
    for row, value in zip(table, values, strict=True):
        row[:] = value
    return table.T
