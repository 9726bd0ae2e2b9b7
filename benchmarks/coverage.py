"""How often 95% intervals cover the truth, over 1,000 simulated data sets a model."""

import numpy as np

import fitmill
from benchmarks.measure import report

MODELS = {
    "a*exp(-k*x) + c": (
        np.linspace(0, 10, 20),
        lambda x: 3 * np.exp(-0.5 * x) + 1,
        {"a": 3, "k": 0.5, "c": 1},
    ),
    "michaelis_menten(x, v, k)": (
        np.geomspace(0.5, 50, 10),
        lambda x: 4 * x / (5 + x),
        {"v": 4, "k": 5},
    ),
    "a*gaussian(x, m, w)": (
        np.linspace(0, 10, 30),
        lambda x: 2 * np.exp(-((x - 4) ** 2) / 2),
        {"a": 2, "m": 4, "w": 1},
    ),
}
WAYS = {
    "t": {},
    "profile": {"interval": "profile"},
    "bootstrap": {"interval": "bootstrap", "resamples": 400},
    "huber": {"loss": "huber"},
}


def run():
    for right, (x, curve, truth) in MODELS.items():
        noise = np.random.default_rng(0).normal(0, 0.1, (1000, len(x)))
        for way, options in WAYS.items():
            fits = (
                fitmill.fit({"x": x, "y": curve(x) + each}, f"y = {right}", threads=1, **options)
                for each in noise
            )
            ends = np.array(
                [[fit.parameters[name].interval for name in truth] for fit in fits], float
            )
            wanted = list(truth.values())
            shares = 100 * np.mean(~(ends[..., 0] > wanted) & ~(ends[..., 1] < wanted), axis=0)
            report(f"{right}, {way}: least covered", shares.min(), "%", at_least=93)
            report("  most covered", shares.max(), "%", at_most=97)
