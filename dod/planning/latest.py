"""The last model fitted to a study, so that callers share one fit and never get a stale one."""

import threading
from typing import TYPE_CHECKING

from dod.errors import ConflictError
from dod.records.run import Run
from dod.spec import Spec
from dod.storage.ledger import Ledger

if TYPE_CHECKING:
    from dod.models import Model


class LatestModel:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._fitting = threading.Lock()
        self._fitted: tuple[int, Model] | None = None
        self._fitted_without: tuple[object, Model] | None = None

    def since(self, data_revision: int) -> "Model":
        """A model that knows all that was recorded up to that revision.

        Callers give the revision at which they arrived. However fast readings stream in, all who wait during
        one fit are then served by the next.
        """
        if model := self._at_least(data_revision):
            return model
        with self._fitting:
            if model := self._at_least(data_revision):
                return model
            snapshot = self._ledger.snapshot()
            model = _fit(snapshot.spec, snapshot.runs)
            self._fitted = snapshot.data_revision, model
            return model

    def without(self, *run_ids: str) -> "Model":
        """A model of the other runs. It lasts while only these runs report."""
        with self._fitting:
            snapshot = self._ledger.snapshot()
            measured = [run for run in snapshot.runs if run.data["time"]]
            others = [run for run in measured if run.id not in run_ids]
            if not others:
                raise ConflictError("A forecast learns from the other runs, and none has measurements yet.")
            basis = snapshot.spec, others  # quick to compare: an unchanged run is the same object
            if self._fitted_without is None or self._fitted_without[0] != basis:
                same = len(others) == len(measured) and self._at_least(snapshot.data_revision)
                self._fitted_without = basis, same or _fit(*basis)
            return self._fitted_without[1]

    def _at_least(self, data_revision: int) -> "Model | None":
        fitted = self._fitted
        return fitted[1] if fitted and fitted[0] >= data_revision else None


def _fit(spec: Spec, runs: list[Run]) -> "Model":
    from dod.models import fit  # here, so that a process which only records uploads never loads SciPy

    return fit(spec, runs)
