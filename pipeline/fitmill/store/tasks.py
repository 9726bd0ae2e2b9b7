"""Leases on the work of a run's current round: shards, and a coordinator that waits for them.

These rows are the truth, and a message on the queue only wakes a worker to look at them. Each
step is conditional, so a message may be lost, late or repeated without harm.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

import fitmill
from fitmill.store.database import Database
from fitmill.store.runs import lock_run, set_status
from fitmill.store.schema import checkpoints, history, parts, runs, tasks
from fitmill.store.submitting import reopen
from fitmill.store.takeover import EARLIER_RELEASES, take_over
from fitmill.store.task_rows import COORDINATOR, Claim, Part, TaskId
from fitmill.store.turns import Need, heads, serving

MOST_ATTEMPTS = 5
TIMED_OUT = "It reached its --timeout. `fitmill runs resume` gives it as long again."
_CLOCK_SLACK = 0.1  # Seconds, by which a process's clock may outrun the database's.
_DIED = (
    f"The worker process died each of the {MOST_ATTEMPTS} times that one task was tried. The model "
    "may crash or hang, or need more memory than it has."
)

_task = tasks.c
_RUN = sa.bindparam("run", type_=sa.Text)
_OF_RUN = _task.run_id == _RUN
_CHECKPOINT = checkpoints.c.run_id == _RUN
_PARTS = sa.select(*parts.c[1:]).where(parts.c.run_id == _RUN).order_by(parts.c.first_unit)


class _Statements:
    """Those that every shard runs, built once: building one takes longer than running it."""

    def __init__(self, database: Database, worker: str, lease: float) -> None:
        now = database.now
        # Spelt unlike IS_READY, or PostgreSQL may scan that index of every run's tasks.
        is_ready = _task.worker.is_(None) & (_task.waiting_for < 1)
        first_ready = sa.select(sa.func.min(_task.shard)).where(_OF_RUN, is_ready)
        self.lease = (
            tasks.update()
            .where(_OF_RUN, _task.shard == first_ready.correlate(None).scalar_subquery())
            .values(worker=worker, attempts=_task.attempts + 1, due_at=now + lease)
            .returning(*_task["round", "shard", "first_unit", "end_unit", "attempts", "lane"])
        )
        self.serve = serving(database)
        self.run = (
            sa.select(*runs.c["job", "dataset", "versions", "requires"], checkpoints.c.state)
            .add_columns((now - checkpoints.c.began_at).label("seconds"))
            .add_columns((checkpoints.c.deadline - now).label("seconds_left"))
            .join(checkpoints)
            .where(runs.c.id == _RUN)
        )
        ours = tasks.update().where(_OF_RUN, _task.worker == worker)
        self.renew = ours.values(due_at=now + lease, touched_at=now)
        self.release = ours.values(worker=None, due_at=None, touched_at=now)


@dataclass(frozen=True)
class Tasks:
    """One process's access to the work. Its leases are taken in the name of `worker`."""

    database: Database
    worker: str
    lease: float

    @cached_property
    def _sql(self) -> _Statements:
        return _Statements(self.database, self.worker, self.lease)

    def claim_next(self, offers: Collection[Need]) -> Claim | None:
        """Lease the task whose turn it is, of those that this process can do."""
        while True:
            with self.database.writing() as connection:
                possible = (head.run_id for head in heads(connection) if head.need in offers)
                if (run_id := next(possible, None)) is None:
                    return None
                if claim := self._claim(connection, run_id):  # Unless another was first.
                    return claim

    def claim(self, run_id: str) -> Claim | None:
        """Lease a run's next task, if it has one that is ready."""
        with self.database.writing() as connection:
            return self._claim(connection, run_id)

    def _claim(self, connection: sa.Connection, run_id: str) -> Claim | None:
        key = {"run": run_id}
        is_first = lock_run(connection, run_id) == "queued"
        if not (leased := connection.execute(self._sql.lease, key).one_or_none()):
            return None
        if is_first:
            self._start(connection, run_id)
        run = connection.execute(self._sql.run, key).one()
        if (version := run.versions["fitmill"]) != fitmill.__version__:
            if version in EARLIER_RELEASES:
                take_over(connection, run_id)
            reopen(self.database, connection, run_id, None)  # For the version that it now has.
            return None
        task = TaskId(run_id, leased.round, leased.shard)
        seconds_left = run.seconds_left
        if seconds_left is not None and not is_first:
            seconds_left += self._refund_waiting(connection, task)
        is_late = seconds_left is not None and seconds_left < 0
        if is_late or leased.attempts > MOST_ATTEMPTS:
            set_status(connection, run_id, "failed", TIMED_OUT if is_late else _DIED)
            return None
        for statement in self._sql.serve if leased.lane else ():
            connection.execute(statement, {"lane": leased.lane})
        done = connection.execute(_PARTS, key) if task.shard == COORDINATOR and run.state else ()
        return Claim(
            id=task,
            units=range(leased.first_unit, leased.end_unit),
            job=run.job,
            dataset=run.dataset,
            requires=run.requires,
            is_first=is_first,
            seconds=run.seconds,
            seconds_left=seconds_left,
            state=run.state,
            parts=[Part(range(first, end), content) for first, end, content in done],
        )

    def _start(self, connection: sa.Connection, run_id: str) -> None:
        """Set the run's clock going, from where its history stopped."""
        set_status(connection, run_id, "running")
        spent = sa.select(sa.func.coalesce(sa.func.max(history.c.seconds), 0)).where(
            history.c.run_id == run_id
        )
        timeout = sa.select(runs.c.job["timeout"].as_float()).where(runs.c.id == run_id)
        now = self.database.now
        clock = {
            "began_at": now - spent.scalar_subquery(),
            "deadline": now + timeout.scalar_subquery(),
        }
        connection.execute(checkpoints.update().where(_CHECKPOINT).values(clock), {"run": run_id})
        connection.execute(self._sql.renew, {"run": run_id})

    def _refund_waiting(self, connection: sa.Connection, task: TaskId) -> float:
        """Move the deadline by the time for which nobody has worked on the run, and return it."""
        now = self.database.now
        is_worked_on = sa.case(((_task.shard != task.shard) & (_task.due_at > now), 1), else_=0)
        query = sa.select(now - sa.func.max(_task.touched_at), sa.func.max(is_worked_on))
        waited, is_busy = connection.execute(query.where(_OF_RUN), task.key).one()
        connection.execute(self._sql.renew, task.key)
        if is_busy:
            return 0.0
        later = checkpoints.update().where(_CHECKPOINT)
        connection.execute(
            later.values(deadline=checkpoints.c.deadline + waited), {"run": task.run_id}
        )
        return float(waited)

    def is_wanted(self, run_id: str) -> bool:
        """Whether a run has yet to end, and is still with the workers or with this process."""
        # A lease that lapsed may be another's by now; the work still counts if it ends first.
        is_ours = _task.lane.is_not(None) | (_task.worker == self.worker)
        with self.database.reading() as connection:
            return bool(
                connection.scalar(sa.select(sa.exists().where(_OF_RUN, is_ours)), {"run": run_id})
            )

    def renew(self, run_id: str) -> None:
        with self.database.writing() as connection:
            lock_run(connection, run_id)
            connection.execute(self._sql.renew, {"run": run_id})

    def hand_back(self, task: TaskId) -> None:
        """Free a task that was left through no fault of its own, and take back its attempt."""
        this = (_task.round == task.round) & (_task.shard == task.shard) & (_task.attempts > 0)
        forgive = tasks.update().where(_OF_RUN, this).values(attempts=_task.attempts - 1)
        with self.database.writing() as connection:
            lock_run(connection, task.run_id)
            for statement in (forgive, self._sql.release):
                connection.execute(statement, {"run": task.run_id})

    def time_out(self, run_id: str) -> bool:
        """Fail a run if its time is up, rather than renewed by a resume."""
        is_late = checkpoints.c.deadline < self.database.now + _CLOCK_SLACK
        late = (
            sa.select(runs.c.id)
            .join(checkpoints)
            .where(_CHECKPOINT, is_late, runs.c.status == "running")
        )
        with self.database.writing() as connection:
            lock_run(connection, run_id)
            if is_over := bool(connection.scalar(late, {"run": run_id})):
                set_status(connection, run_id, "failed", TIMED_OUT)
        return is_over
