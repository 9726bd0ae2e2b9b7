"""The 95% interval of a forecast."""

import numpy as np
from scipy.special import stdtrit

from fitmill.numerics.arrays import Array
from fitmill.series.backtest import Combination, Problem

_FEWEST_ERRORS = 6  # For a step's interval to be measured rather than extended.


def interval(problem: Problem, outcome: Combination) -> tuple[Array, Array]:
    """From the backtest's errors at each step, relative ones if the best forms are of logs."""
    logged = sum(
        weight
        for form, weight in zip(problem.forms, outcome.weights, strict=True)
        if form.scale == "log"
    )
    relative = logged > 0.5 and outcome.forecasts.min() > 0
    forecasts, actual = (
        np.log(each) if relative else each for each in (outcome.forecasts, problem.actual)
    )
    squares, steps = (forecasts - actual) ** 2, np.arange(1, problem.horizon + 1)
    counts = np.isfinite(squares).sum(axis=0)
    # Errors far ahead overlap, so fewer of them are independent.
    independent = np.minimum(counts, 2 * (problem.origins[-1] - problem.origins[0]) / steps)
    measured = np.minimum(steps, max(1, int(np.sum(independent >= _FEWEST_ERRORS)))) - 1
    deviation = np.maximum.accumulate(np.sqrt(np.nansum(squares, axis=0) / counts)[measured])
    reach = (
        stdtrit(independent[measured].round(), 0.975) * deviation * np.sqrt(steps / (measured + 1))
    )
    lower, upper = forecasts[-1] - reach, forecasts[-1] + reach
    return (np.exp(lower), np.exp(upper)) if relative else (lower, upper)
