"""First laws, which need no parent: a product of powers, and short sums inside simple functions.

Undoing the function on the target makes the sum linear, so that its terms can be chosen stepwise.
Growing it a term at a time would often start with a wrong one, and never recover.
"""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from fitmill.gmdh.laws import prices
from fitmill.gmdh.laws.growth import Workshop
from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.screening import Residual, worth
from fitmill.gmdh.laws.tree import Factor, Sum, Term, applied, monomial
from fitmill.gmdh.laws.tuning import product_of
from fitmill.numerics.arrays import Array, zeroed
from fitmill.numerics.sweep_operator import Sweep

_ROUNDS = 3
_NEWCOMERS = 20
_MOST_DEPTH = 5
_MOST_TERMS = 8
_MOST_PRUNED = 70
_DISTINCT = 1e-9  # Of the squares of one term, what another must leave.
_MOST_IN_DIVISOR = 28  # Terms that are tried there from the first.
_PLATEAU = 0.75  # A target that levels off is often above this share of its top.
_MOST_UNDEFINED = 0.2  # Of the target's squares, on rows where noise keeps it from being undone.
_NEAR_WHOLE = 0.2
_STRAIGHT = 0.03  # An input with less than this share of the curvature is a plain factor.


class Opening(NamedTuple):
    """The target is about `around` a sum. It may level off at 1, in units of its top."""

    around: Callable[[list[Term]], tuple[Factor, ...]]
    undone: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # Of the target by the sum, from the target.
    is_positive: bool = True
    has_top: bool = False
    is_ratio: bool = False  # Whether the sum is divided by another.


def _power(power: float) -> Opening:
    return Opening(
        lambda terms: (applied("", *terms).raised(power),),
        lambda y: y ** (1 / power),
        lambda y: np.abs(y) ** (1 - 1 / power),
        is_positive=power != 1,
    )


def _beside_one(sign: float, terms: list[Term]) -> Factor:
    return applied("", Term(1.0), Term(sign, (applied("exp", *terms),)))


OPENINGS = (
    *map(_power, (1, -1, 0.5, -0.5)),
    *(_power(power)._replace(is_ratio=True) for power in (1, 0.5)),
    Opening(lambda terms: (applied("exp", *terms),), np.log, np.abs),
    Opening(
        lambda terms: (applied("asin", *terms),),
        lambda y: np.where(np.abs(y) < np.pi / 2, np.sin(y), np.nan),
        np.ones_like,
        is_positive=False,
    ),
    Opening(
        lambda terms: (_beside_one(1.0, terms).raised(-1),),
        lambda y: np.log(1 / y - 1),
        lambda y: y * (1 - y),
        has_top=True,
    ),
    Opening(
        lambda terms: (_beside_one(-1.0, [Term(-1.0, (applied("exp", *terms),))]),),
        lambda y: np.log(-np.log(1 - y)),
        lambda y: (y - 1) * np.log(1 - y),
        has_top=True,
    ),
)


def _log_fit(sample: Sample, link: int, columns: Array) -> tuple[Array, Residual, Array]:
    """Regress log|y|. Returns the coefficients, what is left, and the rows' weights."""
    weights = np.abs(sample.target) * sample.links[link].slopes
    logs = zeroed(np.log(np.abs(sample.target))) * weights
    design = np.vstack([np.ones(sample.rows), columns]) * weights
    return np.linalg.lstsq(design.T, logs)[0][1:], Residual(logs, design), weights


def _scaled(sample: Sample, factors: tuple[Factor, ...]) -> Sum:
    ratios = zeroed(sample.target / product_of(factors, sample))
    size = np.median(np.abs(ratios[ratios != 0])) if ratios.any() else 0.0
    return Sum.of(Term(float(np.copysign(size, np.median(ratios))), factors))


def envelope(sample: Sample, link: int) -> Sum:
    """The product of powers that is nearest the target's size."""
    powers, _, _ = _log_fit(sample, link, sample.soft_logs)
    return _scaled(sample, monomial(sample.allowed(powers), (sample.lowest >= 0) & ~sample.is_flag))


def plain_factors(sample: Sample) -> tuple[Factor, ...]:
    """The inputs that only multiply the rest: log|y| is straight along them."""
    logs = sample.soft_logs
    powers, residual, weights = _log_fit(sample, 1, logs)
    shares, _ = residual.products(logs * weights, logs)
    halves = np.round(2 * powers) / 2
    is_round = np.abs(powers - np.round(powers)) < _NEAR_WHOLE
    is_straight = shares.max(axis=1) < max(_STRAIGHT, 10 / sample.rows)
    is_straight &= np.abs(powers) < max(prices.POWERS)
    return monomial(sample.allowed(np.where(is_round, np.round(powers), halves) * is_straight))


