"""One generation of Gauss1's formula: 210 candidates on 100,000 rows."""

import statistics

import numpy as np

from benchmarks.measure import in_fresh_process, report, seconds

FORMULA = "y = b1*exp(-b2*x) + b3*exp(-(x - b4)**2/b5**2) + b6*exp(-(x - b7)**2/b8**2)"
TRUTH = np.array([98.78, 0.0105, 100.5, 67.48, 23.13, 71.99, 179.0, 18.39])


def gauss1(x, b1, b2, b3, b4, b5, b6, b7, b8):
    peaks = b3 * np.exp(-((x - b4) ** 2) / b5**2) + b6 * np.exp(-((x - b7) ** 2) / b8**2)
    return b1 * np.exp(-b2 * x) + peaks


def gauss1_data(rows):
    x = np.linspace(1, 250, rows)
    return {"x": x, "y": gauss1(x, *TRUTH) + np.random.default_rng(0).normal(0, 2.5, rows)}


def candidates():
    return TRUTH * np.random.default_rng(1).uniform(0.8, 1.2, (210, len(TRUTH)))


def plain_numpy(warm):
    if warm:  # Once glibc has freed a large block, it stops returning small ones to the system.
        np.ones(4_000_000)
    (x, y), population = gauss1_data(100_000).values(), candidates()

    def generation():
        return [np.sum((y - gauss1(x, *each)) ** 2) for each in population]

    return seconds(generation, 9), generation()


def ours(threads):
    from dataclasses import replace

    from fitmill import FitJob
    from fitmill.curvefit.es.operators import Population
    from fitmill.drivers.blas import steady_numerics
    from fitmill.drivers.evaluator import Evaluator
    from fitmill.drivers.packing import Pace
    from fitmill.kinds.registry import prepare
    from fitmill.tables.sources import as_table

    bounds = {f"b{index + 1}": (0, 200) for index in range(len(TRUTH))}
    task = prepare(
        FitJob(formula=FORMULA, method="es", bounds=bounds), as_table(gauss1_data(100_000))
    )
    with steady_numerics(), Evaluator(threads, Pace()) as evaluate:
        stage = replace(task.begin().inner, population=Population(candidates(), candidates()))

        def generation():
            return np.concatenate(evaluate(stage, task.problem))

        return seconds(generation, 9), generation()


def run():
    sides = [(plain_numpy, False), (plain_numpy, True), (ours, 1), (ours, 2)]
    trials = [[in_fresh_process(*side) for side in sides] for _ in range(5)]
    assert all(np.allclose(rss, trials[0][0][1], rtol=1e-10) for _, rss in trials[0])
    fresh, warm, one, two = (
        statistics.median(time for time, _ in each) for each in zip(*trials, strict=True)
    )
    report("fitmill, one thread", one * 1e3, "ms")
    report("rate against plain NumPy, fresh process", fresh / one, "x", at_least=2)
    report("rate against plain NumPy, warm allocator", warm / one, "x")
    report("two threads against one", one / two, "x", at_least=1.7)
