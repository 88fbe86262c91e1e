"""What a study advises: the next runs, the best recipe, where to operate, what matters, and when."""

from pydantic import BaseModel, ConfigDict, Field

from dod.spec.factor import Level, Setting


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Proposal(_Record):
    conditions: dict[str, Setting]
    sample_times: list[float]
    setpoints: dict[str, list[float]] | None
    reason: str
    replicate: bool


class Estimate(_Record):
    """A predicted number, with its 95% interval."""

    value: float
    sd: float
    lower: float
    upper: float


class Recipe(_Record):
    conditions: dict[str, Setting]
    setpoints: dict[str, list[float]] | None = Field(description="The profiles, as a table over time.")
    end_time: float = Field(description="When to stop the batch; the study's end unless the goal frees it.")
    objectives: dict[str, Estimate] = Field(description="By formula.")
    limits: dict[str, float] = Field(description="The chance that each limit holds, by formula.")
    chance: float = Field(description="That all limits hold together.")


class Best(Recipe):
    """With several objectives, the most even compromise on the Pareto front."""

    pareto: list[Recipe] = Field(description="Recipes that no other beats on every objective.")
    message: str


class Box(_Record):
    """Settings that may be combined freely, within the study's constraints."""

    ranges: dict[str, tuple[float, float]] = Field(description="Lowest and highest; `feed_2` is a knot.")
    levels: dict[str, list[Level]]
    centre: dict[str, Setting]
    end_time: float = Field(description="When the batch is stopped.")
    share: float = Field(description="Of the region.")
    lowest_chance: float


class DesignSpace(_Record):
    specifications: list[str]
    level: float
    share: float = Field(description="Of the region, where the chance is at least `level`.")
    box: Box | None = Field(description="The largest found in which the chance stays at or above `level`.")
    axes: list[str] = Field(description="The factors that vary over `conditions`, if that is a grid.")
    conditions: list[dict[str, Setting]]
    times: list[float]
    probability: list[list[float]] = Field(
        description="[conditions][time]: the chance that a batch stopped then meets every specification."
    )
    message: str


class Influence(_Record):
    """What one factor does to one response, over time."""

    first_order: list[float] = Field(description="The share of variance that it explains alone.")
    total: list[float] = Field(description="The share that it has a part in, with interactions.")
    overall: float = Field(description="`total` over the whole batch, weighted by the variance at each time.")
    settings: list[Setting]
    effect: list[list[float]] = Field(description="[setting][time]: the curve, averaged over other factors.")


class Sensitivity(_Record):
    times: list[float]
    responses: dict[str, dict[str, Influence]] = Field(description="By response, and then by factor.")
    spread: dict[str, list[float]] = Field(description="Each response's standard deviation over the region.")
    message: str


class CurveBand(_Record):
    """A curve with its 95% band."""

    value: list[float]
    lower: list[float]
    upper: list[float]


class Outlook(_Record):
    """One response of a running batch."""

    expected: CurveBand = Field(description="Of its measurements, from the other runs alone.")
    forecast: CurveBand = Field(description="Of its true curve, given its measurements so far.")
    outside: list[float] = Field(description="Times of measurements too far out to be chance.")


class Forecast(_Record):
    run: str
    times: list[float]
    responses: dict[str, Outlook]
    off_track: bool = Field(description="Whether any response has left its expected band.")
    objectives: dict[str, Estimate]
    limits: dict[str, float] = Field(description="The chance that each specification holds.")
    chance: float | None = Field(description="That all hold together; null without specifications.")
    end_time: float = Field(description="The time of stopping that the objectives and chances are for.")
    message: str


def percent(share: float | None) -> str:
    """Rounding must not turn a chance into a certainty."""
    if share is None:
        return "–"
    if share > 0.995:
        return ">99%"
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"
