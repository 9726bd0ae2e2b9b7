"""The networks of method `auto`, in which each layer fits what the layers before have left.

Inputs and the running prediction re-enter at every layer. A few pairs with no input in common
survive, bounded, and a ridge readout adds them to the prediction. A fold that the network never
fits says when to stop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.gmdh.criteria import misfit
from fitmill.gmdh.networks.network import Layer, Network
from fitmill.gmdh.networks.pairs import PairSearch, Tile
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.splits import Block
from fitmill.gmdh.top_k import Ranking
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Sequel, Stage, Step, UnitStage

_BOUND = 4.0  # On a neuron's output, in standard deviations.
_RIDGE = 12.0  # In rows' worth of a neuron.
_SHRINKAGE = 0.6  # The learning rate, as in Friedman's gradient boosting (Ann. Stat. 29, 2001).
_PATIENCE = 6  # Layers.
_WORTHWHILE = 1e-3  # The share of the checking error that a layer must remove to renew patience.
# Between searches of all pairs, only the inputs of the best few pairs compete.
_FULL_EVERY = 4
_SHORTLIST_PAIRS = 8


@portable
@dataclass(frozen=True)
class Growth:
    network: Network
    errors: list[float]  # On the checking fold, by layer.
    candidates: int
    shortlist: Array  # Of features.


def begin(problem: Problem, fold: int) -> Stage[Problem, Growth]:
    """Start a network that never fits `fold`."""
    return _next_layer(problem, Growth(Network((), fold), [], 0, np.empty(0, int)))


def _is_full(problem: Problem, growth: Growth) -> bool:
    is_narrow = len(problem.features) <= 2.5 * _SHORTLIST_PAIRS  # A shortlist would save little.
    return is_narrow or len(growth.errors) % _FULL_EVERY == 0


def _next_layer(problem: Problem, growth: Growth) -> Stage[Problem, Growth]:
    count = len(problem.features)
    layers = growth.network.layers
    signals = count + np.arange(len(layers[-1].pairs) + 1 if layers else 0)
    pool = np.concatenate(
        [np.arange(count) if _is_full(problem, growth) else growth.shortlist, signals]
    )
    # Each pair that is picked rules out fewer than 2 × pool others.
    keep = 2 * len(pool) * max(_SHORTLIST_PAIRS, problem.settings.keep)
    return AfterPairs(PairSearch(growth.network, Tile(pool, None), keep).begin(), growth)


@portable
@dataclass(frozen=True)
class AfterPairs(Sequel[Problem, Ranking, Growth]):
    growth: Growth

    def after(self, problem: Problem, result: Ranking) -> Step[Growth]:
        picks = _disjoint(result.members, max(_SHORTLIST_PAIRS, problem.settings.keep))
        growth = replace(self.growth, candidates=self.growth.candidates + result.evaluated)
        if _is_full(problem, growth):
            read = np.unique(result.members[picks])
            growth = replace(growth, shortlist=read[read < len(problem.features)])
        picks = picks[: problem.settings.keep]
        layer = Layer(result.members[picks], result.coefficients[picks], -_BOUND, _BOUND)
        return Step(ReadOut(growth, layer, result.evaluated))


def _disjoint(pairs: Array, count: int) -> list[int]:
    picks: list[int] = []
    used: set[int] = set()
    for index, pair in enumerate(pairs.tolist()):
        if used.isdisjoint(pair):
            picks.append(index)
            used.update(pair)
            if len(picks) == count:
                break
    return picks


def readout_gram(problem: Problem, network: Network, layer: Layer, block: Block) -> Array:
    signals = network.signals(problem, block)
    outputs = layer.outputs(len(problem.features), problem.reader(block), signals)
    target = problem.standard_target(block.rows)
    residual = target - signals[0] if len(signals) else target
    return problem.gram(np.vstack([np.ones_like(target), signals, outputs, residual]), block.rows)


def solved_readout(gram: Array, network: Network) -> tuple[Array, Array]:
    """The coefficients for the residual, and those for the new prediction."""
    ridge = np.diag([0] + [_RIDGE] * (len(gram) - 2))
    change = _SHRINKAGE * np.linalg.solve(gram[:-1, :-1] + ridge, gram[:-1, -1])
    readout = change.copy()
    readout[1] += bool(network.layers)
    return change, readout


@portable
@dataclass(frozen=True)
class ReadOut(UnitStage[Problem, Growth]):
    """Regress the residual on 1, the signals before, and the new neurons. A unit is a chunk."""

    growth: Growth
    layer: Layer
    evaluated: int

    def plan(self, problem: Problem) -> Plan:
        return Plan(
            len(problem.split.chunks), problem.split.searched_rows * 20 * len(self.layer.pairs)
        )

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        blocks = problem.split.chunks[unit].blocks
        return np.asarray(
            sum(readout_gram(problem, self.growth.network, self.layer, own) for own in blocks)
        )

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Growth]:
        network = self.growth.network
        is_checking = np.array([chunk.fold == network.checked_on for chunk in problem.split.chunks])
        grams = np.array(outputs)
        fitted = grams[~is_checking].sum(axis=0)
        checking = grams[is_checking].sum(axis=0)
        change, readout = solved_readout(fitted, network)
        error = float(misfit(checking[:, :, None], change[:, None])[0] / checking[0, 0])
        errors = [*self.growth.errors, error]
        growth = replace(
            self.growth, network=network + replace(self.layer, readout=readout), errors=errors
        )
        progress = Progress(min(errors) * problem.scale**2, np.nan, self.evaluated)
        stalled = min(errors) >= min(errors[:-_PATIENCE], default=np.inf) * (1 - _WORTHWHILE)
        if stalled or len(errors) == problem.settings.layers:
            depth = int(np.argmin(errors)) + 1
            network = replace(network, layers=growth.network.layers[:depth])
            return Step(replace(growth, network=network, errors=errors[:depth]), progress)
        return Step(_next_layer(problem, growth), progress)
