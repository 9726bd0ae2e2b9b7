"""Whether the residuals have a pattern, which shows that the curve misses something."""

import numpy as np

from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

# Standard deviations: if all rows scatter alike, and however they do. The second is far more
# cautious in a short table, where a smooth pattern could never reach 3.
_BEYOND_EVEN_CHANCE = 3
_BEYOND_ANY_CHANCE = 2.5
_LEAST_CORRELATION = 0.1  # In a long table, far less is beyond chance, but harms no interval.
_UNSETTLED = 1e-12  # Of the response's squares. Exact data leaves a pattern where descent stopped.


def lacks_fit(problem: Problem, values: Array) -> Array:
    """For each member, whether neighbouring residuals agree far more often than by chance.

    Rows are neighbours if their inputs are the same, or next in order. The products of their
    residuals are summed, and held against those products' own size too, so that neither uneven
    scatter nor a wild value passes for a pattern.
    """
    residuals, is_new = _in_order(problem, problem.residuals(values))
    rss = np.vecdot(residuals, residuals)
    residuals = residuals / np.sqrt(rss)[:, None]  # Their fourth powers must stay in range.
    agreement = _neighbour_products(residuals, is_new)
    squares = residuals**2
    even_squares = (squares > 0) / np.reshape(problem.counts, (-1, 1))
    limit = np.maximum(
        _BEYOND_EVEN_CHANCE * np.sqrt(_neighbour_products(even_squares, is_new)),
        _BEYOND_ANY_CHANCE * np.sqrt(_neighbour_products(squares, is_new)),
    )
    is_noisy = rss > _UNSETTLED * problem.total_squares + problem.negligible(rss)
    return np.asarray(is_noisy & (agreement > limit) & (agreement > _LEAST_CORRELATION))


def _in_order(problem: Problem, residuals: Array) -> tuple[Array, Array]:
    """The residuals by their inputs, and a mask of the rows whose inputs differ from the last's."""
    inputs = [np.broadcast_to(own, residuals.shape) for own in problem.observations.inputs.values()]
    if inputs and not problem.model.abilities.splits_rows:  # Then the rows are in the file's order.
        order = np.lexsort(inputs[::-1])
        residuals, *inputs = (np.take_along_axis(own, order, 1) for own in (residuals, *inputs))
    is_new = np.zeros(residuals.shape, bool)
    is_new[:, 0] = True
    for own in inputs:
        is_new[:, 1:] |= own[:, 1:] != own[:, :-1]
    return residuals, is_new


def _neighbour_products(values: Array, is_new: Array) -> Array:
    """Each member's sum of products, over all pairs of neighbours."""
    if is_new.all():
        return np.asarray(np.vecdot(values[:, 1:], values[:, :-1]))
    members, rows = values.shape
    # Sum each set of replicates into one place, and leave the places that are over at zero.
    places = (np.cumsum(is_new, axis=1) - 1 + rows * np.arange(members)[:, None]).ravel()
    sums = np.bincount(places, values.ravel(), values.size).reshape(values.shape)
    within = (np.vecdot(sums, sums) - np.vecdot(values, values)) / 2
    return np.asarray(within + np.vecdot(sums[:, 1:], sums[:, :-1]))
