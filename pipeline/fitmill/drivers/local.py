"""Run a search in the calling process, on threads."""

from fitmill.drivers.blas import steady_numerics
from fitmill.drivers.evaluator import Evaluator
from fitmill.drivers.packing import Pace
from fitmill.errors import InputError
from fitmill.kinds.kind import AnyTask, Task
from fitmill.kinds.result import Result
from fitmill.search.protocol import Stage


def threads_for(task: AnyTask, asked: int | None) -> int | None:
    """None stands for every core."""
    if asked is not None and asked < 1:
        raise InputError(f"threads must be at least 1, not {asked}.")
    return asked or (None if task.is_thread_safe else 1)


def run_task[Problem, Outcome](task: Task[Problem, Outcome], threads: int | None) -> Result:
    with steady_numerics(), Evaluator(threads_for(task, threads), Pace()) as evaluate:
        outcome: Stage[Problem, Outcome] | Outcome = task.begin()
        while isinstance(outcome, Stage):
            outcome = outcome.advance(task.problem, evaluate(outcome, task.problem)).outcome
        return task.conclude(outcome)
