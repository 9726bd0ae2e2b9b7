"""Choose a piecewise model's terms, much as MARS does (Friedman, Annals of Statistics 19, 1991).

Each round multiplies the terms so far by every piece, in one matrix product. The products that best
match the residual then compete with the present terms, which may be dropped.
"""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fitmill.gmdh.piecewise.pieces import Piece, Term, pieces_of, term_values
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.top_k import smallest
from fitmill.numerics.arrays import Array, zeroed
from fitmill.numerics.sweep_operator import Sweep

_MOST_ROUNDS = 14
_MOST_PIECES = 3  # In a term.
_NEWCOMERS = 80
_MOST_FEATURES = 40  # That have pieces, besides categories.
_FEWEST_ROWS = 10  # On which a product is not zero. A lone piece, such as a category, needs fewer.
_FEWEST_ALONE = 4
_LEAST_LOGGED = 0.01  # Of a typical reading.
_PIECE_PRICE = 2.0
_GAIN = 2e-4  # For each row. A round that lowers the cost by less is the last.
_OWN = 1e-3  # A product with less of its squares outside its parent is much the same as that.
LENIENT_PRICE = 3.0  # Of a term, for models that will be averaged.


class Rows(NamedTuple):
    numbers: Array
    raw: Array  # (features, rows)
    target: Array  # Standardised.
    roots: Array  # Of the weights.

    @classmethod
    def of(cls, problem: Problem, numbers: Array, offset: float | None = None) -> Rows:
        """With an `offset`, the target is the log of itself plus that."""
        raw = problem.features.raw(numbers, range(len(problem.features)))
        roots = problem.root_weights(numbers)
        roots = np.ones(len(numbers)) if roots is None else roots
        return cls(numbers, raw, linked(problem, numbers, offset), roots)

    def gram(self, terms: list[Term]) -> Array:
        """With the target last."""
        columns = np.vstack([term_values(terms, self.raw), self.target]) * self.roots
        return np.asarray(columns @ columns.T)


def linked(problem: Problem, rows: Array, offset: float | None) -> Array:
    if offset is None:
        return problem.standard_target(rows)
    # A held-out row may be lower than any that chose the offset.
    least = _LEAST_LOGGED * float(np.median(problem.target[problem.features.sample_rows]) + offset)
    return np.asarray(np.log(np.maximum(problem.target[rows] + offset, least)))


def strict_price(problem: Problem, rows: Rows) -> float:
    """Of a term that is to be believed."""
    return math.log(len(rows.numbers)) + 2 * math.log(len(problem.features) + 1) + 2


def prices_of(terms: list[Term], price: float) -> Array:
    return np.array([price + _PIECE_PRICE * (len(term) - 1) if term else 0 for term in terms])


def grown(
    problem: Problem, rows: Rows, most: int, price: float, most_rounds: int = _MOST_ROUNDS
) -> list[Term]:
    """The first round has no products."""
    shelf = _Shelf.of(problem, rows)
    terms: list[Term] = [()]
    residual = (rows.target - np.average(rows.target, weights=rows.roots**2)) * rows.roots
    cost = math.inf
    count = len(rows.numbers)
    for turn in range(most_rounds):
        singles = [(piece,) for piece in shelf.plain]
        parents = [
            own for term in terms for own in (term, *combinations(term, max(len(term) - 1, 0)))
        ]
        parents = [
            own
            for own in dict.fromkeys([*parents, *singles * bool(turn)])
            if len(own) < _MOST_PIECES
        ]
        newcomers = shelf.best(problem, rows, parents, residual)
        pool = list(dict.fromkeys([*terms, *singles * (not turn), *newcomers]))
        columns = np.vstack([shelf.values_of(pool), rows.target]) * rows.roots
        sweep = Sweep(columns @ columns.T)
        sweep.include(range(len(terms)))
        before, cost = cost, sweep.select(count, prices_of(pool, price), most)
        residual = columns[-1] - sweep.coefficients() @ columns[:-1]
        terms = [pool[index] for index in np.flatnonzero(sweep.chosen).tolist()]
        if cost > before - max(price / 2, _GAIN * count):
            break
    return terms


