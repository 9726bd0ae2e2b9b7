"""Quantities that follow from the parameters: their values, their slopes, and holding them."""

from dataclasses import replace

import numpy as np

from fitmill.curvefit.model.protocol import Model
from fitmill.curvefit.observations import IS_READING, Observations
from fitmill.curvefit.problem import Problem
from fitmill.formula.algebra import derivative
from fitmill.formula.nodes import Node
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array


def quantities(problem: Problem, values: Array) -> Array:
    """The parameters, and then what is derived from them: (candidates, quantities)."""
    return np.column_stack([values, *(_at(problem, node, values) for node in problem.derived)])


def gradients(problem: Problem, values: Array) -> Array:
    """Of every quantity: (candidates, quantities, parameters)."""
    count, size = values.shape
    found = np.zeros((count, size + len(problem.derived), size))
    found[:, :size] = np.eye(size)
    for row, node in enumerate(problem.derived, size):
        for index, parameter in enumerate(problem.model.parameters):
            found[:, row, index] = _at(problem, derivative(node, parameter), values)
    return found


def _at(problem: Problem, node: Node, values: Array) -> Array:
    known = dict(zip(problem.model.parameters, values.T, strict=True))
    return np.broadcast_to(evaluate(node, known), len(values))


def tethered(problem: Problem, model: Model, places: Array, root_weights: Array) -> Problem:
    """A batch in which one more row, heavily weighted, holds a quantity at each of some places."""

    def extended(readings: Array, last: Array) -> Array:
        return np.column_stack([np.broadcast_to(readings, (len(places), problem.rows)), last])

    inputs = {
        leaf: np.concatenate([own, own[..., -1:]], axis=-1)
        for leaf, own in problem.observations.inputs.items()
    }
    inputs[IS_READING] = np.append(np.ones(problem.rows), 0)
    observations = Observations(
        inputs, extended(problem.response, places), extended(np.sqrt(problem.weights), root_weights)
    )
    return replace(problem, model=model, observations=observations)
