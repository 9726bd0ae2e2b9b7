"""Fit a network's neurons again, layer by layer, with the pairs that its search chose."""

from dataclasses import replace

import numpy as np

from fitmill.gmdh.gauss_jordan import solve
from fitmill.gmdh.networks.boosting import readout_gram, solved_readout
from fitmill.gmdh.networks.moments import as_gram, sums_of_pairs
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
        sums = sum(_neuron_sums(problem, done, layer, block) for block in blocks)
        gram = as_gram(np.asarray(sums), terms)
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


def _neuron_sums(problem: Problem, network: Network, layer: Layer, block: Block) -> Array:
    signals = network.signals(problem, block)
    inputs = pooled(layer.pairs.T.ravel(), len(problem.features), problem.reader(block), signals)
    u, v = inputs.reshape(2, len(layer.pairs), -1)
    target = problem.standard_target(block.rows)
    if layer.readout is not None and len(signals):
        target = target - signals[0]
    return sums_of_pairs(u, v, target, problem.root_weights(block.rows))
