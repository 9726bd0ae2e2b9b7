"""The commands that show runs in a browser."""

import socket
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
lazy import uvicorn

import fitmill
from fitmill.cli.options import RunReference
from fitmill.errors import InputError
lazy from fitmill.cli.output import write_out
lazy from fitmill.report.dashboard import create_app

_LOOPBACK = ["localhost", "127.0.0.1", "[::1]"]


def report(
    run: RunReference,
    /,
    *,
    output: Annotated[
        Path | None, Parameter(name=["--output", "-o"], help="By default, the run's id with .html.")
    ] = None,
) -> None:
    with fitmill.Client() as client:
        run_id = client.row(run)["id"]
        write_out(output := output or Path(f"{run_id}.html"), [client.report(run_id)])
    print(f"Wrote {output}.", file=sys.stderr)


def dashboard(
    *,
    host: Annotated[
        str, Parameter(help="The address to listen on. There is no login, so take care.")
    ] = "127.0.0.1",
    port: Annotated[
        int,
        Parameter(
            help="The port; 0 picks a free one.", validator=validators.Number(gte=0, lt=65536)
        ),
    ] = 8050,
    allow_host: Annotated[
        list[str] | None, Parameter(help="A further name by which browsers may reach it.")
    ] = None,
) -> None:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Can't listen on {host}:{port}: {error.strerror}. Try another --port."
        ) from None
    with listener, fitmill.Client(read_only=True) as client:
        app = create_app(client, [*_LOOPBACK, host, *(allow_host or ())])
        print(
            f"The dashboard is at http://{host}:{listener.getsockname()[1]}/",
            file=sys.stderr,
            flush=True,
        )
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
