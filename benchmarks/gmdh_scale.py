"""Time and memory of `discover` on long tables, with one thread."""

import resource

import numpy as np

import fitmill
from benchmarks.measure import in_fresh_process, report, seconds


def mia(rows):
    """The columns are slices of one row-major matrix, which costs the most memory."""
    rng = np.random.default_rng(0)
    x = rng.random((rows, 50))
    y = (
        10 * np.sin(np.pi * x[:, 0] * x[:, 1])
        + 20 * (x[:, 2] - 0.5) ** 2
        + 10 * x[:, 3]
        + 5 * x[:, 4]
    )
    columns = {f"x{index}": each for index, each in enumerate(x.T)} | {
        "y": y + rng.normal(size=rows)
    }
    time = seconds(lambda: fitmill.discover(columns, "y", method="mia", layers=6, threads=1), 3)
    return time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / (x.nbytes + y.nbytes)


def against_boosting():
    from sklearn.ensemble import HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    from benchmarks.gmdh_speed import as_columns, friedman

    x, y = friedman(100_000, 50)
    with threadpool_limits(1):
        peer = seconds(lambda: HistGradientBoostingRegressor(random_state=0).fit(x, y), 3)
    return seconds(lambda: fitmill.discover(as_columns(x, y), "y", threads=1), 3), peer


def run():
    (short, _), (long, memory) = (in_fresh_process(mia, rows) for rows in (500_000, 5_000_000))
    report("mia on 5,000,000 x 50: peak memory over the data's size", memory, "x", at_most=2.5)
    report(
        "  time over that of a tenth of the rows",
        long / short,
        "x",
        at_most=11,
        note=f"{long:.1f} s",
    )
    ours, peer = in_fresh_process(against_boosting)
    report(
        "auto on 100,000 x 50: time over gradient boosting's",
        ours / peer,
        "x",
        at_most=1.5,
        note=f"{ours:.2f} s",
    )
