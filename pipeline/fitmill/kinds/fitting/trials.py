"""The ways to write a binomial model. It is always fitted as shares of the trials."""

import numpy as np

from fitmill.formula.nodes import Node, factors, terms
from fitmill.numerics.arrays import Array


def is_expected_count(model: Node, trials: Node) -> bool:
    """Whether a right side is the trials times a probability, rather than the probability."""
    return all((trials, 1) in factors(term) for term, _ in terms(model))


def are_counts(measured: Node, readings: Array, trials: Node) -> bool:
    """Whether a left side counts successes, rather than giving their share."""
    if (trials, -1) in factors(measured):
        return False
    return not np.any((readings > 0) & (readings < 1)) or bool(np.median(readings) > 1)
