"""Whole processes on small files, against a script with pandas and lmfit."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import report, seconds
from tests.data import DECAY, decay, write_csv
from tests.servers import FITMILL

PEER = """
import sys, lmfit, numpy, pandas
table = pandas.read_csv(sys.argv[1])
model = lmfit.Model(lambda x, a, k, c: a * numpy.exp(-k * x) + c)
print(model.fit(table.y, x=table.x, a=3, k=1, c=1).fit_report())
"""


def run():
    with tempfile.TemporaryDirectory() as folder:
        data = write_csv(Path(folder) / "data.csv", decay())
        environment = os.environ | {"FITMILL_DATABASE_URL": f"sqlite:///{folder}/runs.db"}

        def timing(*command):
            return seconds(
                lambda: subprocess.run(command, env=environment, capture_output=True, check=True),
                11,
            )

        report("fitmill --help", timing(*FITMILL, "--help"), "s", at_most=0.2)
        ours, peer = timing(*FITMILL, "fit", data, DECAY), timing(sys.executable, "-c", PEER, data)
        report(
            "a small fit: time over pandas and lmfit's",
            ours / peer,
            "x",
            at_most=0.5,
            note=f"{ours:.2f} s",
        )
