"""Laws that hold at twice the range, with defaults, beside Operon."""

import json
import os

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

import fitmill
from benchmarks.law_families import HELD_BACK, TUNED_ON
from benchmarks.laws_data import holds, readings
from benchmarks.measure import SHARED, has_shared_data, report, timed

SEED = int(os.environ.get("SEED", 2))  # Seeds 0 and 1 guided the search.
LONGEST = 400  # Characters.


def ours(inputs, y, wider):
    model = fitmill.discover(inputs | {"target": y}, "target", threads=1)
    return model.predict(wider), len(model.equation)


def operon(inputs, y, wider):
    """It has no limit on an equation's length."""
    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sqrt,square,exp,log,sin,cos,constant,variable",
        population_size=500,
        max_length=25,
        max_evaluations=200_000,
        optimizer_iterations=3,
        local_search_probability=0.3,
        objectives=["r2", "length"],
        model_selection_criterion="bayesian_information_criterion",
        n_threads=1,
        random_state=SEED,
    ).fit(np.array(list(inputs.values())).T, y)
    return model.predict(np.array(list(wider.values())).T), 0


def tally(method, laws, noise, idle=0):
    """The names of the laws that it missed, and its mean time."""
    missed, seconds = [], 0
    for name, (law, ranges) in laws.items():
        inputs, y, wider, truth = readings(law, ranges, noise, idle, SEED)
        time, (predicted, length) = timed(lambda: method(inputs, y, wider))  # noqa: B023
        seconds += time
        if not (length < LONGEST and holds(predicted, truth)):
            missed.append(name)
    return missed, seconds / len(laws)


def feynman():
    every = json.loads((SHARED / "laws.json").read_text())
    laws = {own["name"]: (own["law"], own["ranges"]) for own in every}
    for title, noise, target in (("exact", 0, 90), ("1% noise", 0.01, 82)):
        missed, time = tally(ours, laws, noise)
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
        note = f"{time:.2f} s; Operon {peer_time:.2f} s, holding on {len(laws) - len(missed)}"
        report("  time over Operon's", time / peer_time, "x", at_most=0.5, note=note)


def run():
    with np.errstate(all="ignore"):
        if has_shared_data():
            feynman()
        for title, laws in (("tuned on", TUNED_ON), ("held back", HELD_BACK)):
            for noise in (0, 0.01):
                missed, time = tally(ours, laws, noise)
                name = f"{len(laws)} other laws {title}, {noise:.0%} noise"
                note = f"{time:.2f} s; {', '.join(missed)}"
                report(name, len(laws) - len(missed), at_least=0.75 * len(laws), note=note)
        rng = np.random.default_rng(SEED)
        found = 0
        for rows, count in [(30, 3), (100, 1), (100, 10), (1000, 5), (1000, 30)] * 20:
            noise = {f"x{index}": rng.uniform(1, 5, rows) for index in range(count)}
            model = fitmill.discover(noise | {"y": rng.normal(10, 1, rows)}, "y", threads=1)
            found += model.law is not None
        report("laws found in 100 tables of pure noise", found, at_most=0)
