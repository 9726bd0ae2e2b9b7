"""Shards, threads and saving the state between rounds change no bit of a result."""

import numpy as np
import pytest

from fitmill import DiscoverJob, FitJob, ForecastJob
from fitmill.drivers.blas import steady_numerics
from fitmill.drivers.local import run_task
from fitmill.drivers.packing import shards
from fitmill.kinds.registry import prepare
from fitmill.search.codec import decode, encode
from fitmill.search.protocol import Stage
from fitmill.tables.sources import as_table
from tests.data import DECAY, decay, friedman, seasonal, wells
from tests.models import falling
from tests.odes import ORAL, doses

CASES = {
    "auto": (FitJob(formula=DECAY), decay()),
    "auto, long": (FitJob(formula="y = a*exp(-k*x) + b/(x + c)", weights="1 + x"), decay(150_000)),
    "es": (FitJob(formula=DECAY, method="es", generations=8), decay(5_000)),
    "sine, long": (
        FitJob(formula="y = a*sin(w*x + p) + b*step(x, m)"),
        {"x": range(5000), "y": seasonal(5000) % 7},
    ),
    "counts with a derived quantity": (
        FitJob(formula=f"{DECAY}; half_life = log(2)/k", noise="poisson"),
        {"x": decay()["x"], "y": (3 * decay()["y"]).round()},
    ),
    "two responses in groups": (
        FitJob(formula=f"{DECAY}; z = b*exp(-k*x)", by="g", shared="k"),
        decay() | {"z": decay(seed=1)["y"] - 1, "g": [0, 1] * 20},
    ),
    "profile": (FitJob(formula=DECAY, interval="profile"), decay()),
    "robust bootstrap": (FitJob(formula=DECAY, loss="cauchy", interval="bootstrap"), decay()),
    "groups": (FitJob(formula=DECAY, by="well"), wells([100] * 500 + [700])),
    "shared": (FitJob(formula=DECAY, by="well", shared="k"), wells([10, 11, 40, 41, 700])),
    "equations": (FitJob(formula=ORAL, experiment="dose", interval="profile"), doses()),
    "equations by es": (
        FitJob(formula=ORAL, experiment="dose", method="es", generations=3),
        doses(),
    ),
    "function": (FitJob(model=falling), decay()),
    "discover": (DiscoverJob(target="y", layers=6), friedman(6_000, 24)),
    "discover, in order": (
        DiscoverJob(target="y", layers=2),
        decay(300) | {"y": np.cumsum(decay(300, noise=9)["y"])},
    ),
    "law": (
        DiscoverJob(target="y", method="law"),
        {"x": [*np.linspace(0, 5, 99), 4000], "y": [*decay(99)["y"], 1], "z": [np.nan, *range(99)]},
    ),
    "mia": (DiscoverJob(target="y", method="mia", layers=4), friedman(60_000, 7)),
    "mia, wide": (DiscoverJob(target="y", method="mia", layers=2), friedman(200, 300)),
    "ria": (
        DiscoverJob(target="y", method="ria", criterion="kfold", weights="x1"),
        friedman(900, 7),
    ),
    "combi": (DiscoverJob(target="y", method="combi"), friedman(500, 14)),
    "multi": (DiscoverJob(target="y", method="multi", degree=2, layers=12), friedman(500, 14)),
    "forecast": (ForecastJob(target="y", horizon=5), {"y": seasonal(90)}),
    "forecast, by": (
        ForecastJob(target="y", horizon=2, by="s", inputs="x"),
        {
            "s": np.repeat(range(40), 22),
            "x": np.random.default_rng(0).random(880),
            "y": np.where(np.arange(880) % 22 < 20, seasonal(880), np.nan),
        },
    ),
    "forecast, no skill": (
        ForecastJob(target="y", horizon=5),
        {"y": np.random.default_rng(0).normal(size=40).cumsum()},
    ),
}


def run_in_pieces(task, rng):
    with steady_numerics():
        stage = task.begin()
        while isinstance(stage, Stage):
            saved = encode(stage)
            packed = shards(range(stage.plan(task.problem).units), int(rng.integers(1, 8)))
            parts = [encode(list(decode(saved).evaluate(task.problem, units))) for units in packed]
            outputs = [output for part in parts for output in decode(part)]
            stage = decode(saved).advance(task.problem, outputs).outcome
        task.conclude(decode(encode(stage)))  # As a worker may, before the store fails it.
        return task.conclude(decode(encode(stage)))


@pytest.mark.parametrize("name", CASES)
def test_same_bits(name):
    job, data = CASES[name]
    expected = run_task(prepare(job, as_table(data)), threads=1)
    assert run_task(prepare(job, as_table(data)), threads=3) == expected
    assert run_in_pieces(prepare(job, as_table(data)), np.random.default_rng(0)) == expected
