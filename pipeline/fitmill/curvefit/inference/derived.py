"""Quantities that follow from the parameters: their values, their slopes, and holding them."""

from dataclasses import replace

import numpy as np

from fitmill.curvefit.model.formula import FormulaModel
from fitmill.curvefit.model.protocol import Model
from fitmill.curvefit.observations import Observations
from fitmill.curvefit.problem import Problem
from fitmill.formula.algebra import derivative
from fitmill.formula.nodes import Node, column, make
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

_IS_READING = column("\0is a reading")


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


def tether_model(problem: Problem, derived: Node) -> Model:
    """The model, with one more row on which it gives a derived quantity."""
    expression = make("where", _IS_READING, problem.model.structure.expression, derived)
    return FormulaModel(expression, is_weighted=True)


def tethered(problem: Problem, model: Model, places: Array, root_weights: Array) -> Problem:
    """A batch in which that row, heavily weighted, holds the quantity at each of some places."""

    def extended(readings: Array, last: Array) -> Array:
        return np.column_stack([np.broadcast_to(readings, (len(places), problem.rows)), last])

    inputs = {
        leaf: np.concatenate([own, own[..., -1:]], axis=-1)
        for leaf, own in problem.observations.inputs.items()
    }
    inputs[_IS_READING] = np.append(np.ones(problem.rows), 0)
    observations = Observations(
        inputs, extended(problem.response, places), extended(np.sqrt(problem.weights), root_weights)
    )
    return replace(problem, model=model, observations=observations)
