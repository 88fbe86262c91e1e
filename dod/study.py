"""A study: ask what to run, tell what was measured, predict the rest.

Models, planning and tables are imported where they are used, so that a process which only records uploads
starts quickly.
"""

import logging
from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dod.errors import ConflictError, InputError, StorageError
from dod.planning.asking import Desk, Order
from dod.planning.latest import LatestModel
from dod.records.calibration import STARTS, Calibration
from dod.records.run import OPEN, Receipt, Run
from dod.spec import Spec, load_spec
from dod.storage import changes, cube, past_runs, spec_changes
from dod.storage.changes import Report
from dod.storage.disk import write_file
from dod.storage.ledger import FILE, IS_OPEN, Ledger, Page, Request
from dod.storage.uploads import as_columns, to_curves

if TYPE_CHECKING:
    import plotly.graph_objects as go
    import xarray as xr

    from dod.models import Model
    from dod.records.decisions import Best, DesignSpace, Forecast, Sensitivity
    from dod.records.status import Status
    from dod.report.contents import Contents

Location = str | PathLike[str]
SpecSource = Spec | Mapping[str, Any] | Location

REPORT = "report.html"

log = logging.getLogger(__name__)


class Study:
    """Safe to share between threads, and to open in several processes at once.

    A change is on the disk when its method returns. Given the `key` of an earlier call, a method changes
    nothing and answers as it did then.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.folder = ledger.database.path.parent
        self._ledger = ledger
        self._latest = LatestModel(ledger)
        self.desk = Desk(ledger, self._latest)

    @classmethod
    def create(cls, spec: SpecSource, folder: Location, *, key: str | None = None) -> Self:
        """Start a study in `folder`, from a dict or the path of a study file."""
        checked = _usable(spec)
        ledger = Ledger(Path(folder), create=True)
        request = Request.of(key, "create", checked.model_dump_json())
        ledger.change(lambda page: spec_changes.create(page, checked), request)
        return cls(ledger)

    @classmethod
    def open(cls, folder: Location) -> Self:
        ledger = Ledger(Path(folder))
        ledger.read(lambda page: page.spec)
        return cls(ledger)

    @property
    def spec(self) -> Spec:
        return self._ledger.read(lambda page: page.spec)

    @property
    def revision(self) -> int:
        """Rises with every change."""
        return self._ledger.read(lambda page: page.revision)

    def ask(
        self,
        count: int | None = None,
        *,
        reactors: Sequence[str] | None = None,
        pinned: Mapping[str, Any] | None = None,
        key: str | None = None,
    ) -> list[Run]:
        """The next `count` runs, or one for each reactor. A reactor with an open run gets it back."""
        return self.desk.ask(Order.checked(self.spec, count, reactors, pinned), key)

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
        """Record measurements, `{"time": [...], response: [...]}` or a DataFrame, in pieces and late.

        A value sent again changes nothing. Another value for its time is refused without `replace`.
        """
        spec = self.spec
        curves = to_curves(as_columns(data, spec), spec.responses)
        report = Report.checked(spec, curves, done, state, achieved, block, replace)
        request = Request.of(key, "tell", str(run_id), report)
        return Receipt(
            **self._ledger.change(lambda page: changes.record(page, page.row(run_id), report), request)
        )

    def add(self, table: Any, *, replace: bool = False, key: str | None = None, **reading: Any) -> list[Run]:
        """Record all of a table's runs, or none. `reading` names columns, as for `tables.read_runs`.

        Rows labelled with the id of a proposed run report on that run. Adding a table again changes nothing.
        """
        from dod.storage.tables import Imported, read_runs

        spec = self.spec
        if not isinstance(table, Imported):
            known = {row["id"] for row in self._ledger.read(Page.rows)}
            table = read_runs(table, spec, known=known, **reading).logged()
        runs = [past_runs.checked(spec, run, replace) for run in table.runs]
        request = Request.of(key, "add", runs)
        ids = self._ledger.change(lambda page: past_runs.add_runs(page, runs, table.numbered), request)
        self._refresh_cube()
        return self._ledger.read(lambda page: [page.run(page.row(run_id)) for run_id in ids])

    def cancel(self, run_id: str, *, key: str | None = None) -> Receipt:
        """Give up an open run, which frees its reactor and its conditions."""
        return self.tell(run_id, state="cancelled", key=key)

    def exclude(self, run_id: str, *, key: str | None = None) -> Receipt:
        """Leave a run out of every model. Its data stay."""
        receipt = self.tell(run_id, state="excluded", key=key)
        self._refresh_cube()
        return receipt

    def include(self, run_id: str, *, key: str | None = None) -> Receipt:
        """Undo `exclude`."""
        request = Request.of(key, "include", str(run_id))
        reply = self._ledger.change(lambda page: changes.include(page, page.row(run_id)), request)
        self._refresh_cube()
        return Receipt(**reply)

    def update(self, spec: SpecSource, *, key: str | None = None) -> Spec:
        """Change bounds, responses, the goal or any setting. Every run and measurement stays."""
        checked = _usable(spec)
        request = Request.of(key, "update", checked.model_dump_json())
        with self.desk.turn():  # or an ask in progress would hand out runs within the old bounds
            self._ledger.change(lambda page: spec_changes.update(page, checked), request)
        self._refresh_cube()
        return self.spec

    def run(self, run_id: str) -> Run:
        return self._ledger.read(lambda page: page.run(page.row(run_id)))

    def runs(self) -> list[Run]:
        """Every run with its measurements, oldest first."""
        return self._ledger.read(lambda page: [page.run(row) for row in page.rows()])

    def silent(self, seconds: float) -> list[Run]:
        """The open runs of which nothing has been heard for this long. `cancel` those that are lost."""
        if not isinstance(seconds, Real):
            raise InputError(f"Give the silence as a number of seconds, and not as {seconds!r:.60}.")
        quiet = f"{IS_OPEN} AND heard_at <= ?"
        return self._ledger.read(lambda page: [page.run(row) for row in page.rows(quiet, page.now - seconds)])

    def model(self, *, fresh: bool = True) -> "Model":
        """The model of all that is recorded. It is fitted again only when the data or the spec change.

        Without `fresh`, the last model will do, which spares the wait while reactors keep reporting.
        """
        return self._latest.since(self._ledger.read(lambda page: page.data_revision) if fresh else 0)

    def predict(
        self, conditions: Any, times: Any = None, level: float = 0.95, noise: bool = False
    ) -> "xr.Dataset":
        """`value`, `sd`, `lower` and `upper` over (point, time, response), for dicts or a DataFrame.

        The band is for the true curve, or with `noise` for a new measured run.
        """
        return self.model().predict(conditions, times, level, noise)

    def status(self) -> "Status":
        """Whether to stop and why, with the estimated curve error."""
        from dod.planning.stopping import assess

        return assess(*self._evidence())

    def best(self, goal: Any = None) -> "Best":
        """The conditions that best meet the study's goal, or this one, with the predicted outcome."""
        from dod.planning.optimum import best

        snapshot = self._ledger.snapshot()
        return best(snapshot.spec, snapshot.runs, self._latest.since(snapshot.data_revision), goal)

    def design_space(self, specifications: Any = None, level: float = 0.9, **options: Any) -> "DesignSpace":
        """Where all specifications hold together with at least this probability."""
        from dod.planning.design_space import design_space

        model = self.model()
        return design_space(model.spec, self.runs(), model, specifications, level, **options)

    def sensitivity(self, times: Any = None) -> "Sensitivity":
        """How much each factor matters to each response, over time."""
        from dod.planning.sensitivity import sensitivity

        model = self.model()
        return sensitivity(model.spec, model, times)

    def forecast(self, run_id: str, times: Any = None, specifications: Any = None) -> "Forecast":
        """The rest of a running batch, from its measurements so far."""
        from dod.planning.forecast import forecast

        run = self.run(run_id)
        model = self._latest.without(run.id)
        return forecast(model.spec, model, run, times, specifications)

    def forecasts(self) -> dict[str, "Forecast"]:
        """Of every open run, by id. They share one fit, to the runs that have ended."""
        from dod.planning.forecast import forecast

        active = [run for run in self.runs() if run.state in OPEN]
        model = self._latest.without(*(run.id for run in active))
        return {run.id: forecast(model.spec, model, run) for run in active}

    def calibrate(self, starts: int = STARTS) -> Calibration:
        """The mechanism's unknown constants with intervals, and which of them the runs cannot tell apart."""
        from dod.models.constants import calibrate

        snapshot = self._ledger.snapshot()
        return calibrate(snapshot.spec, snapshot.runs, starts)

    def contents(self) -> "Contents":
        """What the report says: `.findings` in plain words, and its sections."""
        from dod.report.contents import Contents

        return Contents.of(*self._evidence())

    def figures(self) -> dict[str, "go.Figure"]:
        """The report's charts as Plotly figures, by title."""
        return self.contents().figures()

    def report(self, path: Location | None = None) -> Path:
        """Write findings and figures as one HTML file, by default `report.html` in the study's folder."""
        return self.contents().write(Path(path or self.folder / REPORT))

    def cube(self) -> "xr.Dataset":
        """The measurements and conditions, in memory, as they now stand in the folder's `cube.zarr`."""
        self._refresh_cube()
        return cube.build(self._ledger)

    def publish_cube(self) -> Path:
        """Bring `cube.zarr` up to date, which costs nothing if it is, and return its path."""
        path = self.folder / cube.FOLDER
        cube.publish(self._ledger, path)
        return path

    def export(self, path: Location) -> Path:
        """Write every run to a .csv, .xlsx or .zip (zarr) file, which `add` reads back."""
        from dod.storage.tables import export_bytes

        file = Path(path)
        write_file(file, export_bytes(file.suffix.lower().lstrip("."), self.spec, self.runs(), self.cube))
        return file

    def backup(self, folder: Location) -> Path:
        """Copy the study, even while it is in use, to a folder that `open` takes."""
        copy = Path(folder).resolve() / FILE  # or `study/new/..` would pass for a new folder
        if copy.exists():
            raise ConflictError(f"There is already a study in {folder}. Back up to a new folder.")
        self._ledger.database.backup(copy)
        return Path(folder)

    def close(self) -> None:
        """Let go of the folder's files. The study can still be used afterwards."""
        self._ledger.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._refresh_cube()
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).open, (self.folder,)

    def __repr__(self) -> str:
        return f"Study.open({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        from dod.report.document import fragment
        from dod.report.progress import progress

        return fragment(self.spec.name, progress(self.spec, self.status()))

    def _evidence(self) -> tuple[Spec, list[Run], "Model | None"]:
        snapshot = self._ledger.snapshot()
        try:
            model = self._latest.since(snapshot.data_revision)
        except ConflictError:  # nothing is measured yet
            model = None
        except Exception:
            log.exception("No model for %s", snapshot.spec.name)
            model = None
        return snapshot.spec, snapshot.runs, model

    def _refresh_cube(self) -> None:
        try:
            self.publish_cube()
        except StorageError as error:  # the ledger has the change, so the call itself has succeeded
            log.warning("The cube is out of date until it can be written. %s", error)


def _usable(source: SpecSource) -> Spec:
    """The spec, with the parts that only planning and kinetics can read checked too."""
    spec = load_spec(source)
    if spec.goal or spec.design.criterion:
        from dod.planning.goal import check_goal

        check_goal(spec)
    if spec.mechanism:
        from dod.kinetics import Network

        Network.from_spec(spec)
    return spec
