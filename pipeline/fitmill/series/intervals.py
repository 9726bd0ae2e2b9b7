"""The 95% interval of a forecast."""

import numpy as np
from scipy.special import stdtrit

from fitmill.numerics.arrays import Array
from fitmill.series.backtest import Combination, Problem

_FEWEST_ERRORS = 6  # For a step's interval to be measured rather than extended.


def interval(problem: Problem, outcome: Combination) -> tuple[Array, Array]:
    """From the backtest's errors at each step, relative ones if the best forms are of logs."""
    weights = zip(problem.forms, outcome.weights, strict=True)
    logged = sum(weight for form, weight in weights if form.scale == "log")
    if logged > 0.5 and outcome.forecasts.min() > 0:
        lower, upper = _around(problem, np.log(outcome.forecasts), np.log(problem.actual))
        return np.exp(lower), np.exp(upper)
    return _around(problem, outcome.forecasts, problem.actual)


def _around(problem: Problem, forecasts: Array, actual: Array) -> tuple[Array, Array]:
    """Both arrays are (origins, horizon). The limits are for the last origin."""
    squares = (forecasts - actual) ** 2
    steps = np.arange(1, problem.horizon + 1)
    counts = np.isfinite(squares).sum(axis=0)
    # Errors far ahead overlap, so fewer of them are independent.
    independent = np.minimum(counts, 2 * (problem.origins[-1] - problem.origins[0]) / steps)
    # Beyond the last step that has enough errors, its deviation grows as a random walk's does.
    last_measured = max(1, int(np.sum(independent >= _FEWEST_ERRORS)))
    measured = np.minimum(steps, last_measured)
    deviations = np.sqrt(np.nansum(squares, axis=0) / counts)[measured - 1]
    multiple = stdtrit(independent[measured - 1].round(), 0.975)
    reach = multiple * np.maximum.accumulate(deviations) * np.sqrt(steps / measured)
    return forecasts[-1] - reach, forecasts[-1] + reach
