"""NIST's certified problems, with no starts or bounds, on one thread."""

import json
import time
from itertools import permutations

import numpy as np
from scipy.optimize import differential_evolution

import fitmill
from benchmarks.measure import SHARED, has_shared_data, report, timed

SEEDS = range(20)
# What each formula can't absorb: ENSO has a period of 12, and Roszman1 a term with no coefficient.
FIXED_UNITS = {"ENSO": "x", "Roszman1": "y"}
# ENSO's two free cycles may come in either order; fitmill puts the shorter period first.
TERM_ORDERS = {"ENSO": (("b4", "b5", "b6"), ("b7", "b8", "b9"))}


def load(kind):
    for problem in json.loads((SHARED / "nist/problems.json").read_text()):
        if problem["kind"] == kind:
            table = np.genfromtxt(SHARED / f"nist/{problem['name']}.csv", delimiter=",", names=True)
            yield problem, {name: table[name].copy() for name in table.dtype.names}


def is_solved(problem, rss, scale=1):
    scale = 1 if problem["formula"].startswith("log") else scale
    return rss / scale**2 <= max(problem["rss"] * (1 + 1e-6), 1e-19)


def digits(problem, fit, ours, theirs):
    """The fewest correct digits of any parameter's value or standard error."""
    terms = TERM_ORDERS.get(problem["name"], ())

    def error(order):
        renamed = dict(zip(sum(terms, ()), sum(order, ()), strict=True))
        return max(
            abs((getattr(fit.parameters[renamed.get(name, name)], ours) or 0) / each[theirs] - 1)
            for name, each in problem["parameters"].items()
        )

    return -np.log10(min(map(error, permutations(terms))) + 1e-16)


def count_solved(problem, data, x_scale=1, y_scale=1, seeds=SEEDS, **options):
    fixed = FIXED_UNITS.get(problem["name"])
    x_scale, y_scale = 1 if fixed == "x" else x_scale, 1 if fixed == "y" else y_scale
    scaled = {name: values * (y_scale if name == "y" else x_scale) for name, values in data.items()}
    fits = [
        fitmill.fit(scaled, problem["formula"], seed=seed, threads=1, **options) for seed in seeds
    ]
    return sum(is_solved(problem, fit.rss, y_scale) for fit in fits), fits


def evolve(problem, data):
    """SciPy's differential evolution, given a box around the answer, for at most three seconds."""
    left, right = (
        compile(side.strip(), "formula", "eval") for side in problem["formula"].split("=")
    )
    names, deadline = vars(np) | data, time.perf_counter() + 3
    response = eval(left, names)

    def rss(population):
        values = dict(zip(problem["parameters"], population[..., None], strict=True))
        return np.nan_to_num(
            ((response - eval(right, names, values)) ** 2).sum(axis=-1), nan=np.inf, posinf=np.inf
        )

    box = [each["peer_box"] for each in problem["parameters"].values()]
    with np.errstate(all="ignore"):
        return differential_evolution(
            rss,
            box,
            vectorized=True,
            updating="deferred",
            tol=1e-9,
            rng=0,
            callback=lambda *_, **__: time.perf_counter() > deadline,
        ).fun


def report_solved(label, counts):
    report(f"solved, {label}", 100 * np.mean(counts) / len(SEEDS), "%", at_least=99)
    report("  on the worst problem", min(counts), "/20", at_least=18)


def run():
    if not has_shared_data():
        return
    problems = list(load("nonlinear"))
    ours, found = timed(lambda: [count_solved(*each) for each in problems])
    peer, lowest = timed(lambda: [evolve(*each) for each in problems])
    solved = sum(
        is_solved(problem, rss) for (problem, _), rss in zip(problems, lowest, strict=True)
    )
    note = f"{ours / len(SEEDS):.2f} s; it solves {solved} in {peer:.1f} s"
    report(
        "time for all 27, over differential_evolution's",
        ours / len(SEEDS) / peer,
        "x",
        at_most=1 / 3,
        note=note,
    )
    report_solved("as given", [count for count, _ in found])
    for scales in ((1e6, 1e6), (1e6, 1e-6), (1e-6, 1e6), (1e-6, 1e-6)):
        report_solved(
            "x * {:g}, y * {:g}".format(*scales),
            [count_solved(*each, *scales)[0] for each in problems],
        )
    values, errors = (
        {
            problem["name"]: min(digits(problem, fit, *keys) for fit in fits)
            for (problem, _), (_, fits) in zip(problems, found, strict=True)
        }
        for keys in (("value", "certified"), ("stderr", "certified_stderr"))
    )
    del errors["Lanczos1"]
    report(
        "digits of the worst parameter, on any seed",
        min(values.values()),
        at_least=7,
        note=min(values, key=values.get),
    )
    report("  median over the problems", np.median(list(values.values())), at_least=9)
    report(
        "digits of the worst standard error",
        min(errors.values()),
        at_least=5,
        note=min(errors, key=errors.get),
    )
    linear = {
        problem["name"]: digits(
            problem, fitmill.fit(data, problem["formula"]), "value", "certified"
        )
        for problem, data in load("linear")
    }
    report(
        "digits on the worst linear problem",
        min(linear.values()),
        at_least=7,
        note=min(linear, key=linear.get),
    )
