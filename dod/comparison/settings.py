"""What a comparison is asked to do. The same model serves Python, the command line and HTTP."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from dod.spec.section import Section, one_or_more

Names = Annotated[list[str], BeforeValidator(one_or_more)]
Split = Literal["kennard-stone", "group", "time", "random"]


class ComparisonSettings(Section):
    target: str = Field(description="The column to predict")
    inputs: Names | None = Field(None, min_length=1, description="By default, all usable columns")
    ignore: Names = Field([], description="Columns that are no inputs, such as other results")
    models: Names | None = Field(None, min_length=1, description="By default, all that suit the table")
    split: Split | None = Field(None, description="By default time or group if named, else kennard-stone")
    group: str | None = Field(None, description="The column whose equal values keep rows together")
    time: str | None = Field(None, description="The column that orders the rows; by default, their order")
    test_share: float = Field(0.25, gt=0, lt=1)
    folds: int | None = Field(None, ge=2, le=50, description="By default 5, or 3 for a long table")
    screen: bool = Field(True, description="Drop gross errors from the training rows")
    pca: float | None = Field(None, gt=0, le=1, description="Select inputs up to this share of the variance")
    sheet: str | None = Field(None, description="Of a workbook")
    seed: int = Field(0, ge=0, lt=2**32)

    @property
    def method(self) -> Split:
        return self.split or ("time" if self.time else "group" if self.group else "kennard-stone")
