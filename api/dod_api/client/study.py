"""A study on a server, with the methods and the return types of `dod.Study`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dod.errors import DodError
from dod.records.calibration import STARTS, Calibration
from dod.records.decisions import Best, DesignSpace, Forecast, Sensitivity
from dod.records.run import Receipt, Run
from dod.records.status import Status
from dod.spec import Spec, load_spec
from dod.storage.uploads import as_columns
from dod_api.client.jobs import RemoteJobs
from dod_api.client.line import QUICK, Line, segment
from dod_api.encoding import to_dataset
from dod_api.messages import Prediction, RunList, StudySpec
from dod_cluster.jobs.record import named_content

if TYPE_CHECKING:
    import xarray as xr


class RemoteStudy:
    """Give `key` only to make a call safe to repeat after your own program has restarted."""

    def __init__(self, line: Line, name: str) -> None:
        self.name, self._line, self._path = name, line, f"/v1/studies/{segment(name)}"

    @property
    def spec(self) -> Spec:
        return StudySpec(**self._line.get(f"{self._path}/spec")).spec

    @property
    def revision(self) -> int:
        return self._line.get(f"{self._path}/spec")["revision"]

    def ask(
        self,
        count: int | None = None,
        *,
        reactors: Sequence[str] | None = None,
        pinned: Mapping[str, Any] | None = None,
        key: str | None = None,
    ) -> list[Run]:
        body = {
            "count": count,
            "reactors": [reactors] if isinstance(reactors, str) else reactors,
            "pinned": pinned,
        }
        return RunList(**self._line.change("POST", f"{self._path}/proposals", body, key)).runs

    def tell(
        self,
        run_id: str,
        data: Any = None,
        *,
        done: bool = False,
        state: str | None = None,
        achieved: Mapping[str, Any] | None = None,
        block: str | None = None,
        replace: bool = False,
        key: str | None = None,
    ) -> Receipt:
        columns = data if data is None or isinstance(data, Mapping) else as_columns(data, self.spec)
        body = {"data": columns, "done": done, "state": state, "achieved": achieved, "block": block}
        return self._report(run_id, "measurements", body | {"replace": replace}, key)

    def add(self, table: Any, *, replace: bool = False, key: str | None = None, **reading: Any) -> list[Run]:
        tables = {"table": table, "conditions": reading.pop("conditions", None)}
        files = {name: _as_file(source) for name, source in tables.items() if source is not None}
        form = {name: value for name, value in reading.items() if value is not None} | {"replace": replace}
        added = self._line.change("POST", f"{self._path}/imports", form, key, files=files)["runs"]
        runs = {run.id: run for run in self.runs()}
        return [runs[run["id"]] for run in added]

    def cancel(self, run_id: str, *, key: str | None = None) -> Receipt:
        return self._report(run_id, "cancel", None, key)

    def exclude(self, run_id: str, *, key: str | None = None) -> Receipt:
        return self._report(run_id, "exclude", None, key)

    def include(self, run_id: str, *, key: str | None = None) -> Receipt:
        return self._report(run_id, "include", None, key)

    def update(self, spec: Any, *, key: str | None = None) -> Spec:
        return StudySpec(**self._line.change("PUT", self._path, load_spec(spec), key)).spec

    def run(self, run_id: str) -> Run:
        return Run(**self._line.get(self._run_path(run_id)))

    def runs(self) -> list[Run]:
        return RunList(**self._line.get(f"{self._path}/runs")).runs

    def silent(self, seconds: float) -> list[Run]:
        return RunList(**self._line.get(f"{self._path}/runs", silent=seconds)).runs

    def predict(
        self, conditions: Any, times: Any = None, level: float = 0.95, noise: bool = False
    ) -> "xr.Dataset":
        body = {"conditions": conditions, "times": times, "level": level, "noise": noise}
        return Prediction(**self._line.compute(f"{self._path}/predictions", body)).dataset()

    def status(self) -> Status:
        return Status(**self._line.get(f"{self._path}/status"))

    def best(self, goal: Any = None) -> Best:
        return Best(**self._line.compute(f"{self._path}/best", {"goal": goal}))

    def design_space(self, specifications: Any = None, level: float = 0.9, **options: Any) -> DesignSpace:
        body = {"specifications": specifications, "level": level, **options}
        return DesignSpace(**self._line.compute(f"{self._path}/design-space", body))

    def sensitivity(self, times: Any = None) -> Sensitivity:
        return Sensitivity(**self._line.compute(f"{self._path}/sensitivity", {"times": times}))

    def forecast(self, run_id: str, times: Any = None, specifications: Any = None) -> Forecast:
        body = {"times": times, "specifications": specifications}
        return Forecast(**self._line.compute(f"{self._run_path(run_id)}/forecast", body))

    def calibrate(self, starts: int = STARTS) -> Calibration:
        jobs = RemoteJobs(self._line)
        job = jobs.wait(jobs.submit("calibrate", {"study": self.name, "starts": starts}).id)
        if job.state != "done":
            raise DodError(job.error or "The calibration was cancelled.")
        return Calibration(**job.result)

    def cube(self) -> "xr.Dataset":
        return to_dataset(self._line.get(f"{self._path}/cube"))

    def export(self, path: str | PathLike[str]) -> Path:
        file = Path(path)
        kind = file.suffix.lower().lstrip(".").replace("zip", "zarr")
        file.write_bytes(self._line.send("GET", f"{self._path}/export", params={"format": kind}).content)
        return file

    def report(self, path: str | PathLike[str] | None = None) -> Path:
        file = Path(path or f"{self.name} report.html")
        file.write_bytes(self._line.send("GET", f"{self._path}/report").content)
        return file

    def _run_path(self, run_id: str) -> str:
        return f"{self._path}/runs/{segment(run_id)}"

    def _report(self, run_id: str, action: str, body: Any, key: str | None) -> Receipt:
        return Receipt(
            **self._line.change("POST", f"{self._run_path(run_id)}/{action}", body, key, timeout=QUICK)
        )


def _as_file(table: Any) -> tuple[str, bytes]:
    """Parquet carries a DataFrame's numbers, times and labels exactly."""
    if isinstance(table, str | PathLike):
        return named_content(str(table))
    import pandas as pd

    frame = pd.DataFrame(table).rename(columns=str)
    frame = frame.reset_index(drop=not any(frame.index.names))
    mixed = [name for name in frame if pd.api.types.infer_dtype(frame[name]) in ("mixed", "mixed-integer")]
    return "table.parquet", frame.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)
