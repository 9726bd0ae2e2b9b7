"""Whether the residuals of neighbouring rows agree, as they do where a model misses something."""

from collections.abc import Iterator, Sequence

import numpy as np

from fitmill.numerics.arrays import Array

# Standard deviations: if all rows scatter alike, and however they do. The second is far more
# cautious in a short table, where a smooth pattern could never reach 3.
_BEYOND_EVEN_CHANCE = 3
_BEYOND_ANY_CHANCE = 2.5
_LEAST_CORRELATION = 0.1  # In a long table, far less is beyond chance, but harms no interval.
_MOST_ORDERS = 6
_FOR_MANY_ORDERS = 0.5  # Further standard deviations, since each order is another chance.


def neighbours_agree(
    residuals: Array, inputs: Sequence[Array], counts: Array | int, is_sorted: bool = False
) -> Array:
    """For each member, whether neighbouring residuals agree far more often than by chance.

    Rows are neighbours if an input is the same, or next in order. The products of their
    residuals are summed, and held against those products' own size too, so that neither uneven
    scatter nor a wild value passes for a pattern. `counts` are each member's rows, and
    `is_sorted` says that they are in the order of the inputs already.
    """
    rss = np.vecdot(residuals, residuals)
    residuals = residuals / np.sqrt(rss)[:, None]  # Their fourth powers must stay in range.
    orders = list(_orders(residuals, inputs, is_sorted))
    allowance = _FOR_MANY_ORDERS if len(orders) > 1 else 0
    found = np.zeros(len(residuals), bool)
    for ordered, is_new in orders:
        agreement = _neighbour_products(ordered, is_new)
        squares = ordered**2
        even_squares = (squares > 0) / np.reshape(counts, (-1, 1))
        limit = np.maximum(
            (_BEYOND_EVEN_CHANCE + allowance) * np.sqrt(_neighbour_products(even_squares, is_new)),
            (_BEYOND_ANY_CHANCE + allowance) * np.sqrt(_neighbour_products(squares, is_new)),
        )
        found |= (agreement > limit) & (agreement > _LEAST_CORRELATION)
    return found


def _orders(
    residuals: Array, inputs: Sequence[Array], is_sorted: bool
) -> Iterator[tuple[Array, Array]]:
    """The residuals sorted with each input leading in turn, and where the inputs change."""
    inputs = [np.broadcast_to(own, residuals.shape) for own in inputs]
    for turn in range(min(max(len(inputs), 1), _MOST_ORDERS)):
        keys = inputs[turn:] + inputs[:turn]
        ordered = residuals
        if keys and not (is_sorted and turn == 0):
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
