"""The Celery connection. A message only wakes a worker, which then takes what SQL says is next."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from celery import Celery
from kombu import Exchange, Queue
from kombu.exceptions import KombuError
from redis import RedisError

import fitmill
from fitmill.errors import BrokerError, InputError
from fitmill.store.database import Database

WORK = "fitmill.work"
_TIMEOUT_SECONDS = 1.5
_URL = re.compile(
    r"(?P<scheme>rediss?://)([^/?#@]*@)?(?P<place>([\w.-]+|\[[\w:]+\])(:\d+)?(/\d*)?)(\?ssl_[^@]*)?"
)


class Broker:
    def __init__(self, url: str, database: Database) -> None:
        # Checked strictly, since a URL that is misread would show its password as the host.
        if not (parts := _URL.fullmatch(url)):
            raise InputError(
                "FITMILL_BROKER_URL must look like redis://:password@host:6379/0, with any "
                "punctuation in the password percent-encoded."
            )
        self.address = parts["scheme"] + parts["place"]
        self._database = database
        self.app = Celery("fitmill", set_as_current=False)
        self.app.conf.update(
            broker_read_url=url,  # Unlike broker_url, these yield to no CELERY_BROKER_URL.
            broker_write_url=url,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_transport_options={
                "ack_emulation": False,  # It can wedge a worker; the sweeper recovers instead.
                "socket_timeout": _TIMEOUT_SECONDS,
                "socket_connect_timeout": _TIMEOUT_SECONDS,
                "max_retries": 0,
            },
            task_publish_retry=False,
            task_ignore_result=True,
            task_acks_late=True,  # With the next setting, a busy worker holds no spare message.
            worker_prefetch_multiplier=1,
            # With it, another app on the same Redis could stop our workers.
            worker_enable_remote_control=False,
            worker_lost_wait=1,
            worker_proc_alive_timeout=60,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_prefetch_count_reduction=False,
        )

    def queue(self, requirement: str | None) -> Queue:
        """One for each database and need, so that no worker swallows a message meant for another.

        It is not declared, which would be a write, and fatal to a worker while Redis is full.
        """
        parts = ["fitmill", self._database.identity, fitmill.__version__, requirement]
        name = ".".join(filter(None, parts))
        return Queue(name, Exchange("", no_declare=True), name, no_declare=True)

    def wake(self, requirement: str | None, count: int) -> None:
        """See that so many workers are called. A message that is still waiting counts as a call."""
        for _ in range(count - self.length(requirement) if count else 0):
            with self._reaching():
                self.app.send_task(WORK, queue=self.queue(requirement), ignore_result=True)

    def length(self, requirement: str | None = None) -> int:
        with self._reaching(), self.app.pool.acquire(block=True) as connection:
            return int(connection.default_channel.client.llen(self.queue(requirement).name))

    def close(self) -> None:
        self.app.close()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (KombuError, RedisError, OSError) as error:
            raise BrokerError(f"Can't reach Redis at {self.address}: {error}") from error
