"""Which workers are alive, and which tasks have been abandoned."""

import sqlalchemy as sa

from fitmill.machine import versions
from fitmill.store.database import Database
from fitmill.store.runs import ACTIVE, lock_run, set_status
from fitmill.store.schema import runs, tasks, workers
from fitmill.store.tasks import TaskId

_MOST_SWEPT = 500


def announce_worker(database: Database, worker: str, seconds: float) -> None:
    """Say that a worker process will be alive for a while yet."""
    until = {"alive_until": database.now + seconds}
    insert = database.upsert(workers).values(id=worker, versions=versions(), **until)
    with database.writing() as connection:
        connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=until))


def count_live_workers(database: Database) -> int:
    with database.reading() as connection:
        query = sa.select(sa.func.count()).where(workers.c.alive_until > database.now)
        return connection.execute(query).scalar_one()


def release_overdue(database: Database, lease: float, unclaimed_too: bool) -> list[TaskId]:
    """Free the tasks whose lease ran out, for publishing again. Each goes to one sweeper only."""
    row = tasks.c
    key = (row.run_id, row.round, row.shard)
    overdue = (
        sa.select(*key)
        .join(runs)
        .where(runs.c.on_queue, row.due_at < database.now, row.part.is_(None), row.waiting_for == 0)
        .where(sa.true() if unclaimed_too else row.worker.is_not(None))
        .order_by(row.due_at)
        .limit(_MOST_SWEPT)
    )
    dead = sa.select(workers.c.id).where(workers.c.alive_until < database.now)
    with database.reading() as connection:
        if not connection.scalar(sa.select(overdue.exists() | dead.exists())):
            return []
    locked = overdue.with_for_update(of=tasks, skip_locked=True)
    release = tasks.update().where(sa.tuple_(*key).in_(locked))
    release = release.values(worker=None, due_at=database.now + lease)
    with database.writing() as connection:
        connection.execute(
            workers.delete().where(workers.c.id.in_(dead.with_for_update(skip_locked=True)))
        )
        return [TaskId(*each) for each in connection.execute(release.returning(*key))]


def fail_interrupted(database: Database) -> None:
    """Mark the local runs whose process is gone, so that none shows as running for ever."""
    expired = (
        sa.select(tasks.c.run_id).join(runs).where(~runs.c.on_queue, tasks.c.due_at < database.now)
    )
    with database.reading() as connection:
        suspects = connection.scalars(expired).all()
    for run_id in suspects:
        with database.writing() as connection:
            active = lock_run(connection, run_id) in ACTIVE
            if active and connection.scalar(expired.where(runs.c.id == run_id)):
                set_status(connection, run_id, "failed", "The process that ran it has stopped.")
