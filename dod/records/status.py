"""Where a study stands, and whether to stop."""

from typing import Literal

from pydantic import BaseModel, Field

Reason = Literal["starting", "learning", "accuracy", "goal", "noise", "max_runs", "no_model"]


class Stray(BaseModel):
    """A sample that lies far off its own run's curve. It stays in the record, and the model ignores it."""

    run: str
    time: float
    value: float


class Choice(BaseModel):
    model: str
    weight: float
    error: float = Field(description="Its cross-validated curve error on its own.")


class ResponseStatus(BaseModel):
    error: float | None = Field(None, description="The estimated curve error over the region.")
    noise_floor: float | None = Field(
        None, description="The curve error that noise leaves at tried conditions."
    )
    cross_validated_error: float | None = Field(None, description="At conditions left out in turn.")
    fit_index: float | None = Field(None, description="Q squared: 1 less the cross-validated error squared.")
    conditions: int = Field(description="How many distinct conditions it was measured at.")
    noise: float = Field(description="The typical standard deviation of a sample, in the response's unit.")
    variation: float | None = Field(description="The same between replicate runs; null without any.")
    choice: str = Field(description="Which model is used, and why.")
    candidates: list[Choice]
    strays: list[Stray]


class Status(BaseModel):
    """Curve error is the root mean square error of curves, as a share of the spread between conditions."""

    stop: bool
    reason: Reason
    message: str
    error: float | None = Field(None, description="The estimated curve error, averaged over the responses.")
    cross_validated_error: float | None = None
    fit_index: float | None = None
    accuracy: float = Field(description="The curve error at which to stop.")
    runs: dict[str, int] = Field(description="How many runs are in each state.")
    runs_needed: int | None = Field(None, description="A rough count of further runs to reach the accuracy.")
    responses: dict[str, ResponseStatus] = {}