def opened(
    workshop: Workshop, number: int, outside: tuple[Factor, ...], link: int
) -> Iterator[Sum]:
    """Of one of `OPENINGS`, which `outside` multiplies."""
    sample = workshop.sample
    scale = product_of(outside, sample)
    weights = np.abs(scale) * sample.links[link].slopes
    rest = zeroed(sample.target / scale)
    unit = float(np.copysign(1, np.sum(rest * weights)))
    rest = rest * unit
    opening = OPENINGS[number]
    if opening.has_top:
        nearly, top = np.quantile(rest, [0.85, 0.98]).tolist()
        if not nearly > _PLATEAU * top > 0:
            return
        unit *= top
        rest = rest / top
    target = opening.undone(np.where((rest > 0) | (not opening.is_positive), rest, np.nan))
    squares = (rest * weights) ** 2
    if squares[~np.isfinite(target)].sum() <= _MOST_UNDEFINED * squares.sum():
        for above, below in _sums(
            workshop, target, weights * opening.slope(rest), opening.is_ratio, outside
        ):
            if opening.is_ratio:
                above = [
                    Term(1.0, (applied("", *above), applied("", Term(1.0), *below).raised(-1)))
                ]
            yield Sum.of(Term(unit, (*outside, *opening.around(above))))


def _sums(
    workshop: Workshop, target: Array, weights: Array, is_ratio: bool, outside: tuple[Factor, ...]
) -> Iterator[tuple[list[Term], list[Term]]]:
    """Short sums for a target, each with any divisor's terms: y = P/(1 + Q) is y = P − y·Q."""
    atoms = workshop.atoms
    rows = workshop.judge.judging.rows
    weights = zeroed(weights * np.isfinite(target))
    target = zeroed(target) * weights
    stems = np.array([weights, -target][: 1 + is_ratio])
    # Each term is a stem's number, and the powers of the atoms' bases.
    pool = {(0, own.tobytes()): own for own in atoms.commonest}
    if is_ratio and len(atoms.quadratic) <= _MOST_IN_DIVISOR:
        pool = {(0, own.tobytes()): own for own in atoms.quadratic}
        pool |= {(1, own.tobytes()): own for own in atoms.quadratic[1:]}
    taken = [own.base for own in outside if isinstance(own.base, int)]
    pool = {key: own for key, own in pool.items() if not own[taken].any()}
    chosen = np.empty(0, int)
    fitted = np.zeros((1, len(target)))
    for _ in range(_ROUNDS):
        for own in atoms.best_products(
            Residual(target, fitted), stems, _MOST_DEPTH, _NEWCOMERS, rows
        ):
            if own.stem == 0 or own.powers.any():
                pool.setdefault((own.stem, own.powers.tobytes()), own.powers)
        owners = [stem for stem, _ in pool]
        powers = np.array(list(pool.values()))
        columns = atoms.values_of(powers) * stems[owners]
        costs = atoms.price_of(powers) + prices.coefficient_price(rows)
        solutions = _selected(columns, target, costs, chosen.tolist(), rows)
        if np.array_equal(chosen, chosen := np.flatnonzero(solutions[0])):
            break
        fitted = columns[chosen]
    for solution in solutions:
        terms: tuple[list[Term], list[Term]] = [], []
        for index in np.flatnonzero(solution).tolist():
            terms[owners[index]].append(
                Term(float(solution[index]), atoms.factors_of(powers[index]))
            )
        if terms[0]:
            yield terms


def _selected(
    columns: Array, target: Array, costs: Array, before: list[int], rows: int
) -> list[Array]:
    """The coefficients of the best sum, and then of the best two terms and three.

    The first is the better of going on from `before`, and of pruning the cheapest terms. A short
    sum may be right although it fits worse, while a constant inside one of its terms is still off.
    """
    every = np.vstack([columns, target])
    lengths = np.hypot.reduce(every, axis=1)
    every = zeroed(every / lengths[:, None])
    gram = every @ every.T

    def swept(start: Iterable[int], most: int) -> tuple[float, Array]:
        sweep = Sweep(gram)
        sweep.include(start)
        sweep.prune(rows, costs, most)
        cost = sweep.select(rows, costs, most)
        return cost, zeroed(sweep.coefficients() * lengths[-1] / lengths[:-1])

    cheapest = np.argsort(costs, kind="stable")[: min(len(target) // 2, _MOST_PRUNED)].tolist()
    _, best = min(swept(before, _MOST_TERMS), swept(cheapest, _MOST_TERMS), key=itemgetter(0))
    matches, overlaps = gram[-1, :-1], gram[:-1, :-1]
    rests = (matches - overlaps * matches[:, None]) ** 2 / np.maximum(1 - overlaps**2, _DISTINCT)
    profits = worth(matches[:, None] ** 2 + rests, rows) - costs - costs[:, None]
    pair = divmod(int(profits.argmax()), len(costs))
    return [best, swept(pair, 2)[1], swept(pair, 3)[1]]
