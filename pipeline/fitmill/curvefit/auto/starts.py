"""Plausible parameter values, drawn from the formula's structure and the data's scales.

Each candidate picks two rows, and its parameters are solved for so that the formula does
something visible there: an exponent changes by about one, a difference crosses zero, a term
rivals its neighbours. No value is drawn in absolute terms, so units and offsets don't matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitmill.curvefit.auto.spectrum import frequencies
from fitmill.curvefit.box import EVERYWHERE
from fitmill.curvefit.es.operators import reflect
from fitmill.curvefit.local.projection import as_columns, project
from fitmill.curvefit.model.structure import PERIODIC, time_axis
from fitmill.curvefit.observations import RESPONSE
from fitmill.curvefit.problem import Problem
from fitmill.formula.nodes import Node, factors, leaves, make, terms
from fitmill.formula.operations import COMPARISONS
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

_SINGULAR_AT_ZERO = ("log", "log2", "log10", "sqrt")
_SCALE_FREE = (*_SINGULAR_AT_ZERO, "abs", "sign", "cbrt")
_SWITCHES = (*COMPARISONS, "min", "max", "clip", "atan2")


@dataclass(frozen=True)
class _Aim:
    """What an expression should look like at each candidate's two rows."""

    rows: Array  # Shape (candidates, 2).
    size: Array | None = None  # None if any size will do.
    is_change: Any = False  # Whether `size` is of the change between the rows, or of the value.
    crosses_zero: float = 0.5  # The chance that a difference should vanish within the data.
    periodic: bool = False

    def measure(self, values: Array) -> Array:
        level = np.abs(values[:, 1])
        change = np.abs(values[:, 1] - values[:, 0])
        return np.where(self.is_change & (change > 0), change, level)


def draw(
    problem: Problem,
    rng: np.random.Generator,
    count: int,
    unexplained: Array,
    tones: Sequence[Array] = (),
) -> Array:
    """Draw the searched parameters, looking most where `unexplained` is large.

    That has a row for each member of a batch, and the candidates take the members in turn.
    If the rows are a sample, `tones` are the frequencies along each carrier in all of them.
    """
    drawing = _Drawing(problem, rng, count, unexplained, tones)
    for term in problem.model.structure.basis:
        drawing.shape(term, drawing.fresh_aim())
    if drawing.open_in(*problem.model.structure.nonlinear):
        aim = drawing.fresh_aim()
        if not problem.model.abilities.has_structure:
            for each in problem.model.parameters:
                drawing.settle(each, drawing.blind(each, aim))
        drawing.shape(
            problem.model.structure.offset,
            replace(aim, size=np.abs(drawing.at(RESPONSE, aim)[:, 1])),
        )
        for each in drawing.open_in(
            *problem.model.structure.nonlinear
        ):  # Left over if it cancels out.
            drawing.shape(each, aim)
    return np.hstack([drawing.values[each] for each in problem.model.structure.nonlinear])


def first_residual(problem: Problem) -> Array:
    """What is left of the response by a constant and the terms that need no search."""
    shared = [
        evaluate(term, problem.known)
        for term in problem.model.structure.basis
        if term.has_data and not term.has_parameters
    ]
    columns = as_columns([1.0, *shared], problem.rows)
    return project(columns, np.atleast_2d(problem.response), EVERYWHERE).residual


