"""Run a stored job in the calling process, saving its history as it goes."""

from collections.abc import Callable
from contextlib import closing

from fitmill.drivers.blas import steady_numerics
from fitmill.drivers.journal import Journal, cause_of
from fitmill.drivers.lease import Holder
from fitmill.drivers.local import Evaluator
from fitmill.kinds.kind import AnyTask
from fitmill.store.runs import stop_run
from fitmill.store.tasks import TaskId, Tasks

Watcher = Callable[[float | None, float | None], None]  # Is told the fraction done and the score.


def run_recorded(
    tasks: Tasks, first: TaskId, task: AnyTask, threads: int | None, watcher: Watcher | None
) -> None:
    if not (claim := tasks.claim(first)):
        return
    try:
        with (
            closing(Holder(tasks)) as holder,
            holder.holding(first.run_id),
            steady_numerics(),
            Journal(tasks, claim, task) as journal,
        ):
            _drive(journal, task, threads, watcher)
    except KeyboardInterrupt:
        stop_run(tasks.database, first.run_id, "cancelled", "Interrupted from the keyboard.")
        raise
    except Exception as error:
        stop_run(tasks.database, first.run_id, "failed", cause_of(error))
        raise


def _drive(journal: Journal, task: AnyTask, threads: int | None, watcher: Watcher | None) -> None:
    with Evaluator(threads, journal.state.pace) as evaluate:
        while journal.is_searching:
            if journal.is_save_due and not journal.save(keep=True):
                return
            journal.advance(evaluate(journal.state.stage, task.problem))
            if watcher:
                watcher(journal.state.fraction, journal.best)
    journal.conclude()
