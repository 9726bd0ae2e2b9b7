"""The Celery connection. A message names a task row, and carries nothing else."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

from fitmill.errors import BrokerError, InputError
from fitmill.store.tasks import COORDINATOR, TaskId

COORDINATE = "fitmill.coordinate"
EVALUATE_SHARD = "fitmill.evaluate_shard"
_TIMEOUT_SECONDS = 1.5
_URL = re.compile(
    r"(?P<scheme>rediss?://)([^/?#@]*@)?(?P<place>([\w.-]+|\[[\w:]+\])(:\d+)?(/\d*)?)(\?ssl_[^@]*)?"
)


class Broker:
    def __init__(self, url: str, database_identity: str) -> None:
        # Checked strictly, since a URL that is misread would show its password as the host.
        if not (parts := _URL.fullmatch(url)):
            raise InputError(
                "FITMILL_BROKER_URL must look like redis://:password@host:6379/0, with any "
                "punctuation in the password percent-encoded."
            )
        self.address = parts["scheme"] + parts["place"]
        # A queue for each database, so that no worker swallows messages meant for another.
        self.queue = f"fitmill.{database_identity}"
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
            task_default_queue=self.queue,
            task_publish_retry=False,
            task_ignore_result=True,
            task_acks_late=True,  # With the next setting, a busy worker holds no spare message.
            worker_prefetch_multiplier=1,
            worker_lost_wait=1,
            worker_proc_alive_timeout=60,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_prefetch_count_reduction=False,
        )

    def publish(self, tasks: Iterable[TaskId]) -> None:
        with self._reaching():
            for task in tasks:
                name = COORDINATE if task.shard == COORDINATOR else EVALUATE_SHARD
                self.app.send_task(name, tuple(task), ignore_result=True)

    def length(self) -> int:
        with self._reaching(), self.app.pool.acquire(block=True) as connection:
            return int(connection.default_channel.client.llen(self.queue))

    def close(self) -> None:
        self.app.close()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (KombuError, RedisError, OSError) as error:
            raise BrokerError(f"Can't reach Redis at {self.address}: {error}") from error
