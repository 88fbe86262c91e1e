"""The one way that work reaches Dask, and that long work reports its progress."""

import pickle
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, Union

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]  # (name of the work, items done, items in all); raises to cancel
Cluster = Union["Client", Callable[[], "Client | None"]]  # a client, or a function that gives the current one

TASK_SECONDS = 0.1  # a task costs the scheduler about 2 ms, so shorter items travel together
TASKS_PER_THREAD = 8  # sent ahead, so that no worker idles while we wait for the oldest result
PATIENCE_SECONDS = 2  # how long we wait before we ask whether the cluster is still there
FETCH_SECONDS = 300

_client: ContextVar[Cluster | None] = ContextVar("client", default=None)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)


@contextmanager
def using(client: Cluster | None = None, progress: Progress | None = None) -> Iterator[None]:
    """Send this thread's work to `client`, and its progress to `progress`. What is left out is unchanged."""
    client_token = _client.set(client or _client.get())
    progress_token = _progress.set(progress or _progress.get())
    try:
        yield
    finally:
        _client.reset(client_token)
        _progress.reset(progress_token)


def report(name: str, done: int, total: int) -> None:
    """Tell whoever is watching how far a loop has come."""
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
    done = 0
    report(name, done, len(items))
    if seconds * len(items) >= TASK_SECONDS and not _inside_task.get():
        results = _on_cluster(function, batches, name, lambda: report(name, done, len(items)))
    else:
        results = (_run(function, batch) for batch in batches)
    for batch in results:
        done += len(batch)
        report(name, done, len(items))
        yield from batch


def threads(client: "Client | None") -> int:
    """How many tasks the cluster can run at once: 0 without workers, or if its scheduler is silent."""
    if not client or client.status != "running":
        return 0
    try:
        return sum(client.nthreads(callback_timeout=PATIENCE_SECONDS).values())
    except (OSError, RuntimeError, AttributeError):  # the last two come from a client in the act of closing
        return 0


def one_thread() -> Any:
    """A context with BLAS on one thread: faster on small matrices, and the same digits on any machine."""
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


def current_client() -> "Client | None":
    if cluster := _client.get():
        return cluster() if callable(cluster) else cluster
    if "distributed" not in sys.modules:  # nobody has made a client, and importing Dask is slow
        return None
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None


def _on_cluster(
    function: Callable[[Item], Result], batches: Sequence[Sequence[Item]], name: str, tick: Callable[[], None]
) -> Iterator[list[Result]]:
    """Each batch's results. While the cluster is away, this process carries on with them itself."""
    packed_function = cache(lambda: _packed(function))
    sent: deque[Future] = deque()  # for the batches from `index` on
    client, window, look_again = None, 0, 0.0
    for index, batch in enumerate(batches):
        if time.monotonic() >= look_again:
            client = current_client()
            window, look_again = TASKS_PER_THREAD * threads(client), time.monotonic() + PATIENCE_SECONDS
        for later in batches[index + len(sent) : index + window]:
            if not client or client.status != "running":
                break
            key = f"{name}-{uuid.uuid4().hex}"
            task = _run_packed, packed_function(), _packed(later)
            # Short work goes first, so that a fit does not queue behind a sweep.
            sent.append(client.submit(*task, key=key, priority=-len(batches)))
        results = _collect(sent.popleft(), tick) if sent else None
        if results is None:
            sent.clear()
            window = 0
            results = _run(function, batch)
        yield results


def _packed(value: Any) -> bytes:
    """The scheduler passes bytes on unread. Objects it would unpickle, and load SciPy or numba to do so."""
    from distributed.protocol.pickle import dumps

    return dumps(value)


def _run_packed(function: bytes, batch: bytes) -> list[Any]:
    return _run(pickle.loads(function), pickle.loads(batch))


def _collect(future: "Future", tick: Callable[[], None]) -> list[Any] | None:
    """The task's results, or None if the cluster has lost it. The task's own exception is raised."""
    from distributed import KilledWorker

    ended = threading.Event()
    future.add_done_callback(lambda _: ended.set())
    while not future.done() and not ended.wait(PATIENCE_SECONDS):
        if not threads(future.client):
            return None
        tick()
    try:
        return future.result(FETCH_SECONDS)
    except Exception as error:
        if future.status == "error" and not isinstance(error, KilledWorker):
            raise
        return None
