"""The mean curve, the few ways in which curves differ from it, and the factors behind each way."""

import numpy as np

from dod.arrays import Array
from dod.curves import Observations, fpca
from dod.models import Model
from dod.records.decisions import percent
from dod.report import factors, style, words
from dod.report.measured import backdrop
from dod.report.parts import Chart, Section, Table
from dod.report.validation import too_few_curves

MOST_COMPONENTS = 3
MOST_FACTORS = 3  # beside each component
SHOWN_SHARE = 0.995
GUIDE = (
    "Every curve is the mean curve plus some amount, its score, of each component. For each component, the "
    "first chart shows what a high and a low score do to the curve, and the others show the scores against "
    "the factors that explain them best, with a line through local averages."
)


def components(model: Model, name: str) -> list[Section]:
    """Functional principal components of the measured curves, whichever model makes the predictions."""
    response, title = model.responses[name], f"Shapes of {name}"
    samples = response.samples
    if too_few_curves(response) or len(np.unique(samples.time)) < 3:
        need = "Shapes need curves that differ, at three or more conditions and times. Add more runs."
        return [Section(title=title, guide=need)]
    shapes = _Shapes(model, name)
    shares = shapes.found.shares[: min(max(shapes.found.count(SHOWN_SHARE), 1), MOST_COMPONENTS)]
    rows = [
        [str(index + 1), percent(share), percent(shares[: index + 1].sum()), shapes.causes(index)[0]]
        for index, share in enumerate(shares)
    ]
    finding = (
        f"The curves of {name} differ mainly in {words.counted(len(shares), 'way')}, covering "
        f"{percent(shares.sum())} of their variation; the largest goes with {shapes.causes(0)[0]}."
    )
    table = Table(title="Components", columns=["Component", "Share", "Together", "Goes most with"], rows=rows)
    first = Section(
        title=title, findings=[finding], guide=GUIDE, charts=shapes.overview(len(shares)), tables=[table]
    )
    return [first, *(shapes.section(index) for index in range(len(shares)))]


class _Shapes:
    """They are found on the model's scale, so that a response which spans decades is not all one spike."""

    def __init__(self, model: Model, name: str) -> None:
        self.spec, self.name, self.response = model.spec, name, model.responses[name]
        samples = self.samples = self.response.samples
        self.found = fpca(
            Observations(samples.curve, samples.time, self.response.link.forward(samples.value))
        )
        self.times = np.linspace(samples.time.min(), samples.time.max(), 81)
        self.mean, self.components = self.found.mean(self.times), self.found.components(self.times)
        self.conditions = [words.conditions(self.spec, c) for c in self.spec.region.decode(samples.x)]
        self.time_axis = style.time_axis(self.spec)
        self.value_axis = style.value_axis(name, self.spec.responses[name].unit, samples.value)

    def causes(self, index: int) -> list[str]:
        return factors.by_influence(self.spec, self.samples.x, self.found.scores[:, index])[:MOST_FACTORS]

    def overview(self, count: int) -> list[Chart]:
        curves = [(self.samples.time[at], self.samples.value[at]) for at in self.samples.slices]
        mean = [backdrop(curves, "measured"), self._curve(0, style.INK, "mean")]
        shapes = [
            style.line(self.times, shape, style.COLOURS[at], f"component {at + 1}", dash=style.DASHES[at])
            for at, shape in enumerate(self.components[:count])
        ]
        return [
            style.chart(f"Mean curve of {self.name}", mean, self.time_axis, self.value_axis),
            style.chart(
                f"Components of {self.name}", shapes, self.time_axis, style.axis("weight", zeroline=True)
            ),
        ]

    def section(self, index: int) -> Section:
        scores, what = self.found.scores[:, index], f"Component {index + 1} of {self.name}"
        low, high = np.quantile(scores, [0.05, 0.95])[:, None] * self.components[index]
        swing = [
            self._curve(high, style.ORANGE, "high"),
            self._curve(0, style.INK, "mean"),
            self._curve(low, style.BLUE, "low", "dash"),
        ]
        charts = [style.chart("What its score does", swing, self.time_axis, self.value_axis)]
        charts += [self._scores(index, factor) for factor in self.causes(index)]
        title = f"{what}: {percent(self.found.shares[index])} of the variation"
        return Section(title=title, charts=charts, compact=True)

    def _scores(self, index: int, factor: str) -> Chart:
        at, scores = factors.positions(self.spec, factor, self.samples.x), self.found.scores[:, index]
        traces = [style.labelled(style.points(at, scores, style.BLUE), self.conditions)]
        if not self.spec.factors[factor].categorical:
            groups = [rows for *_, rows in factors.groups(self.spec, factor, self.samples.x)]
            across, up = ([values[rows].mean() for rows in groups] for values in (at, scores))
            traces.insert(0, style.silent(style.line(across, up, style.GREY, width=1.2)))
        x, y = factors.factor_axis(self.spec, factor), style.axis(f"score {index + 1}")
        return style.chart(f"Scores against {factor}", traces, x, y)

    def _curve(self, shift: Array | float, colour: str, name: str, dash: str = "solid") -> style.Json:
        return style.line(self.times, self.response.back(self.mean + shift), colour, name, dash=dash)
