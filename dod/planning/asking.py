"""Handing out runs: to one asker at a time, so that each sees what the one before was given."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from filelock import FileLock

from dod.errors import DodError, InputError, LimitError
from dod.planning.latest import LatestModel
from dod.records.run import Run
from dod.spec import Spec
from dod.spec.names import check_label
from dod.storage import changes
from dod.storage.disk import storage_errors
from dod.storage.ledger import Ledger, Page, Request, Snapshot

MAX_COUNT = 1000  # runs in one ask

log = logging.getLogger(__name__)

Offer = tuple[dict[str, Any], dict[str, Any]]  # a proposal's conditions, and its other fields


@dataclass(frozen=True)
class Order:
    reactors: list[str | None]  # one for each run; None where the asker named no reactor
    pinned: dict[str, Any]

    @classmethod
    def checked(
        cls, spec: Spec, count: int | None, reactors: Sequence[str] | None, pinned: Mapping[str, Any] | None
    ) -> "Order":
        named = None if reactors is None else _reactor_names(reactors)
        if count is None:
            count = 1 if named is None else len(named)
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"Ask for a whole number of runs, 1 or more, and not {count!r:.40}.")
        if count > MAX_COUNT:
            raise LimitError(f"One ask gives at most {MAX_COUNT:,} runs.")
        if named is not None and len(named) != count:
            raise InputError(
                f"The count is {count}, but {len(named)} reactors are named. Give one or the other."
            )
        return cls(
            [*named] if named else [None] * count, spec.region.checked({} if pinned is None else pinned)
        )


class Desk:
    """Uploads never come here, so they never wait for a fit or a proposal."""

    def __init__(self, ledger: Ledger, latest: LatestModel) -> None:
        self._ledger, self._latest = ledger, latest
        self._threads = threading.Lock()
        self._processes = FileLock(ledger.database.path.with_name("ask.lock"), thread_local=False)

    def ask(self, order: Order, key: str | None, plan: Callable[..., list[Offer]] | None = None) -> list[Run]:
        """`plan` stands in for `offers`, so that a server can have them computed in another process."""
        plan = plan or self.offers
        request = Request.of(key, "ask", order)
        arrived = self._ledger.read(lambda page: page.data_revision)
        reply = self._serve(order, request, [])  # a retry, or reactors that only want their open runs back
        if reply is None:
            with self.turn():
                offers: list[Offer] = []
                while (reply := self._serve(order, request, offers)) is None:
                    # More than once only if a reactor finished its run while we planned for the others.
                    wanted = len(order.reactors) - len(self._ledger.read(lambda page: _held(page, order)))
                    offers = plan(wanted, order.pinned, arrived) if wanted else []
        return [Run.model_validate(run) for run in reply]

    @contextmanager
    def turn(self) -> Iterator[None]:
        """No other thread or process proposes runs meanwhile."""
        with self._threads:
            with storage_errors(self._ledger.database.path):
                self._processes.acquire(poll_interval=0.005)
            try:
                yield
            finally:
                self._processes.release()

    def _serve(self, order: Order, request: Request | None, offers: list[Offer]) -> list[Any] | None:
        """The runs, recorded; None if `offers` are too few for the reactors that hold no run."""

        def hand_out(page: Page) -> list[Any] | None:
            held, fresh = _held(page, order), iter(offers)
            if len(held) + len(offers) < len(order.reactors):
                return None
            runs = (
                held.get(reactor or "") or page.run(changes.open_run(page, *next(fresh), reactor))
                for reactor in order.reactors
            )
            return [run.model_dump() for run in runs]

        if offers or request or any(order.reactors):
            return self._ledger.change(hand_out, request)
        return None

    def offers(self, count: int, pinned: dict[str, Any], arrived: int) -> list[Offer]:
        """Proposals that know the data up to the revision `arrived`. Nothing is recorded."""
        from dod.planning.proposals import needs_model

        snapshot = self._ledger.snapshot()
        if not (
            any(run.data["time"] for run in snapshot.runs)
            and needs_model(snapshot.spec, snapshot.runs, count)
        ):
            return _propose(snapshot, None, count, pinned)
        try:
            return _propose(snapshot, self._latest.since(max(arrived, snapshot.spec_revision)), count, pinned)
        except Exception as error:  # an idle reactor costs more than a run that is merely well spread
            offers = _propose(snapshot, None, count, pinned)
            log.warning(
                "No model for %s: %s", snapshot.spec.name, error, exc_info=not isinstance(error, DodError)
            )
            why = f" (a fallback, because the fit failed: {error!s:.200})"
            return [(conditions, {**rest, "reason": rest["reason"] + why}) for conditions, rest in offers]


def _propose(snapshot: Snapshot, model: Any, count: int, pinned: dict[str, Any]) -> list[Offer]:
    from dod.planning.proposals import propose

    proposals = propose(snapshot.spec, snapshot.runs, model, count, pinned=pinned or None)
    if len(proposals) != count:
        raise RuntimeError(f"{len(proposals)} proposals were made for {count} runs")
    fields = ("sample_times", "setpoints", "reason", "replicate")
    return [({**p.conditions, **pinned}, {name: getattr(p, name) for name in fields}) for p in proposals]


def _held(page: Page, order: Order) -> dict[str, Run]:
    return page.held([reactor for reactor in order.reactors if reactor])


def _reactor_names(reactors: Sequence[str]) -> list[str]:
    if isinstance(reactors, str) or not isinstance(reactors, Iterable):
        raise InputError(f"`reactors` must be a list of names, such as ['R1'], but is {reactors!r:.40}.")
    names = [check_label(str(name)) for name in reactors]
    if len(set(names)) < len(names):
        raise InputError("A reactor is named twice; each holds one run at a time.")
    return names
