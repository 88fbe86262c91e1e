"""Helper processes that give way to their parent, and never outlive it, even after `kill -9`."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import psutil


class Child:
    """Runs `function(pipe, *arguments)` in a new process. The function should end when its pipe closes."""

    def __init__(self, function: Callable[..., None], *arguments: Any, grace: float = 0) -> None:
        """`grace` is how many seconds the function gets to tidy up, once it is no longer wanted."""
        # glibc gives each thread its own heap, and each would keep some 60 MB from its last fit.
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_main, args=(function, theirs, arguments, grace))
        self._grace = grace
        self.process.start()
        theirs.close()

    def stop(self) -> None:
        self.pipe.close()
        self.process.join(self._grace)
        self.process.kill()
        self.process.join()


def _main(function: Callable[..., None], pipe: Connection, arguments: tuple[Any, ...], grace: float) -> None:
    # Ctrl-C and systemd's SIGTERM reach us all, and the parent decides who stops when.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: None)  # not SIG_IGN, which our own children would inherit
    _give_way()
    # Under "spawn", the locks that libraries make have names, and Python warns of them when we are killed.
    multiprocessing.set_start_method(None, force=True)
    threading.Thread(target=_follow_parent, args=(grace,), daemon=True).start()
    function(pipe, *arguments)


def _give_way() -> None:
    """Uploads then get a core at once, however many fits run. Dask's workers inherit this."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(5)


def _follow_parent(grace: float) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    threading.Event().wait(grace)
    os._exit(1)
