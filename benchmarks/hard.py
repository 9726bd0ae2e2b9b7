"""Hard curves drawn afresh, alone and in groups, against a descent from the truth."""

import os
import secrets
from collections import Counter

import numpy as np
from scipy.optimize import least_squares

import fitmill
from benchmarks.hard_families import HELD_BACK, TUNED
from benchmarks.measure import report, timed
from fitmill.formula.binding import bind_names
from fitmill.formula.nodes import column, parameter
from fitmill.formula.parser import parse_expression
from fitmill.formula.program import evaluate

ALONE, GROUPED = 30, 60  # Problems of each family.


def drawn(rng, ends, size=None):
    if isinstance(ends, list):
        return np.exp(rng.uniform(*np.log(ends), size))
    return rng.uniform(*ends, size)


def places(rng, family):
    """Even or uneven, by chance."""
    if rng.random() < 0.5:
        return np.sort(drawn(rng, family.span, family.rows))
    return (np.geomspace if isinstance(family.span, list) else np.linspace)(
        *family.span, family.rows
    )


def problem(rng, family, x, noise):
    """Readings for a random truth, and the RSS that a descent from it reaches."""
    names = {name: parameter(name) for name in family.ranges}
    node = bind_names(parse_expression(family.right), names)
    truth = np.array([drawn(rng, ends) for ends in family.ranges.values()])

    def curve(values):
        return evaluate(node, dict(zip(names.values(), values, strict=True)) | {column("x"): x})

    y = curve(truth) + rng.normal(0, noise * np.ptp(curve(truth)), len(x))
    descent = least_squares(
        lambda shares: np.nan_to_num(curve(truth * shares) - y, nan=1e9), np.ones(len(truth))
    )
    return y, 2 * descent.cost


def fits_alone(rng, family, count):
    for _ in range(count):
        x = places(rng, family)
        y, best = problem(rng, family, x, drawn(rng, list(family.noise)))
        seed = int(rng.integers(1000))
        yield fitmill.fit({"x": x, "y": y}, f"y = {family.right}", seed=seed, threads=1), best


def fits_grouped(rng, family, count):
    x, noise = places(rng, family), drawn(rng, list(family.noise))
    readings, bests = zip(*(problem(rng, family, x, noise) for _ in range(count)), strict=True)
    data = {
        "well": np.repeat(range(count), len(x)),
        "x": np.tile(x, count),
        "y": np.ravel(readings),
    }
    fits = fitmill.fit(data, f"y = {family.right}", by="well", threads=1)
    return zip(fits.values(), bests, strict=True)


def verdict(fit, best):
    """A rival excuses a miss only if it is the optimum that was missed."""
    ceiling = best * (1 + 1e-3)
    alarms = {notice.code for notice in fit.warnings} - {"rival_optima"}
    if fit.rss <= ceiling:
        return f"alarm {min(alarms)}" if alarms else "solved"
    is_told = alarms - {"uneven_scatter"} or any(rival.rss <= ceiling for rival in fit.rivals)
    return "missed" if is_told else "silent"


def tally(title, families, fits, count, seed):
    total = Counter()
    for number, (name, family) in enumerate(families.items()):
        rng = np.random.default_rng([seed, number])
        time, found = timed(lambda: Counter(verdict(*own) for own in fits(rng, family, count)))  # noqa: B023
        total += found
        if faults := [f"{own} {kind}" for kind, own in found.items() if kind != "solved"]:
            print(f"    {name}, {time / count * 1e3:.0f} ms: {', '.join(faults)}", flush=True)
    problems = total.total()
    solved = problems - total["missed"] - total["silent"]
    report(f"{title}: solved", 100 * solved / problems, "%", at_least=99, note=f"of {problems}")
    report("  missed in silence", 100 * total["silent"] / problems, "%", at_most=0.2)
    report("  solved, but with a warning", 100 * (1 - total["solved"] / solved), "%", at_most=1)


def run():
    seed = int(os.environ.get("SEED") or secrets.randbelow(10**6))
    print(f"  SEED={seed} draws these again.")
    with np.errstate(all="ignore"):
        for title, families in (("tuned on", TUNED), ("held back", HELD_BACK)):
            tally(f"{len(families)} families {title}, alone", families, fits_alone, ALONE, seed)
            tally("the same in groups", families, fits_grouped, GROUPED, seed)
