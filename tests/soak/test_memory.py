import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from dod_cluster.children import Child

THREADS, MEGABYTES = 8, 20


def growth_over_threads(pipe):
    """Threads that stay alive take turns at large arrays, as the engine's do."""
    turn, everyone = threading.Lock(), threading.Barrier(THREADS)

    def compute(_):
        everyone.wait()
        with turn:
            for _ in range(3):
                np.ones(MEGABYTES * 10**6, np.uint8)
            return psutil.Process().memory_info().rss / 1e6

    with ThreadPoolExecutor(THREADS) as pool:
        pipe.send(np.ptp(list(pool.map(compute, range(THREADS)))))


def test_memory_does_not_grow_with_the_number_of_threads_that_have_computed():
    child = Child(growth_over_threads)
    assert child.pipe.recv() < 2 * MEGABYTES
    child.stop()
