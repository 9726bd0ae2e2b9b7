"""Forward selection of terms in many small regressions at once."""

from typing import NamedTuple

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.numerics.sweep_operator import INDEPENDENT, UNRESOLVED, crowding


class Selected(NamedTuple):
    coefficients: Array  # (regressions, terms), with zero for those left out.
    cost: Array  # rows × log(RSS), plus the terms' prices.


def selected(grams: Array, sizes: Array, rows: Array, fitted: Array, prices: Array) -> Selected:
    """Add the best term to each regression, for as long as that is worth its price.

    `grams` is (regressions, terms + 1, terms + 1), with the target last. It is of what is left
    after `fitted` other terms, and `sizes` is its diagonal from before them. Each added term
    gives a row of a Cholesky factor, so the matrices are never updated. `prices` are those of the
    terms, in rows × log(RSS).
    """
    count, terms = len(grams), grams.shape[1] - 1
    coefficients = np.zeros((count, terms))
    cost = np.zeros(count)
    live = np.arange(count)
    squares = np.einsum("rii->ri", grams).copy()
    with_target = grams[:, -1].copy()
    factor = np.empty((count, 0, terms + 1))
    chosen = np.empty((count, 0), int)
    while live.size:
        is_new = squares[:, :-1] > INDEPENDENT * sizes[live, :-1]
        gains = np.where(is_new, with_target[:, :-1] ** 2 / squares[:, :-1], 0)
        floor = UNRESOLVED * sizes[live, -1:] + 1e-300
        own_rows = rows[live, None]
        count_now = fitted[live, None] + chosen.shape[1]
        now = _cost(squares[:, -1:].clip(0) + floor, own_rows, count_now)[:, 0]
        after = _cost((squares[:, -1:] - gains).clip(0) + floor, own_rows, count_now + 1) + prices
        best = after.argmin(axis=1)
        goes_on = after.min(axis=1) < now
        ended = ~goes_on
        cost[live[ended]] = now[ended] + prices[chosen[ended]].sum(axis=1)
        triangle = np.take_along_axis(factor[ended], chosen[ended, None], axis=2)
        solved = np.linalg.solve(triangle, factor[ended, :, -1:])
        coefficients[live[ended, None], chosen[ended]] = solved[..., 0]
        live, best, factor = live[goes_on], best[goes_on], factor[goes_on]
        each = np.arange(len(live))
        row = grams[live, best] - np.einsum("rk,rkt->rt", factor[each, :, best], factor)
        row /= np.sqrt(row[each, best])[:, None]
        squares = squares[goes_on] - row**2
        with_target = with_target[goes_on] - row * row[:, -1:]
        factor = np.concatenate([factor, row[:, None]], axis=1)
        chosen = np.column_stack([chosen[goes_on], best])
    return Selected(coefficients, cost)


def _cost(rss: Array, rows: Array, count: Array) -> Array:
    return np.asarray(rows * np.log(rss) + crowding(rows, count))
