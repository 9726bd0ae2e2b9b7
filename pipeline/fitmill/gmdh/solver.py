"""Wang's first speed-up: Gauss–Jordan elimination with full pivoting, on many systems at once.

A Gram array has shape (terms + 1, terms + 1, candidates), with the target as its last term.
"""

import numpy as np

from fitmill.arrays import Array

# A term with less than this share of its sum of squares outside the terms already taken is dropped.
DEPENDENT = 1e-11


def solve(gram: Array) -> Array:
    """Solve the normal equations. Returns (terms, candidates), with zero for dependent terms."""
    size, count = len(gram) - 1, gram.shape[-1]
    system = gram[:size].copy()
    diagonal = system.reshape(-1, count)[:: size + 2]
    # Pivots are compared relative to each term's own size, and a taken term is given no weight.
    weight = 1 / np.where(diagonal > 0, diagonal, np.inf)
    solved = np.zeros((size, count), bool)
    update, everyone = np.empty_like(system), np.arange(count)
    for step in range(size):
        # On a Gram matrix the full pivot lies on the diagonal. At first, all are level.
        merit = diagonal * weight if step else np.sign(weight)
        pivot = merit.argmax(axis=0)
        usable = merit[pivot, everyone] > DEPENDENT
        row = system[pivot, :, everyone].T
        column = system[:, pivot, everyone]
        row = row * (1 / np.where(usable, column[pivot, everyone], np.inf))
        column[pivot, everyone] -= 1  # So that the update leaves the pivot's row normalised.
        system -= np.multiply(column[:, None], row, out=update)
        weight[pivot, everyone] = 0
        solved[pivot, everyone] |= usable
    return np.where(solved, system[:, size], 0)
