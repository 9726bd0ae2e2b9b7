"""Plausible parameter values, drawn from the formula's structure and the data's scales.

Each candidate picks two rows, and its parameters are solved for so that the formula does
something visible there: an exponent changes by about one, a difference crosses zero, a term
rivals its neighbours. No value is drawn in absolute terms, so units and offsets don't matter.

The chances and ranges below only need to put some of the draws in the right basin. They were tuned
on NIST's problems and on benchmarks/synthetic.py.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np

from fitmill.curvefit.auto.drawing import ABOUT_ONE, Aim, Decades, Drawing
from fitmill.curvefit.auto.spectrum import draw_cycles
from fitmill.curvefit.box import EVERYWHERE
from fitmill.curvefit.local.projection import as_columns, project
from fitmill.curvefit.model.structure import PERIODIC, oscillates, time_axis
from fitmill.curvefit.observations import RESPONSE, RESPONSE_NUMBER
from fitmill.curvefit.problem import Problem
from fitmill.formula.nodes import ZERO, Node, factors, make, terms
from fitmill.formula.operations import COMPARISONS
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

_LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0}
_SINGULAR_AT_ZERO = (*_LOG_BASES, "sqrt")
_SCALE_FREE = (*_SINGULAR_AT_ZERO, "abs", "sign", "cbrt", "and", "or")
_SWITCHES = (*COMPARISONS, "min", "max", "clip", "atan2")

# The chance that a difference should vanish within the data, by where it stands.
_CROSSES_IN_SWITCH = 0.95  # A threshold outside the data does nothing.
_CROSSES_IN_ABS = 0.9
_CROSSES_IN_ARGUMENT = 0.8  # As for a peak's centre.
_CROSSES_IN_LATER_TERM = 0.3
_CROSSES_IN_DENOMINATOR = 0.15  # That makes a pole, which is seldom meant.
_CROSSES_IN_ROOT = 0.1  # That leaves the function's domain, unless it is at the data's edge.
_CROSSES_IN_LOG = 0.05

_POSITIVE = 0.65  # People write formulas so that their parameters are positive,
_POSITIVE_SCALE = 0.85  # above all for scales, such as the K in K + x.
_MODERATE_ARGUMENT = 0.85  # Functions such as exp and tanh do most of their bending near 1.
_AIMS_AT_CHANGE = 0.8  # An argument's offset is usually absorbed by an amplitude.
_NEAR_START = 0.8  # With no structure, a start is the best hint of a scale.
_AT_KNOWN_FREQUENCY = 0.6
_AT_HALF_FREQUENCY = 0.7  # For a squared sine.
_FREQUENCY_JITTER = 0.3  # Cycles; about the width of a periodogram's peak.

_MODERATE: Decades = (-0.7, 0.7)
_EXTREME: Decades = (-3, 1.7)  # From all but linear, to where exp has all but vanished.
_EXPONENTS: Decades = (-0.7, 0.8)
_MODULATION: Decades = (-0.3, 0.7)  # Radians, of an oscillation within an angle.
_RIVAL_TERM: Decades = (-1.5, 1.5)  # Any further from its neighbour, and one of them is idle.
_BEYOND_ROWS: Decades = (-0.5, 2)  # In distances between the two rows.
_BETWEEN_ROWS = (-0.2, 0.4)  # Likewise, and near the first, which is the guided one.


class _Leverage(IntEnum):
    """How directly a factor's unset parameters set its size."""

    NONE = 0
    INSIDE_FUNCTION = 1
    SOME_TERMS = 2
    ALL_TERMS = 3
    CONSTANT = 4


def draw(
    problem: Problem,
    rng: np.random.Generator,
    count: int,
    unexplained: Array,
    frequencies: Sequence[Array] = (),
) -> Array:
    """Draw (count, nonlinear parameters), looking most where `unexplained` is large.

    That has a row for each member of a batch, and the candidates take the members in turn.
    If the rows are a sample, `frequencies` are those along each time axis in all of them.
    """
    structure = problem.model.structure
    drawing = _Shaping(problem, rng, count, unexplained, frequencies)
    for term in structure.basis:
        drawing.shape(term, drawing.fresh_aim())
    if drawing.unset(*structure.nonlinear):
        aim = drawing.fresh_aim()
        drawing.shape(structure.offset, replace(aim, size=np.abs(drawing.at(RESPONSE, aim)[:, 1])))
        for parameter in drawing.unset(*structure.nonlinear):
            if problem.model.abilities.has_structure:  # It is left over because it cancels out.
                drawing.shape(parameter, aim)
            else:
                drawing.guess(parameter, aim)
    return np.hstack([drawing.values[parameter] for parameter in structure.nonlinear])


