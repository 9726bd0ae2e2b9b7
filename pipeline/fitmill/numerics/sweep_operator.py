"""Stepwise regression on a Gram matrix whose last row is the target's.

See Goodnight, A Tutorial on the SWEEP Operator (American Statistician 33, 1979).
"""

from collections.abc import Iterable

import numpy as np

from fitmill.numerics.arrays import Array

INDEPENDENT = 1e-9  # The least share of a new term's squares that the chosen ones don't explain.
UNRESOLVED = 1e-13  # The share of a unit variance that sums can't resolve.


def crowding(rows: Array | int, terms: Array) -> Array:
    """What AICc adds for having few rows to each term."""
    return np.asarray(2 * terms * (terms + 1) / np.maximum(rows - terms - 2, 1e-9))


class Sweep:
    """A Gram matrix swept on the chosen terms, which shows what adding or dropping each does."""

    def __init__(self, gram: Array) -> None:
        self.sizes = np.diag(gram).copy()
        self.matrix = gram.copy()
        self.chosen = np.zeros(len(gram) - 1, bool)

    def is_new(self) -> Array:
        """Which terms would add something to the chosen ones."""
        return np.asarray(~self.chosen & (np.diag(self.matrix) > INDEPENDENT * self.sizes)[:-1])

    def toggled_rss(self) -> Array:
        """The RSS after adding each term or, if it is chosen, dropping it."""
        change = self.matrix[-1, :-1] ** 2 / np.diag(self.matrix)[:-1]
        return np.where(self.chosen | self.is_new(), self.matrix[-1, -1] - change, np.inf)

    def toggle(self, index: int) -> None:
        column = self.matrix[index].copy()
        pivot = self.matrix[index, index]
        self.matrix -= np.outer(column, column / pivot)
        self.matrix[index] = self.matrix[:, index] = column / abs(pivot)
        self.matrix[index, index] = -1 / pivot
        self.chosen[index] ^= True

    def include(self, terms: Iterable[int]) -> None:
        for index in terms:
            if self.is_new()[index]:
                self.toggle(index)

    def coefficients(self) -> Array:
        return np.where(self.chosen, self.matrix[-1, :-1], 0)

    def prune(self, rows: int, prices: Array, most: int) -> None:
        """Drop the term that is least worth its price, until only `most` are left."""
        for _ in range(int(self.chosen.sum()) - most):
            rss = np.maximum(self.toggled_rss(), 0) + UNRESOLVED * self.sizes[0]
            costs = np.where(self.chosen & (prices > 0), rows * np.log(rss) - prices, np.inf)
            self.toggle(int(costs.argmin()))

    def select(self, rows: int, prices: Array, most: int) -> float:
        """Add or drop a term at a time while the cost falls, and return the cost.

        That is rows × log(RSS) plus the terms' prices. A term that is free is never dropped.
        The first term must be the constant.
        """

        def costs(rss: Array, count: Array, paid: Array) -> Array:
            return np.asarray(
                rows * np.log(np.maximum(rss, 0) + UNRESOLVED * self.sizes[0])
                + paid
                + crowding(rows, count)
            )

        for _ in range(4 * most):
            count = self.chosen.sum()
            paid = prices[self.chosen].sum()
            sign = np.where(self.chosen, -1, 1)
            cost = float(costs(self.matrix[-1, -1], count, paid))
            options = costs(self.toggled_rss(), count + sign, paid + sign * prices)
            options[(prices == 0) | (count + sign > most)] = np.inf
            if not options.min() < cost - 1e-6:
                break
            self.toggle(int(options.argmin()))
        return cost
