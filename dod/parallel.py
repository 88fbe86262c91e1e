"""The one way that work reaches Dask, and that long work reports its progress."""

import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]  # (name of the work, items done, items in all); raises to cancel

TASK_SECONDS = 0.1  # a task costs the scheduler about 2 ms, so shorter items travel together

_client: ContextVar["Client | None"] = ContextVar("client", default=None)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)


@contextmanager
def using(client: "Client | None" = None, progress: Progress | None = None) -> Iterator[None]:
    """Send this thread's work to `client`, and its progress to `progress`. What is left out stays as it is."""
    client_token = _client.set(client or _client.get())
    progress_token = _progress.set(progress or _progress.get())
    try:
        yield
    finally:
        _client.reset(client_token)
        _progress.reset(progress_token)


def report(name: str, done: int, total: int) -> None:
    """Tell whoever is watching how far a loop has come. This is also where a cancelled job stops."""
    progress = _progress.get()
    if progress and not _inside_task.get():
        progress(name, done, total)


def run_tasks(
    function: Callable[[Item], Result], items: Sequence[Item], *, name: str, seconds: float = 1.0
) -> list[Result]:
    """`[function(item) for item in items]`, on the cluster when there is one and the trip pays.

    `name` labels the tasks on the dashboard, and `seconds` is a rough cost of one item.
    """
    return list(stream_tasks(function, items, name=name, seconds=seconds))


def stream_tasks(
    function: Callable[[Item], Result], items: Sequence[Item], *, name: str, seconds: float = 1.0
) -> Iterator[Result]:
    """`run_tasks` one result at a time, in order, so that memory stays level however many items there are."""
    size = max(1, int(TASK_SECONDS / seconds))
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    client = _current_client() if seconds * len(items) >= TASK_SECONDS else None
    results = _on_cluster(client, function, batches, name) if client else (_run(function, b) for b in batches)
    done = 0
    report(name, done, len(items))
    for batch in results:
        done += len(batch)
        report(name, done, len(items))
        yield from batch


def one_thread() -> Any:
    """A context with BLAS on one thread: faster on small matrices, and the same digits on any machine size."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings its own BLAS, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _run(function: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    token = _inside_task.set(True)  # a task that waited for more tasks would deadlock a full cluster
    try:
        with one_thread():
            return [function(item) for item in batch]
    finally:
        _inside_task.reset(token)


def _current_client() -> "Client | None":
    if _inside_task.get():
        return None
    if client := _client.get():
        return client
    if "distributed" not in sys.modules:  # nobody has made a client, and importing Dask is slow
        return None
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None


def _on_cluster(
    client: "Client", function: Callable[[Item], Result], batches: Sequence[Sequence[Item]], name: str
) -> Iterator[list[Result]]:
    window = 8 * max(2, sum(client.nthreads().values()))
    waiting: deque[Future] = deque()
    for batch in batches:
        waiting.append(client.submit(_run, function, batch, key=f"{name}-{uuid.uuid4().hex}"))
        if len(waiting) >= window:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
