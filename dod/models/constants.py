"""A study's fitted constants, from the same screening and the same search as its hybrid model."""

import math
from collections.abc import Sequence

from dod.errors import InputError
from dod.kinetics.calibration.summary import summarise
from dod.models.hybrid import fit_mechanism
from dod.models.model import screen
from dod.parallel import one_thread
from dod.records.calibration import MOST_STARTS, STARTS, Calibration
from dod.records.run import Run
from dod.spec import Spec


def calibrate(spec: Spec, runs: Sequence[Run], starts: int = STARTS) -> Calibration:
    if not 1 <= starts <= MOST_STARTS:
        raise InputError(f"A calibration takes from 1 to {MOST_STARTS:,} starts, not {starts}.")
    with one_thread():
        screened = screen(spec, runs, overrun=math.inf)  # a mechanism can use a sample however late
        samples = {name: prepared.samples for name, prepared in screened.items()}
        return summarise(fit_mechanism(spec, samples, starts))
