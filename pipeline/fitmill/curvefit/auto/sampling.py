"""The rows on which a long table is searched."""

import numpy as np

from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.protocol import generator

SAMPLE_ROWS = 600  # Enough to show the shape of a few dozen peaks or cycles.
BIN_ROWS = 8  # Residuals are summed in bins this long, the narrowest feature that is sought.
_FEATURES = 3  # The most that one sample is focused on,
_FEATURE_ROWS = 120  # and the rows that it adds for each.
_STANDOUT = 6.0  # Standard deviations; noise stays below this over millions of windows.


def is_sampled(problem: Problem) -> bool:
    return problem.rows > SAMPLE_ROWS and problem.model.abilities.splits_rows


def sampled(problem: Problem) -> Problem:
    """The problem on its seed's spread of rows, or whole if it is short."""
    rows = spread_sample(problem, generator(problem.seed))
    return problem if rows is None else problem.subset(rows)


def spread_sample(problem: Problem, rng: np.random.Generator) -> Array | None:
    """Rows from all along the table, with each column's extremes. None if the table is short."""
    if not is_sampled(problem):
        return None
    extremes = [
        find(values) for values in problem.known.values() for find in (np.argmin, np.argmax)
    ]
    return np.union1d(_jittered(rng, 0, problem.rows, SAMPLE_ROWS), extremes)


def focused_sample(problem: Problem, rng: np.random.Generator, sums: Array) -> Array | None:
    """Add rows around the runs of residuals that stand out. None if no run does.

    `sums` holds the sum of standardised residuals over each `BIN_ROWS` rows.
    """
    picks = []
    for _ in range(_FEATURES):
        score, start, stop = _strongest_run(sums)
        if not score > _STANDOUT:
            break
        width = stop - start  # Its flanks are taken too.
        start = max(0, start - width)
        stop = min(len(sums), stop + width)
        sums[start:stop] = 0
        end = min(stop * BIN_ROWS, problem.rows)
        picks.append(_jittered(rng, start * BIN_ROWS, end, _FEATURE_ROWS))
    spread = spread_sample(problem, rng)
    return np.unique(np.concatenate([spread, *picks])) if picks and spread is not None else None


def _strongest_run(sums: Array) -> tuple[float, int, int]:
    """Find the window, of any power-of-two width, whose residuals lean furthest one way."""
    totals = np.concatenate([[0], np.cumsum(sums)])
    runs = []
    for width in 1 << np.arange(len(sums).bit_length()):
        stride = max(1, width // 4)
        leaning = np.abs(totals[width::stride] - totals[:-width:stride])
        start = int(leaning.argmax() * stride)
        runs.append((float(leaning.max() / np.sqrt(width * BIN_ROWS)), start, start + int(width)))
    return max(runs)


def _jittered(rng: np.random.Generator, start: int, stop: int, count: int) -> Array:
    """One row at random from each of `count` stretches; even spacing would alias frequencies."""
    return (start + (np.arange(count) + rng.random(count)) * ((stop - start) / count)).astype(int)
