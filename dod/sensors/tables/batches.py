"""A plant's data as arrays, whichever table, study or stream it came from."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from dod.arrays import Array

TIE = 1e-9  # times this close are one moment: sums of rounded times must not miss a reading
LARGEST = 1e30  # loggers write larger numbers to mean a fault, and their squares would overflow
SWITCHES = {  # the words that a logger writes for a valve or a motor
    **dict.fromkeys(["true", "on", "open", "yes", "running"], 1.0),
    **dict.fromkeys(["false", "off", "closed", "no", "stopped"], 0.0),
}


@dataclass
class Labs:
    """One quality's lab values in one batch, in order of the times at which the samples were taken."""

    times: Array = field(default_factory=lambda: np.empty(0))
    values: Array = field(default_factory=lambda: np.empty(0))
    arrived: bool = False  # all are at hand already, however soon after their samples

    def where(self, chosen: Array) -> "Labs":
        return Labs(self.times[chosen], self.values[chosen], self.arrived)

    def latest(self, times: Array, delay: float, count: int) -> Array:
        """(n, count): which values had last arrived at each time, newest first; negative where none had."""
        arrived = np.searchsorted(self.times + delay, times + TIE, side="right")
        return arrived[:, None] - 1 - np.arange(count)

    def before(self, times: Array, delay: float, count: int) -> Array:
        """`latest` at the times of samples, none of which may be its own help even without a delay."""
        return self.latest(times, max(delay, 4 * TIE), count)


@dataclass
class Batch:
    name: str
    times: Array  # (n,), ascending
    readings: Array  # (n, tags), NaN in gaps
    labs: dict[str, Labs] = field(default_factory=dict)
    finals: dict[str, float] = field(default_factory=dict)


@dataclass
class Layout:
    """How the training tables were laid out, so that new data are read the same way."""

    tags: list[str]
    qualities: list[str]
    batch: str | None = None
    time: str | None = None
    unit: str | None = None
    timestamps: bool = False  # times are then hours since 1970
    phase: str | None = None  # also a tag, whose readings are positions in `phases`
    phases: list[str] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)  # also tags
    ignored: list[str] = field(default_factory=list)  # the logs' other columns
    lab_time: str | None = None
    lab_delay: float = 0.0
    stamped_on_arrival: bool = False
    units: dict[str, str] = field(default_factory=dict)

    def shown(self, time: float) -> float | str:
        return datetime.fromtimestamp(round(time * 3600, 3), UTC).isoformat() if self.timestamps else time

    def phase_number(self, label: str) -> float:
        """-1 for a phase that training never saw."""
        return float(self.phases.index(label)) if label in self.phases else -1.0
