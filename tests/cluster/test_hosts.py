"""Schedulers that others run: their addresses, TLS, and the scripts in cluster/hosts."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import dask.config
import distributed  # noqa: F401  (it brings its defaults to the configuration)
import psutil
import pytest

import dod
from dod_cluster.addresses import full_address
from dod_cluster.clusters import open_cluster
from dod_cluster.jobs.record import follow
from dod_cluster.jobs.runner import Runner
from dod_cluster.keys import Keys
from dod_cluster.link import Link
from tests.waiting import until

ROOT = Path(__file__).parents[2]


@pytest.fixture
def keys(tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_CONFIG", str(tmp_path / "keys"))  # for the processes that we start
    Keys.new().write(tmp_path / "keys")
    settings = dask.config.merge(dask.config.config, dask.config.collect([str(tmp_path / "keys")], env={}))
    with dask.config.set({"distributed.comm": settings["distributed"]["comm"]}):
        yield tmp_path / "keys"


def test_loopback_needs_no_keys_and_any_other_host_does():
    assert full_address("localhost") == "tcp://localhost:8786"
    assert full_address("[::1]:99") == "tcp://[::1]:99"
    for address, words in [
        ("head:8786", "TLS keys"),
        ("tcp://head", "not encrypted"),
        ("a:b", "like tls://"),
    ]:
        with pytest.raises(dod.InputError, match=words):
            full_address(address)
    with dask.config.set({"distributed.comm.require-encryption": False}):
        assert full_address("tcp://head") == "tcp://head:8786"


def test_with_keys_tls_is_the_default_and_they_are_never_overwritten(keys):
    assert full_address("head") == "tls://head:8786"
    with pytest.raises(dod.ConflictError):
        Keys.new().write(keys)


def test_slurm_says_which_settings_it_lacks():
    with (
        dask.config.set({"jobqueue.slurm.cores": None}),
        pytest.raises(dod.InputError, match="jobqueue.slurm"),
        open_cluster("slurm"),
    ):
        pass


@contextmanager
def hosts(keys, port):
    """A scheduler and a worker, started by the example scripts and ended without warning."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT), "DASHBOARD": "127.0.0.1:0"}
    commands = [("scheduler.sh", "127.0.0.1", str(port)), ("worker.sh", f"tls://127.0.0.1:{port}", "1")]
    started = [
        psutil.Popen(["sh", ROOT / "cluster/hosts" / script, keys, *rest], env=env, stderr=subprocess.DEVNULL)
        for script, *rest in commands
    ]
    try:
        yield started[1]
    finally:
        for process in [*started, *started[1].children()]:
            process.kill()
        for process in started:
            process.wait()


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are shell scripts")
def test_a_job_over_tls_survives_a_scheduler_restart_and_returns_to_the_cluster(jobs, keys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    link = Link(full_address(f"127.0.0.1:{port}"), queued=True)
    job = jobs.submit("toy", {"gate": True, "count": 8})

    def who_began(number):
        return {int(mark.name.rpartition("-")[2]) for mark in tmp_path.glob(f"{number}-by-*")}

    with Runner(jobs, link).in_background():
        with hosts(keys, port) as nanny:
            assert until(lambda: who_began(0)) <= {child.pid for child in nanny.children()}
            until(lambda: len(list(tmp_path.glob("[4-7]-by-*"))) == 1)
        until(lambda: len(list(tmp_path.glob("[4-7]-by-*"))) == 2)  # the job's own process has carried on
        with hosts(keys, port) as nanny, link.client() as client:
            client.wait_for_workers(1)
            until(lambda: len(client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.clients])) > 2)
            (tmp_path / "open").touch()
            assert follow(jobs.get, job.id).result["squares"] == [n**2 for n in range(8)]
            assert who_began(7) & {child.pid for child in nanny.children()}
