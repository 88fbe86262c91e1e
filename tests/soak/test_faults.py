"""The benchmark of faults at its smallest, and that each of its checks can fail."""

import copy
import shutil

import pytest

from benchmarks import faults
from benchmarks.lab import STUDIES
from dod import Study


@pytest.fixture(scope="module")
def soaked(tmp_path_factory):
    data = tmp_path_factory.mktemp("soaked")
    return data / STUDIES[0], *faults.soak(data, kills=2, reactors=3, workers=0)


def found(counts):
    return {fault for fault in faults.FAULTS if counts[fault]}


def test_nothing_is_lost_or_doubled_when_the_server_is_killed(soaked):
    _, counts, _ = soaked
    assert counts["Kills of the server"] == 2 and counts["Values acknowledged"] > 0
    assert not found(counts)


def change(study, entry, time):
    study.tell(entry.run, {"time": [time], "product": [7]}, replace=True)


HARM = {
    "a changed value": (lambda s, e, _: change(s, e, 0), {faults.LOST, faults.DOUBLED, faults.STALE}),
    "an extra value": (lambda s, e, _: change(s, e, 0.123), {faults.DOUBLED, faults.STALE}),
    "a shared run": (lambda s, e, book: book.append(faults.Entry(e.study, e.run)), {faults.SHARED}),
    "an extra run": (lambda s, e, _: s.ask(), {faults.ORPHANED}),
    "a lost end": (lambda s, e, _: (setattr(e, "done", True), s.exclude(e.run)), {faults.UNFINISHED}),
    "no cube": (lambda s, e, _: shutil.rmtree(s.folder / "cube.zarr"), {faults.DAMAGED, faults.STALE}),
    "no ledger": (lambda s, e, _: (s.close(), (s.folder / "ledger.sqlite").unlink()), {faults.DAMAGED}),
}


@pytest.mark.parametrize("name", HARM)
def test_the_audit_finds(soaked, tmp_path, name):
    (harm, expected), notebook = HARM[name], copy.deepcopy(soaked[2])
    study = Study.open(shutil.copytree(soaked[0], tmp_path / "study"))
    harm(study, next(entry for entry in notebook if entry.data), notebook)
    assert found(faults.audit(study.folder, notebook)) == expected
