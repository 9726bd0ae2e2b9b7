"""Seconds for every feature, through Python, the command line, and two workers on the queue."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import fitmill
from benchmarks.cluster import queued, workers
from benchmarks.measure import timed
from fitmill.kinds.registry import KINDS
from tests.data import friedman, seasonal
from tests.servers import FITMILL

CURVE = {"kind": "fit", "formula": "y = c + a*logistic(x, m, r) + b*x"}
DISCOVER = {"kind": "discover", "target": "y"}


def curves(rows):
    rng, x = (
        np.random.default_rng(0),
        np.tile(np.linspace(0, 10, 50), rows // 50) + np.arange(rows) // 50 / rows,
    )
    return {
        "g": np.arange(rows) // 50,
        "x": x,
        "y": 1 + 3 / (1 + np.exp(2 * (4 - x))) + 0.1 * x + rng.normal(0, 0.1, rows),
    }


def table(rows):
    return friedman(rows, 14)


def shops(rows):
    return {"g": np.arange(rows) // 50, "y": seasonal(rows)}


def series(rows):
    return {"y": seasonal(rows)}


# Each has its data, its job, and its usual number of rows. It is also run with ten times as many.
FEATURES = {
    "fit": (curves, CURVE, 100_000),
    "fit, es": (curves, CURVE | {"method": "es"}, 5_000),
    "fit, huber": (curves, CURVE | {"loss": "huber"}, 50_000),
    "fit, profile": (curves, CURVE | {"interval": "profile"}, 50_000),
    "fit, bootstrap": (curves, CURVE | {"interval": "bootstrap"}, 2_000),
    "fit, by": (curves, CURVE | {"by": "g"}, 50_000),
    "fit, by, huber": (curves, CURVE | {"by": "g", "loss": "huber"}, 1_000),
    "fit, shared": (curves, CURVE | {"by": "g", "shared": "r"}, 10_000),
    **{
        f"discover, {method}": (table, DISCOVER | {"method": method}, 100_000)
        for method in ("auto", "mia", "ria", "combi", "multi")
    },
    "forecast": (series, {"kind": "forecast", "target": "y", "horizon": 24}, 2_000),
    "forecast, by": (shops, {"kind": "forecast", "target": "y", "horizon": 12, "by": "g"}, 10_000),
}


def command(*words):
    return timed(
        lambda: subprocess.run([*FITMILL, *map(str, words)], capture_output=True, check=True)
    )[0]


def show(label, rows, *times):
    print(f"  {label:<20}{rows:>10,}" + "".join(f"{each:>10.3f}" for each in times), flush=True)


def measure(client, path, label, data, job):
    pl.DataFrame(data).write_csv(path)
    options, rows = {name: value for name, value in job.items() if name != "kind"}, len(data["y"])
    flags = [
        word
        for name, value in options.items()
        for word in ([value] if name == "formula" else [f"--{name}", value])
    ]
    local, result = timed(lambda: getattr(fitmill, job["kind"])(data, **options))
    on_queue, run = queued(client, data, KINDS[job["kind"]].job(**job))
    show(label, rows, local, command(job["kind"], path, *flags), on_queue)
    if label in ("fit", "fit, by", "discover, auto"):
        show(
            "  predict",
            rows,
            timed(lambda: result.predict(data))[0],
            command("predict", run.id, path),
        )
        show(
            "  report",
            rows,
            timed(lambda: client.report(run))[0],
            command("report", run.id, "-o", path.with_suffix(".html")),
        )


def run():
    print(f"  {'':<20}{'rows':>10}{'Python':>10}{'command':>10}{'queue':>10}")
    with tempfile.TemporaryDirectory() as folder, workers(2) as (client, _):
        for label, (make, job, rows) in FEATURES.items():
            for size in (200, rows, 10 * rows):
                measure(client, Path(folder) / "data.csv", label, make(size), job)
