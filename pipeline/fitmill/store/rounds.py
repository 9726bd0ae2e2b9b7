"""Saving what a process has done with its task.

A round's number is a fence: work counts only if the run's checkpoint still has it. So what was
done is kept even if the run has just been stopped, but never once it has moved on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from fitmill.store.database import Database
from fitmill.store.provenance import versions
from fitmill.store.runs import ACTIVE, lock_run, set_status, storable
from fitmill.store.schema import checkpoints, history, parts, run_workers, runs, tasks
from fitmill.store.task_rows import COORDINATOR, Part, TaskId, task_row

_task = tasks.c
_RUN = sa.bindparam("run", type_=sa.Text)
_OF_RUN = _task.run_id == _RUN
_OF_ROUND = _OF_RUN & (_task.round == sa.bindparam("this_round"))
_THIS = _OF_ROUND & (_task.shard == sa.bindparam("this_shard"))
_SAVED_ROUND = sa.select(checkpoints.c.round).where(checkpoints.c.run_id == _RUN)
_SAVE = checkpoints.update().where(checkpoints.c.run_id == _RUN)
_SUMMARISE = runs.update().where(runs.c.id == _RUN)
_PROGRESS = _SUMMARISE.values(progress=runs.c.progress + sa.bindparam("gain"))
_DROP_THIS = tasks.delete().where(_THIS)
_DROP_ALL = tasks.delete().where(_OF_RUN).returning(_task.lane, _task.place)
_DROP_PARTS = parts.delete().where(parts.c.run_id == _RUN)


@dataclass(frozen=True)
class Save:
    """What a coordinator has done since its last save."""

    history: list[dict[str, Any]]
    state: bytes
    has_advanced: bool  # If so, the stored parts are of an earlier stage.
    parts: Sequence[Part]
    progress: float | None


class Outcome(NamedTuple):
    """What is stored of a run that has succeeded."""

    result: dict[str, Any]
    score: float | None = None
    basis: str = ""
    trace: dict[str, Any] | None = None


@dataclass(frozen=True)
class Rounds:
    database: Database
    worker: str
    lease: float

    @cached_property
    def _add_part(self) -> Any:
        return self.database.upsert(parts).on_conflict_do_nothing()

    @cached_property
    def _add_credit(self) -> Any:
        return self.database.upsert(run_workers).on_conflict_do_update(
            index_elements=["run_id", "worker"],
            set_={"shards": run_workers.c.shards + sa.literal_column("excluded.shards")},
        )

    @cached_property
    def _count_down(self) -> sa.Update:
        change = tasks.update().where(_OF_ROUND, _task.shard == COORDINATOR)
        return change.values(waiting_for=_task.waiting_for - 1, touched_at=self.database.now)

    def finish_shard(self, task: TaskId, part: Part, gain: float) -> None:
        """Store the outputs of a shard, or of its first units. `gain` is added to the progress."""
        key = {"run": task.run_id, "this_round": task.round}
        with self.database.writing() as connection:
            is_active = lock_run(connection, task.run_id) in ACTIVE
            if connection.execute(_DROP_THIS, task.key).rowcount:
                connection.execute(self._count_down, key)
            elif is_active or connection.scalar(_SAVED_ROUND, key) != task.round:
                return
            self._store(connection, task.run_id, [part])
            self._credit(connection, task.run_id, shards=1)
            if gain:
                connection.execute(_PROGRESS, {"run": task.run_id, "gain": gain})

    def save(self, task: TaskId, save: Save, shards: Sequence[range], keep: bool) -> bool:
        """Save, and set out the next round's tasks. Returns whether the run goes on.

        With `keep`, the next coordinator is leased to this process at once.
        """
        key = {"run": task.run_id}
        following = task._replace(round=task.round + 1)
        with self.database.writing() as connection:
            is_active = lock_run(connection, task.run_id) in ACTIVE
            if not self._close(connection, task, save.history):
                return False
            connection.execute(_SAVE, key | {"round": following.round, "state": save.state})
            if save.has_advanced:
                connection.execute(_DROP_PARTS, key)
            self._store(connection, task.run_id, save.parts)
            score = {"score": save.history[-1]["best"]} if save.history else {}
            connection.execute(_SUMMARISE, {**key, "progress": save.progress, **score})
            if is_active:
                self._add_tasks(connection, following, shards, keep)
        return is_active

    def succeed(self, task: TaskId, rows: list[dict[str, Any]], outcome: Outcome) -> bool:
        values = outcome._asdict() | {"basis": storable(outcome.basis), "progress": 1.0}
        with self.database.writing() as connection:
            is_active = lock_run(connection, task.run_id) in ACTIVE
            if has_ended := is_active and self._close(connection, task, rows):
                set_status(connection, task.run_id, "succeeded", None, **values)
        return has_ended

    def _close(self, connection: sa.Connection, task: TaskId, rows: list[dict[str, Any]]) -> bool:
        """Write the round's history, unless another coordinator was first."""
        if connection.scalar(_SAVED_ROUND, {"run": task.run_id}) != task.round:
            return False
        if rows:
            connection.execute(history.insert(), [{"run_id": task.run_id, **row} for row in rows])
        self._credit(connection, task.run_id, shards=0)
        return True

    def _add_tasks(
        self, connection: sa.Connection, task: TaskId, shards: Sequence[range], keep: bool
    ) -> None:
        lane, place = connection.execute(_DROP_ALL, {"run": task.run_id}).all()[0]
        rows = [
            task_row(task, lane, place, waiting_for=len(shards)),
            *(task_row(task._replace(shard=n), lane, place, own) for n, own in enumerate(shards)),
        ]
        now = self.database.now
        lease = {"worker": self.worker, "due_at": now + self.lease} if keep else {}
        connection.execute(tasks.insert().values(touched_at=now, **lease), rows)

    def _store(self, connection: sa.Connection, run_id: str, done: Sequence[Part]) -> None:
        for units, content in done:
            ends = {"first_unit": units.start, "end_unit": units.stop}
            connection.execute(self._add_part, {"run_id": run_id, "content": content, **ends})

    def _credit(self, connection: sa.Connection, run_id: str, shards: int) -> None:
        row = {"run_id": run_id, "worker": self.worker, "shards": shards, "versions": versions()}
        connection.execute(self._add_credit, row)
