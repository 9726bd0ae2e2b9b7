"""The real command line, with a broker connection that misbehaves."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from fitmill.cli.app import main
from fitmill.drivers.broker import Broker

publish_once = Broker.publish


def publish(self, tasks):
    with suppress(FileNotFoundError):
        if tasks:
            Path(os.environ["TRAP"]).unlink()
            os.kill(os.getpid(), signal.SIGKILL)  # After the commit, and before the message.
    publish_once(self, [*tasks, *tasks])


if __name__ == "__main__":
    Broker.publish = publish
    main()
