"""What a formula's structure says about its parameters: positions, phases, poles and like terms.

An index here is a position among the nonlinear parameters.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitmill.formula.algebra import derivative, rounding_error
from fitmill.formula.nodes import ZERO, Node, factors, leaves, make, parameter, replace, terms, walk
from fitmill.formula.operations import COMPARISONS
from fitmill.formula.parity import is_even
from fitmill.numerics.arrays import Array

_CORNERED = ("abs", "min", "max", "clip", *COMPARISONS)
PERIODIC = ("sin", "cos", "tan")


class Position(NamedTuple):
    """A parameter that is subtracted from data, as in x − x0, or added if `sign` is −1."""

    place: int  # The parameter's index.
    along: Node
    sign: int


@dataclass(frozen=True)
class Structure:
    expression: Node
    basis: Sequence[Node]
    offset: Node
    nonlinear: Sequence[Node]
    inner: Sequence[Node] = ()  # Other expressions that the model's values come from.

    @classmethod
    def unknown(cls, parameters: Sequence[Node], inner: Sequence[Node] = ()) -> Structure:
        """For a model that can't be looked into: it shows no terms, angles, poles or steps."""
        return cls(ZERO, [], ZERO, parameters, inner)

    @cached_property
    def _nodes(self) -> list[Node]:
        return walk(self.expression)

    @cached_property
    def terms(self) -> list[Node]:
        """The additive terms that have nonlinear parameters."""
        every = [*self.basis, *(term for term, _ in terms(self.offset))]
        return [term for term in every if term.has_parameters]

    def indices(self, node: Node) -> list[int]:
        found = leaves([node], "parameter")
        return [self.nonlinear.index(leaf) for leaf in found if leaf in self.nonlinear]

    @cached_property
    def term_masks(self) -> Array:
        """Which parameters each term has, without repeats: (terms, nonlinear parameters)."""
        size = len(self.nonlinear)
        masks = dict.fromkeys(
            tuple(index in own for index in range(size)) for own in map(self.indices, self.terms)
        )
        return np.array(list(masks), bool).reshape(len(masks), size)

    @cached_property
    def angles(self) -> list[Node]:
        """The arguments of periodic functions that vary with both data and parameters."""
        every = dict.fromkeys(node.args[0] for node in self._nodes if node.op in PERIODIC)
        return [angle for angle in every if angle.has_data and angle.has_parameters]

    @cached_property
    def folded_angles(self) -> set[Node]:
        """Those of sines that are squared or rectified, and so repeat twice in a turn."""
        folds = (node.args[0] for node in self._nodes if node.op in ("**", "abs"))
        return {wave.args[0] for fold in folds for wave, _ in factors(fold) if wave.op in PERIODIC}

    @cached_property
    def time_axes(self) -> list[Node]:
        return list(dict.fromkeys(map(time_axis, self.angles)))

    @cached_property
    def phases(self) -> dict[int, Node]:
        """The parameters that only shift an angle, each with the angle's slope by it."""
        found = {}
        for angle in self.angles:
            for index in self.indices(angle):
                slope = derivative(angle, self.nonlinear[index])
                if not slope.has_data and index not in self.indices(slope):
                    found[index] = slope
        return found

    @cached_property
    def anchored_phases(self) -> list[int]:
        """Phases with another part to play, as a centre of both fringes and their envelope."""
        without_angles = replace(self.expression, dict.fromkeys(self.angles, ZERO))
        return [index for index in self.indices(without_angles) if index in self.phases]

    @cached_property
    def frequencies(self) -> list[int]:
        """The parameters that set how fast an angle turns, whether as rates or as periods."""
        within = {
            index
            for angle in self.angles
            for index in self.indices(angle)
            if not oscillates(derivative(angle, self.nonlinear[index]))  # As a modulation's depth.
        }
        return sorted(within.difference(self.phases))

    @cached_property
    def multipliers(self) -> Array:
        """A mask of the parameters that act through their logarithm, as A in 1 + A*exp(-k*x).

        They are factors beside an exponential that is being fitted, or in its base.
        """
        found: set[Node] = set()
        for node in self._nodes:
            if node.op == "**" and node.args[1].has_parameters:
                found.update(factor for factor, _ in factors(node.args[0]))
            elif node.op in ("*", "/"):
                own = [factor for factor, _ in factors(node)]
                if any(f.op in ("exp", "**") and f.args[-1].has_parameters for f in own):
                    found.update(own)
        added = {arg for node in self._nodes if node.op in ("+", "-") for arg in node.args}
        return np.array([leaf in found - added for leaf in self.nonlinear], bool)

    @cached_property
    def even(self) -> Array:
        """A mask of the parameters whose sign makes no difference, as s in exp(-(x/s)**2)."""
        used = leaves([self.expression], "parameter")
        return np.array(
            [leaf in used and is_even(self.expression, leaf) for leaf in self.nonlinear], bool
        )

    @cached_property
    def signed(self) -> list[int]:
        """The parameters whose sign has a meaning, unlike a position's or a phase's."""
        unsigned = {*self.phases, *(position.place for position in self.positions(self.expression))}
        return [index for index in range(len(self.nonlinear)) if index not in unsigned]

    @cached_property
    def denominators(self) -> list[Node]:
        """What may cross zero to make a pole."""
        pending = [node.args[1] for node in self._nodes if node.op == "/"]
        pending += [make("cos", *node.args) for node in self._nodes if node.op == "tan"]
        powers = (node.args for node in self._nodes if node.op == "**")
        pending += [base for base, power in powers if power.op != "number" or power.value < 0]
        found = []
        while pending:
            for factor, _ in factors(pending.pop()):
                if factor.op in ("**", "abs"):
                    pending.append(factor.args[0])
                elif factor.has_data and factor.has_parameters:
                    found.append(factor)
        return list(dict.fromkeys(found))

    @cached_property
    def rounding_error(self) -> Node:
        return rounding_error(self.expression)

    @cached_property
    def has_corners(self) -> bool:
        nodes = [*self._nodes, *walk(*self.inner)]
        return any(node.op in _CORNERED and node.has_parameters for node in nodes)

    def positions(self, root: Node) -> list[Position]:
        found = []
        for node in walk(root):
            if node.op not in ("+", "-", *COMPARISONS):
                continue
            sign = -1 if node.op == "+" else 1
            for data, other in (node.args, node.args[::-1]):
                if data.has_data and not data.has_parameters and other in self.nonlinear:
                    found.append(Position(self.nonlinear.index(other), data, sign))
        return list(dict.fromkeys(found))

    @cached_property
    def steps(self) -> list[Position]:
        """The positions of steps, which have no slope to follow."""
        switches = (node for node in self._nodes if node.op in ("sign", *COMPARISONS))
        every = dict.fromkeys(position for node in switches for position in self.positions(node))
        return [
            position
            for position in every
            if derivative(self.expression, self.nonlinear[position.place]) is ZERO
        ]

    @cached_property
    def like_terms(self) -> list[Array]:
        """Sets of terms of one shape, such as several peaks, which could trade parameters.

        Each is a table of indices, (terms, parameters of a term), with any position first.
        """
        return self._alike(self.terms)

    @cached_property
    def twins(self) -> list[Array]:
        """As `like_terms`, for parts of one shape within terms, such as two rates' exponentials.

        They could trade parameters only if others change too, as a share f does to 1 − f.
        """
        parts = (node for node in self._nodes if node.has_data and node.op not in ("*", "neg"))
        tables = self._alike([part for part in parts if self.indices(part)])
        covered = [set(table.flat) for table in self.like_terms]
        twins = []
        for table in sorted(tables, key=lambda table: -table.size):
            if not any(set(table.flat) <= indices for indices in covered):
                twins.append(table)
                covered.append(set(table.flat))
        return twins

    def _alike(self, parts: Sequence[Node]) -> list[Array]:
        by_shape: dict[Node, dict[tuple[int, ...], None]] = defaultdict(dict)
        for term in parts:
            own = self.indices(term)
            numbered = {self.nonlinear[index]: parameter(str(n)) for n, index in enumerate(own)}
            places = (position.place for position in self.positions(term))
            first = [index for index in places if index not in self.phases]
            by_shape[replace(term, numbered)][tuple(dict.fromkeys([*first, *own]))] = None
        found = {}
        for rows in by_shape.values():
            table = np.array(list(rows))
            table = table[:, (table != table[0]).any(axis=0)]  # Without what the terms share.
            if len(table) > 1 and len(set(table.flat)) == table.size:
                found[table.tobytes()] = table
        return list(found.values())

    @cached_property
    def spans(self) -> list[Node]:
        """Differences of two linear parameters, such as top − bottom."""
        return [
            node
            for node in self._nodes
            if node.op == "-"
            and all(arg.op == "parameter" and arg not in self.nonlinear for arg in node.args)
        ]


def oscillates(root: Node) -> bool:
    return any(node.op in PERIODIC and node.has_data for node in walk(root))


def time_axis(angle: Node) -> Node:
    """The data along which an angle turns, whether or not it is a time."""
    return [node for node in walk(angle) if node.has_data and not node.has_parameters][-1]
