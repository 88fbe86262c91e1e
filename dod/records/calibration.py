"""What fitting a mechanism's constants to a study's runs found."""

from pydantic import BaseModel, Field

STARTS, MOST_STARTS = 32, 10_000  # of the search


class Constant(BaseModel):
    value: float
    lower: float = Field(description="Of the 95% interval.")
    upper: float
    determined: bool = Field(
        description="If not, the value and interval owe more to the prior than to the data."
    )
    meaning: str


class ResponseFit(BaseModel):
    samples: int
    rmse: float
    r2: float | None
    systematic: bool = Field(
        description="Whether the misses are more than noise: the scheme may be incomplete."
    )


class Calibration(BaseModel):
    constants: dict[str, Constant]
    inseparable: list[list[str]] = Field(description="Groups of constants that the data cannot tell apart.")
    responses: dict[str, ResponseFit]
    notes: list[str]

    @property
    def values(self) -> dict[str, float]:
        """To be merged into the conditions of `Network.simulate`."""
        return {name: constant.value for name, constant in self.constants.items()}
