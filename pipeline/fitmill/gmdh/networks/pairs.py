"""One layer's search: a neuron is fitted to every pair of a tile, and the best are kept.

A narrow layer is summed by chunks of rows, then scored by slices of candidates. A wide one would
have sums too large to pass around, so each unit sums and scores one tile of pairs over all rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, product

import numpy as np

from fitmill.gmdh.criteria import judge, misfit
from fitmill.gmdh.gauss_jordan import solve
from fitmill.gmdh.networks.moments import Moments, moments
from fitmill.gmdh.networks.network import Network, pooled
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.splits import Chunk
from fitmill.gmdh.top_k import Ranking, best_of, best_overall
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts, part
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Stage, Step, UnitStage

_WIDEST_TILE = 256  # Its sums, a few megabytes a chunk, are the most worth passing around.
_SLICE = 2048  # Candidates solved together; more would leave the cache.
_SOLVE_WORK = 1000  # Of one candidate.
_RIDGE = 5.0  # In rows' worth of a standardised term.


@portable
@dataclass(frozen=True)
class Tile:
    """Positions in the pool. The pairs are left × right, or those within left if right is None."""

    left: Array
    right: Array | None

    @property
    def pairs(self) -> Array:
        """Positions in left and in right: (2, pairs)."""
        return _pairs(len(self.left), None if self.right is None else len(self.right))

    def split(self) -> list[Tile]:
        lefts = np.array_split(self.left, count_parts(len(self.left), _WIDEST_TILE))
        if self.right is None:
            return [
                Tile(a, None if a is b else b) for a, b in combinations_with_replacement(lefts, 2)
            ]
        rights = np.array_split(self.right, count_parts(len(self.right), _WIDEST_TILE))
        return [Tile(a, b) for a, b in product(lefts, rights)]


@lru_cache(maxsize=16)
def _pairs(left: int, right: int | None) -> Array:
    if right is not None:
        return np.indices((left, right)).reshape(2, -1)
    return np.array(np.triu_indices(left, 1 if left > 1 else 0))  # A lone input pairs with itself.


@portable
@dataclass(frozen=True)
class PairSearch:
    """Members of an ensemble fit what their prediction leaves, and never see their own fold."""

    network: Network
    tile: Tile
    keep: int

    def begin(self) -> Stage[Problem, Ranking]:
        widest = max(len(self.tile.left), 0 if self.tile.right is None else len(self.tile.right))
        return SumRows(self) if widest <= _WIDEST_TILE else ScoreTiles(self)

    def chunks(self, problem: Problem) -> list[Chunk]:
        return [chunk for chunk in problem.split.chunks if chunk.fold != self.network.checked_on]

    def work(self, problem: Problem) -> float:
        width = len(self.tile.left)
        pairs = width**2 / 2 if self.tile.right is None else width * len(self.tile.right)
        return problem.split.searched_rows * (pairs + 8 * width)

    def sums(self, problem: Problem, tile: Tile, chunk: Chunk) -> Moments:
        count = len(problem.features)
        total = None
        for block in chunk.blocks:
            signals = self.network.signals(problem, block)
            inputs = problem.reader(block)
            is_all_signals = len(tile.left) == len(signals) and tile.left[0] == count
            left = signals if is_all_signals else pooled(tile.left, count, inputs, signals)
            right = None if tile.right is None else pooled(tile.right, count, inputs, signals)
            target = problem.standard_target(block.rows)
            if self.network.checked_on is not None and len(signals):
                target -= signals[0]
            own = moments(left, right, target, problem.root_weights(block.rows))
            total = own if total is None else total + own
        assert total is not None
        return total

    def by_fold(self, problem: Problem, sums: Sequence[Moments]) -> list[Moments]:
        folds: dict[int, Moments] = {}
        for chunk, own in zip(self.chunks(problem), sums, strict=True):
            fold = chunk.fold if self.network.checked_on is None else 0
            folds[fold] = folds[fold] + own if fold in folds else own
        return list(folds.values())

    def score(self, problem: Problem, tile: Tile, folds: list[Moments], number: int) -> Ranking:
        left, right = tile.pairs[:, part(number, _SLICE)]
        terms = problem.settings.neuron_terms
        grams = np.array([fold.gram(left, right, terms) for fold in folds])
        if self.network.checked_on is None:
            scores, coefficients = judge(problem.settings.criterion, grams)
        else:
            scores, coefficients = judge_by_fit(grams[0])
        padded = np.zeros((6, len(left)))
        padded[:terms] = coefficients
        members = np.array(
            [tile.left[left], (tile.left if tile.right is None else tile.right)[right]]
        )
        return best_of(scores, members, padded, self.keep)


def judge_by_fit(gram: Array) -> tuple[Array, Array]:
    """Score by the fit itself, and scale each neuron's output to unit size for the readout."""
    shrunk = gram.copy()
    terms = np.arange(1, len(gram) - 1)
    shrunk[terms, terms] += _RIDGE
    coefficients = solve(shrunk)
    explained = np.einsum("ic,ijc,jc->c", coefficients, gram[:-1, :-1], coefficients) / gram[0, 0]
    return misfit(gram, coefficients) / gram[0, 0], coefficients / np.sqrt(explained + 1e-30)


def _slices(tile: Tile) -> int:
    return count_parts(tile.pairs.shape[1], _SLICE)


@portable
@dataclass(frozen=True)
class SumRows(UnitStage[Problem, Ranking]):
    search: PairSearch

    def plan(self, problem: Problem) -> Plan:
        return Plan(len(self.search.chunks(problem)), self.search.work(problem))

    def evaluate_unit(self, problem: Problem, unit: int) -> Moments:
        return self.search.sums(problem, self.search.tile, self.search.chunks(problem)[unit])

    def advance(self, problem: Problem, outputs: Sequence[Moments]) -> Step[Ranking]:
        return Step(ScoreSlices(self.search, self.search.by_fold(problem, outputs)))


@portable
@dataclass(frozen=True)
class ScoreSlices(UnitStage[Problem, Ranking]):
    search: PairSearch
    folds: list[Moments]

    def plan(self, problem: Problem) -> Plan:
        return Plan(_slices(self.search.tile), self.search.tile.pairs.shape[1] * _SOLVE_WORK)

    def evaluate_unit(self, problem: Problem, unit: int) -> Ranking:
        return self.search.score(problem, self.search.tile, self.folds, unit)

    def advance(self, problem: Problem, outputs: Sequence[Ranking]) -> Step[Ranking]:
        return Step(best_overall(outputs, self.search.keep))


@portable
@dataclass(frozen=True)
class ScoreTiles(UnitStage[Problem, Ranking]):
    search: PairSearch

    @cached_property
    def tiles(self) -> list[Tile]:
        return self.search.tile.split()

    def plan(self, problem: Problem) -> Plan:
        solving = len(self.tiles) * _WIDEST_TILE**2 * _SOLVE_WORK / 2
        return Plan(len(self.tiles), self.search.work(problem) + solving)

    def evaluate_unit(self, problem: Problem, unit: int) -> Ranking:
        search = self.search
        tile = self.tiles[unit]
        folds = search.by_fold(
            problem, [search.sums(problem, tile, chunk) for chunk in search.chunks(problem)]
        )
        return best_overall(
            [search.score(problem, tile, folds, number) for number in range(_slices(tile))],
            search.keep,
        )

    def advance(self, problem: Problem, outputs: Sequence[Ranking]) -> Step[Ranking]:
        return Step(best_overall(outputs, self.search.keep))
