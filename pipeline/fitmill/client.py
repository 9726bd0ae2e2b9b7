"""Submit, wait for and query stored runs."""

import logging
import time
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from fitmill import settings
from fitmill.drivers.local import threads_for
from fitmill.drivers.recorded import Watcher, run_recorded
from fitmill.errors import InputError, RunError
from fitmill.jobs import FitJob, Job
from fitmill.kinds import Task, load_result, prepare
from fitmill.machine import new_process_name
from fitmill.records import Run, Status
from fitmill.store import queries
from fitmill.store.database import Database
from fitmill.store.datasets import Dataset
from fitmill.store.liveness import count_live_workers, fail_interrupted
from fitmill.store.runs import ACTIVE, Submission
from fitmill.store.tasks import TaskId, Tasks
from fitmill.tables.sources import as_table

if TYPE_CHECKING:
    from fitmill.drivers.broker import Broker

_FIRST_POLL, _SLOWEST_POLL = 0.005, 0.2

log = logging.getLogger("fitmill")


class Client:
    """The stored runs of one database. Wherever a run is wanted, give a `Run`, its id, the start
    of its id, or its name.
    """

    def __init__(self, database_url: str | None = None, broker_url: str | None = None) -> None:
        self._database = Database.opened(database_url or settings.database_url())
        self._broker_url = broker_url or settings.broker_url()
        self._tasks = Tasks(self._database, new_process_name(), settings.lease_seconds())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if broker := vars(self).pop("_broker", None):
            broker.close()
        self._database.close()

    def run(
        self,
        data: Any,
        job: Job,
        *,
        name: str | None = None,
        tags: Mapping[str, object] | None = None,
        threads: int | None = None,
        watcher: Watcher | None = None,
    ) -> Run:
        """Run a job in this process, and record it."""
        task, submission = _prepared(data, job, name, tags)
        threads = threads_for(task, threads)
        [first] = self._tasks.submit([submission], on_queue=False)
        run_recorded(self._tasks, first, task, threads, watcher)
        return self._load(submission.id)

    def submit(
        self,
        data: Any,
        job: Job,
        *,
        name: str | None = None,
        tags: Mapping[str, object] | None = None,
    ) -> Run:
        """Check a job, store it with its data, and queue it for the workers."""
        if isinstance(job, FitJob) and job.function:
            raise InputError(
                "Workers run only installed code. Register the function under the entry point "
                "group fitmill.models, and give its name as the model."
            )
        _, submission = _prepared(data, job, name, tags)
        broker = self._broker
        self._publish(broker, self._tasks.submit([submission], on_queue=True))
        return self._load(submission.id)

    def wait(
        self, run: Run | str, timeout: float | None = None, watcher: Watcher | None = None
    ) -> Run:
        """Return the run once it has ended, however it ended, or raise `TimeoutError`."""
        run_id, started, pause = self._find(run), time.monotonic(), _FIRST_POLL
        while (state := queries.run_state(self._database, run_id))["status"] in ACTIVE:
            if timeout is not None and time.monotonic() - started >= timeout:
                raise TimeoutError(f"Run {run_id} is still {state['status']} after {timeout:g} s.")
            if watcher:
                watcher(state["progress"], state["score"])
            time.sleep(pause)
            pause = min(pause * 1.2, _SLOWEST_POLL)
            fail_interrupted(self._database)
        return self._load(run_id)

    def get(self, run: Run | str) -> Run:
        fail_interrupted(self._database)
        return self._load(self._find(run))

    def result(self, run: Run | str) -> Any:
        """Wait for a run, and return its result, or raise `RunError` if it has none."""
        ended = self.wait(run)
        if ended.result is None:
            raise RunError(f"Run {ended.id} {ended.status}: {ended.error}")
        return ended.result

    def history(self, run: Run | str) -> list[dict[str, Any]]:
        """A row for each generation or layer."""
        return queries.run_history(self._database, self._find(run))

    def runs(
        self, *, status: Status | None = None, limit: int | None = None
    ) -> list[dict[str, Any]]:
        """A row for each run, newest first."""
        fail_interrupted(self._database)
        return queries.list_runs(self._database, status, limit)

    def _find(self, run: Run | str) -> str:
        return queries.find_run(self._database, run.id if isinstance(run, Run) else run)

    def _load(self, run_id: str) -> Run:
        row = queries.run_details(self._database, run_id)
        row["result"] = row["result"] and load_result(row["kind"], row["result"])
        return Run(**row)

    @cached_property
    def _broker(self) -> "Broker":
        from fitmill.drivers.broker import Broker  # Celery is slow to import.

        return Broker(self._broker_url, self._database.identity)

    def _publish(self, broker: "Broker", tasks: list[TaskId]) -> None:
        from fitmill.drivers.broker import BrokerError

        try:
            broker.publish(tasks)
        except BrokerError as error:
            log.warning("The run is saved, and is waiting for Redis to come back. %s", error)
        if not count_live_workers(self._database):
            log.warning(
                "No live worker serves %s, so the run will wait. Start one with `fitmill worker`, "
                "with the same FITMILL_DATABASE_URL.",
                self._database,
            )


def _prepared(
    data: Any, job: Job, name: str | None, tags: Mapping[str, object] | None
) -> tuple[Task, Submission]:
    table = as_table(data)
    task = prepare(job, table)
    spelt = {str(key): str(value) for key, value in (tags or {}).items()}
    return task, Submission(job, Dataset(table, task.columns), table.source, name, spelt)
