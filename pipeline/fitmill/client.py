"""Submit, wait for and query stored runs."""

import logging
import os
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import fitmill
from fitmill import settings
from fitmill.drivers.local import threads_for
from fitmill.drivers.recorded import Watcher, run_recorded
from fitmill.errors import BrokerError, InputError, RunError
from fitmill.jobs import FitJob, Job
from fitmill.kinds import Task, load_job, load_result, prepare
from fitmill.machine import new_process_name
from fitmill.records import Run, Status
from fitmill.store import queries
from fitmill.store.database import Database
from fitmill.store.datasets import Dataset, load_dataset
from fitmill.store.liveness import fail_interrupted, live_workers
from fitmill.store.runs import ACTIVE, Submission, delete_run, stop_run
from fitmill.store.tasks import TaskId, Tasks
from fitmill.tables.sources import as_table
from fitmill.tables.table import Table

if TYPE_CHECKING:
    from fitmill.drivers.broker import Broker

_FIRST_POLL, _SLOWEST_POLL = 0.005, 0.1

log = logging.getLogger("fitmill")

Tags = Mapping[str, object] | None


class Request(NamedTuple):
    """One job for `Client.submit_many`. A plain tuple will do."""

    data: Any
    job: Job
    name: str | None = None
    tags: Tags = None


class Client:
    """The stored runs of one database.

    Wherever a run is wanted, give a `Run`, its id, the start of its id, or its name.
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
        tags: Tags = None,
        threads: int | None = None,
        watcher: Watcher | None = None,
    ) -> Run:
        """Run a job in this process, and record it."""
        task, submission = _Intake().prepared(Request(data, job, name, tags))
        threads = threads_for(task, threads)
        [first] = self._tasks.submit([submission], on_queue=False)
        run_recorded(self._tasks, first, task, threads, watcher)
        return self._load(submission.id)

    def submit(self, data: Any, job: Job, *, name: str | None = None, tags: Tags = None) -> Run:
        """Check a job, store it with its data, and queue it for the workers."""
        return self._load(self.submit_many([Request(data, job, name, tags)])[0])

    def submit_many(self, requests: Iterable[Request | tuple[Any, ...]]) -> list[str]:
        """Queue many jobs, and return their ids. If one is refused, none is queued."""
        intake, submissions = _Intake(), []
        for request in (Request(*each) for each in requests):
            if isinstance(request.job, FitJob) and request.job.function:
                raise InputError(
                    "Workers run only installed code. Register the function under the entry point "
                    "group fitmill.models, and give its name as the model."
                )
            submissions.append(intake.prepared(request)[1])
        self._publish(self._broker, self._tasks.submit(submissions, on_queue=True))
        return [each.id for each in submissions]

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
            if not state["on_queue"]:
                fail_interrupted(self._database)
        return self._load(run_id)

    def result(self, run: Run | str) -> Any:
        """Wait for a run, and return its result, or raise `RunError` if it has none."""
        ended = self.wait(run)
        if ended.result is None:
            raise RunError(f"Run {ended.id} {ended.status}: {ended.error}")
        return ended.result

    def cancel(self, run: Run | str) -> Run:
        """Stop a run, wherever it is running. One that has ended is left as it is."""
        stop_run(self._database, run_id := self._find(run), "cancelled", "Cancelled on request.")
        return self._load(run_id)

    def resume(
        self,
        run: Run | str,
        *,
        queue: bool = False,
        threads: int | None = None,
        watcher: Watcher | None = None,
    ) -> Run:
        """Continue a cancelled, failed or interrupted run from its last saved round."""
        stored = self.get(run)
        if queue:
            self._publish(self._broker, [self._tasks.resume(stored.id, on_queue=True)])
        else:
            task = prepare(load_job(stored.job), load_dataset(self._database, stored.dataset))
            threads = threads_for(task, threads)
            run_recorded(
                self._tasks, self._tasks.resume(stored.id, on_queue=False), task, threads, watcher
            )
        return self._load(stored.id)

    def delete(self, run: Run | str) -> None:
        """Remove a run and its history, and its data set if no other run uses it."""
        delete_run(self._database, self._find(run))

    def get(self, run: Run | str) -> Run:
        fail_interrupted(self._database)
        return self._load(self._find(run))

    def history(self, run: Run | str) -> list[dict[str, Any]]:
        """A row for each generation or layer."""
        return queries.run_history(self._database, self._find(run))

    def runs(
        self, *, status: Status | None = None, limit: int | None = None
    ) -> list[dict[str, Any]]:
        """A row for each run, newest first."""
        fail_interrupted(self._database)
        return queries.list_runs(self._database, status, limit)

    def workers(self) -> list[dict[str, Any]]:
        """A row for each live worker process."""
        return live_workers(self._database)

    def status(self) -> dict[str, Any]:
        """The state of the database, the broker, the workers and the queue."""
        fail_interrupted(self._database)
        broker: dict[str, Any] = {
            "address": self._broker.address,
            "error": None,
            "queue_length": None,
        }
        try:
            broker["queue_length"] = self._broker.length()
        except BrokerError as error:
            broker["error"] = str(error)
        database = {"address": str(self._database), "schema": self._database.revision()}
        return {
            "database": database,
            "broker": broker,
            "workers": self.workers(),
            **queries.backlog(self._database),
        }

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
        try:
            broker.publish(tasks)
        except BrokerError as error:
            log.warning("The run is saved and waiting, and starts when Redis is back. %s", error)
        live = {each["versions"]["fitmill"] for each in self.workers()}
        if fitmill.__version__ not in live:
            log.warning(
                "No live worker%s serves %s, so the run will wait. Start one with `fitmill "
                "worker`, with the same FITMILL_DATABASE_URL.",
                f" of fitmill {fitmill.__version__}" if live else "",
                self._database,
            )


class _Intake:
    """Checks jobs against their data. Data that several jobs share is read and hashed once."""

    def __init__(self) -> None:
        self._last: tuple[Any, Table] | None = None
        self._datasets: dict[tuple[str, ...], Dataset] = {}

    def prepared(self, request: Request) -> tuple[Task, Submission]:
        # Only a path is sure to mean the same next time; a frame may have been changed in place.
        if not (
            self._last
            and isinstance(request.data, str | os.PathLike | Table)
            and self._last[0] is request.data
        ):
            self._last, self._datasets = (request.data, as_table(request.data)), {}
        table = self._last[1]
        task = prepare(request.job, table)
        if (columns := tuple(task.columns)) not in self._datasets:
            self._datasets[columns] = Dataset(table, columns)
        tags = {str(key): str(value) for key, value in (request.tags or {}).items()}
        return task, Submission(
            request.job, self._datasets[columns], table.source, request.name, tags
        )
