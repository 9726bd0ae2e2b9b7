"""How often 95% intervals cover the truth, over 1,000 or more simulated data sets a model."""

import numpy as np

import fitmill
from benchmarks.measure import report

SETS = 1000
GROUPED_SETS = 4000  # Groups are quick, and more sets leave less to chance.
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
    "auto": {},
    "t": {"interval": "t"},
    "profile": {"interval": "profile"},
    "bootstrap": {"interval": "bootstrap", "resamples": 400},
    "huber": {"loss": "huber"},
}

TIMES = np.linspace(0, 20, 60)
DECAY = "y = a*exp(-k*x) + c; half_life = log(2)/k; area = a/k"
DECAY_TRUTH = {"a": 200, "k": 0.4, "c": 3, "half_life": np.log(2) / 0.4, "area": 500}
DECAYING = 200 * np.exp(-0.4 * TIMES) + 3
DOSES = np.repeat(np.geomspace(0.01, 10, 8), 3)
HILL = "y = b + (t - b)*hill(x, e, n)"


def covers(ends, truth):
    """An open end is NaN or infinite. A missing interval covers nothing."""
    ends = np.array([own or (np.inf, np.inf) for own in ends], float)
    return 100 * np.mean(~(ends[:, 0] > truth) & ~(ends[:, 1] < truth))


def report_shares(name, shares, least=93, most=97):
    report(f"{name}: least covered", min(shares), "%", at_least=least)
    report("  most covered", max(shares), "%", at_most=most)


def single_fits():
    for right, (x, curve, truth) in MODELS.items():
        noise = np.random.default_rng(0).normal(0, 0.1, (SETS, len(x)))
        for way, options in WAYS.items():
            fits = [
                fitmill.fit({"x": x, "y": curve(x) + each}, f"y = {right}", threads=1, **options)
                for each in noise
            ]
            shares = [
                covers([fit.parameters[name].interval for fit in fits], value)
                for name, value in truth.items()
            ]
            report_shares(f"{right}, {way}", shares)


def fitted(formula, x, options, **draws):
    """Each data set is a group. Each of `draws` gives a response's readings, given their shape."""
    data = {"set": np.repeat(range(GROUPED_SETS), len(x)), "x": np.tile(x, GROUPED_SETS)}
    data |= {name: draw((GROUPED_SETS, len(x))).ravel() for name, draw in draws.items()}
    return fitmill.fit(data, formula, by="set", **options)


def shares_of(fits, truth):
    every = [own["parameters"] | own["derived"] for own in fits.groups.values()]
    return [
        covers([own[name]["interval"] for own in every], value) for name, value in truth.items()
    ]


def hard_for_t(rng):
    fits = fitted(HILL, DOSES, {}, y=lambda size: rng.normal(100 * DOSES / (10 + DOSES), 3, size))
    report_shares("no top plateau", shares_of(fits, {"b": 0, "t": 100, "e": 10, "n": 1}), 92, 98)
    fits = fitted(DECAY, TIMES, {}, y=lambda size: rng.poisson(DECAYING, size))
    report_shares("unweighted counts", shares_of(fits, DECAY_TRUTH), 92, 98)


def noise_models(rng):
    """The derived quantities are among the intervals."""
    for name, noise, draw in (
        ("gaussian", "gaussian", lambda size: rng.normal(DECAYING, 15, size)),
        ("poisson", "poisson", lambda size: rng.poisson(DECAYING, size)),
        ("overdispersed", "poisson", lambda size: rng.negative_binomial(DECAYING / 2, 1 / 3, size)),
        ("proportional", "proportional", lambda size: rng.normal(DECAYING, DECAYING / 10, size)),
    ):
        fits = fitted(DECAY, TIMES, {"noise": noise}, y=draw)
        report_shares(f"a decay, its half-life and area, {name}", shares_of(fits, DECAY_TRUTH))
    shares = 1 / (1 + (0.5 / DOSES) ** 1.5)
    formula = "y = hill(x, e, n); ec90 = e*9^(1/n)"
    options = {"noise": "binomial", "trials": "10"}
    fits = fitted(formula, DOSES, options, y=lambda size: rng.binomial(10, shares, size))
    truth = {"e": 0.5, "n": 1.5, "ec90": 0.5 * 9 ** (1 / 1.5)}
    report_shares("an EC50 and EC90, binomial", shares_of(fits, truth))
    fits = fitted(
        f"{DECAY}; z = q*(1 - exp(-k*x))",
        TIMES[::4],
        {},
        y=lambda size: rng.normal(DECAYING[::4], 4, size),
        z=lambda size: rng.normal(1e-3 * (1 - np.exp(-0.4 * TIMES[::4])), 3e-5, size),
    )
    report_shares("two responses", shares_of(fits, DECAY_TRUTH | {"q": 1e-3}))


def inverse_predictions(rng):
    def curve(dose):
        return 5 + 100 * dose / (0.3 + dose)

    for noise, draw in (
        ("gaussian", lambda mean, size: rng.normal(mean, 2, size)),
        ("proportional", lambda mean, size: rng.normal(mean, mean / 30, size)),
        ("poisson", lambda mean, size: rng.poisson(5 * mean, size)),
    ):
        fits = fitted(HILL, DOSES, {"noise": noise}, y=lambda size: draw(curve(DOSES), size))  # noqa: B023
        shares = []
        for dose in (0.06, 0.3, 1):
            new = {"set": range(GROUPED_SETS), "y": draw(curve(dose), GROUPED_SETS)}
            _, lower, upper = fits.solve(new, "x")
            shares.append(100 * np.mean((lower <= dose) & (dose <= upper)))
        report_shares(f"inverse prediction at three doses, {noise}", shares)


def run():
    rng = np.random.default_rng(0)
    hard_for_t(rng)
    noise_models(rng)
    inverse_predictions(rng)
    single_fits()
