"""The work of a run's current round: shards, and a coordinator that waits for them.

These rows are the truth, and a message on the queue is only a hint to look at one. Each step is
conditional, so a message may be lost, late or repeated without harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from fitmill.machine import versions
from fitmill.store.database import Database
from fitmill.store.runs import ACTIVE, Submission, create_run, lock_run, set_status
from fitmill.store.schema import checkpoints, history, run_workers, runs, tasks

COORDINATOR = -1
MOST_ATTEMPTS = 5


class TaskId(NamedTuple):
    run_id: str
    round: int
    shard: int = COORDINATOR

    @property
    def matches(self) -> sa.ColumnElement[bool]:
        row = tasks.c
        return sa.and_(row.run_id == self.run_id, row.round == self.round, row.shard == self.shard)


@dataclass(frozen=True)
class Claim:
    id: TaskId
    units: range
    job: dict[str, Any]
    dataset: str
    started_at: datetime
    state: bytes | None  # None before the first round.
    parts: list[bytes]  # The shards' outputs, for a coordinator.


@dataclass(frozen=True)
class Tasks:
    """One process's access to the work. Its leases are taken in the name of `worker`."""

    database: Database
    worker: str
    lease: float

    def submit(self, submissions: Sequence[Submission], on_queue: bool) -> list[TaskId]:
        added = []
        with self.database.writing() as connection:
            for submission in submissions:
                create_run(self.database, connection, submission, on_queue)
                added += self._add_round(connection, TaskId(submission.id, 0), [], None)
        return added

    def claim(self, task: TaskId) -> Claim | None:
        """Lease a task, unless it is done, not ready, or leased to another."""
        row, now = tasks.c, self.database.now
        free = sa.or_(row.worker.is_(None), row.due_at < now)
        lease = (
            tasks.update()
            .where(task.matches, row.part.is_(None), row.waiting_for == 0, free)
            .values(worker=self.worker, due_at=now + self.lease, attempts=row.attempts + 1)
            .returning(row.first_unit, row.end_unit, row.attempts)
        )
        with self.database.writing() as connection:
            status = lock_run(connection, task.run_id)
            if not (leased := connection.execute(lease).one_or_none()):
                return None
            if leased.attempts > MOST_ATTEMPTS:
                reason = (
                    f"A worker died or lost the database each of the {MOST_ATTEMPTS} times that "
                    f"round {task.round} was tried. The job may need more memory than workers have."
                )
                set_status(connection, task.run_id, "failed", reason)
                return None
            if status == "queued":
                set_status(connection, task.run_id, "running")
            return _claimed(connection, task, range(leased.first_unit, leased.end_unit))

    def renew(self, run_id: str) -> None:
        row = tasks.c
        mine = tasks.update().where(
            row.run_id == run_id, row.worker == self.worker, row.part.is_(None)
        )
        with self.database.writing() as connection:
            lock_run(connection, run_id)
            connection.execute(mine.values(due_at=self.database.now + self.lease))

    def finish_shard(self, task: TaskId, part: bytes) -> list[TaskId]:
        """Store a shard's output. Returns the coordinator if this was the last shard."""
        coordinator = task._replace(shard=COORDINATOR)
        store = tasks.update().where(task.matches, tasks.c.part.is_(None)).values(part=part)
        count_down = (
            tasks.update()
            .where(coordinator.matches)
            .values(waiting_for=tasks.c.waiting_for - 1, due_at=self.database.now + self.lease)
            .returning(tasks.c.waiting_for)
        )
        with self.database.writing() as connection:
            lock_run(connection, task.run_id)
            if not connection.execute(store).rowcount:
                return []
            self._credit(connection, task.run_id, shards=1)
            return [] if connection.scalar(count_down) else [coordinator]

    def save_round(
        self,
        task: TaskId,
        rows: list[dict[str, Any]],
        state: bytes,
        progress: float | None,
        shards: Sequence[range],
        keep: bool,
    ) -> list[TaskId]:
        """Record history and state, and return the next tasks: none if the run has moved on.

        With `keep`, the next coordinator is leased to this process at once.
        """
        following = task._replace(round=task.round + 1)
        with self.database.writing() as connection:
            if not self._close_round(connection, task, rows):
                return []
            save = checkpoints.update().where(checkpoints.c.run_id == task.run_id)
            connection.execute(save, {"round": following.round, "state": state})
            summary = {"progress": progress} | ({"score": rows[-1]["best"]} if rows else {})
            connection.execute(runs.update().where(runs.c.id == task.run_id), summary)
            connection.execute(tasks.delete().where(tasks.c.run_id == task.run_id))
            return self._add_round(connection, following, shards, self.worker if keep else None)

    def end_run(
        self, task: TaskId, rows: list[dict[str, Any]], status: str, **outcome: Any
    ) -> None:
        with self.database.writing() as connection:
            if self._close_round(connection, task, rows):
                set_status(connection, task.run_id, status, **outcome)

    def _close_round(
        self, connection: sa.Connection, task: TaskId, rows: list[dict[str, Any]]
    ) -> bool:
        """Write the round's history, unless it was cancelled or another coordinator was first."""
        active = lock_run(connection, task.run_id) in ACTIVE
        saved = sa.select(checkpoints.c.round).where(checkpoints.c.run_id == task.run_id)
        if not active or connection.scalar(saved) != task.round:
            return False
        if rows:
            connection.execute(history.insert(), [{"run_id": task.run_id, **row} for row in rows])
        self._credit(connection, task.run_id, shards=0)
        return True

    def _add_round(
        self, connection: sa.Connection, task: TaskId, shards: Sequence[range], worker: str | None
    ) -> list[TaskId]:
        rows = [
            {
                **task._replace(shard=shard)._asdict(),
                "first_unit": units.start,
                "end_unit": units.stop,
                "waiting_for": len(shards) if shard == COORDINATOR else 0,
                "worker": worker,
                "attempts": 0,
            }
            for shard, units in enumerate([range(0), *shards], start=COORDINATOR)
        ]
        connection.execute(tasks.insert().values(due_at=self.database.now + self.lease), rows)
        return [task._replace(shard=shard) for shard in range(len(shards))] or [task]

    def _credit(self, connection: sa.Connection, run_id: str, shards: int) -> None:
        insert = self.database.upsert(run_workers).on_conflict_do_update(
            index_elements=["run_id", "worker"], set_={"shards": run_workers.c.shards + shards}
        )
        row = {"run_id": run_id, "worker": self.worker, "shards": shards, "versions": versions()}
        connection.execute(insert, row)


def _claimed(connection: sa.Connection, task: TaskId, units: range) -> Claim:
    query = sa.select(runs.c.job, runs.c.dataset, runs.c.started_at, checkpoints.c.state)
    run = connection.execute(query.join(checkpoints).where(runs.c.id == task.run_id)).one()
    parts = []
    if task.shard == COORDINATOR and task.round:
        done = sa.select(tasks.c.part).where(tasks.c.run_id == task.run_id, tasks.c.shard >= 0)
        parts = list(connection.scalars(done.order_by(tasks.c.shard)))
    return Claim(task, units, run.job, run.dataset, run.started_at, run.state, parts)
