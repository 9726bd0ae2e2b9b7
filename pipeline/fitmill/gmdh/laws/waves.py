"""New terms that oscillate, which no smooth screen would see: a periodogram over many arguments."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from fitmill.gmdh.laws import prices
from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.screening import Residual, worth
from fitmill.gmdh.laws.terms import differences
from fitmill.gmdh.laws.tree import Sum, Term, applied, monomial
from fitmill.gmdh.laws.tuning import values_of
from fitmill.numerics.arrays import Array

_ROUND_RATES = np.array([1, 2, np.pi, 2 * np.pi, 4 * np.pi, np.pi / 180, np.pi / 90])
# Radians, over most of an argument's range.
_LEAST_TURN = 2.0
_STEP = 1.5
_MOST_TURNS = {1: 150.0, 2: 30.0}  # By the inputs in the argument. With more, only round rates.
_MOST_ROUND_TURN = 200.0
_MOST_FOR_TRIPLES = 6  # Inputs.


class Wave(NamedTuple):
    stem: int
    term: Term  # Its coefficient multiplies the stem.
    profit: float


def _arguments(sample: Sample) -> Iterator[Sum]:
    count = len(sample.inputs)
    usable = np.flatnonzero(~sample.is_flag)
    for size in (1, 2, 3) if len(usable) <= _MOST_FOR_TRIPLES else (1, 2):
        for chosen, signs in product(combinations(usable, size), product((1, -1), repeat=size)):
            powers = np.zeros(count)
            powers[list(chosen)] = signs
            if max(signs) > 0 and not ((powers < 0) & (sample.lowest <= 0)).any():
                yield Sum.of(Term(1.0, monomial(powers), is_free=False))
    for pair in differences(sample):
        yield Sum(pair)


class Waves:
    def __init__(self, sample: Sample) -> None:
        self._inputs = len(sample.inputs)
        self._arguments: list[Sum] = []
        rates = []
        angles = [np.empty((0, sample.rows), np.float32)]
        for argument in _arguments(sample):
            values = values_of(argument, sample)
            span = 3.5 * values.std()
            turns = _ROUND_RATES * span
            own = _ROUND_RATES[(turns > _LEAST_TURN) & (turns < _MOST_ROUND_TURN)]
            most = _MOST_TURNS.get(len(argument.inputs), 0) * (len(argument.terms) == 1)
            grid = np.arange(2 * _LEAST_TURN, min(most, sample.rows), _STEP) / span
            rates += [(rate, True) for rate in own.tolist()] + [
                (rate, False) for rate in grid.tolist()
            ]
            self._arguments += [argument] * (len(own) + len(grid))
            angles.append(np.outer(np.append(own, grid), values).astype(np.float32))
        self._rates = rates
        every = np.vstack(angles)
        self._values = np.vstack([np.cos(every), np.sin(every)])
        is_round = np.array([is_round for _, is_round in rates], bool)
        named = np.array([len(own.inputs) for own in self._arguments])
        self._prices = (
            prices.input_price(self._inputs) * named
            + prices.coefficient_price(sample.rows) * ~is_round
        )

    def best(self, residual: Residual, stems: Array, rows: int) -> Iterator[Wave]:
        """The best wave with a free phase, and the best with none."""
        if not self._rates:
            return
        lengths = np.hypot.reduce(stems, axis=1)
        shares, coefficients = residual.products(stems / lengths[:, None], self._values)
        shares = shares.reshape(len(stems), 2, -1)
        coefficients = coefficients.reshape(shares.shape) / lengths[:, None, None]
        price = prices.coefficient_price(rows)
        pure = worth(shares, rows) - self._prices - price
        stem, kind, point = map(int, np.unravel_index(pure.argmax(), pure.shape))
        wave = applied(("cos", "sin")[kind], *self._angle(point))
        yield Wave(stem, Term(float(coefficients[stem, kind, point]), (wave,)), float(pure.max()))
        phased = (
            worth(np.minimum(shares.sum(axis=1), (1 + shares.max(axis=1)) / 2), rows)
            - self._prices
            - 2 * price
        )
        stem, point = map(int, np.unravel_index(phased.argmax(), phased.shape))
        cosine, sine = coefficients[stem, :, point].tolist()
        wave = applied("sin", Term(float(np.arctan2(cosine, sine))), *self._angle(point))
        yield Wave(stem, Term(float(np.hypot(cosine, sine)), (wave,)), float(phased.max()))

    def _angle(self, point: int) -> list[Term]:
        rate, is_round = self._rates[point]
        return [
            own.at(own.coefficient * rate, not is_round) for own in self._arguments[point].terms
        ]
