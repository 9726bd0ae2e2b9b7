"""Which workers are alive, and which tasks have been abandoned."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from fitmill.store.database import Database
from fitmill.store.provenance import versions
from fitmill.store.runs import ACTIVE, lock_run, set_status
from fitmill.store.schema import runs, tasks, workers
from fitmill.store.turns import Need, heads

INTERRUPTED = "The process that ran it was interrupted. `fitmill runs resume` continues it."


def announce_worker(
    database: Database,
    worker: str,
    seconds: float,
    offers: Iterable[Need] = (),
    problem: str | None = None,
) -> None:
    """Say that a worker process will be alive for a while yet, and what it can do."""
    state = {
        "alive_until": database.now + seconds,
        "offers": sorted(map(str, offers)),
        "problem": problem,
    }
    insert = database.upsert(workers).values(id=worker, versions=versions(), **state)
    dead = (
        sa.select(workers.c.id)
        .where(workers.c.alive_until < database.now)
        .with_for_update(skip_locked=True)
    )
    with database.writing() as connection:
        connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=state))
        connection.execute(workers.delete().where(workers.c.id.in_(dead)))


def live_workers(database: Database) -> list[dict[str, Any]]:
    """A row for each live worker process, with any run that it is busy with."""
    now = database.now
    leased = sa.select(tasks.c.worker, tasks.c.run_id).where(tasks.c.due_at > now)
    live = sa.select(*workers.c["id", "versions", "offers", "problem"])
    with database.reading() as connection:
        busy = dict(connection.execute(leased).all())
        rows = connection.execute(live.where(workers.c.alive_until > now).order_by(workers.c.id))
        return [{**row, "run": busy.get(row["id"])} for row in rows.mappings()]


def why_nobody_takes(need: Need, live: Sequence[dict[str, Any]]) -> str | None:
    """`live` is as `live_workers` gives it."""
    able = [worker for worker in live if str(need) in worker["offers"]]
    if not live:
        return "No live worker serves this database."
    if not any(need.version in worker["offers"] for worker in live):
        return f"No live worker has fitmill {need.version}."
    if not able:
        return f"No live worker has the {need.requirement}."
    if all(worker["problem"] for worker in able):
        return f"No worker that could take it is healthy. One {able[0]['problem']}."
    return None


def stalled_queues(database: Database, live: Sequence[dict[str, Any]]) -> list[dict[str, str]]:
    """For each reason that work is waiting in vain, one of its runs."""
    with database.reading() as connection:
        found = {why_nobody_takes(head.need, live): head.run_id for head in heads(connection)}
    return [{"run": run_id, "why": why} for why, run_id in found.items() if why]


def release_overdue(database: Database) -> int:
    """Free the queue's tasks whose lease ran out, and count them. Their attempts stand."""
    row = tasks.c
    key = (row.run_id, row.round, row.shard)
    overdue = sa.select(*key).where(row.due_at < database.now, row.lane.is_not(None))
    with database.reading() as connection:
        if not connection.scalar(sa.select(overdue.exists())):
            return 0
    locked = overdue.with_for_update(skip_locked=True)
    release = tasks.update().where(sa.tuple_(*key).in_(locked)).values(worker=None, due_at=None)
    with database.writing() as connection:
        return connection.execute(release).rowcount


def still_active(database: Database, column: str, values: Collection[str]) -> set[str]:
    """Which of some ids or data sets belong to a run that has yet to end."""
    found = set()
    with database.reading() as connection:
        for value in values:
            active = sa.exists().where(runs.c[column] == value, runs.c.status.in_(ACTIVE))
            found |= {value} if connection.scalar(sa.select(active)) else set()
    return found


def _expired(database: Database) -> sa.Select[Any]:
    return sa.select(tasks.c.run_id).where(tasks.c.due_at < database.now, tasks.c.lane.is_(None))


def interrupted_runs(database: Database) -> Sequence[str]:
    """The local runs whose process is gone."""
    with database.reading() as connection:
        return connection.scalars(_expired(database)).all()


def fail_interrupted(database: Database, run_id: str) -> None:
    with database.writing() as connection:
        active = lock_run(connection, run_id) in ACTIVE
        if active and connection.scalar(_expired(database).where(tasks.c.run_id == run_id)):
            set_status(connection, run_id, "failed", INTERRUPTED)
