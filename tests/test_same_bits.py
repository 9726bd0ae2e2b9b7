"""Shards, threads and saving the state between rounds change no bit of a result."""

import numpy as np
import pytest

from fitmill import FitJob
from fitmill.drivers.local import run_task
from fitmill.drivers.numerics import steady_numerics
from fitmill.drivers.packing import shards
from fitmill.kinds import prepare
from fitmill.search.codec import decode, encode
from fitmill.search.protocol import Stage
from fitmill.tables.sources import as_table
from tests.data import DECAY, decay

CASES = {
    "auto": (FitJob(formula=DECAY), decay()),
    "auto, long": (FitJob(formula="y = a*exp(-k*x) + b/(x + c)", weights="1 + x"), decay(150_000)),
    "es": (FitJob(formula=DECAY, method="es", generations=8), decay(5_000)),
}


def run_in_pieces(task, rng):
    with steady_numerics():
        stage = task.begin()
        while isinstance(stage, Stage):
            saved = encode(stage)
            packed = shards(stage.plan(task.problem).units, int(rng.integers(1, 8)))
            parts = [encode(list(decode(saved).evaluate(task.problem, units))) for units in packed]
            outputs = [output for part in parts for output in decode(part)]
            stage = decode(saved).advance(task.problem, outputs).outcome
        return task.conclude(decode(encode(stage)))


@pytest.mark.parametrize("name", CASES)
def test_same_bits(name):
    job, data = CASES[name]
    expected = run_task(prepare(job, as_table(data)), threads=1)
    assert run_task(prepare(job, as_table(data)), threads=3) == expected
    assert run_in_pieces(prepare(job, as_table(data)), np.random.default_rng(0)) == expected


def test_saved_state_builds_only_known_classes():
    with pytest.raises(KeyError):
        decode(b'[{"Popen": ["true"]}, 0]\n')
