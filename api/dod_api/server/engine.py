"""Fits and all other computing happen in a second process, the engine.

A thread would not do: one that computes takes the GIL for 5 ms at every turn, and an upload needs dozens
of turns. A call that waits for the engine holds none of the threads that uploads use.
"""

import asyncio
import itertools
import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from anyio import CapacityLimiter, to_thread

from dod.errors import StorageError
from dod.study import Study
from dod_api.server.engine_process import MOST_CALLS, answer_calls, unpacked
from dod_api.server.shelf import open_study
from dod_cluster.children import Child
from dod_cluster.link import Link

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Loaded before the first call. xarray would load dask.array beside a fit, where SciPy trips over half of it.
MODULES = ["dod.models.model", "dod.planning.proposals", "xarray", "zarr", "dask.array"]


class Engine:
    """Functions must be importable by name, and their arguments and results must pickle."""

    def __init__(self, link: Link | None, modules: Sequence[str] = MODULES) -> None:
        self._link, self._modules = link, modules
        self._child: Child | None = None
        self._waiting: dict[int, Future[bytes]] = {}
        self._attended = 0
        self._numbers = itertools.count()
        self._sender = ThreadPoolExecutor(1)  # a pipe blocks when it is full

    @property
    def calls(self) -> int:
        return len(self._waiting) + self._attended

    async def run(
        self, function: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """`function(*args, **kwargs)`, computed in the engine with the cluster at hand."""
        self._check_room()
        return unpacked(await asyncio.wrap_future(self._post(partial(function, *args, **kwargs))))

    async def on_study(
        self,
        study: Study,
        function: Callable[Concatenate[Study, Arguments], Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """`function(study, ...)` on the engine's own copy of the study, which keeps the fitted model."""
        return await self.run(_with_study, study.folder, function, *args, **kwargs)

    async def attend(self, function: Callable[[], Result]) -> Result:
        """`function()` in this process, on a thread of its own, where it may `wait_on_study`."""
        self._check_room()
        self._attended += 1
        try:
            return await to_thread.run_sync(function, abandon_on_cancel=True, limiter=CapacityLimiter(1))
        finally:
            self._attended -= 1

    def wait_on_study(self, study: Study, function: Callable[..., Result], /, *args: Any) -> Result:
        """`on_study` for a thread."""
        return unpacked(self._post(partial(_with_study, study.folder, function, *args)).result())

    def warm_up(self) -> None:
        """Start the process and load the numerical code now, rather than during the first reactor's call."""
        self._sender.submit(self._started)

    def close(self) -> None:
        self._sender.shutdown(wait=False, cancel_futures=True)
        if self._child:
            self._child.process.kill()
            self._child.process.join()
        self._fail(list(self._waiting))

    def _check_room(self) -> None:
        if self.calls >= MOST_CALLS:
            raise StorageError(f"{MOST_CALLS} calls are waiting for the server already. Try again shortly.")

    def _post(self, call: Callable[[], Any]) -> Future[bytes]:
        number, message = next(self._numbers), pickle.dumps(call)
        reply = self._waiting[number] = Future()
        reply.set_running_or_notify_cancel()  # the engine answers even if the caller has gone
        self._sender.submit(self._send, number, message)
        return reply

    def _send(self, number: int, call: bytes) -> None:
        if number not in self._waiting:  # its caller has already heard that the engine stopped
            return
        try:
            self._started().pipe.send((number, call))
        except OSError:
            self._fail([number])

    def _started(self) -> Child:
        if not self._child:
            self._child = Child(answer_calls, self._link, self._modules)
            threading.Thread(target=self._receive, args=(self._child,), daemon=True).start()
        return self._child

    def _receive(self, child: Child) -> None:
        with suppress(EOFError, OSError):
            while True:
                number, outcome = child.pipe.recv()
                if reply := self._waiting.pop(number, None):
                    reply.set_result(outcome)
        with suppress(RuntimeError):  # the server is closing
            self._sender.submit(self._bury, child)

    def _bury(self, child: Child) -> None:
        """The engine has died, for want of memory perhaps. The next call starts another."""
        child.stop()
        self._child = None
        self._fail(list(self._waiting))

    def _fail(self, numbers: list[int]) -> None:
        for number in numbers:
            if reply := self._waiting.pop(number, None):
                reply.set_exception(StorageError("The server's computing process stopped. Try again."))


def _with_study(folder: Path, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    return function(open_study(folder), *args, **kwargs)
