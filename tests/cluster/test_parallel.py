import os
import threading
import time

import psutil
import pytest
from threadpoolctl import threadpool_info

from dod import parallel
from dod.errors import InputError
from dod_cluster.clusters import open_cluster


@pytest.fixture(scope="module")
def client():
    with open_cluster(workers=1, dashboard=True) as link, link.client() as client:
        yield client


def pids(count):
    return parallel.run_tasks(lambda _: os.getpid(), range(count), name="pid")


def test_results_keep_their_order_and_progress_reaches_the_total(client):
    seen = []
    with parallel.using(client, lambda *step: seen.append(step)):
        squares = parallel.run_tasks(lambda n: n * n, range(100), name="square", seconds=0.03)
    assert squares == [n * n for n in range(100)]
    assert (seen[0], seen[-1]) == (("square", 0, 100), ("square", 100, 100))


def test_long_work_goes_to_the_workers_and_short_work_stays(client):
    with parallel.using(client):
        assert os.getpid() not in pids(3)
        assert parallel.run_tasks(lambda _: os.getpid(), [1], name="pid", seconds=0.001) == [os.getpid()]


def test_tasks_inside_a_task_do_not_deadlock_a_full_cluster(client):
    def outer(n):
        return sum(parallel.run_tasks(abs, range(n), name="inner"))

    with parallel.using(client):
        assert parallel.run_tasks(outer, [3, 4], name="outer") == [3, 6]


def test_a_tasks_own_error_reaches_the_caller_and_is_not_run_again(client):
    def refuse(_):
        raise InputError(f"refused in {os.getpid()}")

    with parallel.using(client), pytest.raises(InputError, match=f"refused in (?!{os.getpid()}$)"):
        parallel.run_tasks(refuse, [1], name="refuse")


def test_workers_keep_blas_on_one_thread(client):
    def pools():
        import scipy.linalg  # noqa: F401

        return {pool["num_threads"] for pool in threadpool_info()}

    assert client.submit(pools).result() == {1}


def test_every_port_of_the_local_cluster_is_on_loopback(client):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    ports = [c.laddr for process in family for c in process.net_connections() if c.status == "LISTEN"]
    assert len(ports) >= 4  # scheduler, dashboard, nanny and worker
    assert {port.ip for port in ports} == {"127.0.0.1"}


def test_a_killed_worker_changes_no_result(client):
    def slowly(n):
        time.sleep(0.05)
        return -n

    (worker,) = client.run(os.getpid).values()
    threading.Timer(0.2, psutil.Process(worker).kill).start()
    with parallel.using(client):
        assert parallel.run_tasks(slowly, range(20), name="negate") == [-n for n in range(20)]
    assert not psutil.pid_exists(worker)
