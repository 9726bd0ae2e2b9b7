"""Differential equations, beside CVODES with a multistart of SciPy's least squares."""

import json
import os
import statistics
from collections import Counter

import numpy as np
import pandas as pd

import fitmill
from benchmarks.cluster import scaling
from benchmarks.hard import verdict
from benchmarks.measure import SHARED, has_shared_data, report, timed
from benchmarks.ode_families import HELD_BACK, TUNED_ON
from benchmarks.ode_peer import multistart
from fitmill import FitJob
from fitmill.curvefit.ode import system

SEEDS = range(int(os.environ.get("SEEDS", 10)))
PEER_SEEDS = range(3)
CAP = 30  # Seconds, for the baseline.
NEAR = 1.001  # Times the best RSS.


def problems():
    return json.loads((SHARED / "odes" / "problems.json").read_text())


def fit_anew(data, formula, **options):
    """On one thread, with the model's compilation."""
    system.compiled.cache_clear()
    system._equations.cache_clear()
    return timed(lambda: fitmill.fit(data, formula, threads=1, **options))


def attempts(problem, **options):
    """The median time, and the seeds that reached the best RSS."""
    path = SHARED / "odes" / problem["file"]
    options |= problem["options"]
    runs = [fit_anew(path, problem["formula"], seed=seed, **options) for seed in SEEDS]
    solved = sum(fit.rss <= NEAR * problem["best_rss"] for _, fit in runs)
    return statistics.median(time for time, _ in runs), solved


def beside_baseline():
    ours, theirs, solved_unbounded = {}, {}, 0
    for problem in problems():
        name = problem["name"]
        ours[name], solved = attempts(problem, bounds=problem["box"])
        peer = [timed(lambda: multistart(problem, seed, NEAR, CAP)) for seed in PEER_SEEDS]  # noqa: B023
        theirs[name] = statistics.median(min(time, CAP) for time, _ in peer)
        note = f"{ours[name]:.2f} s; baseline {theirs[name]:.2f} s"
        note += f", solving {sum(is_solved for _, is_solved in peer)} of {len(peer)}"
        report(f"{name}: seeds solved in its box", solved, at_least=0.9 * len(SEEDS), note=note)
        time, solved = attempts(problem)
        report("  with no bounds", solved, note=f"{time:.2f} s")
        solved_unbounded += solved >= 0.9 * len(SEEDS)
    report("problems solved with no bounds", solved_unbounded, at_least=6)
    report(
        "pathway: time over the baseline's",
        ours.pop("pathway") / theirs.pop("pathway"),
        "x",
        at_most=1,
    )
    ratio = sum(ours.values()) / sum(theirs.values())
    report("the other seven, in sum", ratio, "x", at_most=1 / 3)


def tally(title, systems):
    """Solved means as good a fit as the true parameters give."""
    total, seconds = Counter(), 0
    for name, own in systems.items():
        found, times = Counter(), []
        for seed in SEEDS:
            data, options, rss = own.readings(np.random.default_rng(seed))
            time, fit = fit_anew(data, own.formula, seed=seed, **options)
            found[verdict(fit, rss)] += 1
            times.append(time)
        faults = [f"{count} {kind}" for kind, count in found.items() if kind != "solved"]
        print(
            f"    {name}, {statistics.median(times):.2f} s: {', '.join(faults) or 'solved'}",
            flush=True,
        )
        total += found
        seconds += sum(times)
    solved = total.total() - total["missed"] - total["silent"]
    note = f"of {total.total()}, in {seconds / total.total():.2f} s each"
    report(f"{len(systems)} systems {title}: solved", 100 * solved / total.total(), "%", note=note)
    report("  missed in silence", total["silent"], at_most=0)


def on_workers():
    """Pathway, with each experiment run eight times over."""
    [problem] = (own for own in problems() if own["name"] == "pathway")
    data = pd.read_csv(SHARED / "odes" / problem["file"])
    data = pd.concat(data.assign(trial=data["trial"] + 100 * copy) for copy in range(8))
    scaling(
        "pathway in 128 experiments", data, FitJob(formula=problem["formula"], **problem["options"])
    )


def run():
    first = TUNED_ON["draining tank"]
    data, options, _ = first.readings(np.random.default_rng(0))
    fitmill.fit(data, first.formula, **options)  # The integrator is compiled once, and cached.
    if has_shared_data():
        beside_baseline()
        on_workers()
    tally("tuned on", TUNED_ON)
    tally("held back", HELD_BACK)
