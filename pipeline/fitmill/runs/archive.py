"""The reading half of `Client`. Lists of dictionaries are as `pandas.DataFrame` takes them."""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any, Self, Unpack

import fitmill
from fitmill import settings
from fitmill.drivers.lease import last_chance
from fitmill.drivers.recorded import Watcher, outlasting_outage
from fitmill.errors import BrokerError, InputError, RunError, StoreError
from fitmill.jobs.base import Job
from fitmill.jobs.formats import FormatError
from fitmill.jobs.signatures import showing
from fitmill.kinds.stored import job_options, load_job, load_result
from fitmill.numerics.garbage import without_collections
from fitmill.runs.run import Run
from fitmill.store import queries
from fitmill.store.database import Database
from fitmill.store.datasets import load_dataset
from fitmill.store.filters import FilterKeywords, RunFilter
from fitmill.store.liveness import (
    INTERRUPTED,
    fail_interrupted,
    interrupted_runs,
    live_workers,
    stalled_queues,
    why_nobody_takes,
)
from fitmill.store.runs import ACTIVE
from fitmill.store.takeover import EARLIER_RELEASES
from fitmill.store.turns import Need
from fitmill.tables.table import Table
lazy from fitmill.drivers.broker import Broker
lazy from fitmill.report.pages import run_page
lazy from fitmill.runs.comparison import Comparison, compare

# In seconds.
_FIRST_POLL = 0.005
_SLOWEST_POLL = 0.1

_LOST = {"status": "failed", "error": INTERRUPTED}


