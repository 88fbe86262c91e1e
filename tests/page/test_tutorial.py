import re
import shutil
from pathlib import Path

from dod.kinetics import Network
from examples.coupling_runs import SPEC

ROOT = Path(__file__).parents[2]


def test_the_tutorials_recipe_holds_in_the_process_that_made_its_table(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```py\n(.*?)```", text, re.DOTALL)[1], names)
    true = Network.from_spec(SPEC).simulate([names["best"].conditions], [8]).squeeze()
    assert true.sel(species="product") > 90 and true.sel(species="impurity") < 3.1