@dataclass(frozen=True)
class _Shelf:
    """Every piece, with its values at a size of about 1."""

    pieces: list[Piece]
    values: dict[Piece, Array]
    single: Array  # The same as (pieces, rows), in single precision.
    squares: Array
    support: Array

    @classmethod
    def of(cls, problem: Problem, rows: Rows) -> _Shelf:
        features = problem.features
        pieces = [own for index in _promising(problem, rows) for own in pieces_of(features, index)]
        values = term_values([(own,) for own in pieces], rows.raw)
        values = zeroed(values / np.sqrt(np.mean(values**2, axis=1, keepdims=True)))
        single = values.astype(np.float32)
        by_piece = dict(zip(pieces, values, strict=True))
        return cls(pieces, by_piece, single, single**2, (single != 0).astype(np.float32))

    @property
    def plain(self) -> list[Piece]:
        return [own for own in self.pieces if not own.side]

    def values_of(self, terms: list[Term]) -> Array:
        values = np.ones((len(terms), self.single.shape[1]))
        for row, term in zip(values, terms, strict=True):
            for piece in term:
                row *= self.values[piece]
        return values

    def best(
        self, problem: Problem, rows: Rows, parents: list[Term], residual: Array
    ) -> list[Term]:
        """Products that match the residual, beyond what their parents alone do."""
        stems = (self.values_of(parents) * rows.roots).astype(np.float32)
        squares = stems * stems
        matches = stems * residual.astype(np.float32)
        sizes = squares @ self.squares.T
        overlaps = squares @ self.single.T
        means = overlaps / squares.sum(axis=1, keepdims=True)
        along = matches @ self.single.T - means * matches.sum(axis=1, keepdims=True)
        gains = zeroed(along**2 / ((1 + _OWN) * sizes - means * overlaps))
        fewest = np.array([[_FEWEST_ROWS if own else _FEWEST_ALONE] for own in parents])
        fewest = np.minimum(fewest, len(residual) / 8)
        gains[(stems != 0).astype(np.float32) @ self.support.T < fewest] = 0
        features = np.array([own.feature for own in self.pieces])
        for row, parent in zip(gains, parents, strict=True):
            for piece in parent:
                row[problem.features.is_level_of_same(features, piece.feature)] = 0
        if len(parents) > 1:  # Nearby knots match alike, so each parent offers one an input.
            firsts = np.flatnonzero(np.diff(features, prepend=-1))
            tops = np.maximum.reduceat(gains, firsts, axis=1)
            gains[gains < np.repeat(tops, np.diff([*firsts, len(features)]), axis=1)] = 0
        positions = [
            own for own in smallest(-gains.ravel(), _NEWCOMERS).tolist() if gains.flat[own] > 0
        ]
        pairs = (divmod(own, len(self.pieces)) for own in positions)
        return [tuple(sorted((*parents[parent], self.pieces[piece]))) for parent, piece in pairs]


def _promising(problem: Problem, rows: Rows) -> list[int]:
    """In a wide table, the features on which the target's mean or spread depends most."""
    count = len(problem.features)
    most = max(_MOST_FEATURES * 1000 // max(len(rows.numbers), 1000), _MOST_FEATURES // 2)
    is_level = np.array([own.dtype == bool for own in problem.features.columns])
    if count - is_level.sum() <= most:
        return list(range(count))
    inputs = problem.scaling.apply(rows.raw.copy(), np.arange(count)).clip(-3, 3)
    shapes = np.stack([inputs, np.abs(inputs)])
    shapes -= shapes.mean(axis=2, keepdims=True)
    centred = rows.target - rows.target.mean()
    targets = np.stack([centred / centred.std(), np.abs(centred) / np.abs(centred).std()])
    scores = zeroed(np.square(shapes @ targets.T).sum(axis=2) / np.vecdot(shapes, shapes)).sum(
        axis=0
    )
    return sorted(
        {*smallest(-scores * ~is_level, most).tolist(), *np.flatnonzero(is_level).tolist()}
    )
