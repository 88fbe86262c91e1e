"""What a comparison found, as plain data that JSON can hold. Rows are counted from 0, below the header."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from dod.comparison.accuracy import Accuracy
from dod.comparison.settings import Split

Part = Literal["training", "test", "external"]


class Rows(BaseModel):
    """One part of the data, thinned evenly if it is long; the figures are always of all its rows."""

    count: int
    rows: list[int]
    measured: list[float]


class Suspect(BaseModel):
    """A row that screening takes for a gross error. Only training rows are dropped."""

    row: int
    where: str = Field(description="The file and line")
    column: str
    value: float
    expected: float
    dropped: bool


class Entry(BaseModel):
    """One model's figures."""

    name: str
    settings: dict[str, Any] = Field(description="What its tuning chose")
    formula: str | None = None
    fitted_rows: int
    cross_validation: Accuracy = Field(description="On the training rows, tuned afresh in every fold")
    accuracy: dict[Part, Accuracy]
    predicted: dict[Part, list[float | None]] = Field(description="At the rows listed in `parts`")


class Comparison(BaseModel):
    target: str
    inputs: list[str]
    split: Split
    winner: str
    models: list[Entry] = Field(description="The winner, then the rest by cross-validated RMSE")
    skipped: dict[str, str] = Field(description="Each model that is not ranked, and why")
    parts: dict[Part, Rows]
    outliers: list[Suspect]
    notes: list[str]


class Predictions(BaseModel):
    target: str
    model: str
    values: list[float | None] = Field(description="One for each row; null where a row has no inputs")
    outside: list[int] = Field(description="Rows beyond what the model was trained on")
    notes: list[str]
