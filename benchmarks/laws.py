"""Laws that hold at twice the range, with defaults, beside Operon."""

import json
import os
import subprocess
import time

import numpy as np

import fitmill
from benchmarks.law_families import HELD_BACK, TUNED_ON
from benchmarks.laws_data import holds, readings
from benchmarks.measure import SHARED, has_shared_data, peer_command, report

SEED = int(os.environ.get("SEED", 2))  # Seeds 0 and 1 guided the search.
LONGEST = 400  # Characters.
OPERON = peer_command(".venv-peers", "operon_peer.py")


def ours(tables):
    """For each table, the seconds taken and the wider predictions, or None if it was too long."""
    for inputs, y, wider, _ in tables:
        started = time.perf_counter()
        model = fitmill.discover(inputs | {"target": y}, "target", threads=1)
        predicted = model.predict(wider)
        yield time.perf_counter() - started, predicted if len(model.equation) < LONGEST else None


def operon(tables):
    """It has no limit on an equation's length."""
    asked = [([*inputs.values()], y, [*wider.values()]) for inputs, y, wider, _ in tables]
    text = json.dumps([SEED, asked], default=np.ndarray.tolist)
    return json.loads(subprocess.check_output(OPERON, input=text, text=True))


def tally(method, laws, noise, idle=0):
    """The names of the laws that it missed, and its mean time."""
    tables = [readings(law, ranges, noise, idle, SEED) for law, ranges in laws.values()]
    seconds, predictions = zip(*method(tables), strict=True)
    missed = [
        name
        for name, predicted, (*_, truth) in zip(laws, predictions, tables, strict=True)
        if predicted is None or not holds(np.asarray(predicted), truth)
    ]
    return missed, np.mean(seconds)


def feynman():
    every = json.loads((SHARED / "laws.json").read_text())
    laws = {own["name"]: (own["law"], own["ranges"]) for own in every}
    for title, noise, target in (("exact", 0, 90), ("1% noise", 0.01, 82)):
        missed, seconds = tally(ours, laws, noise)
        held = len(laws) - len(missed)
        report(f"Feynman's 100, {title}", held, at_least=target, note=", ".join(missed))
        missed, idle_time = tally(ours, laws, noise, idle=5)
        report(
            "  with five idle inputs",
            len(laws) - len(missed),
            at_least=held - 5,
            note=f"{idle_time:.2f} s",
        )
        missed, peer_time = tally(operon, laws, noise)
        note = f"{seconds:.2f} s; Operon {peer_time:.2f} s, holding on {len(laws) - len(missed)}"
        report("  time over Operon's", seconds / peer_time, "x", at_most=0.5, note=note)


def run():
    with np.errstate(all="ignore"):
        if has_shared_data():
            feynman()
        for title, laws in (("tuned on", TUNED_ON), ("held back", HELD_BACK)):
            for noise in (0, 0.01):
                missed, seconds = tally(ours, laws, noise)
                name = f"{len(laws)} other laws {title}, {noise:.0%} noise"
                note = f"{seconds:.2f} s; {', '.join(missed)}"
                report(name, len(laws) - len(missed), at_least=0.75 * len(laws), note=note)
        rng = np.random.default_rng(SEED)
        found = 0
        for rows, count in [(30, 3), (100, 1), (100, 10), (1000, 5), (1000, 30)] * 20:
            noise = {f"x{index}": rng.uniform(1, 5, rows) for index in range(count)}
            model = fitmill.discover(noise | {"y": rng.normal(10, 1, rows)}, "y", threads=1)
            found += model.law is not None
        report("laws found in 100 tables of pure noise", found, at_most=0)
