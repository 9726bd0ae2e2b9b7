"""Tells the database that a worker's process is alive, what it offers, and what ails it."""

import time

from fitmill.drivers.broker import Broker
from fitmill.drivers.lease import Holder
from fitmill.errors import BrokerError
from fitmill.store.database import SchemaError
from fitmill.store.liveness import announce_worker
from fitmill.store.tasks import Tasks
from fitmill_workers.offers import Offers
from fitmill_workers.pulse import Pulse

_HUNG_LEASES = 4  # In one call, after which a process is reported as hung.


class Presence:
    def __init__(self, tasks: Tasks, offers: Offers, holder: Holder, pulse: Pulse) -> None:
        self._tasks = tasks
        self._offers = offers
        self._holder = holder
        self._pulse = pulse
        self._broker_error: str | None = None
        self.is_outdated = False  # The database has been migrated from under it.

    def announce(self) -> None:
        tasks = self._tasks
        try:
            tasks.database.check_revision()
        except SchemaError:
            self.is_outdated = True
            raise
        self.is_outdated = False
        needs = self._offers.needs
        announce_worker(tasks.database, tasks.worker, tasks.lease, needs, self._problem())

    def withdraw(self) -> None:
        announce_worker(self._tasks.database, self._tasks.worker, 0)

    def can_reach(self, broker: Broker) -> bool:
        """If it can't, that is announced at once."""
        try:
            broker.length()
        except BrokerError as error:
            self._broker_error = str(error)
            self.announce()
            return False
        self._broker_error = None
        return True

    def _problem(self) -> str | None:
        lease = self._tasks.lease
        hold = self._holder.hold
        if hold and (seconds := time.monotonic() - hold.asked_at) > _HUNG_LEASES * lease:
            return f"has been in one call of run {hold.claim.id.run_id} for {seconds:.0f} s"
        if self._broker_error:
            return f"has no Redis: {self._broker_error.rstrip('.')}"
        if self._pulse.silent_seconds() > lease:
            return "isn't listening to Redis, and may be frozen"
        return None
