"""Dask workers in Slurm jobs."""

import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dod.errors import InputError
from dod_cluster.addresses import ANY_PORT
from dod_cluster.keys import Keys
from dod_cluster.link import Link

LOOK_SECONDS = 1


@contextmanager
def slurm_cluster(jobs: int | None, dashboard: bool) -> Iterator[Link]:
    """Queue, cores, memory and interface come from `jobqueue.slurm` in Dask's configuration."""
    import dask.config
    from dask_jobqueue import SLURMCluster

    settings = dask.config.get("jobqueue.slurm")
    if not (settings["cores"] and settings["memory"]):
        raise InputError(
            "Slurm needs the cores and the memory of one job. Set them under jobqueue.slurm in a YAML file "
            "in ~/.config/dask, or in the folder that DASK_CONFIG names."
        )
    if not shutil.which("sbatch"):
        raise InputError("There is no `sbatch` here. Run this on a login node of the Slurm cluster.")
    shared = settings["shared-temp-directory"] or Path.cwd()  # the workers must be able to read the keys
    with TemporaryDirectory(prefix=".dod-keys-", dir=shared) as folder:
        keys = Keys.new().write(Path(folder))
        cluster = SLURMCluster(
            security=keys.security(),
            processes=settings["processes"] or settings["cores"],
            scheduler_options={
                "dashboard_address": ANY_PORT,
                "dashboard": dashboard,
                **settings["scheduler-options"],
            },
            worker_extra_args=["--dashboard-address", ANY_PORT, *settings["worker-extra-args"]],
            silence_logs=logging.CRITICAL,
        )
        with _kept_at(cluster, jobs or 1):
            page = cluster.dashboard_link if dashboard else None
            yield Link(cluster.scheduler_address, keys, page, queued=True)


@contextmanager
def _kept_at(cluster: Any, jobs: int) -> Iterator[None]:
    try:
        cluster.sync(_submit, cluster, jobs)
    except RuntimeError as error:
        with suppress(AssertionError):  # Dask's complaint about the job that never started
            cluster.close()
        reason = str(error).rpartition("stderr:")[2].strip()
        raise InputError(
            f"Slurm refused the job, so check the settings under jobqueue.slurm: {reason}"
        ) from error
    stop = threading.Event()
    keeper = threading.Thread(target=_replace_ended_jobs, args=(cluster, jobs, stop))
    keeper.start()
    try:
        yield
    finally:
        stop.set()
        keeper.join()
        cluster.close()


async def _submit(cluster: Any, jobs: int) -> None:
    cluster.scale(jobs=jobs)
    await cluster  # which raises if sbatch did


def _replace_ended_jobs(cluster: Any, jobs: int, stop: threading.Event) -> None:
    """Dask's own `adapt` does not notice the end of a job that held several workers."""
    before: set[str] = set()
    while not stop.wait(LOOK_SECONDS):
        workers = [f"{name}-" for name in cluster.observed]
        now = {
            job for job in list(cluster.worker_spec) if any(name.startswith(f"{job}-") for name in workers)
        }
        if ended := before - now:
            cluster.sync(cluster.scale_down, ended)
            cluster.scale(jobs=jobs)
        before = now
