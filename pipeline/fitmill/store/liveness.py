"""Which workers are alive, and which tasks have been abandoned."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from fitmill.store.database import Database
from fitmill.store.provenance import versions
from fitmill.store.runs import ACTIVE, lock_run, set_status
from fitmill.store.schema import runs, tasks, workers
from fitmill.store.tasks import TaskId

INTERRUPTED = "The process that ran it was interrupted. `fitmill runs resume` continues it."
_MOST_SWEPT = 500
_FIRST_BACKOFF = 4  # Leases.


def announce_worker(database: Database, worker: str, seconds: float) -> None:
    """Say that a worker process will be alive for a while yet."""
    until = {"alive_until": database.now + seconds}
    insert = database.upsert(workers).values(id=worker, versions=versions(), **until)
    dead = (
        sa.select(workers.c.id)
        .where(workers.c.alive_until < database.now)
        .with_for_update(skip_locked=True)
    )
    with database.writing() as connection:
        connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=until))
        connection.execute(workers.delete().where(workers.c.id.in_(dead)))


def live_workers(database: Database) -> list[dict[str, Any]]:
    """A row for each live worker process, with a run that it is busy with."""
    busy = sa.select(sa.func.min(tasks.c.run_id)).where(
        tasks.c.worker == workers.c.id, tasks.c.part.is_(None)
    )
    query = sa.select(workers.c.id, workers.c.versions, busy.scalar_subquery().label("run"))
    with database.reading() as connection:
        rows = connection.execute(
            query.where(workers.c.alive_until > database.now).order_by(workers.c.id)
        )
        return [dict(row) for row in rows.mappings()]


def release_overdue(database: Database, lease: float, is_queue_empty: bool) -> list[TaskId]:
    """Free the tasks whose lease ran out or whose message seems lost. Each goes to one sweeper.

    While the queue holds messages, an unclaimed task may just be waiting its turn, so it is given
    longer and longer.
    """
    row = tasks.c
    now = database.now
    key = (row.run_id, row.round, row.shard)
    patience = _FIRST_BACKOFF * lease * (row.sweeps + 1) * (row.sweeps + 1)
    is_lost = (
        sa.true() if is_queue_empty else row.worker.is_not(None) | (row.due_at + patience < now)
    )
    overdue = (
        sa.select(*key)
        .join(runs)
        .where(runs.c.on_queue, row.due_at < now, row.part.is_(None), row.waiting_for == 0, is_lost)
        .order_by(row.due_at)
        .limit(_MOST_SWEPT)
    )
    with database.reading() as connection:
        if not connection.scalar(sa.select(overdue.exists())):
            return []
    locked = overdue.with_for_update(of=tasks, skip_locked=True)
    release = tasks.update().where(sa.tuple_(*key).in_(locked))
    release = release.values(worker=None, due_at=now + lease, sweeps=row.sweeps + 1)
    with database.writing() as connection:
        return [TaskId(*task) for task in connection.execute(release.returning(*key))]


def _expired(database: Database) -> sa.Select[Any]:
    is_local = sa.select(runs.c.id).where(runs.c.id == tasks.c.run_id, ~runs.c.on_queue).exists()
    return sa.select(tasks.c.run_id).where(tasks.c.due_at < database.now, is_local)


def interrupted_runs(database: Database) -> Sequence[str]:
    """The local runs whose process is gone."""
    with database.reading() as connection:
        return connection.scalars(_expired(database)).all()


def fail_interrupted(database: Database, run_id: str) -> None:
    with database.writing() as connection:
        active = lock_run(connection, run_id) in ACTIVE
        if active and connection.scalar(_expired(database).where(tasks.c.run_id == run_id)):
            set_status(connection, run_id, "failed", INTERRUPTED)
