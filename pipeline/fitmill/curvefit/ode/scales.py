"""Plausible parameter values for differential equations, from the scales of the data.

This is dimensional analysis. Each term of a rate should change its state noticeably in some time
that the readings resolve, the terms of a sum should rival each other, a function's argument should
be about 1, and a response about as large as its readings. On a log scale, these demands are linear
in the sizes of the parameters and the states. Each candidate draws its own times and ratios, and
meets the demands by least squares.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.model.ode import OdeModel
from fitmill.curvefit.observations import EXPERIMENT_NUMBER, RESPONSE_NUMBER
from fitmill.curvefit.problem import Problem
from fitmill.formula.nodes import ZERO, Node, factors, leaves, number, replace, terms, walk
from fitmill.formula.operations import COMPARISONS
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

_EXPONENTS = (0.7, 4.0)  # As of Hill's curve, or the order of a reaction.
_ROOTS = {"sqrt": 1 / 2, "cbrt": 1 / 3, "neg": 1, "abs": 1}
_LIKE_SIZED = ("+", "-", "min", "max", "clip", "where", *COMPARISONS)
_LOGS = ("log", "log2", "log10", "sign", "and", "or")
_SAMPLE_ROWS = 256
# How firmly each sort of demand is made.
_BY_READINGS = 4.0
_BY_INITIAL = 0.5  # A state may grow far beyond it.
_BY_DEFAULT = 1e-3  # Where nothing else sets a size, it is about 1.
# Deviations, of natural logs.
_RIVALRY = 1.0
_SPREADS = (0.3, 3.0)  # Of the last scatter, which each candidate draws from this range.


class _Size(NamedTuple):
    """The log of an expression's size: `powers` @ the unknown logs + `known`."""

    powers: Array  # (parameters + states,)
    known: Array  # (candidates,)


def draw(problem: Problem, rng: np.random.Generator, count: int) -> Array:
    """(count, parameters). They are positive, but for times and initial values."""
    model = problem.model
    assert isinstance(model, OdeModel)
    demands = _Demands(problem, model, rng, count)
    logs = demands.solution()[:, : len(model.parameters)]
    spreads = log_uniform(rng, _SPREADS, count)[:, None]
    values = np.exp(logs + spreads * rng.standard_normal(logs.shape))
    for leaf, own in demands.settled.items():
        values[:, model.parameters.index(leaf)] = own
    return np.asarray(values)


def log_uniform(rng: np.random.Generator, ends: tuple[float, float], count: int) -> Array:
    low, high = np.log(ends)
    return np.asarray(np.exp(rng.uniform(low, high, count)))