def first_residual(problem: Problem) -> Array:
    """What is left of the response by a constant and the terms that need no search."""
    shared = [
        evaluate(term, problem.known)
        for term in problem.model.structure.basis
        if term.has_data and not term.has_parameters
    ]
    columns = as_columns([1.0, *shared], problem.rows)
    return project(columns, np.atleast_2d(problem.response), EVERYWHERE).residual


class _Shaping(Drawing):
    """Works down a formula, handing each part an aim that serves the aim of the whole."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        count: int,
        unexplained: Array,
        frequencies: Sequence[Array],
    ) -> None:
        super().__init__(problem, rng, count, unexplained)
        self.frequencies = dict(zip(problem.model.structure.time_axes, frequencies, strict=False))

    def shape(self, node: Node, aim: Aim) -> None:
        """Give values to the parameters within `node` that have none yet."""
        if not self.unset(node):
            return
        if node.op == "parameter":
            size = self.factors(ABOUT_ONE) if aim.size is None else aim.size
            self.set(node, self.signs(_POSITIVE) * size)
        elif node.op in ("+", "-"):
            self.shape_sum(node, aim)
        elif node.op in ("*", "/", "neg"):
            self.shape_product(node, aim)
        elif node.op == "**":
            self.shape_power(node, aim)
        elif node.op == "where" and RESPONSE_NUMBER in node.args[0].args:
            self.shape_responses(node, aim)
        elif node.op == "where" and not node.args[0].has_data:
            # It guards a special case, and so says nothing of the parameters' usual sizes.
            for part in reversed(node.args):
                self.shape(part, aim)
        elif node.op == "where":
            condition, chosen, otherwise = node.args
            self.shape(condition, self.fresh_aim())
            self.shape(chosen, aim)
            self.shape(otherwise, aim)
        elif node.op in _SWITCHES:
            for other in node.args[1:]:
                difference = make("-", node.args[0], other)
                self.shape(difference, self.fresh_aim(crosses_zero=_CROSSES_IN_SWITCH))
        elif node.op == "abs" and not node.has_data:
            self.shape(node.args[0], aim)
        else:
            for arg in node.args:
                self.shape(arg, self.argument_aim(node.op, arg))

    def shape_responses(self, node: Node, aim: Aim) -> None:
        """Shape each response's part on its own rows, and in proportion to its readings."""
        parts = {}
        while node.op == "where" and RESPONSE_NUMBER in node.args[0].args:
            condition, part, node = node.args
            parts[int(condition.args[1].value)] = part
        parts[max(parts) + 1] = node

        def turn(number: int) -> _Leverage:
            return max(self.leverage(factor) for factor, _ in factors(parts[number]))

        share = None if aim.size is None else np.ones(self.count)  # A part over its readings.
        for number in sorted(parts, key=turn):
            own = self.within_response(aim, number)
            readings = np.abs(self.at(RESPONSE, own)).max(axis=1)
            self.shape(
                parts[number], replace(own, size=None if share is None else share * readings)
            )
            if share is None and parts[number] is not ZERO:
                share = np.abs(self.at(parts[number], own)).max(axis=1) / readings

    def guess(self, parameter: Node, aim: Aim) -> None:
        """With no structure to go by, try the scale of the start, or each of the data's scales."""
        start = self.problem.start[self.problem.model.parameters.index(parameter)]
        position, other = self.at(self.problem.model.inputs[0], aim).T
        width = other - position
        height = self.at(RESPONSE, aim)[:, 0]
        roles = [position, width, 1 / width, height, np.ones(self.count)]
        role = self.rng.integers(len(roles), size=self.count)
        scales = np.abs(np.choose(role, roles))
        scattered = scales * self.factors(ABOUT_ONE) * self.signs(_POSITIVE_SCALE)
        values = np.where(role == 0, position, scattered)
        is_near = self.chance(_NEAR_START if abs(start) > 0 else 0)
        self.set(parameter, np.where(is_near, start * self.factors(ABOUT_ONE), values))

    def argument_aim(self, function: str, arg: Node) -> Aim:
        if function in _LOG_BASES and arg.has_data and arg.op in ("*", "/"):  # As in log(dose/e).
            return self.fresh_aim(size=self.factors(ABOUT_ONE), crosses_zero=_CROSSES_IN_LOG)
        if function in _SINGULAR_AT_ZERO:
            return self.fresh_aim(crosses_zero=_CROSSES_IN_LOG)
        if function in _SCALE_FREE:
            return self.fresh_aim(crosses_zero=_CROSSES_IN_ABS)
        if function in (*PERIODIC, "j0", "j1"):
            return self.angle_aim(arg)
        is_moderate = self.chance(_MODERATE_ARGUMENT)
        size = np.where(is_moderate, self.factors(_MODERATE), self.factors(_EXTREME))
        is_change = self.chance(_AIMS_AT_CHANGE)
        return self.fresh_aim(size=size, is_change=is_change, crosses_zero=_CROSSES_IN_ARGUMENT)

    def angle_aim(self, angle: Node) -> Aim:
        """Aim for the frequencies that the residuals show along the data in the angle."""
        if not angle.has_data:
            return self.fresh_aim(size=self.uniform(0, np.pi))
        axis = time_axis(angle)
        times = np.broadcast_to(evaluate(axis, self.problem.known), self.unexplained.shape)
        ends = np.stack([times.argmin(axis=1), times.argmax(axis=1)], axis=1)[self.members]
        by_member = [
            draw_cycles(self.rng, own_times, residual, self.count // len(times))
            for own_times, residual in zip(times, self.unexplained, strict=True)
        ]
        cycles = np.column_stack(by_member).ravel()
        if len(known := self.frequencies.get(axis, np.empty(0))):
            at_known = self.rng.choice(known, self.count) * np.ptp(times)
            at_known += self.uniform(-_FREQUENCY_JITTER, _FREQUENCY_JITTER)
            cycles = np.where(self.chance(_AT_KNOWN_FREQUENCY), at_known, cycles)
        if angle in self.problem.model.structure.folded_angles:
            cycles = np.where(self.chance(_AT_HALF_FREQUENCY), cycles / 2, cycles)
        return Aim(ends, 2 * np.pi * cycles, is_change=True, crosses_zero=1, is_angle=True)

    def shape_sum(self, node: Node, aim: Aim) -> None:
        """Size each term by those before it: the finished ones, then those that vary by row."""

        def turn(signed: tuple[Node, int]) -> tuple[bool, bool]:
            term, _ = signed
            return bool(self.unset(term)), not term.has_data

        total: Array | None = None
        total_varies = False
        for term, sign in sorted(terms(node), key=turn):
            if not self.unset(term):
                pass
            elif aim.is_angle and term.has_data and oscillates(term):
                self.shape(term, self.fresh_aim(size=self.factors(_MODULATION)))
            elif total is None or (aim.is_angle and not total_varies):
                self.shape(term, aim)
            elif total_varies and not term.has_data:
                self.shape_constant(term, -sign * self.origin(total, aim), aim)
            else:
                size = aim.measure(total) * self.factors(_RIVAL_TERM)
                if aim.size is not None:
                    size = np.where(self.chance(0.5), size, aim.size)
                self.shape(term, replace(aim, size=size, crosses_zero=_CROSSES_IN_LATER_TERM))
            total = sign * self.at(term, aim) + (0 if total is None else total)
            total_varies = total_varies or term.has_data

    def origin(self, varying: Array, aim: Aim) -> Array:
        """Where a quantity is measured from: a row, or somewhere beyond the rows."""
        first, second = varying.T
        if aim.is_angle and aim.size is not None:
            period = aim.measure(varying) * 2 * np.pi / aim.size
            return np.asarray(first + self.rng.random(self.count) * period)
        inside = first + (second - first) * self.uniform(*_BETWEEN_ROWS)
        beyond = first + (first - second) * self.factors(_BEYOND_ROWS)
        across_zero = -self.signs(_POSITIVE_SCALE) * second * self.factors(_RIVAL_TERM)
        outside = np.where(self.chance(0.5), beyond, across_zero)
        return np.asarray(np.where(self.chance(aim.crosses_zero), inside, outside))

    def shape_constant(self, node: Node, wanted: Array, aim: Aim) -> None:
        """Bring an expression without data to a wanted value, sign and all where it can."""
        logs = [
            factor
            for factor in factors(node)
            if factor[0].op in _LOG_BASES and self.unset(factor[0])
        ]
        if logs:
            self.shape_logarithm(node, *logs[-1], wanted, aim)
            return
        last = self.unset(node)[-1]
        if node is not last:
            self.shape(node, replace(aim, size=np.abs(wanted), is_change=False, is_angle=False))
            has_wrong_sign = self.at(node, aim)[:, 0] * wanted < 0
            wanted = np.where(has_wrong_sign, -1, 1) * self.values[last][:, 0]
        self.set(last, wanted)

    def shape_logarithm(
        self, product: Node, log: Node, power: int, wanted: Array, aim: Aim
    ) -> None:
        """Solve for what is in the log of such as b*log(e), since it may be of any size."""
        for factor, exponent in factors(product):
            if factor is not log:
                self.shape(factor, self.fresh_aim())
                wanted = wanted / self.at(factor, aim)[:, 0] ** exponent
        if self.unset(log):
            self.shape_constant(log.args[0], _LOG_BASES[log.op] ** (wanted**power), aim)

    def shape_product(self, node: Node, aim: Aim) -> None:
        """Shape the factors freely, but for one, which then brings the product to its size."""
        *others, (last, power) = sorted(factors(node), key=lambda factor: self.leverage(factor[0]))
        for factor, exponent in others:
            crosses_zero = aim.crosses_zero if exponent > 0 else _CROSSES_IN_DENOMINATOR
            self.shape(factor, replace(aim, size=None, crosses_zero=crosses_zero, is_angle=False))
        if power < 0:
            aim = replace(aim, crosses_zero=_CROSSES_IN_DENOMINATOR)
        if aim.size is None:
            self.shape(last, aim)
            return
        rest = np.ones((self.count, 2))
        for factor, exponent in others:
            rest = rest * self.at(factor, aim) ** exponent
        size = (aim.size / aim.measure(rest)) ** power
        self.shape(last, replace(aim, size=size, is_change=aim.is_change & (power > 0)))

    def leverage(self, node: Node) -> _Leverage:
        if not self.unset(node):
            return _Leverage.NONE
        if node.op == "**" and not node.args[1].has_data and not node.args[1].has_parameters:
            return self.leverage(node.args[0])
        if node.op in ("+", "-"):
            is_all_unset = all(self.unset(term) for term, _ in terms(node))
            return _Leverage.ALL_TERMS if is_all_unset else _Leverage.SOME_TERMS
        return _Leverage.INSIDE_FUNCTION if node.has_data else _Leverage.CONSTANT

    def shape_power(self, node: Node, aim: Aim) -> None:
        base, exponent = node.args
        if exponent.has_data:
            self.shape(exponent, self.argument_aim("exp", exponent))
            if self.unset(base) and not base.has_data:  # As in a*b**x.
                rate = self.argument_aim("exp", exponent)
                growth = self.signs() * rate.size / rate.measure(self.at(exponent, rate))
                self.shape_constant(base, np.exp(growth), rate)
        else:
            self.shape(exponent, replace(aim, size=self.factors(_EXPONENTS), is_change=False))
        powers = self.at(exponent, aim)[:, 1]
        size = None if aim.size is None else aim.size ** (1 / powers)
        is_whole = exponent.op == "number" and exponent.value > 0 and exponent.value % 1 == 0
        crosses_zero = max(aim.crosses_zero, _CROSSES_IN_ARGUMENT) if is_whole else _CROSSES_IN_ROOT
        self.shape(base, replace(aim, size=size, crosses_zero=crosses_zero, is_angle=False))
