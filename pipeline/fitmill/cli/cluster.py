"""The commands that operate a cluster."""

import platform
from contextlib import closing
from typing import Annotated

from cyclopts import Parameter, validators

import fitmill
from fitmill import settings
from fitmill.cli.options import AsJson
lazy from fitmill.cli.output import print_json, warn_if_absent
lazy from fitmill.report.runs import status_table
lazy from fitmill.store.database import Database
lazy from fitmill_workers.app import serve


def worker(
    *,
    concurrency: Annotated[
        int | None,
        Parameter(
            help="Processes to run; by default, one a core.", validator=validators.Number(gte=1)
        ),
    ] = None,
) -> int:
    return serve(concurrency)


def migrate() -> None:
    with closing(Database(settings.database_url())) as database:
        database.migrate()
        print(f"{database} is at schema {database.revision()}.")


def status(
    *,
    check_worker: Annotated[
        bool, Parameter(help="Exit with status 1 unless this host has workers, all healthy.")
    ] = False,
    json: AsJson = False,
) -> int:
    with fitmill.Client() as client:
        state = client.status()
        warn_if_absent(client)
    if json:
        print_json(state)
    else:
        print(status_table(state))
    here = [own for own in state["workers"] if own["id"].startswith(f"{platform.node()}:")]
    is_healthy = bool(here) and not any(own["problem"] for own in here)
    return int(state["broker"]["error"] is not None or (check_worker and not is_healthy))
