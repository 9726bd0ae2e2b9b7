"""Putting runs on the queue, or in this process's hands: new ones, and stopped ones."""

from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

import fitmill
from fitmill.errors import InputError
from fitmill.search.codec import is_stale
from fitmill.store.database import Database
from fitmill.store.provenance import user_name
from fitmill.store.runs import ACTIVE, Submission, create_run, drop_tasks, lock_run, set_status
from fitmill.store.schema import checkpoints, parts, runs, tasks
from fitmill.store.takeover import needs_takeover, take_over
from fitmill.store.task_rows import TaskId, task_row
from fitmill.store.turns import Need, open_lane

_PRIORITIES = range(-100, 101)  # Each that is used costs every claim a look.


def check_priority(priority: int | None, on_queue: bool) -> None:
    if priority and not on_queue:
        raise InputError("--priority orders the queue, so it needs --queue.")
    if priority and priority not in _PRIORITIES:
        raise InputError(f"--priority must be a whole number from -100 to 100, not {priority}.")


def submit(
    database: Database, submissions: Sequence[Submission], lease: float | None, priority: int = 0
) -> None:
    """With a `lease`, the runs are this process's, and otherwise the workers'."""
    with database.writing() as connection:
        for dataset in sorted({own.dataset for own in submissions}, key=lambda own: own.hash):
            dataset.save(database, connection)
        for submission in submissions:
            create_run(connection, submission, lease is None, priority)
        counts = Counter(own.requires for own in submissions if lease is None)
        lanes = {
            requires: open_lane(
                database,
                connection,
                user_name(),
                priority,
                Need(fitmill.__version__, requires),
                counts[requires],
            )
            for requires in sorted(counts, key=str)
        }
        rows = [
            task_row(TaskId(submission.id, 0), lanes.get(submission.requires), place)
            for place, submission in enumerate(submissions)
        ]
        if rows:
            connection.execute(_adding(database, lease), rows)


def resume(
    database: Database, run_id: str, lease: float | None, priority: int | None = None
) -> None:
    """Reopen a run where it was last saved, or at its start if other code saved that."""
    saved = sa.select(runs.c.on_queue, runs.c.versions, checkpoints.c.state).join(checkpoints)
    with database.writing() as connection:
        status = lock_run(connection, run_id)
        run = connection.execute(saved.where(runs.c.id == run_id)).one_or_none()
        if run is None or (status in ACTIVE and run.on_queue):
            raise InputError(f"Run {run_id} can't be resumed: its status is {status}.")
        outputs = sa.select(parts.c.content).where(parts.c.run_id == run_id).limit(1)
        contents = filter(None, [run.state, connection.scalar(outputs)])
        if needs_takeover(run_id, run.versions) or any(map(is_stale, contents)):
            take_over(connection, run_id)
        if priority is not None:
            connection.execute(runs.update().where(runs.c.id == run_id), {"priority": priority})
        reopen(database, connection, run_id, lease)


def reopen(database: Database, connection: sa.Connection, run_id: str, lease: float | None) -> None:
    """Begin a new round. Any process that still has the run will find its task gone."""
    next_round = (
        checkpoints.update()
        .where(checkpoints.c.run_id == run_id)
        .values(round=checkpoints.c.round + 1)
        .returning(checkpoints.c.round)
    )
    task = TaskId(run_id, connection.execute(next_round).scalar_one())
    drop_tasks(connection, run_id)
    set_status(connection, run_id, "queued", finished_at=None, on_queue=lease is None)
    lane = None
    if lease is None:
        wanted = sa.select(*runs.c["submitted_by", "priority", "versions", "requires"])
        run = connection.execute(wanted.where(runs.c.id == run_id)).one()
        need = Need(run.versions["fitmill"], run.requires)
        lane = open_lane(database, connection, run.submitted_by, run.priority, need, 1)
    connection.execute(_adding(database, lease), task_row(task, lane, 0))


def _adding(database: Database, lease: float | None) -> sa.Insert:
    due_at = None if lease is None else database.now + lease
    return tasks.insert().values(touched_at=database.now, due_at=due_at)
