"""What a formula's structure says about its parameters: positions, phases, poles and like terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitmill.formula.algebra import derivative
from fitmill.formula.nodes import ZERO, Node, factors, leaves, make, parameter, replace, terms, walk
from fitmill.formula.operations import COMPARISONS
from fitmill.numerics.arrays import Array

_CORNERED = ("abs", "min", "max", "clip", *COMPARISONS)
PERIODIC = ("sin", "cos", "tan")


class Position(NamedTuple):
    """A searched parameter that is subtracted from data, as in x − x0, or added if `sign` is −1."""

    place: int
    along: Node
    sign: int


@dataclass(frozen=True)
class Anatomy:
    expression: Node
    basis: Sequence[Node]
    offset: Node
    searched: Sequence[Node]

    @cached_property
    def _nodes(self) -> list[Node]:
        return walk(self.expression)

    @cached_property
    def terms(self) -> list[Node]:
        """The additive terms that have searched parameters."""
        every = [*self.basis, *(term for term, _ in terms(self.offset))]
        return [term for term in every if term.has_parameters]

    def indices(self, node: Node) -> list[int]:
        return [
            self.searched.index(each)
            for each in leaves([node], "parameter")
            if each in self.searched
        ]

    @cached_property
    def clusters(self) -> Array:
        """Masks of the searched parameters that belong together: those of each term."""
        masks = {
            tuple(each in self.indices(term) for each in range(len(self.searched))): None
            for term in self.terms
        }
        return np.array(list(masks), bool).reshape(len(masks), len(self.searched))

    @cached_property
    def angles(self) -> list[Node]:
        """The arguments of periodic functions that vary with both data and parameters."""
        every = (node.args[0] for node in self._nodes if node.op in PERIODIC)
        return list(dict.fromkeys(each for each in every if each.has_data and each.has_parameters))

    @cached_property
    def carriers(self) -> list[Node]:
        return list(dict.fromkeys(map(carrier_of, self.angles)))

    @cached_property
    def phases(self) -> dict[int, Node]:
        """The parameters that only shift an angle, each with the angle's slope by it."""
        found = {}
        for angle in self.angles:
            for index in self.indices(angle):
                slope = derivative(angle, self.searched[index])
                if not slope.has_data and index not in self.indices(slope):
                    found[index] = slope
        return found

    @cached_property
    def denominators(self) -> list[Node]:
        """What may cross zero to make a pole."""
        pending = [node.args[1] for node in self._nodes if node.op == "/"]
        pending += [make("cos", *node.args) for node in self._nodes if node.op == "tan"]
        pending += [
            base
            for base, power in (node.args for node in self._nodes if node.op == "**")
            if power.op != "number" or power.value < 0
        ]
        found = []
        while pending:
            for factor, _ in factors(pending.pop()):
                if factor.op in ("**", "abs"):
                    pending.append(factor.args[0])
                elif factor.has_data and factor.has_parameters:
                    found.append(factor)
        return list(dict.fromkeys(found))

    @cached_property
    def has_corners(self) -> bool:
        return any(node.op in _CORNERED and node.has_parameters for node in self._nodes)

    def positions(self, root: Node) -> list[Position]:
        found = []
        for node in walk(root):
            if node.op in ("+", "-", *COMPARISONS):
                for data, other in (node.args, node.args[::-1]):
                    if data.has_data and not data.has_parameters and other in self.searched:
                        found.append(
                            Position(self.searched.index(other), data, -1 if node.op == "+" else 1)
                        )
        return list(dict.fromkeys(found))

    @cached_property
    def jumps(self) -> list[Position]:
        """The positions of steps, which have no slope to follow."""
        switches = (node for node in self._nodes if node.op in ("sign", *COMPARISONS))
        every = dict.fromkeys(each for node in switches for each in self.positions(node))
        return [
            each for each in every if derivative(self.expression, self.searched[each.place]) is ZERO
        ]

    @cached_property
    def like_terms(self) -> list[Array]:
        """Sets of terms of one shape. Each has a row of parameters a term, its position first."""
        by_shape: dict[Node, dict[tuple[int, ...], None]] = defaultdict(dict)
        for term in self.terms:
            own = self.indices(term)
            shape = replace(
                term,
                {self.searched[index]: parameter(str(place)) for place, index in enumerate(own)},
            )
            first = [each.place for each in self.positions(term) if each.place not in self.phases]
            by_shape[shape][tuple(dict.fromkeys([*first, *own]))] = None
        found = {}
        for rows in by_shape.values():
            table = np.array(list(rows))
            table = table[:, (table != table[0]).any(axis=0)]  # Without what the terms share.
            if len(table) > 1 and len(np.unique(table)) == table.size:
                found[table.tobytes()] = table
        return list(found.values())

    @cached_property
    def spans(self) -> list[Node]:
        """Differences of two linear parameters, such as top − bottom."""
        pairs = (node for node in self._nodes if node.op == "-")
        return [
            node
            for node in pairs
            if all(arg.op == "parameter" and arg not in self.searched for arg in node.args)
        ]


def carrier_of(angle: Node) -> Node:
    """The data along which an angle turns."""
    return [node for node in walk(angle) if node.has_data and not node.has_parameters][-1]
