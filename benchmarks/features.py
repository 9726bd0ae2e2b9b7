"""Seconds for every feature, through Python, the command line, and two workers on the queue."""

import subprocess
import tempfile
from pathlib import Path

import polars as pl

import fitmill
from benchmarks import feature_tables as tables
from benchmarks.cluster import queued, workers
from benchmarks.measure import timed
from fitmill.kinds.registry import KINDS
from tests.odes import ORAL
from tests.servers import FITMILL

FORMULA = "y = c + a*logistic(x, m, r) + b*x"
CURVE = {"kind": "fit", "formula": FORMULA}
DISCOVER = {"kind": "discover", "target": "y"}
FORECAST = {"kind": "forecast", "target": "y", "horizon": 24}
EQUATIONS = {"kind": "fit", "formula": ORAL.replace("conc", "y")}
BINOMIAL = {"formula": "y = logistic(x, m, r)", "noise": "binomial", "trials": "20"}

# Each has its data, its job, and its usual number of rows. It is also run with ten times as many.
FEATURES = {
    "fit": (tables.curves, CURVE, 100_000),
    "fit, es": (tables.curves, CURVE | {"method": "es"}, 5_000),
    "fit, huber": (tables.curves, CURVE | {"loss": "huber"}, 50_000),
    "fit, profile": (tables.curves, CURVE | {"interval": "profile"}, 50_000),
    "fit, bootstrap": (tables.curves, CURVE | {"interval": "bootstrap"}, 2_000),
    "fit, derived": (tables.curves, CURVE | {"formula": f"{FORMULA}; x90 = m + 2.2/r"}, 50_000),
    "fit, poisson": (tables.counts, CURVE | {"noise": "poisson"}, 50_000),
    "fit, binomial": (tables.shares, CURVE | BINOMIAL, 50_000),
    "fit, proportional": (tables.relative, CURVE | {"noise": "proportional"}, 50_000),
    "fit, responses": (
        tables.two_responses,
        CURVE | {"formula": f"{FORMULA}; z = d*logistic(x, m, r)"},
        50_000,
    ),
    "fit, voigt": (tables.spectrum, CURVE | {"formula": "y = c + a*voigt(x, m, s, h)"}, 20_000),
    "fit, by": (tables.curves, CURVE | {"by": "g"}, 50_000),
    "fit, by, huber": (tables.curves, CURVE | {"by": "g", "loss": "huber"}, 10_000),
    "fit, by, poisson": (tables.counts, CURVE | {"by": "g", "noise": "poisson"}, 10_000),
    "fit, shared": (tables.curves, CURVE | {"by": "g", "shared": "r"}, 10_000),
    "equations": (tables.subjects, EQUATIONS | {"experiment": "g"}, 1_000),
    "equations, by": (tables.subjects, EQUATIONS | {"by": "g"}, 500),
    **{
        f"discover, {method}": (tables.table, DISCOVER | {"method": method}, 100_000)
        for method in ("auto", "mia", "ria", "combi", "multi")
    },
    "discover, a law": (tables.law, DISCOVER, 100_000),
    "discover, messy": (tables.messy, DISCOVER, 20_000),
    "forecast": (tables.series, FORECAST, 2_000),
    "forecast, inputs": (tables.promoted, FORECAST | {"inputs": "promo"}, 2_000),
    "forecast, by": (tables.shops, FORECAST | {"horizon": 12, "by": "g"}, 10_000),
}
PREDICTED = ("fit", "fit, by", "equations", "discover, auto")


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
    uses = {}
    if label in PREDICTED:
        uses["predict"] = lambda: result.predict(data), ["predict", run.id, path]
    if label in (*PREDICTED, "forecast, by"):
        uses["report"] = lambda: client.report(run), ["report", run.id, "-o", f"{path}.html"]
    if label == "fit":
        uses["solve"] = lambda: result.solve(data, "x"), ["predict", run.id, path, "--solve", "x"]
    if label == "fit, shared":
        apart = client.run(data, fitmill.FitJob(formula=FORMULA, by="g"))
        words = ["runs", "compare", run.id, apart.id]
        uses["compare"] = lambda: fitmill.compare(result, apart.result), words
    for name, (call, words) in uses.items():
        show(f"  {name}", rows, timed(call)[0], command(*words))


def run(*only):
    print(f"  {'':<20}{'rows':>10}{'Python':>10}{'command':>10}{'queue':>10}")
    with tempfile.TemporaryDirectory() as folder, workers(2) as (client, _):
        for label, (make, job, rows) in FEATURES.items():
            for size in (200, rows, 10 * rows) if label in (only or FEATURES) else ():
                measure(client, Path(folder) / "data.csv", label, make(size), job)
