"""The job that compares models on a table."""

from pathlib import Path
from typing import TYPE_CHECKING

from dod.comparison.result import Comparison
from dod.comparison.settings import ComparisonSettings
from dod_cluster.kinds import Kind, Workspace

if TYPE_CHECKING:
    from dod.comparison.predictor import Predictor

WINNER = "winner.dod"
PLOTS = "parity.html"
FIGURES = "comparison.json"


def run(request: ComparisonSettings, workspace: Workspace) -> Comparison:
    from dod.comparison.ranking import compare

    inputs = workspace.inputs
    result, winner = compare(inputs["table"], external=inputs.get("external"), **request.model_dump())
    leave_files(result, winner, workspace.folder)
    return result


def leave_files(result: Comparison, winner: "Predictor", folder: Path) -> None:
    """The same files from the job and from `dod compare`."""
    from dod.report.parity import write_parity

    winner.save(folder / WINNER)
    write_parity(result, folder / PLOTS)
    (folder / FIGURES).write_text(result.model_dump_json(), encoding="utf-8")


KIND = Kind(
    f"Rank models of one column of a table. Leaves {WINNER}, {PLOTS} and {FIGURES}.",
    ComparisonSettings,
    run,
    inputs=("table",),
    optional_inputs=("external",),
)
