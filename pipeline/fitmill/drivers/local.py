"""Run a search in the calling process, on threads."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from fitmill.drivers.numerics import steady_numerics, tune_thread
from fitmill.drivers.packing import Pace, shards
from fitmill.errors import InputError
from fitmill.kinds import Task
from fitmill.machine import usable_cores
from fitmill.results import Result
from fitmill.search.protocol import Stage

_SHORTEST_SHARD = 0.001  # Seconds. Less is not worth waking a thread for.
_LONGEST_SHARD = 0.25  # Seconds. Keeps threads evenly loaded, and Ctrl-C prompt.


def threads_for(task: Task, asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise InputError(f"threads must be at least 1, not {asked}.")
    return asked or (usable_cores() if task.is_thread_safe else 1)


class Evaluator:
    """Evaluates whole rounds, sharing the long ones among threads. Needs `steady_numerics`."""

    def __init__(self, threads: int, pace: Pace) -> None:
        self._threads, self._pace = threads, pace
        self._pool = ThreadPoolExecutor(self._threads, initializer=tune_thread)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def __call__(self, stage: Stage[Any], problem: Any) -> list[Any]:
        plan = stage.plan(problem)
        expected = self._pace.estimate(stage.label, plan.work)
        threads = max(1, min(self._threads, plan.units, int(expected / _SHORTEST_SHARD)))
        if threads == 1:
            parts = [timed_shard(stage, problem, range(plan.units))]
        else:
            packed = shards(plan.units, threads * (1 + int(expected / threads / _LONGEST_SHARD)))
            parts = list(self._pool.map(lambda units: timed_shard(stage, problem, units), packed))
        self._pace.record(stage.label, plan.work, sum(seconds for _, seconds in parts))
        return [output for outputs, _ in parts for output in outputs]


def timed_shard(stage: Stage[Any], problem: Any, units: range) -> tuple[Sequence[Any], float]:
    started = time.perf_counter()
    return stage.evaluate(problem, units), time.perf_counter() - started


def run_task(task: Task, threads: int | None) -> Result:
    with steady_numerics(), Evaluator(threads_for(task, threads), Pace()) as evaluate:
        outcome = task.begin()
        while isinstance(outcome, Stage):
            outcome = outcome.advance(task.problem, evaluate(outcome, task.problem)).outcome
        return task.conclude(outcome)
