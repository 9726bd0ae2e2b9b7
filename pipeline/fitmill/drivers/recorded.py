"""Run a stored job in the calling process, saving its history as it goes."""

import time
from collections.abc import Callable
from contextlib import closing, suppress

from fitmill.drivers.blas import steady_numerics
from fitmill.drivers.evaluator import Evaluator
from fitmill.drivers.journal import Journal, cause_of
from fitmill.drivers.lease import Holder, last_chance
from fitmill.errors import RunError, StoreError
from fitmill.interrupt import after
from fitmill.kinds.kind import AnyTask
from fitmill.store import queries, submitting
from fitmill.store.liveness import INTERRUPTED
from fitmill.store.rounds import Rounds
from fitmill.store.runs import ACTIVE, stop_run
from fitmill.store.tasks import TIMED_OUT, Tasks

Watcher = Callable[[float | None, float | None], None]  # Is told the fraction done and the score.

# In seconds.
_LONGEST_OUTAGE = 60
_RETRY = 0.1


def outlasting_outage[T](use_database: Callable[[], T]) -> T:
    is_hopeless = after(_LONGEST_OUTAGE)
    while True:
        try:
            return use_database()
        except StoreError:
            if is_hopeless():
                raise
            time.sleep(_RETRY)


def run_recorded(
    tasks: Tasks, run_id: str, task: AnyTask, threads: int | None, watcher: Watcher | None
) -> None:
    database = tasks.database
    try:
        while not _attempt(tasks, run_id, task, threads, watcher):
            state = outlasting_outage(lambda: queries.run_state(database, run_id))
            if state["error"] != INTERRUPTED:
                return
            # Its lease lapsed during an outage or a sleep, and it was taken for dead.
            submitting.resume(database, run_id, tasks.lease)
    except KeyboardInterrupt:
        with suppress(StoreError), last_chance():
            stop_run(database, run_id, "cancelled", "Interrupted from the keyboard.")
        raise
    except Exception as error:
        with suppress(StoreError), last_chance():
            stop_run(database, run_id, "failed", cause_of(error))
        raise


def _attempt(
    tasks: Tasks, run_id: str, task: AnyTask, threads: int | None, watcher: Watcher | None
) -> bool:
    """Return whether the run succeeded."""
    if not (claim := outlasting_outage(lambda: tasks.claim(run_id))):
        return False
    with (
        closing(Holder(tasks)) as holder,
        holder.holding(claim) as hold,
        steady_numerics(),
        Journal(Rounds(tasks.database, tasks.worker, tasks.lease), claim, task) as journal,
        Evaluator(threads, journal.state.pace) as evaluator,
    ):
        for _ in journal.steps(evaluator):
            if watcher and (journal.best is not None or journal.fraction):
                watcher(journal.fraction, journal.best)
            with suppress(StoreError):  # The next save has all that this one had.
                if journal.is_save_due and not journal.save(keep=True):
                    return False
        if watcher:
            watcher(journal.fraction, journal.best)
        return outlasting_outage(journal.conclude)
    if hold.is_late() and queries.run_state(tasks.database, run_id)["status"] in ACTIVE:
        raise RunError(TIMED_OUT)  # The database is too busy to be told.
    return False
