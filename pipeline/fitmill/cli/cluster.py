"""The commands that operate a cluster."""

from contextlib import closing
from typing import Annotated

from cyclopts import Parameter, validators

from fitmill import settings


def worker(
    *,
    concurrency: Annotated[
        int | None,
        Parameter(
            help="Processes to run; by default, one a core.", validator=validators.Number(gte=1)
        ),
    ] = None,
) -> int:
    from fitmill_workers.app import serve

    return serve(concurrency)


def migrate() -> None:
    from fitmill.store.database import Database

    with closing(Database(settings.database_url())) as database:
        database.migrate()
        print(f"{database} is at schema {database.revision()}.")