class _Demands:
    def __init__(
        self, problem: Problem, model: OdeModel, rng: np.random.Generator, count: int
    ) -> None:
        self.rng = rng
        self.count = count
        self.observations = problem.observations
        held = {leaf: number(value) for leaf, value in model.held.items()}
        self.dynamics = model.dynamics.map(lambda root: replace(root, held))
        self.responses = [replace(root, held) for root in model.responses]
        self.unknowns = [*model.parameters, *self.dynamics.states]
        self.times = self.observations.inputs[self.dynamics.time]
        self.numbers = self.observations.inputs.get(RESPONSE_NUMBER, 0 * self.times)
        self.sample = self._sample(model)
        self.settled: dict[Node, Array] = {}  # The parameters that are drawn directly.
        self.exponents: dict[Node, float] = {}
        self.rows: list[tuple[_Size, float]] = []  # Each should be zero, with some weight.
        self._settle()

    def _sample(self, model: OdeModel) -> dict[Node, Array]:
        """The inputs on some rows, with the drivers at some knots of those rows' experiments."""
        rows = self.rng.integers(self.observations.rows, size=_SAMPLE_ROWS)
        sample = {leaf: values[rows] for leaf, values in self.observations.inputs.items()}
        numbers = sample[EXPERIMENT_NUMBER].astype(int)
        firsts = model.experiments.first_knots
        knots = model.experiments.knots[self.rng.integers(firsts[numbers], firsts[numbers + 1])]
        return sample | dict(zip(model.dynamics.drivers, knots.T[1:], strict=False))

    def _settle(self) -> None:
        """Draw the exponents, the times of events, and the initial values that were read."""
        dynamics = self.dynamics
        for node in walk(*dynamics.rates, *dynamics.initials, *self.responses):
            if node.op == "**" and not node.args[1].has_data:
                for leaf in leaves([node.args[1]], "parameter"):
                    self.exponents.setdefault(leaf, log_uniform(self.rng, _EXPONENTS, 1)[0])
                    self.settled[leaf] = np.full(self.count, self.exponents[leaf])
            if node.op in ("-", *COMPARISONS) and dynamics.time in node.args:
                for leaf in (arg for arg in node.args if arg.op == "parameter"):
                    grid = np.unique([dynamics.start, *self.times])
                    places = self.rng.uniform(0, len(grid) - 1, self.count)
                    self.settled[leaf] = np.interp(places, np.arange(len(grid)), grid)
        for own, initial in zip(dynamics.states, dynamics.initials, strict=True):
            if initial.op == "parameter" and own in self.responses:
                is_own = self.numbers == self.responses.index(own)
                first = self.times[is_own].min(initial=np.inf)
                if first == dynamics.start:
                    readings = self.observations.response[is_own & (self.times == first)]
                    factors = np.exp(0.1 * self.rng.standard_normal(self.count))
                    self.settled[initial] = readings.mean() * factors

    def solution(self) -> Array:
        """The logs of the unknowns' sizes: (candidates, parameters + states)."""
        dynamics = self.dynamics
        for position, response in enumerate(self.responses):
            readings = self._log_of(self.observations.response[self.numbers == position])
            self._demand(self._size(response), self._known(readings), _BY_READINGS)
        pace = self.rng.random(self.count)
        for own, rate, initial in zip(
            dynamics.states, dynamics.rates, dynamics.initials, strict=True
        ):
            size = self._size(own)
            if initial is not ZERO:
                self._demand(self._size(initial), size, _BY_INITIAL)
            for term, _ in terms(rate):
                if term is not ZERO:
                    wanted = _Size(size.powers, -self._log_time(pace))
                    self._demand(self._size(term), wanted, 1)
        for leaf in self.unknowns:
            self._demand(self._size(leaf), self._known(0), _BY_DEFAULT)
        matrix = np.array([size.powers * weight for size, weight in self.rows])
        sides = np.array([-size.known * weight for size, weight in self.rows])
        return np.asarray(np.linalg.lstsq(matrix, sides)[0].T)

    def _log_time(self, pace: Array) -> Array:
        """From the readings' shortest gap to their span. Half are at the candidate's pace."""
        grid = np.unique([self.dynamics.start, *self.times])
        shortest, span = (
            np.log([np.quantile(np.diff(grid), 0.1), np.ptp(grid)]) if len(grid) > 1 else (0, 0)
        )
        shares = np.where(self.rng.random(self.count) < 0.5, pace, self.rng.random(self.count))
        return np.asarray(shortest + shares * (span - shortest))

    def _log_of(self, values: Array) -> Array:
        """Sizes drawn from some values, and mostly from the larger."""
        sizes = np.sort(np.abs(values[np.isfinite(values) & (values != 0)]))
        if not len(sizes):
            return np.zeros(self.count)
        return np.asarray(
            np.log(sizes[(np.sqrt(self.rng.random(self.count)) * len(sizes)).astype(int)])
        )

    def _known(self, logs: Array | float) -> _Size:
        return _Size(np.zeros(len(self.unknowns)), np.broadcast_to(logs, self.count))

    def _demand(self, size: _Size, other: _Size, weight: float) -> None:
        self.rows.append((_Size(size.powers - other.powers, size.known - other.known), weight))

    def _size(self, root: Node) -> _Size:
        """Makes the demands that lie within an expression."""
        if not leaves([root], "parameter", "state"):
            return self._known(self._log_of(np.atleast_1d(evaluate(root, self.sample))))
        if root in self.unknowns:
            return _Size(
                np.array([leaf is root for leaf in self.unknowns], float), np.zeros(self.count)
            )
        parts: list[tuple[_Size, float]]  # Its factors, and their powers.
        if root.op in ("*", "/"):
            parts = [(self._size(factor), power) for factor, power in factors(root)]
        elif root.op in _LIKE_SIZED:
            rivals = self._rivals(root)
            parts = [] if root.op in COMPARISONS else [(own, 1 / len(rivals)) for own in rivals]
        elif root.op in _ROOTS:
            parts = [(self._size(root.args[0]), _ROOTS[root.op])]
        elif root.op == "**" and not root.args[1].has_data:
            parts = [(self._size(root.args[0]), evaluate(root.args[1], self.exponents))]
        else:
            parts = []
            for arg in root.args:
                self._demand(
                    self._size(arg), self._scattered(), _BY_INITIAL if root.op in _LOGS else 1
                )
        none = self._known(0)
        return _Size(
            sum((size.powers * power for size, power in parts), none.powers),
            sum((size.known * power for size, power in parts), none.known),
        )

    def _rivals(self, root: Node) -> list[_Size]:
        if root.op in ("+", "-"):
            parts = [term for term, _ in terms(root)]
        else:
            parts = list(root.args[1:] if root.op == "where" else root.args)
        if root.op == "where":
            self._size(root.args[0])
        sizes = [self._size(own) for own in parts if own is not ZERO]
        for size, following in pairwise(sizes):
            self._demand(
                size, _Size(following.powers, following.known + self._scattered().known), 1
            )
        return sizes

    def _scattered(self) -> _Size:
        return self._known(_RIVALRY * self.rng.standard_normal(self.count))
