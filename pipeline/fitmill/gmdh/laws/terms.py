"""New terms for a sum: products of atoms, grown an atom at a time.

An *atom* is a power of an input, or of something simple made of inputs, such as log(x) or x − z.
Those things are the *bases*, so a product of atoms is a power for each base.
"""

from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from fitmill.gmdh.laws import prices
from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.screening import Residual, worth
from fitmill.gmdh.laws.tree import Factor, Term, applied
from fitmill.gmdh.laws.tuning import base_of
from fitmill.gmdh.top_k import smallest
from fitmill.numerics.arrays import Array, zeroed

_POWERS = (1, -1, 2, -2, 0.5, -0.5)
_WIDTH = 10  # Products that go on to take another atom.
_RADIANS = (0.5, 30)  # The ranges of an input that may be an angle,
_DEGREES = (30, 720)  # or one in degrees.
_DECAYS = (1.0, 2.5, 6.0, 15.0)  # Over an input's range.
_MOST_DECAYING = 4  # Inputs whose product with a decay is tried from the first.
_LIKE_SIZED = 10  # Inputs whose sizes are within this factor may be subtracted.


class Product(NamedTuple):
    stem: int
    powers: Array  # Of the bases.
    coefficient: float
    profit: float  # Its worth less its price.


def plain(index: int, coefficient: float = 1.0) -> Term:
    return Term(coefficient, (Factor(index),), is_free=False)


def differences(sample: Sample) -> list[tuple[Term, Term]]:
    sizes = np.abs(sample.inputs).max(axis=1)
    return [
        (plain(one), plain(other, -1.0))
        for one, other in combinations(np.flatnonzero(~sample.is_flag).tolist(), 2)
        if 1 / _LIKE_SIZED < sizes[one] / sizes[other] < _LIKE_SIZED
    ]


def _compounds(sample: Sample) -> Iterator[tuple[Factor, tuple[float, ...]]]:
    """The bases that aren't inputs, and their powers."""
    spans = np.ptp(sample.inputs, axis=1) * ~sample.is_flag
    for index, span in enumerate(spans.tolist()):
        if sample.lowest[index] > 0:
            yield applied("log", plain(index)), (1,)
        if 0 <= sample.lowest[index] < span / 5:  # It may be a time since some start.
            for rate in _DECAYS:
                yield applied("exp", Term(-rate / span, (Factor(index),))), (1,)
        for (least, most), unit in ((_RADIANS, 1.0), (_DEGREES, np.pi / 180)):
            if least < span <= most and np.abs(sample.inputs[index]).max() < 2 * most:
                yield applied("sin", plain(index, unit)), (1,)
                yield applied("cos", plain(index, unit)), (1,)
    for pair in differences(sample):
        yield applied("", *pair), (1, 2)


class Atoms:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        count = len(sample.inputs)
        every = [(Factor(index), tuple(map(float, _POWERS))) for index in range(count)]
        every += _compounds(sample)
        self.bases = [base for base, _ in every]
        self._values = np.array([base_of(base, sample) for base in self.bases])
        self._base_prices = np.array(
            [prices.factor_price(own, count, sample.rows) for own in self.bases]
        )
        units = np.eye(len(every))
        powers = np.array(
            [unit * power for unit, (_, own) in zip(units, every, strict=True) for power in own]
        )
        self.powers = powers[self._is_allowed(powers)]  # (atoms, bases)
        self.values = self.values_of(self.powers)
        self.is_simple = (np.abs(self.powers[:, :count]) == 1).any(axis=1)
        inputs = units[:count]
        logs = units[[base.function == "log" for base in self.bases]]
        pairs = map(sum, combinations_with_replacement(inputs, 2))
        decays = units[[base.function == "exp" for base in self.bases]]
        decaying = [decay + own for decay in decays for own in (0, *inputs[:_MOST_DECAYING])]
        # The commonest terms: those of a quadratic, and then some others.
        self.quadratic = np.vstack([0 * units[:1], inputs, *pairs])
        distances = 2 * units[count:][[not base.function for base in self.bases[count:]]]
        self.commonest = np.vstack([self.quadratic, logs, distances, *decaying])

    def _is_allowed(self, powers: Array) -> Array:
        of_inputs = powers[:, : len(self.sample.inputs)]
        is_pole = (of_inputs < 0) & (self.sample.lowest < 0) & (self.sample.inputs.max(axis=1) > 0)
        return np.asarray(((self.sample.allowed(of_inputs) == of_inputs) & ~is_pole).all(axis=1))

    def values_of(self, powers: Array) -> Array:
        count = len(self.sample.inputs)
        values = self.sample.product(powers[:, :count])
        for row, base in np.argwhere(powers[:, count:]).tolist():
            values[row] *= self._values[count + base] ** powers[row, count + base]
        return zeroed(values)

    def factors_of(self, powers: Array) -> tuple[Factor, ...]:
        return tuple(
            self.bases[base].raised(powers[base]) for base in np.flatnonzero(powers).tolist()
        )

    def price_of(self, powers: Array) -> Array:
        """Roughly, and without the coefficient's."""
        oddness = 2 * np.abs(np.abs(powers) - 1) + 3 * (powers % 1 != 0) + (powers < 0)
        return np.asarray(((powers != 0) * (self._base_prices + oddness)).sum(axis=-1))

    def best_products(
        self, residual: Residual, stems: Array, depth: int, count: int, rows: int
    ) -> list[Product]:
        """Of any of `stems`, (stems, rows), with up to `depth` atoms. `rows` will judge them."""
        none = np.zeros((1, len(self.bases)))
        last = np.vstack([none, self.powers])
        last_values = np.vstack([np.ones(self.sample.rows), self.values])
        # Every product of two atoms is tried, of which one is an input or its reciprocal.
        is_first = np.append(True, self.is_simple & (depth > 1))
        owners = np.repeat(np.arange(len(stems)), is_first.sum())
        powers = np.tile(last[is_first], (len(stems), 1))
        values = (stems[:, None] * last_values[is_first]).reshape(len(owners), -1)
        last_prices = self.price_of(last)
        found: dict[tuple[int, bytes], Product] = {}
        for _ in range(max(depth - 1, 1)):
            shares, coefficients = residual.products(values, last_values)
            profits = worth(shares, rows) - self.price_of(powers)[:, None] - last_prices
            which, atoms = np.divmod(smallest(-profits.ravel(), 3 * max(count, _WIDTH)), len(last))
            grown = powers[which] + last[atoms] + 0.0
            exact = worth(shares[which, atoms], rows) - self.price_of(grown)
            new = []
            for position in np.flatnonzero(self._is_allowed(grown)).tolist():
                owner = int(owners[which[position]])
                if (key := (owner, grown[position].tobytes())) not in found:
                    coefficient = float(coefficients[which[position], atoms[position]])
                    found[key] = Product(
                        owner, grown[position], coefficient, float(exact[position])
                    )
                    new.append(position)
            if not (new := new[:_WIDTH]):
                break
            owners, powers = owners[which[new]], grown[new]
            values = values[which[new]] * last_values[atoms[new]]
        return sorted(found.values(), key=lambda own: -own.profit)[:count]
