"""Whether the residuals have a pattern, which shows that the curve misses something."""

from collections.abc import Iterator

import numpy as np

from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

# Standard deviations: if all rows scatter alike, and however they do. The second is far more
# cautious in a short table, where a smooth pattern could never reach 3.
_BEYOND_EVEN_CHANCE = 3
_BEYOND_ANY_CHANCE = 2.5
_LEAST_CORRELATION = 0.1  # In a long table, far less is beyond chance, but harms no interval.
_MOST_ORDERS = 6
_FOR_MANY_ORDERS = 0.5  # Further standard deviations, since each order is another chance.


def lacks_fit(problem: Problem, residuals: Array) -> Array:
    """For each member, whether neighbouring residuals agree far more often than by chance.

    Rows are neighbours if an input is the same, or next in order. The products of their
    residuals are summed, and held against those products' own size too, so that neither uneven
    scatter nor a wild value passes for a pattern.
    """
    rss = np.vecdot(residuals, residuals)
    residuals = residuals / np.sqrt(rss)[:, None]  # Their fourth powers must stay in range.
    orders = list(_orders(problem, residuals))
    allowance = _FOR_MANY_ORDERS if len(orders) > 1 else 0
    found = np.zeros(len(residuals), bool)
    for ordered, is_new in orders:
        agreement = _neighbour_products(ordered, is_new)
        squares = ordered**2
        even_squares = (squares > 0) / np.reshape(problem.counts, (-1, 1))
        limit = np.maximum(
            (_BEYOND_EVEN_CHANCE + allowance) * np.sqrt(_neighbour_products(even_squares, is_new)),
            (_BEYOND_ANY_CHANCE + allowance) * np.sqrt(_neighbour_products(squares, is_new)),
        )
        found |= (agreement > limit) & (agreement > _LEAST_CORRELATION)
    return np.asarray(found & problem.is_noisy(rss))


def serial_score(problem: Problem, residuals: Array) -> Array:
    """A quick, rough look: each row's correlation with the next, in standard errors."""
    agreement = np.vecdot(residuals[:, 1:], residuals[:, :-1])
    return np.asarray(agreement / np.vecdot(residuals, residuals) * np.sqrt(problem.counts))


def _orders(problem: Problem, residuals: Array) -> Iterator[tuple[Array, Array]]:
    """The residuals sorted with each input leading in turn, and where the inputs change."""
    inputs = [np.broadcast_to(own, residuals.shape) for own in problem.observations.inputs.values()]
    for turn in range(min(max(len(inputs), 1), _MOST_ORDERS)):
        keys = inputs[turn:] + inputs[:turn]
        ordered = residuals
        is_sorted = turn == 0 and problem.model.abilities.splits_rows
        if keys and not is_sorted:
            order = np.lexsort(keys[::-1])
            ordered, *keys = (np.take_along_axis(own, order, 1) for own in (residuals, *keys))
        is_new = np.zeros(residuals.shape, bool)
        is_new[:, 0] = True
        for own in keys:
            is_new[:, 1:] |= own[:, 1:] != own[:, :-1]
        yield ordered, is_new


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
