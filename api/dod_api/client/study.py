"""A study on a server, with the methods and the return types of `dod.Study`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from numbers import Real
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from dod.errors import ConflictError
from dod.records.calibration import STARTS, Calibration
from dod.records.decisions import Best, DesignSpace, Forecast, Sensitivity
from dod.records.run import Receipt, Run
from dod.records.status import Status
from dod.spec import Spec, load_spec
from dod.storage.ledger import FILE
from dod.storage.uploads import as_columns, to_columns, to_curves
from dod_api.client.jobs import RemoteJobs, as_file
from dod_api.client.line import QUICK, Line, segment
from dod_api.encoding import to_dataset
from dod_api.messages import Prediction, RunList, StudySpec

if TYPE_CHECKING:
    import plotly.graph_objects as go
    import xarray as xr

    from dod.models import Model
    from dod.report.contents import Contents
    from dod.study import Study

Location = str | PathLike[str]


class RemoteStudy:
    """Give `key` only to make a call safe to repeat after your own program has restarted."""

    def __init__(self, line: Line, name: str) -> None:
        self.name, self._line, self._path = name, line, f"/v1/studies/{segment(name)}"
        self._fitted: tuple[int, Model] | None = None  # with its revision

    @property
    def spec(self) -> Spec:
        return StudySpec(**self._line.get(f"{self._path}/spec", QUICK)).spec

    @property
    def revision(self) -> int:
        return self._line.get(f"{self._path}/spec", QUICK)["revision"]

    def ask(
        self,
        count: int | None = None,
        *,
        reactors: Sequence[str] | None = None,
        pinned: Mapping[str, Any] | None = None,
        key: str | None = None,
    ) -> list[Run]:
        body = {"count": count, "reactors": _listed(reactors), "pinned": pinned}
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
        numbers = to_columns(to_curves(columns, columns)) if columns else None  # the server checks the names
        body = {"data": numbers, "done": done, "state": state, "achieved": achieved, "block": block}
        return self._report(run_id, "measurements", body | {"replace": replace}, key)

    def add(self, table: Any, *, replace: bool = False, key: str | None = None, **reading: Any) -> list[Run]:
        tables = {"table": table, "conditions": reading.pop("conditions", None)}
        files = {name: as_file(source) for name, source in tables.items() if source is not None}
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
        return Run(**self._line.get(self._run_path(run_id), QUICK))

    def runs(self) -> list[Run]:
        return RunList(**self._line.get(f"{self._path}/runs")).runs

    def silent(self, seconds: float) -> list[Run]:
        return RunList(**self._line.get(f"{self._path}/runs", silent=seconds)).runs

    def predict(
        self, conditions: Any, times: Any = None, level: float = 0.95, noise: bool = False
    ) -> "xr.Dataset":
        if hasattr(conditions, "columns"):  # a table's other columns are ignored
            conditions = conditions.filter(list(self.spec.factors))
        body = {"conditions": _listed(conditions), "times": _listed(times), "level": level, "noise": noise}
        return Prediction(**self._line.compute(f"{self._path}/predictions", body)).dataset()

    def status(self) -> Status:
        return Status(**self._line.get(f"{self._path}/status"))

    def best(self, goal: Any = None) -> Best:
        return Best(**self._line.compute(f"{self._path}/best", {"goal": goal}))

    def design_space(self, specifications: Any = None, level: float = 0.9, **options: Any) -> DesignSpace:
        body = {"specifications": specifications, "level": level, **options}
        return DesignSpace(**self._line.compute(f"{self._path}/design-space", body))

    def sensitivity(self, times: Any = None) -> Sensitivity:
        return Sensitivity(**self._line.compute(f"{self._path}/sensitivity", {"times": _listed(times)}))

    def forecast(self, run_id: str, times: Any = None, specifications: Any = None) -> Forecast:
        body = {"times": _listed(times), "specifications": specifications}
        return Forecast(**self._line.compute(f"{self._run_path(run_id)}/forecast", body))

    def forecasts(self) -> dict[str, Forecast]:
        return {run_id: Forecast(**one) for run_id, one in self._line.get(f"{self._path}/forecasts").items()}

    def calibrate(self, starts: int = STARTS) -> Calibration:
        return Calibration(**RemoteJobs(self._line).run("calibrate", {"study": self.name, "starts": starts}))

    def cube(self) -> "xr.Dataset":
        return to_dataset(self._line.get(f"{self._path}/cube"))

    def export(self, path: Location) -> Path:
        kind = Path(path).suffix.lower().lstrip(".").replace("zip", "zarr")
        return self._line.download(f"{self._path}/export", Path(path), format=kind)

    def report(self, path: Location | None = None) -> Path:
        return self._line.download(f"{self._path}/report", Path(path or f"{self.name} report.html"))

    def backup(self, folder: Location) -> Path:
        """`folder` is on this machine."""
        if (Path(folder) / FILE).resolve().exists():
            raise ConflictError(f"There is already a study in {folder}. Back up to a new folder.")
        return self._line.download(f"{self._path}/backup", Path(folder) / FILE).parent

    def model(self, *, fresh: bool = True) -> "Model":
        """Fitted on this machine, to a copy of the study. It equals the server's."""
        revision = self.revision
        if not self._fitted or (fresh and self._fitted[0] != revision):
            with self._copy() as study:
                self._fitted = study.revision, study.model()
        return self._fitted[1]

    def contents(self) -> "Contents":
        with self._copy() as study:
            return study.contents()

    def figures(self) -> dict[str, "go.Figure"]:
        return self.contents().figures()

    def close(self) -> None:
        """It holds no files. The connections are the `Client`'s to close."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._line.url!r}).study({self.name!r})"

    @contextmanager
    def _copy(self) -> Iterator["Study"]:
        """For results that are Python objects, which never travel: reading one could run code."""
        from dod.study import Study

        with TemporaryDirectory() as folder, closing(Study.open(self.backup(folder))) as study:
            yield study

    def _run_path(self, run_id: str) -> str:
        return f"{self._path}/runs/{segment(run_id)}"

    def _report(self, run_id: str, action: str, body: Any, key: str | None) -> Receipt:
        return Receipt(
            **self._line.change("POST", f"{self._run_path(run_id)}/{action}", body, key, timeout=QUICK)
        )


def _listed(given: Any) -> Any:
    """One name, time or point stands for a list of one."""
    return [given] if isinstance(given, str | Real | Mapping) else given
