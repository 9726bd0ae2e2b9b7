"""The normal equations of all pairs in a tile, as entries of a few matrix products.

The sums add over row blocks, and a candidate then costs one small solve whatever the row count.
"""

from dataclasses import dataclass

import numpy as np

from fitmill.arrays import Array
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
_PATTERN = np.array(
    [[[*_OF_PAIR, *_OF_LEFT, *_OF_RIGHT].index(tuple(np.add(a, b))) for a in TERMS] for b in TERMS]
)


@portable
@dataclass(frozen=True)
class Moments:
    """Sums over rows, in the orders listed above."""

    pair: Array  # (7, left, right)
    left: Array  # (9, left)
    right: Array  # (6, right)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.pair + other.pair, self.left + other.left, self.right + other.right)

    def gram(self, left: Array, right: Array, terms: int) -> Array:
        """The Gram array of the pairs (left[c], right[c]), for neurons of so many terms."""
        sums = np.concatenate([self.pair[:, left, right], self.left[:, left], self.right[:, right]])
        used = [*range(terms), -1]
        return np.asarray(sums[_PATTERN if terms == 6 else _PATTERN[np.ix_(used, used)]])


def moments(left: Array, right: Array | None, target: Array, roots: Array | None) -> Moments:
    """Sum over a block's rows. `right` is None for pairs within `left`; `roots` are of weights."""
    u = _Powers(left, target, roots)
    v = u if right is None else _Powers(right, target, roots, with_target=False)
    rows, columns = len(left), len(v.first)
    low = u.low @ v.low.T  # NumPy halves the work when the two are one array.
    high = u.high @ v.first.T
    core = low[2:, 2:]
    pair = np.empty((7, rows, columns))
    pair[0], pair[1] = core[:rows, :columns], core[rows:, :columns]
    pair[2], pair[3] = core[:rows, columns:], core[rows:, columns:]
    pair[4], pair[6] = high[:rows], high[rows:]
    pair[5] = pair[4].T if right is None else u.first @ v.high.T
    own = np.empty((9, rows))
    own[[0, 1, 4, 5]] = low[2:, :2].T.reshape(4, rows)
    own[2:4] = pair[[1, 3]].diagonal(0, 1, 2) if right is None else u.third_and_fourth()
    own[6:] = low[[0, 0, 1], [0, 1, 1], None]
    if right is None:
        return Moments(pair, own, own[:6])
    other = np.empty((6, columns))
    other[[0, 1, 4, 5]] = low[:2, 2:].reshape(4, columns)
    other[2:4] = v.third_and_fourth()
    return Moments(pair, own, other)


class _Powers:
    """`low` is [1, y, z, z²] and `high` is [z³, yz], each times the root of the weight."""

    def __init__(
        self, z: Array, target: Array, roots: Array | None, with_target: bool = True
    ) -> None:
        count, rows = z.shape
        self.low, self.high = (
            np.empty((2 + 2 * count, rows)),
            np.empty(((1 + with_target) * count, rows)),
        )
        self.first, self.second = self.low[2 : 2 + count], self.low[2 + count :]
        if roots is None:
            self.low[0], self.low[1], self.first[:] = 1, target, z
        else:
            self.low[0], self.low[1] = roots, roots * target
            np.multiply(z, roots, out=self.first)
        np.multiply(self.first, z, out=self.second)
        np.multiply(self.second, z, out=self.high[:count])
        if with_target:
            np.multiply(self.first, target, out=self.high[count:])

    def third_and_fourth(self) -> tuple[Array, Array]:
        return np.vecdot(self.first, self.second), np.vecdot(self.second, self.second)
