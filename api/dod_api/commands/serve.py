"""`dod serve`, and the keys for a cluster beyond this machine."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from dod.errors import InputError
from dod_api.terminal import DEFAULT_DATA, DataOption, Scheduler, Token, Workers, say

app = typer.Typer()


@app.command()
def serve(
    data: DataOption = DEFAULT_DATA,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    scheduler: Scheduler = None,
    workers: Workers = None,
    dashboard: Annotated[
        bool | None,
        typer.Option(help="Serve Dask's on loopback. It has no login, so a token turns it off by default."),
    ] = None,
    token: Token = None,
    certificate: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Serve HTTPS: a PEM file with key and chain."),
    ] = None,
) -> None:
    """Serve studies to reactors over HTTP.

    It starts a Dask cluster on this machine, with a worker for each core, unless it is given a scheduler.
    """
    from dod.storage.ledger import FILE
    from dod_api.server.listening import check_certificate, check_token, listen, url_of, web_server
    from dod_cluster.host import hosted

    check_token(host, token)
    if certificate:
        check_certificate(certificate)
    if (data / FILE).exists():
        raise InputError(
            f"{data} is one study. Serve the folder that holds it: --data {data.absolute().parent}"
        )
    dashboard = not token if dashboard is None else dashboard
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("dod").setLevel(logging.INFO)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        with ThreadPoolExecutor(1) as meanwhile:  # the scheduler takes as long to start as the routes to load
            loaded = meanwhile.submit(import_module, "dod_api.server.app")
            link = stack.enter_context(hosted(scheduler, workers, dashboard))
        web_app = loaded.result().create_app(data, link, token or None)
        url = url_of(listener, secure=bool(certificate))
        say(f"Serving {data} at {url}\nOpen that address in a browser. API documentation: {url}/docs")
        if link and link.dashboard:
            say(f"Dask dashboard: {link.dashboard}")
        web_server(web_app, certificate).run([listener])


@app.command()
def keys(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the keys.")]) -> None:
    """Make the TLS keys for a Dask cluster of several hosts."""
    from dod_cluster.keys import Keys

    Keys.new().write(folder)
    say(f"Copy {folder.resolve()} to the same path on every host, and set DASK_CONFIG to it there and here.")
    say("The certificate lasts a year. Whoever can read dask.key can run code on the cluster.")
