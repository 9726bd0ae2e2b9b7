"""The work of a run's current round: shards, and a coordinator that waits for them.

These rows are the truth, and a message on the queue is only a hint to look at one. Each step is
conditional, so a message may be lost, late or repeated without harm.

A run has only as many shards on the queue as there are workers, and each that ends releases
another. Runs therefore take turns, and a small one never waits behind all of a large one's round.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from fitmill.errors import InputError
from fitmill.search.codec import is_stale
from fitmill.store.database import Database
from fitmill.store.provenance import versions
from fitmill.store.runs import ACTIVE, Submission, create_run, lock_run, set_status, stop_run
from fitmill.store.schema import checkpoints, history, run_workers, runs, tasks, workers
from fitmill.store.takeover import needs_takeover, take_over

COORDINATOR = -1
MOST_ATTEMPTS = 5
_TIMED_OUT = "It reached its --timeout. `fitmill runs resume` gives it as long again."

_task = tasks.c
_RUN = sa.bindparam("run", type_=sa.Text)
_OF_RUN = _task.run_id == _RUN
_THIS = sa.and_(
    _OF_RUN, _task.round == sa.bindparam("this_round"), _task.shard == sa.bindparam("this_shard")
)
_UNFINISHED = _task.part.is_(None)


class TaskId(NamedTuple):
    run_id: str
    round: int
    shard: int = COORDINATOR

    @property
    def key(self) -> dict[str, Any]:
        return {"run": self.run_id, "this_round": self.round, "this_shard": self.shard}


@dataclass(frozen=True)
class Claim:
    id: TaskId
    units: range
    job: dict[str, Any]
    dataset: str
    seconds: float  # That the run has been running.
    state: bytes | None  # None before the first round.
    parts: list[bytes]  # The shards' outputs, for a coordinator.


class _Statements:
    """Those that every shard runs, built once: building one takes longer than running it."""

    def __init__(self, database: Database, worker: str, lease: float) -> None:
        now = database.now
        change = tasks.update().values(due_at=now + lease)
        is_free = _task.worker.is_(None) | (_task.due_at < now)
        self.lease = (
            change.where(_THIS, _UNFINISHED, _task.waiting_for == 0, is_free)
            .values(worker=worker, attempts=_task.attempts + 1)
            .returning(_task.first_unit, _task.end_unit, _task.attempts)
        )
        self.renew = change.where(_OF_RUN, _task.worker == worker, _UNFINISHED)
        self.store = tasks.update().where(_THIS, _UNFINISHED).values(part=sa.bindparam("output"))
        self.count_down = (
            change.where(_THIS)
            .values(waiting_for=_task.waiting_for - 1)
            .returning(_task.waiting_for)
        )
        self.add = tasks.insert().values(due_at=now + lease, attempts=0, sweeps=0)
        self.count_workers = sa.select(sa.func.count()).where(workers.c.alive_until > now)
        self.waiting = sa.select(_task.shard, _task.waiting_for).where(
            _OF_RUN, _task.shard >= 0, _UNFINISHED
        )
        self.release = change.where(_THIS).values(waiting_for=0)
        self.elapsed = (now - checkpoints.c.began_at).label("seconds")
        self.run = (
            sa.select(*runs.c["job", "dataset", "versions"], self.elapsed, checkpoints.c.state)
            .add_columns((checkpoints.c.deadline < now).label("is_late"))
            .join(checkpoints)
            .where(runs.c.id == _RUN)
        )
        self.credit = database.upsert(run_workers).on_conflict_do_update(
            index_elements=["run_id", "worker"],
            set_={"shards": run_workers.c.shards + sa.literal_column("excluded.shards")},
        )


@dataclass(frozen=True)
class Tasks:
    """One process's access to the work. Its leases are taken in the name of `worker`."""

    database: Database
    worker: str
    lease: float

    @cached_property
    def _sql(self) -> _Statements:
        return _Statements(self.database, self.worker, self.lease)

    def submit(self, submissions: Sequence[Submission], on_queue: bool) -> list[TaskId]:
        firsts = [TaskId(submission.id, 0) for submission in submissions]
        with self.database.writing() as connection:
            for dataset in sorted(
                {submission.dataset for submission in submissions}, key=lambda dataset: dataset.hash
            ):
                dataset.save(self.database, connection)
            for submission, first in zip(submissions, firsts, strict=True):
                create_run(connection, submission, on_queue)
                self._add_round(connection, first, [], None)
        return firsts

    def resume(self, run_id: str, on_queue: bool) -> TaskId:
        """Reopen a run at its last saved round, or at its start if other code saved that."""
        saved = sa.select(runs.c.on_queue, runs.c.versions, checkpoints.c.state).join(checkpoints)
        with self.database.writing() as connection:
            status = lock_run(connection, run_id)
            run = connection.execute(saved.where(runs.c.id == run_id)).one_or_none()
            if run is None or (status in ACTIVE and run.on_queue):
                raise InputError(f"Run {run_id} can't be resumed: its status is {status}.")
            if needs_takeover(run_id, run.versions) or (run.state and is_stale(run.state)):
                take_over(connection, run_id)
            return self._reopen(connection, run_id, on_queue=on_queue)

    def _reopen(self, connection: sa.Connection, run_id: str, **values: Any) -> TaskId:
        """Queue a new round. Any process that still has the run will find its task gone."""
        next_round = (
            checkpoints.update()
            .where(checkpoints.c.run_id == run_id)
            .values(round=checkpoints.c.round + 1)
            .returning(checkpoints.c.round)
        )
        task = TaskId(run_id, connection.execute(next_round).scalar_one())
        connection.execute(tasks.delete().where(_task.run_id == run_id))
        set_status(connection, run_id, "queued", finished_at=None, **values)
        self._add_round(connection, task, [], None)
        return task

    def claim(self, task: TaskId) -> Claim | None:
        """Lease a task, unless it is done, not ready, or leased to another.

        If the run is from an earlier release, the claim is for the first task of its new start.
        """
        with self.database.writing() as connection:
            return self._claim(connection, task)

    def _claim(self, connection: sa.Connection, task: TaskId) -> Claim | None:
        status = lock_run(connection, task.run_id)
        if not (leased := connection.execute(self._sql.lease, task.key).one_or_none()):
            return None
        if status == "queued":
            self._start(connection, task.run_id)
        run = connection.execute(self._sql.run, task.key).one()
        if needs_takeover(task.run_id, run.versions):
            take_over(connection, task.run_id)
            return self._claim(connection, self._reopen(connection, task.run_id))
        if run.is_late or leased.attempts > MOST_ATTEMPTS:
            died = (
                f"The worker process died each of the {MOST_ATTEMPTS} times that round "
                f"{task.round} was tried. The model may crash, or need more memory than it has."
            )
            set_status(connection, task.run_id, "failed", _TIMED_OUT if run.is_late else died)
            return None
        parts: Sequence[bytes] = []
        if task.shard == COORDINATOR and run.state:
            done = sa.select(_task.part).where(_task.run_id == task.run_id, _task.shard >= 0)
            parts = connection.scalars(done.order_by(_task.shard)).all()
        units = range(leased.first_unit, leased.end_unit)
        return Claim(task, units, run.job, run.dataset, run.seconds, run.state, list(parts))

    def _start(self, connection: sa.Connection, run_id: str) -> None:
        """Set the run's clock going, from where its history stopped."""
        set_status(connection, run_id, "running")
        spent = sa.select(sa.func.coalesce(sa.func.max(history.c.seconds), 0)).where(
            history.c.run_id == run_id
        )
        timeout = sa.select(runs.c.job["timeout"].as_float()).where(runs.c.id == run_id)
        now = self.database.now
        change = checkpoints.update().where(checkpoints.c.run_id == run_id)
        connection.execute(
            change.values(
                began_at=now - spent.scalar_subquery(), deadline=now + timeout.scalar_subquery()
            )
        )

    def is_wanted(self, run_id: str) -> bool:
        """Whether this process still has work of a run. Ends the run if its time is up."""
        is_late = checkpoints.c.deadline < self.database.now
        # A lease that lapsed may be another's by now; the work still counts if it ends first.
        open_work = sa.select(is_late).join(tasks, _task.run_id == checkpoints.c.run_id)
        with self.database.reading() as connection:
            row = connection.execute(open_work.where(_task.run_id == run_id).limit(1)).first()
        if row and row[0]:
            stop_run(self.database, run_id, "failed", _TIMED_OUT)
        return bool(row and not row[0])

    def renew(self, run_id: str) -> None:
        with self.database.writing() as connection:
            lock_run(connection, run_id)
            connection.execute(self._sql.renew, {"run": run_id})

    def count_workers(self) -> int:
        with self.database.reading() as connection:
            return connection.execute(self._sql.count_workers).scalar_one()

    def finish_shard(self, task: TaskId, part: bytes) -> list[TaskId]:
        """Store a shard's output, and return the tasks that this makes ready."""
        coordinator = task._replace(shard=COORDINATOR)
        with self.database.writing() as connection:
            lock_run(connection, task.run_id)
            if not connection.execute(self._sql.store, task.key | {"output": part}).rowcount:
                return []
            self._credit(connection, task.run_id, shards=1)
            if not connection.scalar(self._sql.count_down, coordinator.key):
                return [coordinator]
            unfinished = connection.execute(self._sql.waiting, task.key).all()
            if not (held_back := sorted(shard for shard, is_held in unfinished if is_held)):
                return []
            idle = (
                connection.execute(self._sql.count_workers).scalar_one()
                - len(unfinished)
                + len(held_back)
            )
            released = [task._replace(shard=shard) for shard in held_back[: max(idle, 1)]]
            connection.execute(self._sql.release, [shard_task.key for shard_task in released])
            return released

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
            connection.execute(tasks.delete().where(_task.run_id == task.run_id))
            return self._add_round(connection, following, shards, self.worker if keep else None)

    def succeed(
        self, task: TaskId, rows: list[dict[str, Any]], result: Any, score: float | None
    ) -> None:
        with self.database.writing() as connection:
            if self._close_round(connection, task, rows):
                set_status(
                    connection, task.run_id, "succeeded", result=result, score=score, progress=1.0
                )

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
        width = max(1, connection.execute(self._sql.count_workers).scalar_one()) if shards else 0
        rows = [
            {
                **task._replace(shard=shard)._asdict(),
                "first_unit": units.start,
                "end_unit": units.stop,
                "waiting_for": len(shards) if shard == COORDINATOR else int(shard >= width),
                "worker": worker,
            }
            for shard, units in enumerate([range(0), *shards], start=COORDINATOR)
        ]
        connection.execute(self._sql.add, rows)
        return [task._replace(shard=shard) for shard in range(min(len(shards), width))] or [task]

    def _credit(self, connection: sa.Connection, run_id: str, shards: int) -> None:
        row = {"run_id": run_id, "worker": self.worker, "shards": shards, "versions": versions()}
        connection.execute(self._sql.credit, row)
