import os
import signal
import threading
import time
import tracemalloc
import warnings

import httpx
import psutil
import pytest
from distributed import Client
from threadpoolctl import threadpool_info

from dod import parallel
from dod.errors import InputError
from dod_cluster.clusters import open_cluster
from dod_cluster.keys import Keys
from tests.waiting import until


@pytest.fixture(scope="module")
def link():
    with open_cluster(workers=1) as link:
        yield link


@pytest.fixture(scope="module")
def client(link):
    with link.client() as client:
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


def test_tasks_keep_blas_on_one_thread(client):
    def pools(_):
        return {pool["num_threads"] for pool in threadpool_info()}

    with parallel.using(client):
        assert parallel.run_tasks(pools, [1], name="pools") == [{1}]


def test_the_local_cluster_is_on_loopback_and_serves_no_pages(client):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    ports = [c.laddr for process in family for c in process.net_connections() if c.status == "LISTEN"]
    assert len(ports) >= 5  # scheduler, nanny and worker, and the HTTP ports of the first and the last
    assert {port.ip for port in ports} == {"127.0.0.1"}
    scheduler = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.port)
    (worker,) = client.run(lambda dask_worker: dask_worker.http_server.port).values()
    for port in (scheduler, worker):
        assert httpx.get(f"http://127.0.0.1:{port}/sitemap.json").json()["paths"] == ["/sitemap.json"]


def test_the_local_cluster_refuses_a_client_with_other_keys(link):
    stranger = Keys.new().security()
    stranger.tls_ca_file = link.keys.certificate  # it trusts the scheduler, so any refusal is the scheduler's
    with pytest.raises(OSError, match="SSL"):
        Client(link.address, security=stranger, timeout=0.5)


def test_a_tasks_data_are_let_go_and_large_data_bring_no_warning(client):
    tracemalloc.start()  # the scheduler runs in this process too
    with parallel.using(client), warnings.catch_warnings(action="error", category=UserWarning):
        for size in [*[500_000] * 30, 12_000_000, 1]:
            assert parallel.run_tasks(len, [bytes(size)], name="size") == [size]
    until(lambda: tracemalloc.get_traced_memory()[0] < 5e6)
    tracemalloc.stop()


def test_a_worker_leaves_ctrl_c_to_whoever_started_it(client):
    assert list(client.run(signal.getsignal, signal.SIGINT).values()) == [signal.SIG_IGN]


def test_a_killed_worker_changes_no_result(client):
    def slowly(n):
        time.sleep(0.05)
        return -n

    (worker,) = client.run(os.getpid).values()
    threading.Timer(0.2, psutil.Process(worker).kill).start()
    with parallel.using(client):
        assert parallel.run_tasks(slowly, range(20), name="negate") == [-n for n in range(20)]
    assert not psutil.pid_exists(worker)