class _Drawing:
    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        count: int,
        unexplained: Array,
        tones: Sequence[Array],
    ) -> None:
        self.problem, self.rng, self.count, self.unexplained = problem, rng, count, unexplained
        self.tones = dict(zip(problem.model.structure.time_axes, tones, strict=False))
        self.values: dict[Node, Array] = {}
        self.members = np.arange(count) % len(unexplained)
        sizes = np.abs(unexplained).max(axis=1, keepdims=True)
        interest = np.cumsum(np.nan_to_num(unexplained / sizes) ** 2 + 1e-9, axis=1)
        # Rising from member to member, so that one search serves all.
        self.interest = (interest / interest[:, -1:] + np.arange(len(interest))[:, None]).ravel()

    def chance(self, probability: float) -> Array:
        return self.rng.random(self.count) < probability

    def decades(self, low: float, high: float) -> Array:
        return 10 ** self.rng.uniform(low, high, self.count)

    def signs(self, positive: float = 0.5) -> Array:
        return np.where(self.chance(positive), 1.0, -1.0)

    def fresh_aim(self, **settings: Any) -> _Aim:
        """Pick pairs of rows at every distance, but mostly far apart."""
        rows, (guide, spot, reach, stretch) = self.problem.rows, self.rng.random((4, self.count))
        first, guided = (spot * rows).astype(int), np.flatnonzero(guide < 0.5)
        first[guided] = np.searchsorted(self.interest, self.members[guided] + spot[guided]) % rows
        second = first + self.signs() * np.ceil(rows ** np.sqrt(reach) * (1 + stretch) / 2)
        second = np.where((second < 0) | (second >= rows), 2 * first - second, second)
        return _Aim(np.stack([first, np.clip(second, 0, rows - 1).astype(int)], axis=1), **settings)

    def at(self, node: Node, aim: _Aim) -> Array:
        places = aim.rows + self.problem.rows * self.members[:, None]
        data = {
            leaf: self.problem.known[leaf].take(places)
            for leaf in leaves([node], "column", "match")
        }
        return np.broadcast_to(evaluate(node, data | self.values), (self.count, 2))

    def open_in(self, *nodes: Node) -> list[Node]:
        return [each for each in leaves(nodes, "parameter") if each not in self.values]

    def shape(self, node: Node, aim: _Aim) -> None:
        """Give values to the parameters within `node` that have none yet."""
        if not self.open_in(node):
            return
        if node.op == "parameter":
            size = self.decades(-1, 1) if aim.size is None else aim.size
            self.settle(node, self.signs(0.65) * size)
        elif node.op in ("+", "-"):
            self.shape_sum(node, aim)
        elif node.op in ("*", "/", "neg"):
            self.shape_product(node, aim)
        elif node.op == "**":
            self.shape_power(node, aim)
        elif node.op == "where":
            self.shape(node.args[0], self.fresh_aim())
            self.shape(node.args[1], aim)
            self.shape(node.args[2], aim)
        elif node.op in _SWITCHES:
            for other in node.args[1:]:
                self.shape(make("-", node.args[0], other), self.fresh_aim(crosses_zero=0.95))
        else:
            for arg in node.args:
                self.shape(arg, self.argument_aim(node.op, arg))

    def blind(self, parameter: Node, aim: _Aim) -> Array:
        """With no structure to go by, try the scales of the start, or of the data."""
        start = self.problem.start[self.problem.model.parameters.index(parameter)]
        leaf = self.problem.model.inputs[0]
        first, second = self.at(leaf, aim).T
        scales = [
            first,
            second - first,
            1 / (second - first),
            self.at(RESPONSE, aim)[:, 0],
            np.ones(self.count),
        ]
        kind = self.rng.integers(len(scales), size=self.count)
        values = np.where(
            kind == 0,
            first,
            np.abs(np.choose(kind, scales)) * self.decades(-1, 1) * self.signs(0.85),
        )
        near = self.chance(0.8 if abs(start) > 0 else 0)
        return np.asarray(np.where(near, start * self.decades(-1, 1), values))

    def argument_aim(self, function: str, arg: Node) -> _Aim:
        if function in _SCALE_FREE or function in ("and", "or"):
            return self.fresh_aim(crosses_zero=0.05 if function in _SINGULAR_AT_ZERO else 0.9)
        if function in PERIODIC:
            return self.periodic_aim(arg)
        size = np.where(self.chance(0.85), self.decades(-0.7, 0.7), self.decades(-3, 1.7))
        return self.fresh_aim(size=size, is_change=self.chance(0.8), crosses_zero=0.8)

    def periodic_aim(self, angle: Node) -> _Aim:
        """Aim for the frequencies that the residuals show along the data in the angle."""
        if not angle.has_data:
            return self.fresh_aim(size=self.rng.uniform(0, np.pi, self.count))
        carrier = time_axis(angle)
        along = np.broadcast_to(evaluate(carrier, self.problem.known), self.unexplained.shape)
        ends = np.stack([along.argmin(axis=1), along.argmax(axis=1)], axis=1)[self.members]
        share = self.count // len(along)
        every = zip(along, self.unexplained, strict=True)
        cycles = np.column_stack([frequencies(self.rng, *each, share) for each in every]).ravel()
        if len(tones := self.tones.get(carrier, np.empty(0))):
            heard = self.rng.choice(tones, self.count) * np.ptp(along) + self.rng.uniform(
                -0.3, 0.3, self.count
            )
            cycles = np.where(self.chance(0.6), heard, cycles)
        return _Aim(ends, 2 * np.pi * cycles, is_change=True, crosses_zero=1, periodic=True)

    def shape_sum(self, node: Node, aim: _Aim) -> None:
        """Size each term by those before it, taking the terms that vary by row first."""
        every = sorted(
            terms(node), key=lambda term: (bool(self.open_in(term[0])), not term[0].has_data)
        )
        total: Array | None = None
        varies = False
        for term, sign in every:
            if not self.open_in(term):
                pass
            elif varies and not term.has_data:
                assert total is not None
                self.shape_constant(term, -sign * self.location(total, aim), aim)
            elif total is None or (aim.periodic and not varies):
                self.shape(term, aim)
            else:
                size = aim.measure(total) * self.decades(-1.5, 1.5)
                if aim.size is not None:
                    size = np.where(self.chance(0.5), size, aim.size)
                self.shape(term, replace(aim, size=size, crosses_zero=0.3))
            total = sign * self.at(term, aim) + (0 if total is None else total)
            varies = varies or term.has_data

    def location(self, varying: Array, aim: _Aim) -> Array:
        """Where a quantity is measured from: a row, or somewhere beyond the rows."""
        first, second = varying.T
        if aim.periodic and aim.size is not None:
            period = aim.measure(varying) * 2 * np.pi / aim.size
            return np.asarray(first + self.rng.random(self.count) * period)
        inside = first + (second - first) * self.rng.uniform(-0.2, 0.4, self.count)
        beyond = first + (first - second) * self.decades(-0.5, 2)
        opposite = -self.signs(0.85) * second * self.decades(-1.5, 1.5)
        outside = np.where(self.chance(0.5), beyond, opposite)
        return np.asarray(np.where(self.chance(aim.crosses_zero), inside, outside))

    def shape_constant(self, node: Node, wanted: Array, aim: _Aim) -> None:
        """Bring an expression without data to a wanted value, sign and all where it can."""
        [*others, last] = self.open_in(node)
        if others or node.op != "parameter":
            self.shape(node, replace(aim, size=np.abs(wanted), is_change=False, periodic=False))
            wrong = self.at(node, aim)[:, 0] * wanted < 0
            wanted = np.where(wrong, -1, 1) * self.values[last][:, 0]
        self.settle(last, wanted)

    def shape_product(self, node: Node, aim: _Aim) -> None:
        """Shape the factors freely, but for one, which then brings the product to its size."""
        every = factors(node)
        *others, (last, power) = sorted(every, key=lambda factor: self.leverage(factor[0]))
        for factor, exponent in others:
            crosses_zero = aim.crosses_zero if exponent > 0 else 0.15
            self.shape(factor, replace(aim, size=None, crosses_zero=crosses_zero, periodic=False))
        if power < 0:
            aim = replace(aim, crosses_zero=0.15)
        if aim.size is None:
            self.shape(last, aim)
            return
        rest = np.ones((self.count, 2))
        for factor, exponent in others:
            rest = rest * self.at(factor, aim) ** exponent
        size = (aim.size / aim.measure(rest)) ** power
        self.shape(last, replace(aim, size=size, is_change=aim.is_change & (power > 0)))

    def leverage(self, node: Node) -> int:
        """How directly a factor's parameters set its size."""
        if not self.open_in(node):
            return 0
        if node.op == "**" and not node.args[1].has_data and not node.args[1].has_parameters:
            return self.leverage(node.args[0])
        if node.op in ("+", "-"):
            return 3 if all(self.open_in(term) for term, _ in terms(node)) else 2
        return 1 if node.has_data else 4

    def shape_power(self, node: Node, aim: _Aim) -> None:
        base, exponent = node.args
        if exponent.has_data:
            self.shape(exponent, self.argument_aim("exp", exponent))
            if self.open_in(base) and not base.has_data:  # As in a*b**x.
                rate = self.argument_aim("exp", exponent)
                growth = self.signs() * rate.size / rate.measure(self.at(exponent, rate))
                self.shape_constant(base, np.exp(growth), rate)
        else:
            self.shape(exponent, replace(aim, size=self.decades(-0.7, 0.8), is_change=False))
        powers = self.at(exponent, aim)[:, 1]
        whole = exponent.op == "number" and exponent.value > 0 and exponent.value % 1 == 0
        size = None if aim.size is None else aim.size ** (1 / powers)
        crosses_zero = max(aim.crosses_zero, 0.8) if whole else 0.1
        self.shape(base, replace(aim, size=size, crosses_zero=crosses_zero, periodic=False))

    def settle(self, parameter: Node, values: Array) -> None:
        """Fix a parameter's values, within its bounds and at its start for some candidates."""
        index = self.problem.model.parameters.index(parameter)
        box, start = self.problem.box[index], self.problem.start[index]
        values = np.where(np.isfinite(values), values, self.signs() * self.decades(-1, 1))
        if not box.is_open:
            values = np.where(box.clip(values) == values, values, -values)
            strays = box.clip(values) != values
            width = box.upper - box.lower
            anywhere = box.lower + width * self.rng.random(self.count)
            values = np.where(strays & np.isfinite(width), anywhere, reflect(values, box))
        if not np.isnan(start):
            values = np.where(
                np.arange(self.count) // len(self.unexplained) % 4 == 0, start, values
            )
        self.values[parameter] = values[:, None]
