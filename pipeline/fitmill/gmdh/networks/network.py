"""Layers of two-input neurons, and their outputs on rows.

A layer reads from a pool: the inputs, numbered from zero, then the signals of the layer before.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from string import ascii_lowercase

import numpy as np

from fitmill.formula.nodes import ONE, Node, make, number, weighted_sum
from fitmill.gmdh.equation import Definitions, clipped
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.splits import Block
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable

_TWO = number(2)

Inputs = Callable[[Array], Array]  # Gives the standardised values of the inputs asked for.


@portable
@dataclass(frozen=True)
class Layer:
    """Its signals are its neurons' outputs, after the running prediction if it has a readout."""

    pairs: Array  # (neurons, 2)
    coefficients: Array  # (neurons, 6), of 1, u, v, uv, u² and v².
    low: float
    high: float
    # The new prediction, from 1, the signals before, and these neurons.
    readout: Array | None = None

    def outputs(self, input_count: int, inputs: Inputs, signals: Array) -> Array:
        both = pooled(self.pairs.T.ravel(), input_count, inputs, signals)
        u = both[: len(self.pairs)]
        v = both[len(self.pairs) :]
        constant, of_u, of_v, of_uv, of_uu, of_vv = self.coefficients.T[:, :, None]
        # In place, and with few arrays alive at once, so that they stay in the cache.
        total = u * of_uu
        total += of_u
        total *= u
        u *= of_uv
        u += of_v
        u *= v
        total += u
        v *= v
        v *= of_vv
        total += v
        total += constant
        return np.asarray(total.clip(self.low, self.high, out=total))

    def signals(self, problem: Problem, inputs: Inputs, before: Array) -> Array:
        """From the signals `before`, this layer's: (signals, rows)."""
        outputs = self.outputs(len(problem.features), inputs, before)
        if self.readout is None:
            return outputs
        prediction = self.readout[0] + self.readout[1:] @ np.vstack([before, outputs])
        return np.vstack([prediction.clip(*problem.limits), outputs])

    def write(
        self, problem: Problem, definitions: Definitions, before: list[Node], label: str
    ) -> list[Node]:
        """As `signals`, but with names for expressions in place of values."""

        def pooled_node(position: int) -> Node:
            if position < len(problem.features):
                return definitions.standardised(problem.scaling, position)
            return before[position - len(problem.features)]

        limits = number(self.low), number(self.high)
        outputs = []
        for index, pair in enumerate(self.pairs.tolist()):
            u, v = map(pooled_node, pair)
            terms = [ONE, u, v, make("*", u, v), make("**", u, _TWO), make("**", v, _TWO)]
            total = weighted_sum(self.coefficients[index].tolist(), terms)
            neuron = make("clip", total, *limits)
            outputs.append(definitions.define(f"n{label}_{index + 1}", neuron, is_neuron=True))
        if self.readout is None:
            return outputs
        total = weighted_sum(self.readout.tolist(), [ONE, *before, *outputs])
        return [definitions.define(f"p{label}", clipped(total, *problem.limits)), *outputs]


def pooled(which: Array, input_count: int, inputs: Inputs, signals: Array) -> Array:
    """A copy of the values at some positions in the pool: (positions, rows)."""
    positions = which.tolist()
    if min(positions) >= input_count:
        return signals.take(which - input_count, axis=0)
    if max(positions) < input_count:
        return inputs(which)
    is_signal = which >= input_count
    values = np.empty((len(which), signals.shape[1]))
    values[is_signal] = signals[which[is_signal] - input_count]
    values[~is_signal] = inputs(which[~is_signal])
    return values


@portable
@dataclass(frozen=True)
class Network:
    layers: tuple[Layer, ...] = ()
    checked_on: int | None = None  # In an ensemble, the fold that this member never fits.

    def __add__(self, layer: Layer) -> Network:
        return replace(self, layers=(*self.layers, layer))

    def signals(self, problem: Problem, block: Block) -> Array:
        """The last layer's signals on a block, from where the cache left off."""
        key = ("signals", self.checked_on, block.number)
        depth, signals = problem.cache.get(key) or (0, None)
        if signals is None or depth > len(self.layers):
            depth = 0
            signals = np.empty((0, len(block.rows)))
        for layer in self.layers[depth:]:
            signals = layer.signals(problem, problem.reader(block), signals)
        if depth < len(self.layers):
            problem.cache.put(key, len(self.layers), signals)
        return signals

    def predictions(self, problem: Problem, standardised: Array) -> Array:
        """The first signal of each layer, which is its prediction."""
        found = np.empty((len(self.layers), standardised.shape[1]))
        signals = found[:0]
        for row, layer in zip(found, self.layers, strict=True):
            signals = layer.signals(problem, standardised.__getitem__, signals)
            row[:] = signals[0]
        return found

    def pruned(self, input_count: int) -> Network:
        """Drop the neurons on which no layer's prediction depends. Not for use with readouts."""
        layers: list[Layer] = []
        needed = np.zeros(1, int)
        for depth in reversed(range(len(self.layers))):
            layer = self.layers[depth]
            pairs = layer.pairs[needed]
            coefficients = layer.coefficients[needed]
            is_signal = pairs >= input_count
            needed = np.array(sorted({0, *(pairs[is_signal] - input_count).tolist()}))
            pairs[is_signal] = input_count + np.searchsorted(needed, pairs[is_signal] - input_count)
            layers.append(Layer(pairs, coefficients, layer.low, layer.high))
        return Network(tuple(reversed(layers)))

    def write(self, problem: Problem, definitions: Definitions) -> list[Node]:
        """Define every neuron, and return the name of each layer's prediction."""
        member = "" if self.checked_on is None else ascii_lowercase[self.checked_on]
        signals: list[Node] = []
        predictions = []
        for depth, layer in enumerate(self.layers, 1):
            signals = layer.write(problem, definitions, signals, f"{member}{depth}")
            predictions.append(signals[0])
        return predictions
