"""What a worker process does with a task: evaluate a shard, or coordinate a round."""

import logging

from cachetools import LRUCache

from fitmill.drivers.blas import steady_numerics
from fitmill.drivers.journal import Journal, cause_of
from fitmill.drivers.lease import Holder
from fitmill.drivers.local import Evaluator
from fitmill.drivers.packing import shards
from fitmill.errors import FitmillError
from fitmill.kinds.kind import AnyTask
from fitmill.kinds.registry import prepare
from fitmill.kinds.stored import load_job
from fitmill.search.codec import decode, encode
from fitmill.store.database import StoreError
from fitmill.store.datasets import load_dataset
from fitmill.store.runs import stop_run
from fitmill.store.tasks import COORDINATOR, Claim, TaskId, Tasks
from fitmill.tables.table import Table

_SHORTEST_SHARED_ROUND = 0.2  # Seconds. A trip through the queue takes about a tenth of this.
_SHORTEST_SHARD = 0.05
_LONGEST_SHARD = 2.0
_CACHED_CELLS = 1 << 26  # 512 MiB.

log = logging.getLogger("fitmill")


def _share_of_cache(table: Table) -> int:
    """At most 32 fit, and always two however large, since runs take turns."""
    return min(max(table.rows * len(table.header), _CACHED_CELLS // 32), _CACHED_CELLS * 2 // 5)


class Executor:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self._holder = Holder(tasks)
        self._tables: LRUCache[str, Table] = LRUCache(_CACHED_CELLS, _share_of_cache)
        self._prepared: LRUCache[str, tuple[AnyTask, Table]] = LRUCache(
            _CACHED_CELLS, lambda entry: _share_of_cache(entry[1])
        )

    def execute(self, task_id: TaskId) -> list[TaskId]:
        """Do a task if it still needs doing, and return the tasks to publish."""
        if not (claim := self.tasks.claim(task_id)):
            return []
        try:
            with self._holder.holding(task_id.run_id), steady_numerics():
                task = self._task_for(claim)
                if claim.id.shard != COORDINATOR:
                    return self._evaluate(claim, task)
                with Journal(self.tasks, claim, task) as journal:
                    return self._coordinate(claim, task, journal)
        except StoreError:
            raise  # Not the run's fault: the lease lapses, and the task is tried again.
        except Exception as error:
            log.error(
                "Run %s failed: %s",
                task_id.run_id,
                error,
                exc_info=not isinstance(error, FitmillError),
            )
            stop_run(self.tasks.database, task_id.run_id, "failed", cause_of(error))
        return []

    def _task_for(self, claim: Claim) -> AnyTask:
        """Runs share a cached data set, and a run's shards share its prepared task."""
        if claim.id.run_id not in self._prepared:
            if claim.dataset not in self._tables:
                self._tables[claim.dataset] = load_dataset(self.tasks.database, claim.dataset)
            table = self._tables[claim.dataset]
            self._prepared[claim.id.run_id] = prepare(load_job(claim.job), table), table
        return self._prepared[claim.id.run_id][0]

    def _evaluate(self, claim: Claim, task: AnyTask) -> list[TaskId]:
        assert claim.state is not None
        state = decode(claim.state)
        with Evaluator(1, state.pace) as evaluate:
            outputs = evaluate(state.stage, task.problem, claim.units)
        return self.tasks.finish_shard(claim.id, encode((outputs, evaluate.seconds)))

    def _coordinate(self, claim: Claim, task: AnyTask, journal: Journal) -> list[TaskId]:
        """Advance, then run short rounds here, until one is worth sharing or time is up."""
        state = journal.state
        if parts := [decode(part) for part in claim.parts]:
            work = state.stage.plan(task.problem).work
            state.pace.record(state.stage.label, work, sum(seconds for _, seconds in parts))
            journal.advance([output for outputs, _ in parts for output in outputs])
        with Evaluator(1, state.pace) as evaluate:
            while journal.is_searching:
                plan = state.stage.plan(task.problem)
                packed = self._pack(plan.units, state.pace.estimate(state.stage.label, plan.work))
                if packed or journal.is_save_due:
                    return journal.save(packed)
                journal.advance(evaluate(state.stage, task.problem))
        journal.conclude()
        return []

    def _pack(self, units: int, seconds: float) -> list[range]:
        """Make as many shards as keep every live worker busy, or none if sharing wouldn't pay."""
        if units == 1 or seconds < _SHORTEST_SHARED_ROUND:
            return []
        workers = max(1, self.tasks.count_workers())
        waves = 1 + int(seconds / workers / _LONGEST_SHARD)
        count = min(workers * waves, int(seconds / _SHORTEST_SHARD))
        return shards(range(units), count) if count > 1 else []
