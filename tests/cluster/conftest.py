import sys

import pytest

from dod_cluster import kinds
from dod_cluster.folder import DataFolder
from dod_cluster.jobs.ledger import Jobs
from tests.cluster import toy


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """An empty ledger that knows the kind `toy`."""
    monkeypatch.setattr(kinds, "NAMES", [*kinds.NAMES, "toy"])
    monkeypatch.setitem(sys.modules, "dod_cluster.kinds.toy", toy)
    return Jobs(DataFolder(tmp_path))
