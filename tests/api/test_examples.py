import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import dod

EXAMPLES = Path(__file__).parents[2] / "examples"
NO_SHELL = pytest.mark.skipif(
    not all(map(shutil.which, ["sh", "curl", "jq"])), reason="needs sh, curl and jq"
)


@pytest.mark.parametrize(
    ("program", "script"), [(sys.executable, "reactor.py"), pytest.param("sh", "reactor.sh", marks=NO_SHELL)]
)
def test_a_reactor_loop_runs_until_told_to_stop(url, data, tmp_path, program, script):
    spec = tomllib.loads((EXAMPLES / "study.toml").read_text(encoding="utf-8"))
    study = dod.Study.create(
        spec | {"model": {"kind": "fpca"}, "stop": {"max_runs": 10}}, data / spec["name"]
    )
    output = subprocess.check_output([program, EXAMPLES / script, url, "R1"], text=True)
    assert output.splitlines()[-1].startswith("Stop")
    runs = study.runs()
    assert len(runs) >= 8
    assert {(run.state, run.reactor, len(run.data["product"])) for run in runs} == {("done", "R1", 10)}
    study.folder.rename(tmp_path / "finished")
