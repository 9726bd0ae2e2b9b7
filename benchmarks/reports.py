"""The report of 10,000 groups, beside their fit."""

import tempfile

import fitmill
from benchmarks.measure import report, seconds
from tests.data import DECAY, wells


def run():
    data = fitmill.read(wells([40] * 10_000))
    with (
        tempfile.TemporaryDirectory() as folder,
        fitmill.Client(f"sqlite:///{folder}/runs.db") as client,
    ):
        job = fitmill.FitJob(formula=DECAY, by="well")
        run = client.run(data, job)
        size = len(client.report(run.id).encode())
        fitting = seconds(lambda: client.run(data, job), 3)
        drawing = seconds(lambda: client.report(run.id), 3)
    report("its time over the fit's", drawing / fitting, "x", at_most=2, note=f"{drawing:.2f} s")
    report("its size", size / 1e6, "MB", at_most=5)
