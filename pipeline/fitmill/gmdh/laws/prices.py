"""What each part of a law costs, and which numbers count as round.

A price is −2 log of how often laws have such a part, so it is in the units of rows × log(RSS): a
part is worth having if it takes more than its price off that.
"""

import math
from typing import NamedTuple

import numpy as np

from fitmill.gmdh.laws.tree import FUNCTIONS, Factor, Sum

_TERM = 3.0
_SIGN = 1.0  # Of a negative power.
_FREE_COEFFICIENT = 5.0  # With the next, beyond the log of the rows.
_FREE_POWER = 7.0
_OF_A_SUM = 1.5  # Times the price of the same power of an input.
_OF_A_FUNCTION = 2.5
_EXTREME_POWER = 4.0  # With a power beyond this, a sum only imitates some function.
_EXTREME_PRICE = 12.0

POWERS = {0.0: 0.0, 1.0: 0.0, 2.0: 2.0, 0.5: 3.0, 3.0: 4.5, 4.0: 5.5, 1.5: 6.0, 5.0: 8.0, 6.0: 9.0}
POWERS |= {1 / 3: 8.0, 2 / 3: 8.0, 0.25: 8.0, 0.75: 9.0, 2.5: 9.0, 4 / 3: 10.0}


class Ratio(NamedTuple):
    """above × π^pis / below"""

    above: int
    below: int
    pis: int
    price: float

    @property
    def value(self) -> float:
        return self.above * math.pi**self.pis / self.below


def _ratios() -> list[Ratio]:
    fractions = [(1, 1), (2, 3), (3, 2), (3, 4), (4, 3)]
    fractions += [pair for whole in (2, 3, 4, 5, 6, 8) for pair in ((whole, 1), (1, whole))]
    found = [
        Ratio(
            above,
            below,
            pis,
            3 * math.log(above * below) + (8 if pis else 0) + 2 * (above != below),
        )
        for above, below in fractions
        for pis in (0, 1, -1)
    ]
    return [*found, Ratio(1, 180, 1, 6), Ratio(1, 90, 1, 9)]  # Degrees.


RATIOS = {ratio.value: ratio for ratio in _ratios()}


def power_price(power: float) -> float:
    return POWERS.get(abs(power), max(POWERS.values())) + _SIGN * (power < 0)


def input_price(inputs: int) -> float:
    """Of naming one of so many."""
    return 1 + 2 * math.log(max(inputs, 2))


def coefficient_price(rows: int) -> float:
    """Of a term with a free one."""
    return _TERM + _FREE_COEFFICIENT + math.log(rows)


def free_power_price(rows: int) -> float:
    return _FREE_POWER + math.log(rows)


def price_of(law: Sum, inputs: int, rows: int, has_spare_scale: bool = False) -> float:
    """`has_spare_scale` if a coefficient outside can scale it, so that one of its own is idle."""
    total = 0.0
    for term in law.terms:
        ratio = None if term.is_free else RATIOS.get(abs(term.coefficient))
        free = coefficient_price(rows)
        total += min(_TERM + ratio.price, free - 1) if ratio else free
        total += sum(factor_price(own, inputs, rows, term.is_free) for own in term.factors)
    if has_spare_scale and all(term.is_free for term in law.terms):
        total -= coefficient_price(rows) - _TERM
    return total


def factor_price(factor: Factor, inputs: int, rows: int, is_scaled: bool = False) -> float:
    power = free_power_price(rows) if factor.is_free else power_price(factor.power)
    if isinstance(factor.base, int):
        return input_price(inputs) + power + _EXTREME_PRICE * (abs(factor.power) > max(POWERS))
    power *= _OF_A_FUNCTION if factor.function else _OF_A_SUM
    power += _EXTREME_PRICE * bool(np.abs(factor.power) > _EXTREME_POWER)
    inside = price_of(factor.base, inputs, rows, is_scaled and not factor.function)
    return FUNCTIONS[factor.function].price + power + inside
