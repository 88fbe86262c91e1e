"""A section and its parts, as plain data. Only the text inside a chart's traces and layout is markup."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from dod.report.words import escaped
from dod.spec.factor import Level, Setting

if TYPE_CHECKING:
    import plotly.graph_objects as go


class Chart(BaseModel):
    """One panel of Plotly JSON. Panels are separate so that a page can reflow them to any width."""

    title: str
    note: str = ""
    alarm: bool = Field(False, description="Whether the note needs attention.")
    run: str | None = Field(None, description="The run that it is about.")
    data: list[dict[str, Any]]
    layout: dict[str, Any]

    def figure(self) -> "go.Figure":
        import plotly.graph_objects as go

        title = {"text": escaped(self.title), "subtitle": {"text": escaped(self.note)}, "x": 0.01}
        return go.Figure(self.data, self.layout).update_layout(template="none", title=title, margin_t=110)


class Fact(BaseModel):
    """A headline number."""

    label: str
    value: str
    note: str = ""
    share: float | None = Field(None, description="How far along it is, from 0 to 1.")


class Table(BaseModel):
    title: str
    columns: list[str]
    rows: list[list[str]]
    of_runs: bool = Field(False, description="Whether each row starts with the id of a run.")


class Section(BaseModel):
    title: str
    findings: list[str] = Field([], description="What it shows, in plain words.")
    guide: str = Field("", description="How to read it, or what to do if it is empty.")
    facts: list[Fact] = []
    charts: list[Chart] = []
    compact: bool = Field(False, description="Whether the charts are small multiples.")
    tables: list[Table] = []


class Dial(BaseModel):
    """One slider of the profiler, with the response along it. The trace is in shares of a box."""

    factor: str
    knot: int | None = Field(description="Which number of a profile it sets.")
    label: str
    levels: list[Level]
    low: float
    high: float
    step: float | None
    log: bool
    at: list[float]
    value: list[float]
    lower: list[float]
    upper: list[float]
    scale: tuple[str, str] = Field(description="The response at the bottom and the top of the box.")


class Profile(BaseModel):
    conditions: dict[str, Setting]
    feasible: bool = Field(description="Whether they are within the study's ranges and constraints.")
    responses: list[str]
    charts: list[Chart]
    dials: list[Dial]
