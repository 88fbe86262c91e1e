"""One batch in one reactor, and the receipt for its measurements."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from dod.arrays import Array
from dod.spec.factor import Setting

State = Literal["pending", "running", "done", "failed", "infeasible", "excluded", "cancelled"]
OPEN: tuple[State, ...] = ("pending", "running")


class Run(BaseModel):
    """`failed` blames the equipment and `infeasible` the conditions; `cancelled` was given up."""

    model_config = ConfigDict(frozen=True)

    id: str
    state: State = "pending"
    conditions: dict[str, Setting] = Field(description="As requested.")
    achieved: dict[str, Setting] = Field(
        {}, description="As reported by the reactor, for any of the factors."
    )
    reactor: str | None = None
    block: str | None = Field(None, description="The day, plate or lot that it shares with other runs.")
    label: str | None = Field(None, description="What its table called it, if it was added from one.")
    sample_times: list[float] = []
    setpoints: dict[str, list[float]] | None = Field(None, description="The profiles, as a table over time.")
    reason: str = Field("", description="How it was proposed.")
    replicate: bool = Field(False, description="Whether it was proposed as a repeat of an earlier run.")
    data: dict[str, list[float | None]] = Field(
        {"time": []}, description="`time`, ascending, and each measured response, with null for a gap."
    )

    @property
    def actual(self) -> dict[str, Any]:
        """The conditions that the batch saw: achieved where that is known, and otherwise as requested."""
        return {**self.conditions, **self.achieved}

    def curve(self, response: str) -> tuple[Array, Array]:
        """The times and values of one response, without gaps. A time repeats if its assay was repeated."""
        if response not in self.data:
            return np.empty(0), np.empty(0)
        values = np.array(self.data[response], dtype=float)
        measured = ~np.isnan(values)
        return np.array(self.data["time"], dtype=float)[measured], values[measured]


class Receipt(BaseModel):
    """What an upload did. It is on the disk by the time this exists."""

    model_config = ConfigDict(frozen=True)

    id: str
    state: State
    added: int = Field(0, description="Values that were new.")
    repeated: int = Field(0, description="Values that were already recorded, and so changed nothing.")
    replaced: int = Field(0, description="Earlier values that were corrected.")
