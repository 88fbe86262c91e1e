"""`dod demo`."""

from itertools import chain, count
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from dod_api.terminal import AsJson, Workers, cell, note, say, show_json, show_table, working

if TYPE_CHECKING:
    from dod.records.status import Status

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to leave the study.")] = Path("dod-demo"),
    workers: Workers = 2,
    as_json: AsJson = False,
) -> None:
    """Run the whole loop on eight simulated reactors."""
    tell = note if as_json else say
    tell("Eight simulated reactors run a network of 10 species, with noise. dod is not told the chemistry.")

    def watch(status: "Status") -> None:
        tell(f"{status.runs['done']:>3} runs: {status.message}")

    with TemporaryDirectory() as data, working("Running the reactors"):
        from dod.study import Study
        from dod_api.demo import SPEC, campaign, serving
        from dod_cluster.host import hosted

        with hosted(None, workers, dashboard=True) as link, serving(Path(data), link) as url:
            tell(f"Server: {url}" + (f"   Dask dashboard: {link.dashboard}" if link else ""))
            status, true = campaign(url, watch)
        with Study.open(Path(data, SPEC.name)) as study:
            folder = study.backup(_unused(out))
        with Study.open(folder) as study:
            report = study.report()
    overall = fmean(true.values())
    if as_json:
        left = {"study": folder, "report": report}
        return show_json(left | {"status": status, "true_error": overall, "true_errors": true})
    rows = [(name, response.error, true[name]) for name, response in status.responses.items()]
    show_table(["response", "estimated curve error", "true curve error"], rows)
    say(f"Overall: estimated curve error {cell(status.error, 3)}, true curve error {cell(overall, 3)}.")
    say(f"Open {report} in a browser for the findings and figures.")
    say(f"The study is in {folder}. Try: dod ask {folder} -n 4")


def _unused(folder: Path) -> Path:
    """`folder`, or `folder-2` and so on: an earlier demo may have been worked on since."""
    from dod.storage.ledger import FILE

    folder = folder if folder.name else folder.absolute()
    candidates = chain([folder], (folder.with_name(f"{folder.name}-{number}") for number in count(2)))
    return next(path for path in candidates if not path.is_file() and not (path / FILE).exists())
