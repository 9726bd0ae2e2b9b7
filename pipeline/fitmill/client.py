"""Submit, wait for and query stored runs."""

import logging
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import fitmill
from fitmill import settings
from fitmill.drivers.local import threads_for
from fitmill.drivers.recorded import Watcher, run_recorded
from fitmill.errors import BrokerError, InputError
from fitmill.jobs.base import Job
from fitmill.jobs.fit import FitJob
from fitmill.kinds.kind import AnyTask
from fitmill.kinds.registry import load_all, prepare
from fitmill.runs.archive import Archive
from fitmill.runs.run import Run
from fitmill.store.datasets import Dataset
from fitmill.store.provenance import new_process_name
from fitmill.store.runs import Submission, delete_run, stop_run
from fitmill.store.tasks import TaskId, Tasks
from fitmill.tables.sources import as_table
from fitmill.tables.table import Table

if TYPE_CHECKING:
    from fitmill.drivers.broker import Broker


log = logging.getLogger("fitmill")

Tags = Mapping[str, object] | None


class Request(NamedTuple):
    """One job for `Client.submit_many`. A plain tuple will do."""

    data: Any
    job: Job
    name: str | None = None
    tags: Tags = None


class Client(Archive):
    """The stored runs of one database, and the means to start and stop them.

    Wherever a run is wanted, give a `Run`, its id, the start of its id, or its name.
    """

    @cached_property
    def _tasks(self) -> Tasks:
        return Tasks(self._database, new_process_name(), settings.lease_seconds())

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
        intake = _Intake()
        submissions = []
        for request in (Request(*request) for request in requests):
            if isinstance(request.job, FitJob) and request.job.function:
                raise InputError(
                    "Workers run only installed code. Register the function under the entry point "
                    "group fitmill.models, and give its name as the model."
                )
            submissions.append(intake.prepared(request)[1])
        self._publish(self._broker, self._tasks.submit(submissions, on_queue=True))
        return [submission.id for submission in submissions]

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
            load_all()  # The saved state is held against the classes of the stages.
            self._publish(self._broker, [self._tasks.resume(stored.id, on_queue=True)])
        else:
            task = prepare(self.job(stored), self._stored_table(stored))
            threads = threads_for(task, threads)
            run_recorded(
                self._tasks, self._tasks.resume(stored.id, on_queue=False), task, threads, watcher
            )
        return self._load(stored.id)

    def rerun(
        self,
        run: Run | str,
        data: Any = None,
        *,
        name: str | None = None,
        tags: Tags = None,
        queue: bool = False,
        threads: int | None = None,
        watcher: Watcher | None = None,
    ) -> Run:
        """Run a stored job afresh, on its stored data unless other is given."""
        stored = self.get(run)
        data = self._stored_table(stored) if data is None else data
        job = self.job(stored)
        tags = {**stored.tags, "rerun_of": stored.id, **(tags or {})}
        if queue:
            return self.submit(data, job, name=name, tags=tags)
        return self.run(data, job, name=name, tags=tags, threads=threads, watcher=watcher)

    def delete(self, run: Run | str) -> None:
        """Remove a run and its history, and its data set if no other run uses it."""
        delete_run(self._database, self._find(run))

    def _publish(self, broker: "Broker", tasks: list[TaskId]) -> None:
        try:
            broker.publish(tasks)
        except BrokerError as error:
            log.warning("The run is saved and waiting, and starts when Redis is back. %s", error)
        live = {worker["versions"]["fitmill"] for worker in self.workers()}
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
        self._datasets: dict[tuple[tuple[str, bool], ...], Dataset] = {}

    def prepared(self, request: Request) -> tuple[AnyTask, Submission]:
        table = self._table(request)
        task = prepare(request.job, table)
        used = tuple((name, table.is_labelled(name)) for name in task.columns)
        if used not in self._datasets:
            self._datasets[used] = Dataset(table, task.columns)
        tags = {str(key): str(value) for key, value in (request.tags or {}).items()}
        return task, Submission(request.job, self._datasets[used], table.source, request.name, tags)

    def _table(self, request: Request) -> Table:
        # Only a path is sure to mean the same next time; a frame may have been changed in place.
        if self._last and self._last[0] is request.data:
            table = self._last[1]
            is_path = isinstance(request.data, str | os.PathLike)
            # Where the header was open, another job's names may point to another line.
            if request.data is table or (is_path and table.header_line is None):
                return table
        table = as_table(request.data, mentions=request.job.mentions)
        self._last = request.data, table
        self._datasets = {}
        return table
