"""The job that fits a study's unknown constants."""

from pydantic import Field

from dod.records.calibration import MOST_STARTS, STARTS, Calibration
from dod.spec.names import MAX_NAME
from dod.spec.section import Section
from dod_cluster.kinds import Kind, Workspace


class CalibrationRequest(Section):
    study: str = Field(max_length=MAX_NAME)
    starts: int = Field(STARTS, ge=1, le=MOST_STARTS, description="How many searches to start.")


def run(request: CalibrationRequest, workspace: Workspace) -> Calibration:
    from dod import Study

    with Study.open(workspace.data.study(request.study)) as study:
        return study.calibrate(request.starts)


KIND = Kind("Fit the unknown constants of a study's mechanism, with intervals.", CalibrationRequest, run)
