"""Submit, wait for and query stored runs."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, closing
from functools import cached_property
from typing import Any, NamedTuple

import fitmill
from fitmill import settings
from fitmill.drivers.local import threads_for
from fitmill.drivers.recorded import Watcher, run_recorded
from fitmill.errors import BrokerError, InputError
from fitmill.interrupt import time_limit
from fitmill.jobs.base import Job
from fitmill.jobs.fit import FitJob
from fitmill.kinds.kind import AnyTask
from fitmill.kinds.registry import kind_named, load_all, prepare
from fitmill.runs.archive import Archive
from fitmill.runs.run import Run
from fitmill.store import submitting
from fitmill.store.copying import copy_run
from fitmill.store.database import Database
from fitmill.store.datasets import Dataset
from fitmill.store.liveness import why_nobody_takes
from fitmill.store.provenance import new_process_name
from fitmill.store.runs import Submission, delete_run, stop_run
from fitmill.store.tasks import Tasks
from fitmill.store.turns import Need
from fitmill.tables.sources import as_table
from fitmill.tables.table import Table
lazy from fitmill.drivers.broker import Broker

log = logging.getLogger("fitmill")

_LEAST_TIME_LIMIT = 1.0  # Seconds, to check or store a job. A shorter timeout still leaves a run.
_FEWEST_CALLED = 16  # So that workers which are just starting find messages too.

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
        with _limited(job):
            submitting.submit(self._database, [submission], self._tasks.lease)
        run_recorded(self._tasks, submission.id, task, threads, watcher)
        return self._load(submission.id)

    def submit(
        self, data: Any, job: Job, *, name: str | None = None, tags: Tags = None, priority: int = 0
    ) -> Run:
        """Check a job, store it with its data, and queue it for the workers."""
        return self._load(self.submit_many([Request(data, job, name, tags)], priority=priority)[0])

    def submit_many(
        self, requests: Iterable[Request | tuple[Any, ...]], *, priority: int = 0
    ) -> list[str]:
        """Queue many jobs as one submission, and return their ids. If one is refused, all are."""
        submitting.check_priority(priority, on_queue=True)
        intake = _Intake()
        submissions = []
        for request in (Request(*request) for request in requests):
            if isinstance(request.job, FitJob) and request.job.function:
                raise InputError(
                    "Workers run only installed code. Register the function under the entry point "
                    "group fitmill.models, and give its name as the model."
                )
            submissions.append(intake.prepared(request)[1])
        broker = self._broker  # Its address is checked before anything is stored.
        submitting.submit(self._database, submissions, None, priority)
        for requires, count in Counter(own.requires for own in submissions).items():
            self._call_workers(broker, requires, count)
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
        priority: int | None = None,
        threads: int | None = None,
        watcher: Watcher | None = None,
    ) -> Run:
        """Continue a cancelled, failed or interrupted run from where it was last saved."""
        submitting.check_priority(priority, queue)
        stored = self.get(run)
        if queue:
            load_all()  # The saved state is held against the classes of the stages.
            broker = self._broker
            submitting.resume(self._database, stored.id, None, priority)
            self._call_workers(broker, stored.requires, 1)
        else:
            task = prepare(self.job(stored), self._stored_table(stored))
            threads = threads_for(task, threads)
            submitting.resume(self._database, stored.id, self._tasks.lease)
            run_recorded(self._tasks, stored.id, task, threads, watcher)
        return self._load(stored.id)

    def rerun(
        self,
        run: Run | str,
        data: Any = None,
        *,
        name: str | None = None,
        tags: Tags = None,
        queue: bool = False,
        priority: int | None = None,
        threads: int | None = None,
        watcher: Watcher | None = None,
    ) -> Run:
        """Run a stored job afresh, on its stored data unless other is given."""
        submitting.check_priority(priority, queue)
        stored = self.get(run)
        data = self._stored_table(stored) if data is None else data
        job = self.job(stored)
        tags = {**stored.tags, "rerun_of": stored.id, **(tags or {})}
        if queue:
            return self.submit(data, job, name=name, tags=tags, priority=priority or 0)
        return self.run(data, job, name=name, tags=tags, threads=threads, watcher=watcher)

    def delete(self, *runs: Run | str) -> None:
        """Remove runs and their histories, and any data set that no other run uses."""
        for run_id in [self._find(run) for run in runs]:
            delete_run(self._database, run_id)
        if runs:
            self._database.give_space_back()

    def copy(self, *runs: Run | str, to: str) -> int:
        """Copy runs whole to the database at a URL, and count those that were new or newer."""
        with closing(Database(to)) as target:
            target.set_up()
            if target.identity == self._database.identity:
                raise InputError(f"{target} is the database that the runs are in.")
            return sum(copy_run(self._database, target, self._find(run)) for run in runs)

    def _call_workers(self, broker: Broker, requires: str | None, runs: int) -> None:
        live = self.workers()
        try:
            broker.wake(requires, min(runs, max(len(live), _FEWEST_CALLED)))
        except BrokerError as error:
            log.warning("The run is saved and waiting, and starts when Redis is back. %s", error)
        if why := why_nobody_takes(Need(fitmill.__version__, requires), live):
            log.warning("%s The run will wait for a `fitmill worker` on %s.", why, self._database)


def _limited(job: Job) -> AbstractContextManager[None]:
    """For checking or storing a job, before its run has a clock."""
    return time_limit(job.timeout and max(job.timeout, _LEAST_TIME_LIMIT))


class _Intake:
    """Checks jobs against their data. Data that several jobs share is read and hashed once."""

    def __init__(self) -> None:
        self._last: tuple[Any, Table] | None = None
        self._datasets: dict[tuple[tuple[str, bool], ...], Dataset] = {}

    def prepared(self, request: Request) -> tuple[AnyTask, Submission]:
        table = self._table(request)
        job = request.job
        with _limited(job):
            task = prepare(job, table)
        used = tuple((name, table.is_labelled(name)) for name in task.columns)
        if used not in self._datasets:
            self._datasets[used] = Dataset(table, task.columns)
        tags = {str(key): str(value) for key, value in (request.tags or {}).items()}
        requires = kind_named(job.kind).requirement(job, task)
        dataset = self._datasets[used]
        return task, Submission(job, dataset, table.source, request.name, tags, requires)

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
