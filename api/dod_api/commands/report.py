"""`dod report`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from dod.errors import InputError
from dod_api.terminal import AsJson, Scheduler, StudyFolder, Workers, say, show_json, working

app = typer.Typer()


@app.command()
def report(
    folder: StudyFolder,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default DIR/report.html.")] = None,
    scheduler: Scheduler = None,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Write the findings and figures as one HTML file that needs no network."""
    from dod.study import REPORT, Study

    if out and out.suffix.lower() not in (".html", ".htm"):  # a slip must not write over a table of results
        raise InputError(f"The report is a web page, so its name must end in .html, unlike {out}.")
    with working("Writing the report", scheduler, workers), closing(Study.open(folder)) as study:
        contents = study.contents()
    path = contents.write(out or folder / REPORT)
    if as_json:
        return show_json({"report": path, "findings": contents.findings})
    for finding in contents.findings:
        say(f"- {finding}")
    say(f"Wrote {path}.")
