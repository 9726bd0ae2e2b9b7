"""Copying a run, whole, from one database to another."""

from datetime import datetime
from typing import Any, cast

import sqlalchemy as sa

from fitmill.store import schema
from fitmill.store.database import Database
from fitmill.store.datasets import chunks_of, save_dataset
from fitmill.store.runs import ACTIVE, lock_run
from fitmill.store.schema import datasets, run_events, runs

_UNFINISHED = "It was copied before it ended. `fitmill runs resume` continues this copy."
_OF_A_RUN = (
    schema.run_tags,
    schema.run_events,
    schema.run_workers,
    schema.history,
    schema.checkpoints,
    schema.parts,
)


def copy_run(source: Database, target: Database, run_id: str) -> bool:
    """Return whether it was copied. An earlier copy is replaced only if the run has moved on since.

    The copy of an unfinished run is cancelled, so that no two clusters do the same work.
    """
    with source.snapshot() as reader, target.writing() as writer:
        if not (changed_at := _last_event(reader, run_id)):
            return False
        if status := lock_run(writer, run_id):
            if status in ("succeeded", *ACTIVE) or changed_at <= (
                _last_event(writer, run_id) or changed_at
            ):
                return False
            writer.execute(runs.delete().where(runs.c.id == run_id))
        [run] = _rows(reader, runs, runs.c.id == run_id)
        [dataset] = _rows(reader, datasets, datasets.c.hash == run["dataset"])
        save_dataset(target, writer, dataset, source.blobs(reader, chunks_of(run["dataset"])))
        if run["status"] in ACTIVE:
            run |= {"status": "cancelled", "error": _UNFINISHED, "finished_at": changed_at}
        writer.execute(runs.insert(), run)
        for table in _OF_A_RUN:
            if rows := _rows(reader, table, table.c.run_id == run_id):
                writer.execute(table.insert(), rows)
    return True


def _last_event(connection: sa.Connection, run_id: str) -> datetime | None:
    last = sa.select(sa.func.max(run_events.c.at)).where(run_events.c.run_id == run_id)
    return cast(datetime | None, connection.scalar(last))


def _rows(
    connection: sa.Connection, table: sa.Table, which: sa.ColumnElement[bool]
) -> list[dict[str, Any]]:
    columns = [column for column in table.c if column is not run_events.c.id]  # Numbered afresh.
    query = sa.select(*columns).where(which).order_by(*table.primary_key)
    return [dict(row) for row in connection.execute(query).mappings()]
