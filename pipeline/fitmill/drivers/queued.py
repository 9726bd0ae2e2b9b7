"""What a worker process does with a task: evaluate a shard, or coordinate a round."""

import logging
import threading
from collections.abc import Callable
from typing import NamedTuple

from cachetools import LRUCache

from fitmill.drivers.blas import steady_numerics
from fitmill.drivers.data_cache import DataCache
from fitmill.drivers.evaluator import Evaluator, Piece
from fitmill.drivers.journal import Journal, as_part, cause_of
from fitmill.drivers.lease import Holder
from fitmill.drivers.packing import shards
from fitmill.errors import FitmillError, StoreError
from fitmill.interrupt import after
from fitmill.kinds.kind import AnyTask
from fitmill.kinds.registry import prepare
from fitmill.kinds.stored import load_job
from fitmill.search.codec import decode
from fitmill.store.liveness import still_active
from fitmill.store.rounds import Rounds
from fitmill.store.runs import stop_run
from fitmill.store.task_rows import COORDINATOR, Claim
from fitmill.store.tasks import Tasks

# In seconds.
_SHORTEST_SHARED_ROUND = 0.2  # A trip through the queue takes about a tenth of this.
_SHORTEST_SHARD = 0.05
_LONGEST_SHARD = 1.0  # Another run may have to wait for one.
_OVERLONG_SHARD = 1.5  # Past this, a shard leaves the rest of its units to be packed again.
_MOST_WAVES = 50  # Of shards in one packing, so that a wrong estimate can't flood the table.
_CACHED_CELLS = 1 << 26  # 512 MiB of the data from which tasks were prepared.

log = logging.getLogger("fitmill")


class _Prepared(NamedTuple):
    task: AnyTask
    cells: int

    def share_of_cache(self) -> int:
        """At most 32 fit, and always two however large, since runs take turns."""
        return min(max(self.cells, _CACHED_CELLS // 32), _CACHED_CELLS * 2 // 5)


class _Packing(NamedTuple):
    shards: list[range]
    takers: int  # How many processes can start at once.


_UNSHARED = _Packing([], 1)


class Executor:
    def __init__(self, tasks: Tasks, count_workers: Callable[[Claim], int]) -> None:
        self._tasks = tasks
        self._rounds = Rounds(tasks.database, tasks.worker, tasks.lease)
        self._count_workers = count_workers
        self.holder = Holder(tasks)
        self.data = DataCache(tasks.database)
        self._prepared: LRUCache[str, _Prepared] = LRUCache(_CACHED_CELLS, _Prepared.share_of_cache)
        self._preparing = threading.Lock()  # Upkeep empties that from another thread.

    def execute(self, claim: Claim) -> int:
        """Do a task, and count the processes that can start on what it sets out.

        A `StoreError` is not the run's fault.
        """
        run_id = claim.id.run_id
        if claim.is_first:
            log.info("Run %s started.", run_id)
        try:
            with self.holder.holding(claim) as hold, steady_numerics():
                task = self._task_for(claim)
                if claim.id.shard != COORDINATOR:
                    self._evaluate(claim, task)
                    return 1
                with Journal(self._rounds, claim, task) as journal:
                    return self._coordinate(claim, task, journal)
            if hold.is_late():
                log.info("Run %s reached its timeout.", run_id)
            else:
                log.info("Run %s was stopped, or is handed back.", run_id)
            self._tasks.hand_back(claim.id)
        except StoreError:
            raise
        except Exception as error:
            is_expected = isinstance(error, FitmillError | MemoryError)
            log.error("Run %s failed: %s", run_id, cause_of(error), exc_info=not is_expected)
            self._forget(run_id)
            stop_run(self._tasks.database, run_id, "failed", cause_of(error))
        return 1

    def tidy(self) -> None:
        """Let go of the runs that have ended, wherever they did."""
        with self._preparing:
            held = set(self._prepared)
        for run_id in held - still_active(self._tasks.database, "id", held) if held else ():
            self._forget(run_id)
        self.data.tidy()

    def _forget(self, run_id: str) -> None:
        with self._preparing:
            self._prepared.pop(run_id, None)

    def _task_for(self, claim: Claim) -> AnyTask:
        """A run's shards share its prepared task."""
        with self._preparing:
            prepared = self._prepared.get(claim.id.run_id)
        if prepared is None:
            self.tidy()
            table = self.data.table(claim.dataset)
            prepared = _Prepared(
                prepare(load_job(claim.job), table), table.rows * len(table.header)
            )
            with self._preparing:
                self._prepared[claim.id.run_id] = prepared
        return prepared.task

    def _evaluate(self, claim: Claim, task: AnyTask) -> None:
        """Whatever ends the shard, the units that are done are kept."""
        assert claim.state is not None
        state = decode(claim.state)
        is_overlong = after(_OVERLONG_SHARD)
        done: list[Piece] = []
        try:
            with Evaluator(1, state.pace) as evaluator:
                for piece in evaluator.pieces(state.stage, task.problem, claim.units):
                    done.append(piece)
                    if is_overlong():
                        break
        finally:
            if done:
                part = as_part(done)
                share = len(part.units) / state.stage.plan(task.problem).units
                self._rounds.finish_shard(claim.id, part, share if state.is_counted_in_units else 0)

    def _coordinate(self, claim: Claim, task: AnyTask, journal: Journal) -> int:
        """Advance, then run short rounds here, until one is worth sharing or time is up."""
        with Evaluator(1, journal.state.pace) as evaluator:
            for _ in journal.steps(evaluator):
                packed, takers = self._pack(claim, task, journal)
                if packed or journal.is_save_due:
                    journal.save(packed)
                    return takers
        if journal.conclude():
            log.info("Run %s succeeded.", claim.id.run_id)
        self._forget(claim.id.run_id)
        return 0

    def _pack(self, claim: Claim, task: AnyTask, journal: Journal) -> _Packing:
        """Make as many shards as keep every able worker busy, or none if sharing wouldn't pay."""
        stage = journal.state.stage
        plan = stage.plan(task.problem)
        missing = journal.missing()
        units = sum(map(len, missing))
        seconds = journal.state.pace.estimate(stage.label, plan.work * units / plan.units)
        if units < 2 or seconds < _SHORTEST_SHARED_ROUND:
            return _UNSHARED
        workers = max(1, self._count_workers(claim))
        waves = min(1 + int(seconds / workers / _LONGEST_SHARD), _MOST_WAVES)
        count = min(workers * waves, int(seconds / _SHORTEST_SHARD))
        if count < 2:
            return _UNSHARED
        packed = [own for gap in missing for own in shards(gap, max(count * len(gap) // units, 1))]
        packed.sort(key=len, reverse=True)  # Those that start last should end soonest.
        return _Packing(packed, min(len(packed), workers))
