"""Wang's first speed-up: Gauss–Jordan elimination with full pivoting, on many systems at once.

A Gram array has shape (terms + 1, terms + 1, candidates), with the target as its last term.
"""

import numpy as np

from fitmill.numerics.arrays import Array

# A term with less than this share of its sum of squares outside the terms already taken is dropped.
DEPENDENT = 1e-11


def solve(gram: Array) -> Array:
    """Solve the normal equations. Returns (terms, candidates), with zero for dependent terms."""
    size = len(gram) - 1
    count = gram.shape[-1]
    squares = gram.diagonal()[:, :size].T
    scales = 1 / np.sqrt(np.where(squares > 0, squares, np.inf), order="C")
    system = np.multiply(gram[:size], scales[:, None], order="C")  # (terms, terms + 1, candidates)
    system[:, :size] *= scales
    diagonal = system.reshape(-1, count)[:: size + 2]  # A view: (terms, candidates).
    pending = np.sign(scales)  # Zero for a term that is taken, or is empty.
    solved = np.zeros((size, count), bool)
    update = np.empty_like(system)
    # Each candidate has its own pivot. Flat positions, with `take` and `put`, reach those far
    # faster than indexing by several arrays.
    candidates = np.arange(count)
    first_row = np.arange((size + 1) * count).reshape(size + 1, count)
    first_column = (size + 1) * count * np.arange(size)[:, None] + candidates
    for step in range(size):
        # On a Gram matrix the full pivot lies on the diagonal. Scaling has made it level at first.
        merit = diagonal * pending if step else pending
        offset = merit.argmax(axis=0) * count
        pivot = offset + candidates  # Its position in any array of (terms, candidates).
        usable = merit.take(pivot) > DEPENDENT
        row = system.take(first_row + offset * (size + 1))
        column = system.take(first_column + offset)
        pivots = column.take(pivot)
        row *= 1 / np.where(usable, pivots, np.inf)
        column.put(pivot, pivots - 1)  # So that the update leaves the pivot's row normalised.
        system -= np.multiply(column[:, None], row, out=update)
        pending.put(pivot, 0)
        solved.put(pivot[usable], True)
    return np.where(solved, system[:, size] * scales, 0)
