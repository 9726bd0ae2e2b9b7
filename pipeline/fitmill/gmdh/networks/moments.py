"""The normal equations of all pairs in a tile, as entries of a few matrix products.

The sums add over row blocks, and a candidate then costs one small solve whatever the row count.
"""

from dataclasses import dataclass

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable

# Powers of (u, v, y) in a neuron's terms, then in the target. Simpler neurons use the first few.
TERMS = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0), (2, 0, 0), (0, 2, 0), (0, 0, 1)]
_OF_PAIR = [(1, 1, 0), (2, 1, 0), (1, 2, 0), (2, 2, 0), (3, 1, 0), (1, 3, 0), (1, 1, 1)]
_OF_LEFT = [
    (1, 0, 0),
    (2, 0, 0),
    (3, 0, 0),
    (4, 0, 0),
    (1, 0, 1),
    (2, 0, 1),
    (0, 0, 0),
    (0, 0, 1),
    (0, 0, 2),
]
_OF_RIGHT = [(0, 1, 0), (0, 2, 0), (0, 3, 0), (0, 4, 0), (0, 1, 1), (0, 2, 1)]
# Which of those sums stands at each place of a neuron's Gram matrix.
_PATTERN = np.array(
    [[[*_OF_PAIR, *_OF_LEFT, *_OF_RIGHT].index(tuple(np.add(a, b))) for a in TERMS] for b in TERMS]
)
_PLACES = [np.argwhere(own == _PATTERN)[0].tolist() for own in np.unique(_PATTERN)]  # One of each.


@portable
@dataclass(frozen=True)
class Moments:
    """Sums over rows, in the orders listed above."""

    pair: Array  # (7, left, right)
    left: Array  # (9, left)
    right: Array  # (6, right)

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.pair + other.pair, self.left + other.left, self.right + other.right)

    def gram(self, left: Array, right: Array, terms: int) -> Array:
        """The Gram array of the pairs (left[c], right[c]), for neurons of so many terms."""
        pair = self.pair.reshape(len(self.pair), -1).take(left * self.pair.shape[2] + right, axis=1)
        sums = np.concatenate([pair, self.left.take(left, axis=1), self.right.take(right, axis=1)])
        return as_gram(sums, terms)


def as_gram(sums: Array, terms: int) -> Array:
    """From (sums, neurons) to (terms + 1, terms + 1, neurons)."""
    used = [*range(terms), -1]
    return sums.take(_PATTERN if terms == 6 else _PATTERN[np.ix_(used, used)], axis=0)


def sums_of_pairs(u: Array, v: Array, target: Array, roots: Array | None) -> Array:
    """The same sums for the pairs (u[c], v[c]) alone: (sums, pairs)."""
    one = np.ones(len(target)) if roots is None else roots
    weighted_u, weighted_v = (u, v) if roots is None else (u * roots, v * roots)
    columns = [one, weighted_u, weighted_v, weighted_u * v, weighted_u * u, weighted_v * v]
    columns.append(one * target)
    sums = np.empty((len(_PLACES), len(u)))
    for own, (first, second) in zip(sums, _PLACES, strict=True):
        own[:] = np.vecdot(columns[first], columns[second])
    return sums


def moments(left: Array, right: Array | None, target: Array, roots: Array | None) -> Moments:
    """Sum over a block's rows. `right` is None for pairs within `left`; `roots` are of weights.

    `left` and `right` are (inputs, rows), and are the u and the v of the pairs.
    """
    u = _Powers(left, target, roots)
    v = u if right is None else _Powers(right, target, roots)
    lefts = len(u.first)
    rights = len(v.first)
    # Unlike @, np.dot lets other threads run even when its result is small. It also halves the
    # work when its two factors are one array.
    low = np.dot(u.low, v.low.T)  # [1, y, u, u²] × [1, y, v, v²]
    pair = np.empty((len(_OF_PAIR), lefts, rights))
    by_powers = low[2:, 2:].reshape(2, lefts, 2, rights).transpose(2, 0, 1, 3)
    pair[:4] = by_powers.reshape(4, lefts, rights)  # uv, u²v, uv², u²v²
    scratch = u.second * left
    pair[4] = np.dot(scratch, v.first.T)  # u³v
    of_left = np.empty((len(_OF_LEFT), lefts))
    of_left[0:2], of_left[4:6] = low[2:, :2].T.reshape(2, 2, lefts)  # u, u²; uy, u²y
    of_left[6] = low[0, 0]  # 1
    of_left[7] = low[0, 1]  # y
    of_left[8] = low[1, 1]  # y²
    if right is None:
        pair[5] = pair[4].T  # uv³
        # Shifted to be positive, the target can be split between u and v, for that same saving.
        least = target.min()
        np.multiply(u.first, np.sqrt(target - least), out=scratch)
        pair[6] = np.dot(scratch, scratch.T) + least * pair[0]  # uvy
        of_left[2] = pair[1].diagonal()  # u³
        of_left[3] = pair[3].diagonal()  # u⁴
        return Moments(pair, of_left, of_left[: len(_OF_RIGHT)])
    pair[5] = np.dot(u.first, (v.second * right).T)  # uv³
    pair[6] = np.dot(np.multiply(u.first, target, out=scratch), v.first.T)  # uvy
    of_right = np.empty((len(_OF_RIGHT), rights))
    of_right[0:2], of_right[4:6] = low[:2, 2:].reshape(2, 2, rights)  # v, v²; vy, v²y
    of_left[2:4] = u.third_and_fourth()
    of_right[2:4] = v.third_and_fourth()
    return Moments(pair, of_left, of_right)


class _Powers:
    """`low` is [1, y, z, z²], each times the root of the weight: (2 + 2 × inputs, rows)."""

    def __init__(self, z: Array, target: Array, roots: Array | None) -> None:
        self.low = np.empty((2 + 2 * len(z), len(target)))
        self.first = self.low[2 : 2 + len(z)]
        self.second = self.low[2 + len(z) :]
        if roots is None:
            self.low[0] = 1
            self.low[1] = target
            self.first[:] = z
        else:
            self.low[0] = roots
            self.low[1] = roots * target
            np.multiply(z, roots, out=self.first)
        np.multiply(self.first, z, out=self.second)

    def third_and_fourth(self) -> tuple[Array, Array]:
        return np.vecdot(self.first, self.second), np.vecdot(self.second, self.second)
