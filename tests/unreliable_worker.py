"""The real command line, with a broker connection that misbehaves."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import fitmill
from fitmill.cli.app import main
from fitmill.drivers.broker import Broker

wake_once = Broker.wake


def wake(self, requirement, count):
    with suppress(FileNotFoundError):
        if count:
            Path(os.environ["TRAP"]).unlink()
            os.kill(os.getpid(), signal.SIGKILL)  # After the commit, and before the message.
    wake_once(self, requirement, 2 * count)


if __name__ == "__main__":
    Broker.wake = wake
    fitmill.__version__ = os.environ["VERSION"] or fitmill.__version__
    main()
