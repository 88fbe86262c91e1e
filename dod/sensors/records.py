"""What a soft sensor says, in shapes that JSON can hold."""

from pydantic import BaseModel, Field


class HeldOutValues(BaseModel):
    """Lab values beside the estimates of models that were not fitted to them. At most 1,000."""

    batch: list[str]
    time: list[float] = Field(description="Since the batch's first reading.")
    measured: list[float]
    estimated: list[float]
    lower: list[float]
    upper: list[float]


class Validation(BaseModel):
    """Cross-validated figures. The model was chosen on the same folds, so they flatter it a little."""

    predictable: bool = Field(description="Whether the readings tell clearly more than the mean does.")
    model: str
    log_scale: bool
    samples: int
    spread: float = Field(description="The standard deviation of the lab values.")
    rmse: float = Field(description="With the lab values that had arrived by then.")
    rmse_sensors_only: float
    coverage: float = Field(description="The share of lab values inside their 95% bands.")
    held_out: HeldOutValues


class Checkpoint(BaseModel):
    time: float
    rmse: float
    predictable: bool


class QualitySummary(BaseModel):
    name: str
    unit: str | None
    statement: str
    during: Validation | None = Field(description="Of the estimates during a batch, if it was sampled then.")
    final: Validation | None = Field(description="Of the final value, from a finished batch.")
    forecasts: list[Checkpoint] = Field(description="The error of the final value as forecast along the way.")


class Summary(BaseModel):
    batches: int
    readings: int
    tags: list[str]
    time_unit: str | None
    timestamps: bool
    lab_delay: float
    alignment: str | None
    validation: str
    qualities: list[QualitySummary]
    unpredictable: list[str] = Field(description="The qualities about which the readings say nothing useful.")
    unusual_batches: list[str] = Field(description="Training batches that are unlike the others.")
    notes: list[str]


class Value(BaseModel):
    """The band is for what the lab would report."""

    value: float
    lower: float
    upper: float
    predictable: bool = Field(description="If not, the readings had no part in this value.")


class Estimate(BaseModel):
    batch: str
    time: float | str = Field(description="Of the latest reading.")
    readings: int
    quality: dict[str, Value] = Field(description="Now.")
    final: dict[str, Value] = Field(description="At the end of the batch.")
    labs_used: int = Field(description="Of the latest 500 samples.")
    novelty: float = Field(description="The distance from the training batches; above 1 is unusual.")
    unusual: bool = Field(description="If so, do not trust the bands.")
    tags: list[str] = Field(description="Those responsible for an unusual state.")
    missing: list[str] = Field(description="Tags that have stopped arriving; their last values are used.")
    warning: str | None
