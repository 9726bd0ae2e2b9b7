"""Fit a network's neurons again, layer by layer, with the pairs that its search chose."""

from dataclasses import replace

import numpy as np

from fitmill.gmdh.gauss_jordan import solve
from fitmill.gmdh.networks.boosting import readout_gram, solved_readout
from fitmill.gmdh.networks.network import Layer, Network, pooled
from fitmill.gmdh.networks.pairs import judge_by_fit
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.splits import Block
from fitmill.numerics.arrays import Array


def refitted(problem: Problem, network: Network) -> Network:
    blocks = [block for chunk in problem.split.chunks for block in chunk.blocks]
    terms = problem.settings.neuron_terms
    done = replace(network, layers=())
    for layer in network.layers:
        gram = np.asarray(sum(_neuron_grams(problem, done, layer, block) for block in blocks))
        coefficients = np.zeros_like(layer.coefficients)
        if layer.readout is None:
            coefficients[:, :terms] = solve(gram).T
            done += Layer(layer.pairs, coefficients, *problem.widened_limits())
        else:
            coefficients[:, :terms] = judge_by_fit(gram)[1].T
            layer = replace(layer, coefficients=coefficients)
            gram = np.asarray(sum(readout_gram(problem, done, layer, block) for block in blocks))
            done += replace(layer, readout=solved_readout(gram, done)[1])
    return done


def _neuron_grams(problem: Problem, network: Network, layer: Layer, block: Block) -> Array:
    """(terms + 1, terms + 1, neurons)"""
    signals = network.signals(problem, block)
    inputs = pooled(layer.pairs.T.ravel(), len(problem.features), problem.reader(block), signals)
    u, v = np.split(inputs, 2)
    target = problem.standard_target(block.rows)
    if layer.readout is not None and len(signals):
        target = target - signals[0]
    terms = problem.settings.neuron_terms
    roots = problem.root_weights(block.rows)
    columns = np.empty((7, len(target)))  # One neuron at a time stays in the cache.
    grams = np.empty((7, 7, len(u)))
    for neuron, pair in enumerate(zip(u, v, strict=True)):
        columns[0], columns[1], columns[2], columns[6] = 1, *pair, target
        np.multiply(*pair, out=columns[3])
        np.square(columns[1:3], out=columns[4:6])
        if roots is not None:
            columns *= roots
        grams[:6, :, neuron] = columns[:6] @ columns.T  # Not square, which BLAS does faster here.
    grams[6, :6] = grams[:6, 6]
    grams[6, 6] = columns[6] @ columns[6]
    used = [*range(terms), 6]
    return np.asarray(grams[np.ix_(used, used)])
