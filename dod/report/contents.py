"""All that there is to say about a study, in the order of its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from dod import parallel
from dod.errors import ConflictError
from dod.models import Model
from dod.planning.design_space import design_space
from dod.planning.optimum import best
from dod.planning.stopping import assess
from dod.records.run import Run
from dod.report import words
from dod.report.components import components
from dod.report.document import document
from dod.report.influence import influence
from dod.report.measured import measured, run_list
from dod.report.parts import Section
from dod.report.progress import progress
from dod.report.recipe import recipe
from dod.report.validation import validation
from dod.report.window import window
from dod.spec import Spec
from dod.storage.disk import write_file

if TYPE_CHECKING:
    import plotly.graph_objects as go

MOST_RESPONSES = 24  # that get charts
MOST_SUMMARISED = 4  # whose findings open the report


@dataclass(frozen=True)
class Contents:
    spec: Spec
    findings: list[str]
    chapters: dict[str, list[Section]]

    @classmethod
    def of(cls, spec: Spec, runs: Sequence[Run], model: Model | None) -> "Contents":
        standing = progress(spec, assess(spec, runs, model))
        names = list(model.responses if model else spec.responses)
        decisions = _decisions(spec, runs, model) if model else []
        findings = [_scope(spec, runs), *_findings([standing, *decisions])]
        opening = [standing.model_copy(update={"findings": []}), *decisions]
        chapters = {"": [*opening, measured(spec, runs, names[:MOST_RESPONSES])]}
        if model:
            for done, name in enumerate(names[:MOST_RESPONSES]):
                parallel.report("figures", done, min(len(names), MOST_RESPONSES))
                main = [*influence(model, name), *validation(model, runs, name)]
                chapters[f"About {name}"] = main + components(model, name)
                if done < MOST_SUMMARISED:
                    findings += _findings(main)
        if len(names) > MOST_RESPONSES:
            findings.append(
                f"Only the first {MOST_RESPONSES} responses have charts here; `dod serve` shows any."
            )
        if runs:
            chapters["The record"] = [run_list(spec, runs)]
        return cls(spec, findings, chapters)

    def html(self) -> str:
        return document(self.spec.name, f"Report of {date.today().isoformat()}", self.chapters, self.findings)

    def write(self, path: Path) -> Path:
        write_file(path, self.html().encode("utf-8"))
        return path

    def figures(self) -> dict[str, "go.Figure"]:
        sections = [section for chapter in self.chapters.values() for section in chapter]
        return {f"{s.title.partition(': ')[0]} / {c.title}": c.figure() for s in sections for c in s.charts}


def _findings(sections: Sequence[Section]) -> list[str]:
    return [text for section in sections for text in section.findings]


def _scope(spec: Spec, runs: Sequence[Run]) -> str:
    done = words.counted(sum(run.state == "done" for run in runs), "finished run")
    return (
        f"This study varies {words.listed(list(spec.factors))}, "
        f"and follows {words.listed(list(spec.responses))} "
        f"up to time {words.setting(spec.time.end, spec.time.unit)}. It has {done}."
    )


def _decisions(spec: Spec, runs: Sequence[Run], model: Model) -> list[Section]:
    if not spec.goal:
        return []
    sections = _or_why_not("Best recipe", lambda: recipe(model, best(spec, runs, model)))
    if spec.goal.subject_to:
        sections += _or_why_not("Design space", lambda: [window(spec, design_space(spec, runs, model))])
    return sections


def _or_why_not(title: str, make: Callable[[], list[Section]]) -> list[Section]:
    """That a goal cannot be met is a finding too."""
    try:
        return make()
    except ConflictError as error:
        return [Section(title=title, findings=[str(error)])]
