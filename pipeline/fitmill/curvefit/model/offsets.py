"""Exponentials of a column that is far from zero, such as exp(k*year).

The factor before one may have to be beyond the range of doubles. The same curve is easily fitted
with the column measured from nearby.
"""

from collections.abc import Mapping

import numpy as np

from fitmill.formula.algebra import derivative
from fitmill.formula.nodes import Node, fold, leaves, make, number, replace, terms
from fitmill.numerics.arrays import Array

_FAR = 3  # The column's least size, over its range.


def shifted(expression: Node, inputs: Mapping[Node, Array]) -> Node:
    """The expression with each such exponential about 1 at its column's start."""
    origins = {leaf: _origin(values) for leaf, values in inputs.items() if _is_far(values)}

    def rebuild(node: Node, args: list[Node]) -> Node:
        if not args:
            return node
        if node.op in ("exp", "**") and node.has_parameters:
            if args[0] in origins and node.op == "**":
                args[0] = make("/", args[0], origins[args[0]])
            else:
                args[-1] = _shifted_exponent(args[-1], origins)
        return make(node.op, *args)

    return fold(expression, rebuild)


def _shifted_exponent(exponent: Node, origins: Mapping[Node, Node]) -> Node:
    far = [leaf for leaf in leaves([exponent], "column") if leaf in origins]
    if not far or _has_own_origin(exponent):
        return exponent
    if any(derivative(exponent, leaf).has_data for leaf in far):
        return make("-", exponent, replace(exponent, origins))
    return replace(exponent, {leaf: make("-", leaf, origins[leaf]) for leaf in far})


def _has_own_origin(exponent: Node) -> bool:
    sums = (node for node in leaves([exponent], "+", "-") if node.has_data)
    return any(not term.has_data for node in sums for term, _ in terms(node))


def _is_far(values: Array) -> bool:
    return bool(0 < _FAR * np.ptp(values) < np.abs(values).min())


def _origin(values: Array) -> Node:
    """A round number just below the values."""
    digits = -int(np.floor(np.log10(np.ptp(values))))
    return number(round(np.floor(values.min() * 10.0**digits) / 10.0**digits, digits))
