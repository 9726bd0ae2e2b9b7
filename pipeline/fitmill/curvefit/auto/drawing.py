"""Candidates in the making: their random numbers, their rows, and their parameters so far."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitmill.curvefit.es.operators import reflect
from fitmill.curvefit.problem import Problem
from fitmill.formula.nodes import Node, leaves
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

Decades = tuple[float, float]  # Powers of ten, between which a factor is drawn evenly.

ABOUT_ONE: Decades = (-1, 1)
_GUIDED = 0.5  # The share of first rows that are drawn where most is unexplained.
_STARTED_EVERY = 4  # One of a member's candidates in this many has the user's start.


@dataclass(frozen=True)
class Aim:
    """What an expression should look like at each candidate's two rows."""

    rows: Array  # (candidates, 2)
    size: Array | None = None  # (candidates,), or None if any size will do.
    is_change: Any = False  # Whether `size` is of the change between the rows, or of the value.
    crosses_zero: float = 0.5  # The chance that a difference should vanish within the data.
    is_angle: bool = False

    def measure(self, values: Array) -> Array:
        """The size that some values, (candidates, 2), have in this aim's sense."""
        level = np.abs(values[:, 1])
        change = np.abs(values[:, 1] - values[:, 0])
        return np.where(self.is_change & (change > 0), change, level)


class Drawing:
    """The candidates take a batch's members in turn. Random arrays have one value for each."""

    def __init__(
        self, problem: Problem, rng: np.random.Generator, count: int, unexplained: Array
    ) -> None:
        self.problem = problem
        self.rng = rng
        self.count = count
        self.unexplained = unexplained  # (members, rows)
        self.members = np.arange(count) % len(unexplained)
        self.values: dict[Node, Array] = {}  # Of the parameters so far: (candidates, 1).
        sizes = np.abs(unexplained).max(axis=1, keepdims=True)
        odds = np.cumsum(np.nan_to_num(unexplained / sizes) ** 2 + 1e-9, axis=1)
        # Each member's run from its number to the next, so that one sorted search serves all.
        self._row_odds = (odds / odds[:, -1:] + np.arange(len(odds))[:, None]).ravel()

    def chance(self, probability: float) -> Array:
        return self.rng.random(self.count) < probability

    def uniform(self, low: float, high: float) -> Array:
        return self.rng.uniform(low, high, self.count)

    def factors(self, decades: Decades) -> Array:
        return 10 ** self.uniform(*decades)

    def signs(self, positive: float = 0.5) -> Array:
        return np.where(self.chance(positive), 1.0, -1.0)

    def fresh_aim(self, **settings: Any) -> Aim:
        """Pick pairs of rows at every distance, but mostly far apart."""
        rows = self.problem.rows
        guide, spot, reach, stretch = self.rng.random((4, self.count))
        first = (spot * rows).astype(int)
        guided = np.flatnonzero(guide < _GUIDED)
        first[guided] = np.searchsorted(self._row_odds, self.members[guided] + spot[guided]) % rows
        distance = np.ceil(rows ** np.sqrt(reach) * (1 + stretch) / 2)
        second = first + self.signs() * distance
        is_outside = (second < 0) | (second >= rows)
        second = np.clip(np.where(is_outside, 2 * first - second, second), 0, rows - 1)
        return Aim(np.stack([first, second.astype(int)], axis=1), **settings)

    def within_response(self, aim: Aim, number: int) -> Aim:
        """With its rows moved to the like places among one response's."""
        numbers = np.atleast_2d(self.problem.observations.response_numbers)
        firsts = np.sum(numbers < number, axis=1, keepdims=True)
        counts = np.sum(numbers == number, axis=1, keepdims=True)
        own = self.members % len(numbers)
        rows = firsts[own] + aim.rows * counts[own] // self.problem.rows
        return replace(aim, rows=np.minimum(rows, self.problem.rows - 1))

    def at(self, node: Node, aim: Aim) -> Array:
        """An expression's values at the aim's rows: (candidates, 2)."""
        places = aim.rows + self.problem.rows * self.members[:, None]
        inputs = leaves([node], "column", "match")
        data = {leaf: self.problem.known[leaf].take(places) for leaf in inputs}
        return np.broadcast_to(evaluate(node, data | self.values), (self.count, 2))

    def unset(self, *nodes: Node) -> list[Node]:
        """The parameters within some expressions that have no values yet."""
        return [leaf for leaf in leaves(nodes, "parameter") if leaf not in self.values]

    def set(self, parameter: Node, values: Array) -> None:
        """Give a parameter its values: within its bounds, and for some candidates its start."""
        index = self.problem.model.parameters.index(parameter)
        box = self.problem.box[index]
        start = self.problem.start[index]
        values = np.where(np.isfinite(values), values, self.signs() * self.factors(ABOUT_ONE))
        if not box.is_open:
            values = np.where(box.holds(values), values, -values)
            width = box.upper - box.lower
            anywhere = box.lower + width * self.rng.random(self.count)
            is_lost = ~box.holds(values) & np.isfinite(width)
            values = np.where(is_lost, anywhere, reflect(values, box))
        if not np.isnan(start):
            turn = np.arange(self.count) // len(self.unexplained)
            values = np.where(turn % _STARTED_EVERY == 0, start, values)
        self.values[parameter] = values[:, None]
