"""The engine's own end of the pipe: calls come in pickled, and outcomes go back pickled."""

import pickle
import sys
import threading
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection as Pipe
from typing import Any

from dod import parallel
from dod.errors import DodError
from dod_cluster.link import Connection, Link

MOST_CALLS = 256


def answer_calls(pipe: Pipe, link: Link | None, modules: Sequence[str]) -> None:
    """A thread for each call, so that one study's fit does not stop another's."""
    sys.setswitchinterval(0.001)  # a thread that holds the ledger's write lock must get its turns quickly
    for module in modules:
        import_module(module)
    connection = Connection(link) if link else None
    sending = threading.Lock()

    def answer(number: int, call: bytes) -> None:
        with parallel.using(connection.client if connection else None):
            outcome = _outcome(call)
        with sending:
            pipe.send((number, outcome))

    threads = ThreadPoolExecutor(MOST_CALLS)
    with parallel.one_thread(), suppress(EOFError, OSError):
        while True:
            threads.submit(answer, *pipe.recv())


def unpacked(outcome: bytes) -> Any:
    """The call's result, or its error raised again."""
    result, error = pickle.loads(outcome)
    if error:
        raise error
    return result


def _outcome(call: bytes) -> bytes:
    try:
        return pickle.dumps((pickle.loads(call)(), None))
    except DodError as error:
        return pickle.dumps((None, error))
    except Exception:
        return pickle.dumps((None, RuntimeError(traceback.format_exc())))
