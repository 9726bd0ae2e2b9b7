"""What each part of the search adds: NIST's 27 nonlinear problems, five seeds each."""

from functools import partial

from benchmarks.measure import has_shared_data, report, timed
from benchmarks.nist import count_solved, load

VARIANTS = {
    "es, Gaussian mutation": {"method": "es", "mutation": "gaussian"},
    "es, Cauchy mutation": {"method": "es"},
    "auto": {},
}


def solved(options, boxed):
    total = 0
    for problem, data in load("nonlinear"):
        box = {name: each["peer_box"] for name, each in problem["parameters"].items()}
        total += count_solved(
            problem, data, seeds=range(5), bounds=box if boxed else {}, **options
        )[0]
    return total / 5


def run():
    if not has_shared_data():
        return
    for boxed in (True, False):
        for label, options in VARIANTS.items():
            time, count = timed(partial(solved, options, boxed))
            report(
                f"{label}, {'in a wide box' if boxed else 'no bounds'}",
                count,
                "/27",
                note=f"{time / 5:.1f} s",
            )
