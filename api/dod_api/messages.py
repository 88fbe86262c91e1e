"""The bodies that the server and the client exchange, beyond the library's own records."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, SkipValidation

from dod.errors import ConflictError, DodError, InputError, LimitError, NotFoundError, StorageError
from dod.records.run import Run, State
from dod.records.status import Status
from dod.spec import Spec
from dod.spec.factor import Setting
from dod.spec.section import Section
from dod_api.encoding import from_dataset, to_dataset
from dod_cluster.jobs.record import Job

if TYPE_CHECKING:
    import xarray as xr

ERRORS: dict[int, type[DodError]] = {
    404: NotFoundError,
    409: ConflictError,
    413: LimitError,
    422: InputError,
    503: StorageError,
}
BANDS = ("value", "sd", "lower", "upper")

# The library checks settings and readings itself, and names the one at fault.
Settings = dict[str, SkipValidation[Setting]]
Curves = list[list[list[float | None]]]


def status_of(error: DodError) -> int:
    return next((status for status, kind in ERRORS.items() if isinstance(error, kind)), 400)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class ClusterState(BaseModel):
    scheduler: str | None = None
    dashboard: str | None = None
    threads: int = Field(0, description="How many tasks its workers can run at once.")


class StudyEntry(BaseModel):
    name: str
    revision: int | None = Field(None, description="Rises with every change.")
    error: str | None = Field(None, description="Why the study cannot be opened.")


class StudyList(BaseModel):
    studies: list[StudyEntry]


class StudySpec(BaseModel):
    name: str
    revision: int
    spec: Spec


class StudyOverview(StudySpec):
    status: Status


class Ask(Section, coerce_numbers_to_str=True):  # reactors and blocks are often numbered
    count: int | None = Field(None, description="How many runs; one if neither this nor `reactors` is given.")
    reactors: list[str] | None = Field(
        None, description="A run for each. One that has an open run gets it back."
    )
    pinned: Settings | None = Field(None, description="Factors held at these values, for this call only.")


class RunList(BaseModel):
    runs: list[Run]


class Measurements(Section, coerce_numbers_to_str=True):
    data: dict[str, SkipValidation[list[float | None]]] | None = Field(
        None,
        description="`time` and any of the responses, as lists of one length. null is a gap.",
        examples=[{"time": [0, 1, 2], "product": [0, 0.21, 0.37]}],
    )
    done: bool = Field(False, description="The batch is over. Late assays are still taken afterwards.")
    state: State | None = Field(
        None, description="`failed` blames the equipment, `infeasible` the conditions."
    )
    achieved: Settings | None = Field(None, description="The conditions that the batch really saw.")
    block: str | None = Field(None, description="The day, plate or lot that it shares with other runs.")
    replace: bool = Field(False, description="Correct values that are already recorded for these times.")


class Predict(Section):
    conditions: list[Settings]
    times: list[float] | None = None
    level: float = Field(0.95, gt=0, lt=1, description="The probability that the band holds.")
    noise: bool = Field(False, description="The band for a new measured run, rather than for the true curve.")


class Prediction(BaseModel):
    """`value`, `sd`, `lower` and `upper` are indexed [point][time][response]."""

    time: list[float]
    response: list[str]
    value: Curves
    sd: Curves
    lower: Curves
    upper: Curves
    labels: dict[str, Any] = Field(
        description="Coordinates and attributes, as in xarray's `Dataset.to_dict`."
    )

    @classmethod
    def of(cls, dataset: "xr.Dataset") -> "Prediction":
        arrays = {name: dataset[name].values.tolist() for name in ("time", "response", *BANDS)}
        return cls.model_construct(**arrays, labels=from_dataset(dataset.drop_vars(BANDS)))

    def dataset(self) -> "xr.Dataset":
        import numpy as np

        dims, shape = ("point", "time", "response"), (-1, len(self.time), len(self.response))
        bands = {name: (dims, np.array(getattr(self, name), float).reshape(shape)) for name in BANDS}
        return to_dataset(self.labels).assign(bands)


class JobList(BaseModel):
    jobs: list[Job]
