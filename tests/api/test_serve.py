"""`dod serve` as a real process."""

import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import pytest
from filelock import FileLock

from benchmarks.lab import served
from dod import StorageError
from dod_api import Client
from dod_api.demo import serving
from tests.waiting import alive, until


def waiting(url):
    return float(httpx.get(f"{url}/metrics").text.partition("\ndod_engine_calls ")[2].split()[0])


def kill_the_scheduler_and_see_it_return(server, url):
    (host,) = (child for child in server.children() if child.children())
    cluster = [host, *host.children()]
    assert all(process.nice() > server.nice() or server.nice() == 19 for process in cluster)
    host.kill()
    until(lambda: not any(map(alive, cluster)))
    until(lambda: httpx.get(f"{url}/v1/cluster", timeout=60).json()["threads"] == 1)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_it_stays_on_loopback_and_leaves_no_process_behind(tmp_path, stop):
    with served(tmp_path, "--workers", "1", *["--no-dashboard"] * (stop != "SIGINT")) as (server, url):
        until(lambda: httpx.get(f"{url}/v1/cluster", timeout=60).json()["threads"] == 1)
        dashboard = httpx.get(f"{url}/v1/cluster").json()["dashboard"]
        if stop == "SIGINT":
            assert f"Dask dashboard: {dashboard}\n" in server.stdout
            assert httpx.get(dashboard, timeout=60).is_success
        else:
            assert dashboard is None
        if stop == "SIGKILL":
            kill_the_scheduler_and_see_it_return(server, url)
        family = [server, *server.children(recursive=True)]
        assert {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"} == {
            "127.0.0.1"
        }
        for process in family if stop != "SIGKILL" else [server]:  # as a terminal and systemd do
            process.send_signal(getattr(signal, stop))
        assert server.wait() == (-9 if stop == "SIGKILL" else 0)
        until(lambda: not any(map(alive, family)))
    assert stop == "SIGKILL" or "leaked" not in (tmp_path / "server.log").read_text(encoding="utf-8")


def test_a_token_turns_off_the_dashboard_which_has_no_login(tmp_path):
    token = "a-token-of-some-length-0123456789"
    with served(tmp_path, "--workers", "1", "--token", token) as (_, url):
        reply = httpx.get(f"{url}/v1/cluster", headers={"Authorization": f"Bearer {token}"}, timeout=60)
        assert reply.json()["dashboard"] is None


def test_asks_and_uploads_outlast_a_dead_scheduler_and_a_killed_engine(tmp_path, spec, carry_out):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with served(tmp_path, "--scheduler", f"127.0.0.1:{unheard.getsockname()[1]}") as (server, url):
            study = Client(url).create(spec)
            carry_out(study, 8)
            max(server.children(), key=lambda child: child.memory_info().rss).kill()
            assert "fallback" not in carry_out(study, 4)[0].reason
            assert study.status().error < 0.5
            assert httpx.get(f"{url}/v1/cluster").json()["threads"] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on another process's files")
def test_a_full_disk_refuses_uploads_and_asks_until_there_is_room(tmp_path, spec):
    with served(tmp_path, "--workers", "0") as (server, url):
        study = Client(url, patience=0).create(spec)
        (run,) = study.ask()
        study.tell(run.id, {"time": [0], "A mol/L": [0]})
        calls = [
            lambda: study.tell(run.id, {"time": [1], "A mol/L": [1]}, key="k"),
            lambda: study.ask(key="k"),
        ]
        roomy = server.rlimit(psutil.RLIMIT_FSIZE)
        server.rlimit(psutil.RLIMIT_FSIZE, (1, roomy[1]))  # every write fails, the log's too
        for call in calls:
            with pytest.raises(StorageError, match="Nothing was changed.*free space"):
                call()
        assert [run.data["time"] for run in study.runs()] == [[0]]
        server.rlimit(psutil.RLIMIT_FSIZE, roomy)
        for call in calls:
            call()
        assert [run.data["time"] for run in study.runs()] == [[0, 1], []]


def test_a_call_that_waits_when_the_server_stops_is_told_to_retry(tmp_path, spec):
    with ThreadPoolExecutor(1) as pool, ExitStack() as lock, serving(tmp_path, None) as url:
        Client(url).create(spec)
        lock.enter_context(FileLock(tmp_path / spec["name"] / "ask.lock"))
        ask = pool.submit(httpx.post, f"{url}/v1/studies/{spec['name']}/proposals", timeout=120)
        until(lambda: all(waiting(url) and not time.sleep(0.1) for _ in range(10)))
    assert ask.result().status_code == 503


def test_uploads_pass_while_more_asks_wait_than_the_server_has_threads(client, url, data, spec):
    study = client.create(spec)
    (run,) = study.ask()

    with ThreadPoolExecutor(48) as pool, FileLock(data / spec["name"] / "ask.lock"):
        asks = [pool.submit(study.ask) for _ in range(48)]
        until(lambda: waiting(url) >= 48)
        assert study.tell(run.id, {"time": [1], "A mol/L": [1]}).added == 1
        assert not any(ask.done() for ask in asks)
    assert len({ask.result()[0].id for ask in asks}) == 48
