"""Run a search in the calling process, on threads."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, cached_property
from typing import Any, Self

from fitmill.drivers.blas import steady_numerics
from fitmill.drivers.packing import Pace, shards
from fitmill.errors import InputError, RunError
from fitmill.kinds.kind import AnyTask, Outcome, Problem, Task
from fitmill.kinds.result import Result
from fitmill.search.interrupt import Interrupted, check_interrupt, interrupting_when
from fitmill.search.protocol import Stage

_SHORTEST_SHARD = 0.001  # Seconds. Less is not worth waking a thread for.
_LONGEST_SHARD = 0.25  # Seconds. Keeps threads evenly loaded, and a stop prompt.


@cache
def usable_cores() -> int:
    """The cores that this process may use, within any container's limit."""
    from loky import cpu_count  # Only long rounds need to know.

    return int(cpu_count())


def threads_for(task: AnyTask, asked: int | None) -> int | None:
    """None stands for every core."""
    if asked is not None and asked < 1:
        raise InputError(f"threads must be at least 1, not {asked}.")
    return asked or (None if task.is_thread_safe else 1)


class Evaluator:
    """Evaluates rounds, sharing the long ones among threads. Needs `steady_numerics`."""

    def __init__(self, threads: int | None, pace: Pace) -> None:
        self._threads = threads
        self._pace = pace
        self.seconds = 0.0  # That the last call took, summed over its threads.

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._threads or usable_cores())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if "_pool" in vars(self):
            self._pool.shutdown(wait=error is None, cancel_futures=True)

    def __call__(
        self, stage: Stage[Any, Any], problem: Any, units: range | None = None
    ) -> list[Any]:
        """Evaluate some of a stage's units, or all of them."""
        plan = stage.plan(problem)
        units = units or range(plan.units)
        work = plan.work * len(units) / plan.units
        expected = self._pace.estimate(stage.label, work)
        threads = max(1, min(len(units), int(expected / _SHORTEST_SHARD)))
        threads = threads if threads == 1 else min(threads, self._threads or usable_cores())
        packed = shards(units, threads * (1 + int(expected / threads / _LONGEST_SHARD)))
        if threads == 1:
            parts = [_timed(stage, problem, shard) for shard in packed]
        else:  # The context carries NumPy's settings, and the means to stop.
            futures = [
                self._pool.submit(copy_context().run, _timed, stage, problem, shard)
                for shard in packed
            ]
            parts = [future.result() for future in futures]
        self.seconds = sum(seconds for _, seconds in parts)
        self._pace.record(stage.label, work, self.seconds)
        return [output for outputs, _ in parts for output in outputs]


def _timed(stage: Stage[Any, Any], problem: Any, units: range) -> tuple[Sequence[Any], float]:
    check_interrupt()
    started = time.perf_counter()
    return stage.evaluate(problem, units), time.perf_counter() - started


def run_task(
    task: Task[Problem, Outcome], threads: int | None, timeout: float | None = None
) -> Result:
    deadline = time.monotonic() + (timeout or math.inf)
    try:
        with (
            steady_numerics(),
            interrupting_when(lambda: time.monotonic() > deadline),
            Evaluator(threads_for(task, threads), Pace()) as evaluate,
        ):
            outcome: Stage[Problem, Outcome] | Outcome = task.begin()
            while isinstance(outcome, Stage):
                outcome = outcome.advance(task.problem, evaluate(outcome, task.problem)).outcome
            return task.conclude(outcome)
    except Interrupted:
        raise RunError(f"The run reached its timeout of {timeout:g} s.") from None
