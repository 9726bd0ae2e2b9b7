"""Models that tests and benchmarks register for workers."""

import os
import signal
import time
from pathlib import Path

import numpy as np


def falling(x, a, k, c):
    return a * np.exp(-k * x) + c


def sleepy(x, a, pause=0.1):
    time.sleep(pause)
    return a * x


def deadly(x, a):
    os.kill(os.getpid(), signal.SIGKILL)


def stuck(x, a):
    time.sleep(3600)


def greedy(t, a):
    return np.ones(1 << 55)


def register(folder):
    """Install these models in a folder, and return a PYTHONPATH with which they are found."""
    package = folder / "test_models-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: test_models\nVersion: 1\n")
    lines = (
        f"{name} = {__name__}:{name}\n"
        for name in ("falling", "sleepy", "deadly", "stuck", "greedy")
    )
    (package / "entry_points.txt").write_text("[fitmill.models]\n" + "".join(lines))
    return os.pathsep.join([str(folder), str(Path(__file__).parent.parent)])
