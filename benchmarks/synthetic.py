"""Seeded curves of many kinds, with random truths."""

from functools import partial

import numpy as np

import fitmill
from benchmarks.measure import report, timed
from fitmill.formula.binding import bind_names
from fitmill.formula.nodes import column, number
from fitmill.formula.parser import parse_expression
from fitmill.formula.program import evaluate

EPOCH = 1.7e9
DOSES = np.repeat([0, *np.logspace(-10, -4, 11)], 3)


def span(low, high, rows):
    return lambda rng: np.sort(rng.uniform(low, high, rows))


def grid(low, high, rows):
    return lambda rng: np.linspace(low, high, rows)


def peaks(shape, count):
    formula = "c + " + " + ".join(f"a{n}*{shape}(x, m{n}, w{n})" for n in range(count))
    ranges = {"a": (1, 5), "m": (420, 680), "w": (4, 12)}
    return (
        formula,
        grid(400, 700, 400),
        {"c": (0, 1)} | {f"{name}{n}": ends for n in range(count) for name, ends in ranges.items()},
    )


PHASE = (-3, 3)
KINDS = {
    "three gaussians": peaks("gaussian", 3),
    "five lorentzians": peaks("lorentzian", 5),
    "peak on a slope": (
        "a*gaussian(x, m, w) + b*x + c",
        span(0, 1000, 3000),
        {"a": (2, 5), "m": (50, 950), "w": (1, 5), "b": (0, 0.003), "c": (0, 1)},
    ),
    "damped sine": (
        "a*exp(-k*x)*sin(w*x + p) + c",
        grid(0, 10, 500),
        {"a": (1, 3), "k": (0.1, 1), "w": (3, 100), "p": PHASE, "c": (-1, 1)},
    ),
    "two sines": (
        "a*sin(u*x + p) + b*sin(v*x + q)",
        span(0, 50, 300),
        {"a": (1, 3), "b": (0.5, 1), "u": (0.5, 9), "v": (0.5, 9), "p": PHASE, "q": PHASE},
    ),
    "long sine": (
        "a*sinusoid(x, t, p) + c",
        grid(0, 1e5, 100_000),
        {"a": (1, 2), "t": (5, 500), "p": PHASE, "c": (0, 1)},
    ),
    "tide by timestamp": (
        "c + a*cos(2*pi*(x - t0)/t)",
        span(EPOCH, EPOCH + 1e6, 400),
        {"c": (1, 2), "a": (1, 2), "t0": (EPOCH, EPOCH + 1e4), "t": (2e4, 9e4)},
    ),
    "phase by timestamp": (
        "c + a*sin(w*x + p)",
        grid(EPOCH, EPOCH + 3600, 300),
        {"c": (1, 2), "a": (1, 2), "w": (0.005, 0.1), "p": PHASE},
    ),
    "logistic by timestamp": (
        "a*logistic(x, m, r) + c",
        span(EPOCH, EPOCH + 1e5, 80),
        {"a": (1, 9), "m": (EPOCH + 2e4, EPOCH + 8e4), "r": (1e-4, 1e-3), "c": (0, 1)},
    ),
    "dose response": (
        "b + (t - b)*hill(x, e, n)",
        lambda rng: DOSES,
        {"b": (0, 10), "t": (90, 110), "e": (1e-8, 1e-6), "n": (0.6, 3)},
    ),
    "two lifetimes": (
        "a*decay(x, t) + b*decay(x, u) + c",
        grid(0, 2e-8, 300),
        {
            "a": (1e-12, 3e-12),
            "b": (1e-12, 3e-12),
            "t": (2e-10, 8e-10),
            "u": (3e-9, 8e-9),
            "c": (0, 1e-13),
        },
    ),
    "stretched decay": (
        "a*exp(-(x/t)**b) + c",
        grid(0, 100, 80),
        {"a": (1, 9), "t": (5, 40), "b": (0.4, 2.5), "c": (0, 1)},
    ),
    "arrhenius": ("a*arrhenius(x, e)", grid(300, 400, 12), {"a": (1e10, 1e13), "e": (5e4, 1e5)}),
    "gompertz by year": (
        "a*gompertz(x, m, r)",
        grid(1950, 2020, 70),
        {"a": (1e6, 1e7), "m": (1965, 2000), "r": (0.05, 0.3)},
    ),
    "two steps": (
        "c + a*step(x, u) + b*step(x, v)",
        grid(0, 100, 200),
        {"c": (0, 1), "a": (1, 2), "b": (-2, -1), "u": (10, 45), "v": (55, 90)},
    ),
    "long step": (
        "c + b*x + a*sign(x - u)",
        grid(0, 1, 50_000),
        {"c": (0, 1), "b": (0, 1), "a": (0.02, 0.1), "u": (0.1, 0.9)},
    ),
    "hinge": (
        "c + a*x + b*max(x - u, 0)",
        span(0, 10, 60),
        {"c": (0, 1), "a": (0, 1), "b": (1, 3), "u": (2, 8)},
    ),
    "delayed rise": (
        "c + where(x > u, a*(1 - exp(-(x - u)/t)), 0)",
        grid(0, 60, 150),
        {"c": (0, 1), "a": (2, 5), "u": (5, 30), "t": (2, 15)},
    ),
    "critical power": (
        "a*(t - x)**b",
        grid(200, 299, 50),
        {"a": (1, 3), "t": (299.5, 305), "b": (0.2, 0.6)},
    ),
    "resonance": (
        "a/sqrt((w**2 - x**2)**2 + (g*x)**2)",
        grid(100, 2000, 200),
        {"a": (1e5, 1e6), "w": (400, 1600), "g": (30, 200)},
    ),
    "planck": (
        "a/x**5/(exp(b/x) - 1)",
        grid(3e-7, 3e-6, 60),
        {"a": (1e-17, 1e-15), "b": (2e-6, 5e-6)},
    ),
    "substrate inhibition": (
        "v*x/(k + x + x**2/i)",
        lambda rng: np.logspace(-1, 3, 20),
        {"v": (5, 50), "k": (1, 10), "i": (50, 300)},
    ),
    "sinc": (
        "a*(sin(w*(x - m))/(w*(x - m)))**2 + c",
        grid(-10, 10, 200),
        {"a": (1, 5), "w": (0.7, 3), "m": (-4, 4), "c": (0, 1)},
    ),
    "chirp": (
        "a*sin(w*x + r*x**2)",
        grid(0, 10, 400),
        {"a": (1, 2), "w": (1, 5), "r": (0.05, 0.4)},
    ),
    "growth factor": (
        "a*b**x + c",
        grid(0, 300, 40),
        {"a": (1, 5), "b": (1.005, 1.02), "c": (0, 5)},
    ),
}