class Archive:
    def __init__(
        self,
        database_url: str | None = None,
        broker_url: str | None = None,
        *,
        read_only: bool = False,
    ) -> None:
        """The URLs default to FITMILL_DATABASE_URL and FITMILL_BROKER_URL."""
        self._database = Database.opened(database_url or settings.database_url())
        self._database.is_read_only |= read_only
        self._broker_url = broker_url or settings.broker_url()

    @property
    def database_address(self) -> str:
        """Without its password."""
        return str(self._database)

    @property
    def absent_database(self) -> str | None:
        """The database's address, if nothing has set it up. It then reads as empty."""
        return None if self._database.exists() else self.database_address

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if broker := vars(self).pop("_broker", None):
            broker.close()
        self._database.close()

    def get(self, run: Run | str) -> Run:
        run_id = self._find(run)
        corrections = _LOST if run_id in self._lost() else {}
        found = self._load(run_id).model_copy(update=corrections)
        return found.model_copy(update={"stalled": self._why_waiting([dict(found)]).get(run_id)})

    def wait(
        self, run: Run | str, timeout: float | None = None, watcher: Watcher | None = None
    ) -> Run:
        """Return the run once it has ended, however it ended, or raise `TimeoutError`."""
        run_id = self._find(run)
        started = time.monotonic()
        pause = _FIRST_POLL
        while (state := self._state(run_id))["status"] in ACTIVE:
            if not state["on_queue"] and run_id in interrupted_runs(self._database):
                break
            if timeout is not None and time.monotonic() - started >= timeout:
                raise TimeoutError(f"Run {run_id} is still {state['status']} after {timeout:g} s.")
            if watcher:
                watcher(state["progress"], state["score"])
            time.sleep(pause)
            pause = min(pause * 1.2, _SLOWEST_POLL)
        return self.get(run_id)

    def result(self, run: Run | str) -> Any:
        """Wait for a run, and return its result, or raise `RunError` if it has none."""
        ended = self.wait(run)
        if ended.result is None:
            raise RunError(f"Run {ended.id} {ended.status}: {ended.error}")
        return ended.result

    @showing(RunFilter)
    def runs(self, **filters: Unpack[FilterKeywords]) -> list[dict[str, Any]]:
        """A row for each run, newest first. The filters are the fields of `RunFilter`."""
        lost = self._lost()
        given: dict[str, Any] = {**filters}  # In looser forms than the filter's fields.
        return self._listed(queries.list_runs(self._database, RunFilter(**given), lost), lost)

    @showing(RunFilter)
    def count(self, **filters: Unpack[FilterKeywords]) -> int:
        """How many runs `runs` would list, on all its pages."""
        given: dict[str, Any] = {**filters}
        return queries.count_runs(self._database, RunFilter(**given), self._lost())

    def row(self, run: Run | str) -> dict[str, Any]:
        """One run as `runs` lists it. Its result is not read."""
        lost = self._lost()
        return self._listed([queries.run_summary(self._database, self._find(run))], lost)[0]

    def job(self, run: Run | str) -> Job:
        """A run's job, as it could be submitted again."""
        return load_job(queries.run_summary(self._database, self._find(run))["job"])

    def history(self, run: Run | str) -> list[dict[str, Any]]:
        """A row for each generation or layer."""
        return queries.run_history(self._database, self._find(run))

    def compare(self, *runs: Run | str) -> Comparison:
        found = {run.id: run for run in map(self.get, runs)}
        if len(found) < 2:
            raise InputError("Give at least two different runs to compare.")
        return compare(list(found.values()))

    def data(self, run: Run | str) -> Table:
        """The columns that a run used, with all their rows. `to_dict()` gives them to pandas."""
        row = self.row(run)
        table = load_dataset(self._database, row["dataset"], row["source"])
        spelt = [name for index, name in enumerate(table.header) if table.spelling(index)]
        data = table.selected({name: name for name in table.header if table.is_readable(name)})
        for name in spelt:  # So that they are shown as they were written.
            data.labels(name)
        return data

    def report(self, run: Run | str) -> str:
        """A page of HTML that works offline."""
        return run_page(self, self.get(run))

    def workers(self) -> list[dict[str, Any]]:
        """A row for each live worker process."""
        return live_workers(self._database)

    def status(self) -> dict[str, Any]:
        """The state of the database, the broker, the workers and the queue."""
        lost = self._lost()
        live = self.workers()
        broker: dict[str, Any] = {
            "address": self._broker.address,
            "error": None,
            "queue_length": None,
        }
        try:
            broker["queue_length"] = self._broker.length()
        except BrokerError as error:
            broker["error"] = str(error)
        database = {"address": self.database_address, "schema": self._database.revision()}
        return {
            "database": database,
            "broker": broker,
            "workers": live,
            "stalled": stalled_queues(self._database, live),
            **queries.backlog(self._database, lost),
        }

    def _state(self, run_id: str) -> dict[str, Any]:
        return outlasting_outage(lambda: queries.run_state(self._database, run_id))

    def _lost(self) -> list[str]:
        """Fail the local runs whose process is gone, and return those that can't be marked so."""
        unmarked = []
        for run_id in interrupted_runs(self._database):
            is_marked = False
            if not self._database.is_read_only:
                with suppress(StoreError), last_chance():
                    fail_interrupted(self._database, run_id)
                    is_marked = True
            unmarked += [] if is_marked else [run_id]
        return unmarked

    def _listed(self, rows: list[dict[str, Any]], lost: list[str]) -> list[dict[str, Any]]:
        reasons = self._why_waiting(rows)
        for row in rows:
            row |= {"job": job_options(row["job"]), "stalled": reasons.get(row["id"])}
            row |= _LOST if row["id"] in lost else {}
        return rows

    def _why_waiting(self, rows: list[dict[str, Any]]) -> dict[str, str | None]:
        """By id, for the runs on the queue: why no worker can take it, if none can."""
        queued = {row["id"]: row for row in rows if row["status"] in ACTIVE and row["on_queue"]}
        if not queued:
            return {}
        live = self.workers()
        reasons = {}
        for run_id, version in queries.submitted_versions(self._database, list(queued)).items():
            version = fitmill.__version__ if version in EARLIER_RELEASES else version
            reasons[run_id] = why_nobody_takes(Need(version, queued[run_id]["requires"]), live)
        return reasons

    def _find(self, run: Run | str) -> str:
        return queries.find_run(self._database, run.id if isinstance(run, Run) else run)

    @without_collections()
    def _load(self, run_id: str) -> Run:
        row = queries.run_details(self._database, run_id)
        try:
            result = row["result"] and load_result(row["kind"], row["result"])
        except FormatError as error:
            raise FormatError(f"Can't read run {run_id}. {error}") from error
        return Run.model_validate(row | {"job": job_options(row["job"]), "result": result})

    def _stored_table(self, run: Run) -> Table:
        return load_dataset(self._database, run.dataset, run.source)

    @cached_property
    def _broker(self) -> Broker:
        return Broker(self._broker_url, self._database)
