"""Reading stored runs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from fitmill.errors import InputError, NoSuchRunError, RunError, listed
from fitmill.store.database import Database
from fitmill.store.filters import RunFilter
from fitmill.store.listing import count_of, page_of_ids
from fitmill.store.runs import ACTIVE, storable
from fitmill.store.schema import history, run_events, run_tags, run_workers, runs

Row = dict[str, Any]

_SUMMARY = [column for column in runs.c if column.name not in ("versions", "result", "trace")]


def find_run(database: Database, reference: str) -> str:
    """Resolve an id, a run's name, or the start of an id."""
    reference = storable(reference)
    begins = runs.c.id.between(reference, reference + "f" * 16) & runs.c.id.startswith(
        reference, autoescape=True
    )
    with database.reading() as connection:
        for condition in (runs.c.id == reference, runs.c.name == reference, begins):
            found = connection.scalars(sa.select(runs.c.id).where(condition).limit(6)).all()
            if len(found) > 1:
                raise InputError(f"'{reference}' matches several runs, such as {listed(found)}.")
            if found and reference:
                return str(found[0])
    if not database.exists():
        raise NoSuchRunError(f"There is no run '{reference}', and no database at {database}.")
    raise NoSuchRunError(f"There is no run '{reference}' in {database}. See `fitmill runs list`.")


def run_details(database: Database, run_id: str) -> Row:
    events = sa.select(*run_events.c["status", "at", "detail"]).order_by(run_events.c.id)
    workers = sa.select(*run_workers.c["worker", "shards", "versions"]).order_by(
        run_workers.c.worker
    )
    with database.reading() as connection:
        run = _one(
            _with_tags(connection, _rows(connection, sa.select(runs).where(runs.c.id == run_id))),
            run_id,
        )
        run["events"] = _rows(connection, events.where(run_events.c.run_id == run_id))
        run["workers"] = _rows(connection, workers.where(run_workers.c.run_id == run_id))
    return run


def run_summary(database: Database, run_id: str) -> Row:
    with database.reading() as connection:
        found = _rows(connection, sa.select(*_SUMMARY).where(runs.c.id == run_id))
        return _one(_with_tags(connection, found), run_id)


def run_state(database: Database, run_id: str) -> Row:
    """The little that is needed to follow a run."""
    query = sa.select(*runs.c["status", "progress", "score", "on_queue", "error"]).where(
        runs.c.id == run_id
    )
    with database.reading() as connection:
        return _one(_rows(connection, query), run_id)


def list_runs(database: Database, wanted: RunFilter, lost: Sequence[str]) -> list[Row]:
    with database.reading() as connection:
        ids = connection.scalars(page_of_ids(connection, wanted, lost)).all()
        found = _rows(connection, sa.select(*_SUMMARY).where(runs.c.id.in_(_many(ids))))
        by_id = {run["id"]: run for run in _with_tags(connection, found)}
    return [by_id[run_id] for run_id in ids if run_id in by_id]


def count_runs(database: Database, wanted: RunFilter, lost: Sequence[str]) -> int:
    with database.reading() as connection:
        return connection.scalar(count_of(connection, wanted, lost)) or 0


def submitted_versions(database: Database, ids: Sequence[str]) -> dict[str, str]:
    """The version of fitmill that submitted each run."""
    query = sa.select(runs.c.id, runs.c.versions).where(runs.c.id.in_(_many(ids)))
    with database.reading() as connection:
        return {run_id: versions["fitmill"] for run_id, versions in connection.execute(query)}


def _many(ids: Sequence[str]) -> sa.BindParameter[Any]:
    """Written into the statement, since a database limits its number of parameters."""
    return sa.bindparam("ids", ids, sa.Text, literal_execute=True)


def run_history(database: Database, run_id: str) -> list[Row]:
    query = sa.select(*history.c[1:]).where(history.c.run_id == run_id).order_by(history.c.step)
    with database.reading() as connection:
        return _rows(connection, query)


def _one(found: list[Row], run_id: str) -> Row:
    if not found:
        raise RunError(f"Run {run_id} has been deleted.")
    return found[0]


def _rows(connection: sa.Connection, query: sa.Executable) -> list[Row]:
    return [dict(row) for row in connection.execute(query).mappings()]


def _with_tags(connection: sa.Connection, found: Sequence[Row]) -> list[Row]:
    tags: dict[str, dict[str, str]] = defaultdict(dict)
    ids = _many([run["id"] for run in found])
    query = sa.select(run_tags).where(run_tags.c.run_id.in_(ids)).order_by(run_tags.c.key)
    for run_id, key, value in connection.execute(query):
        tags[run_id][key] = value
    return [{**run, "tags": tags[run["id"]]} for run in found]


def backlog(database: Database, lost: Sequence[str]) -> Row:
    is_alive = [runs.c.id.not_in(lost)] if lost else []
    counts = (
        sa.select(runs.c.status, sa.func.count())
        .where(runs.c.status.in_(ACTIVE), *is_alive)
        .group_by(runs.c.status)
    )
    oldest = (
        sa.select(runs.c.id, runs.c.created_at)
        .where(runs.c.status == "queued", *is_alive)
        .order_by(runs.c.created_at)
    )
    with database.reading() as connection:
        found = dict.fromkeys(ACTIVE, 0) | dict(connection.execute(counts).all())
        return {**found, "oldest_waiting": next(iter(_rows(connection, oldest.limit(1))), None)}
