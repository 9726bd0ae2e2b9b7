"""New factors for a term: (c + g(k·u))^e, where u is a product of powers of the inputs.

On logarithms a factor is a term, and the inputs' powers are absorbed exactly. What is left of the
factor is a curve along log u. So u is found first, as the direction in which the residual curves
most, and then the function g.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fitmill.gmdh.laws import prices
from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.screening import Residual, worth
from fitmill.gmdh.laws.tree import FUNCTIONS, Factor, Term, applied, monomial
from fitmill.gmdh.top_k import smallest
from fitmill.numerics.arrays import Array, zeroed

_PAIRS = ((1, 1), (1, -1), (1, 2), (1, -2), (2, 1), (2, -1))
_WIDTH = 5  # Directions that go on to take another input.
_DIRECTIONS = 3
_SINGLE_INPUTS = 3  # That are tried as u, besides.
_LEAST_SIZE = 1e-3  # Of a factor, against its mean, in its logarithm.


class Offer(NamedTuple):
    factor: Factor
    residual: int  # The number of the one that it is for.
    is_common: bool  # A power of 1 + k·u, or exp(k·u), which luck on a grid must not crowd out.
    profit: float


def directions(sample: Sample, residual: Residual, weights: Array, rows: int) -> Array:
    """The whole powers, (directions, inputs), along whose product a residual is nearest a cubic."""
    count = len(sample.inputs)
    units = np.eye(count)[~sample.is_flag]
    named = prices.input_price(count)

    def costs(powers: Array) -> Array:
        logs = powers @ sample.soft_logs
        squares = logs * logs * weights
        price = named * np.count_nonzero(powers, axis=1) + np.abs(powers).sum(axis=1)
        return np.asarray(price - worth(residual.pairs(squares, squares * logs), rows))

    singles = units[smallest(costs(units), _SINGLE_INPUTS)]
    pairs = [a * one + b * other for one, other in combinations(units, 2) for a, b in _PAIRS]
    best = np.vstack([units, *pairs])
    steps = np.vstack([0 * units[:1], units, -units, 2 * units, -2 * units])
    for _ in range(len(units) - 2):
        before = best = best[smallest(costs(best), _WIDTH)]
        best = _distinct((best[:, None] + steps).reshape(-1, count))
        best = best[smallest(costs(best), _WIDTH)]
        if np.array_equal(best[0], before[0]):
            break
    return _distinct(np.vstack([best[smallest(costs(best), _DIRECTIONS)], singles]))


def _distinct(powers: Array) -> Array:
    """A direction's multiples are the same direction."""
    powers = powers[powers.any(axis=1)]
    leading = powers[np.arange(len(powers)), (powers != 0).argmax(axis=1)]
    divisors = np.gcd.reduce(powers.astype(int), axis=1) * np.sign(leading)
    kept = {row.tobytes(): row for row in powers / divisors[:, None] + 0.0}
    return np.array(list(kept.values())).reshape(-1, powers.shape[1])


class _Grid(NamedTuple):
    function: str
    offsets: Array  # c, for each argument: (arguments, points)
    rates: Array  # k


def _grids(arguments: Array) -> Iterator[_Grid]:
    """The constants worth trying for each u, from its own sizes."""
    ordered = np.sort(arguments, axis=1)
    low, *inner, high = ordered[:, np.linspace(0, ordered.shape[1] - 1, 9, dtype=int)].T[..., None]
    sizes = np.abs(arguments)
    typical = np.median(sizes, axis=1, keepdims=True)
    largest = sizes.max(axis=1, keepdims=True)
    span = high - low
    one = np.ones_like(span)

    def grid(function: str, offsets: Array | float, *rates: Array) -> _Grid:
        joined = np.hstack(rates)
        return _Grid(function, offsets + 0 * joined, joined)

    gaps = span * [0.02, 0.1, 0.4, 1.5]
    zeros = np.hstack([low - gaps, high + gaps, *inner, -typical * [0.1, 0.3, 1, 3, 10]])
    yield grid("", 1, -1 / zeros, one, -one)
    yield grid("exp", 0, 1 / span)
    rates = np.array([0.1, 0.3, 0.6, 1, 2, 4]) / typical
    yield grid("exp", -1, rates, -rates, one, -one)
    steepness = np.repeat([-20, -8, -3, 3, 8, 20], 3) / span
    yield grid("exp", np.exp(steepness * np.tile(np.hstack(inner[1::2]), 6)), steepness)
    yield grid(
        "log", 0, 1 / np.hstack([low * [0.01, 0.2, 0.8], high * [1.25, 5, 100], *inner]), one
    )
    yield grid("log1p", 0, np.array([1, 3, 10]) / typical, -np.array([0.6, 0.9]) / largest)
    for function in ("tanh", "cosh", "atan"):
        yield grid(function, 0, rates[:, 1:], one)
    yield grid("asin", 0, np.array([0.6, 0.85, 0.99]) / largest, one)
    for function in ("sin", "cos"):
        yield grid(function, 0, one * [0.5, 1, 2, np.pi, np.pi / 180, np.pi / 90])
        yield grid(function, 0, np.array([1.4, 2.2, 2.8, 3.1]) / largest)


def best_factors(
    sample: Sample, found: Array, residuals: list[Residual], weights: Array, rows: int
) -> Iterator[Offer]:
    """The best factors of each kind, along the directions `found`, for some residuals of logs."""
    powers = np.vstack([found * multiple for multiple in (1, -1, 2, -2)])
    is_pole = (powers < 0) & (sample.lowest <= 0)
    powers = powers[(np.abs(powers) <= 3).all(axis=1) & ~is_pole.any(axis=1)]
    if not len(powers):
        return
    arguments = sample.product(powers)
    count = len(sample.inputs)
    argument_prices = np.array(
        [sum(prices.factor_price(own, count, rows) for own in monomial(row)) for row in powers]
    )
    for function, offsets, rates in _grids(arguments):
        apply = np.log1p if function == "log1p" else FUNCTIONS[function].apply
        sizes = np.abs(offsets[..., None] + apply(rates[..., None] * arguments[:, None]))
        sizes = sizes.reshape(-1, sample.rows)
        if function in ("", "sin", "cos", "log"):  # These may pass through zero.
            sizes += _LEAST_SIZE * sizes.mean(axis=1, keepdims=True)
        logs = np.log(sizes)
        for number, residual in enumerate(residuals):
            [shares], _ = residual.products(weights[None], logs)
            profits = worth(shares, rows).reshape(rates.shape) - argument_prices[:, None]
            profits += rows * np.log(residuals[0].squares / residual.squares)
            for row in smallest(
                -profits.max(axis=1), 2 if function in ("", "exp") and offsets.min() >= 0 else 1
            ).tolist():
                point = profits[row].argmax()
                is_free = rates[row, point] not in prices.RATIOS or function not in ("sin", "cos")
                inside = Term(float(rates[row, point]), monomial(powers[row]), is_free)
                factor = _factor(function, float(offsets[row, point]), inside)
                price = prices.factor_price(factor, count, rows, is_scaled=True)
                profit = float(zeroed(profits[row, point])) + argument_prices[row] - price
                yield Offer(
                    factor,
                    number,
                    not function or (function == "exp" and not offsets.any()),
                    profit,
                )


def _factor(function: str, offset: float, inside: Term) -> Factor:
    if function == "log1p":
        return applied("log", Term(1.0, is_free=False), inside)
    if not offset:
        return applied(function, inside)
    return applied(
        "", Term(offset), Term(1.0, (applied(function, inside),)) if function else inside
    )