def sample(kind, seed):
    """Return a formula, its data with 3% noise, and the true parameters."""
    right, rows, ranges = KINDS[kind]
    rng = np.random.default_rng(seed)
    x, truth = rows(rng), {name: rng.uniform(*ends) for name, ends in ranges.items()}
    node = bind_names(
        parse_expression(right), {name: number(value) for name, value in truth.items()}
    )
    exact = evaluate(node, {column("x"): x})
    return f"y = {right}", {"x": x, "y": exact + rng.normal(0, 0.03 * np.ptp(exact), len(x))}, exact


def is_solved(fit, data, exact):
    """The optimum is below the truth's RSS; a wrong one hardly ever is."""
    return fit.rss <= np.sum((data["y"] - exact) ** 2)


def fit_all(cases):
    return [fitmill.fit(data, formula, threads=1) for formula, data, _ in cases]


def run():
    solved = silent = 0
    for kind in KINDS:
        cases = [sample(kind, seed) for seed in range(20)]
        time, fits = timed(partial(fit_all, cases))
        missed = [
            fit for fit, (_, *case) in zip(fits, cases, strict=True) if not is_solved(fit, *case)
        ]
        solved, silent = solved + 20 - len(missed), silent + sum(not fit.warnings for fit in missed)
        warned = sorted({notice.code for fit in fits for notice in fit.warnings})
        report(kind, 20 - len(missed), "/20", note=f"{time / 20 * 1e3:4.0f} ms  {' '.join(warned)}")
    report("solved", 100 * solved / 20 / len(KINDS), "%", note=f"{silent} missed with no warning")
