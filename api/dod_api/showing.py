"""Which sections of `dod.report` each view of the page shows. These functions run in the engine."""

from collections.abc import Iterable
from typing import Any

from dod.comparison.result import Comparison
from dod.errors import ConflictError, InputError
from dod.models import Model
from dod.records.run import OPEN
from dod.report import measured, parity, profiler
from dod.report import sensor as sensors
from dod.report.components import components
from dod.report.influence import influence
from dod.report.parts import Profile, Section
from dod.report.progress import progress
from dod.report.reactors import reactors
from dod.report.recipe import recipe
from dod.report.validation import validation
from dod.report.window import window
from dod.sensors.records import Summary
from dod.spec.names import unknown
from dod.study import Study

MOST_MEASURED = 12  # responses shown together


def study_sections(study: Study, topic: str, response: str | None, factor: str | None) -> list[Section]:
    spec, runs = study.spec, study.runs()
    name = _known("response", response, spec.responses) or next(iter(spec.responses))
    match topic:
        case "progress":
            return [progress(spec, study.status())]
        case "measured":
            names = [response] if response else list(spec.responses)[:MOST_MEASURED]
            return [measured.measured(spec, runs, names, _known("factor", factor, spec.factors))]
        case "readings":
            return [reactors(spec, runs, {}, name)]
        case "forecasts":
            return [
                reactors(spec, runs, study.forecasts() if any(r.state in OPEN for r in runs) else {}, name)
            ]
        case "components":
            return components(_model_of(study, [name]), name)
        case "sensitivity":
            return influence(_model_of(study, [name]), name)
    return validation(_model_of(study, [name]), runs, name)


def run_sections(study: Study, run_id: str) -> list[Section]:
    return [measured.one_run(study.spec, study.runs(), study.run(run_id))]


def recipe_sections(study: Study, **request: Any) -> list[Section]:
    best = study.best(**request)
    return recipe(study.model(fresh=False), best)


def window_sections(study: Study, **request: Any) -> list[Section]:
    return [window(study.spec, study.design_space(**request))]


def profile(study: Study, responses: list[str] | None, fresh: bool, **request: Any) -> Profile:
    model = _model_of(study, responses or [], fresh)
    return profiler.profile(model, responses or list(model.responses)[: profiler.USUAL_RESPONSES], **request)


def comparison_sections(result: Any) -> list[Section]:
    return parity.comparison(Comparison.model_validate(result))


def sensor_sections(summary: Summary) -> list[Section]:
    return sensors.sensor(summary)


def _model_of(study: Study, responses: list[str], fresh: bool = True) -> Model:
    model = study.model(fresh=fresh)
    for name in responses:
        if _known("response", name, model.spec.responses) not in model.responses:
            raise ConflictError(
                f"No run has measured {name} yet. Upload results, or choose another response."
            )
    return model


def _known(kind: str, name: str | None, names: Iterable[str]) -> str | None:
    if name is not None and name not in names:
        raise InputError(f"The request has the {unknown(kind, name, names)}")
    return name
