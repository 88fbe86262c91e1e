"""What a user may tell a soft sensor. Everything can be left out."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from dod.spec.section import Section, one_or_more

Group = Literal["logs", "lags", "summaries", "stages", "trajectory"]
Names = Annotated[list[str], BeforeValidator(one_or_more)]


class Settings(Section):
    batch: str | None = Field(
        None, description="The column that names the batch. Without one, the log is one continuous run."
    )
    time: str | None = Field(None, description="The logs' time column. Without one, rows count 0, 1, 2...")
    phase: str | None = Field(None, description="The column that names the recipe's step.")
    tags: Names | None = Field(None, description="The columns to read. By default, all that hold numbers.")
    quality: Names | None = Field(None, description="The lab values to learn. By default, all of them.")
    conditions: Names = Field([], description="Columns of the lab table that are known when a batch starts.")
    lab_time: str | None = Field(
        None, description="The lab table's time column. Without one, its values are final."
    )
    lab_delay: NonNegativeFloat | str = Field(
        0.0, description="From sample to result: in the logs' unit of time, or like '20 min'."
    )
    lab_stamp: Literal["sampled", "arrived"] = Field(
        "sampled", description="What the lab table's times record."
    )
    align: Literal["auto", "phase", "indicator", "warp", "clock"] = Field(
        "auto",
        description="How progress is measured. `auto`: by the indicator, else the phase, else time warping.",
    )
    indicator: str | None = Field(None, description="A tag that rises or falls steadily through a batch.")
    features: list[Group] | None = Field(
        None, description="What to use beside the current readings. By default, chosen."
    )
    lags: Annotated[list[PositiveFloat], Field(min_length=1, max_length=100)] | None = Field(
        None, description="How far back each window of readings ends."
    )
    per_phase: bool | None = Field(
        None, description="Whether each phase has its own model. By default, chosen."
    )
