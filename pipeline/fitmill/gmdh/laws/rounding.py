"""Round a law's constants, and drop its parts, where the data allow it."""

import math
from collections.abc import Callable

import numpy as np

from fitmill.gmdh.laws import prices
from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.simplifying import simplified
from fitmill.gmdh.laws.tree import Factor, Sum, Term
from fitmill.gmdh.laws.tuning import Tunable
from fitmill.numerics.arrays import Array

_MOST_DEVIATIONS = 3.5  # Standard errors, by which a constant may move to a round value.
_MOST_VAGUE = 0.015  # With a larger relative error, some fraction would be near by chance.
_RIDGE = 1e-13  # For slopes of unit length.
_LEAST_ERROR = 1e-11  # Of the residuals, on a link's scale, over that of the target.
_UNROUND_SPREAD = 10  # The natural logs over which a coefficient that isn't round may lie.

_POWERS = np.array([sign * size for size in prices.POWERS for sign in (1, -1)]) + 0.0
_POWER_PRICES = np.array([prices.power_price(power) for power in _POWERS.tolist()])
_RATIOS = np.array(list(prices.RATIOS))
_RATIO_PRICES = np.array([ratio.price for ratio in prices.RATIOS.values()])

# Given a constant's position, its value and its standard error: a round value, and what it saves.
Offer = Callable[[int, float, float], tuple[float, float]]


def with_round_powers(law: Sum, sample: Sample, link: int, most: int) -> Sum | None:
    """Fix up to `most` constants: powers at round values, and coefficients at zero.

    This and the next give None if no constant can be fixed.
    """
    tunable = Tunable(law, sample)
    named = prices.input_price(len(sample.inputs))
    power_savings = prices.free_power_price(sample.rows) - _POWER_PRICES + named * (_POWERS == 0)

    def offer(position: int, value: float, error: float) -> tuple[float, float]:
        if tunable.constants[position].role == "coefficient":
            return 0.0, prices.coefficient_price(sample.rows) + named - (value / error) ** 2
        savings = power_savings - ((value - _POWERS) / error) ** 2
        return float(_POWERS[savings.argmax()]), float(savings.max())

    return _rounded(tunable, link, offer, most)


def with_round_coefficients(law: Sum, sample: Sample, link: int, most: int) -> Sum | None:
    """A round value wins if it is likelier than one of all others that lie as near."""
    tunable = Tunable(gauged(law), sample, is_normalised=False)

    def offer(position: int, value: float, error: float) -> tuple[float, float]:
        if tunable.constants[position].role != "coefficient" or not value:
            return value, -1.0
        squares = ((abs(value) - _RATIOS) / error) ** 2
        savings = 2 * np.log(_UNROUND_SPREAD * abs(value) / error) - _RATIO_PRICES - squares
        is_vague = (_RATIOS != 1) & (error > _MOST_VAGUE * abs(value))
        savings[is_vague | (squares > _MOST_DEVIATIONS**2)] = -1
        return math.copysign(_RATIOS[savings.argmax()], value), float(savings.max())

    return _rounded(tunable, link, offer, most)


def _rounded(tunable: Tunable, link: int, offer: Offer, most: int) -> Sum | None:
    """Take the best offer, move the other constants as their covariance says, and repeat."""
    constants = tunable.start.copy()
    is_fixed = np.zeros(len(constants), bool)
    covariance, lengths = _covariance(tunable, link)
    for _ in range(min(most, len(constants))):
        errors = np.sqrt(covariance.diagonal()) / lengths
        offers = {
            position: offer(position, float(constants[position]), float(errors[position]))
            for position in np.flatnonzero(~is_fixed & (errors > 0) & (errors < np.inf)).tolist()
        }
        best = max(offers, key=lambda position: offers[position][1], default=None)
        if best is None or not offers[best][1] > 0:
            break
        along = covariance[best] / covariance[best, best]
        shift = (offers[best][0] - constants[best]) * lengths[best]
        constants += np.where(is_fixed, 0, along * shift / lengths)
        constants[best] = offers[best][0]
        covariance = covariance - np.outer(along, covariance[best])
        is_fixed[best] = True
    return simplified(tunable.law_at(constants, is_fixed)) if is_fixed.any() else None


def _covariance(tunable: Tunable, link: int) -> tuple[Array, Array]:
    """Of the constants times their slopes' lengths, and those lengths."""
    residual, slopes = tunable.linearised(tunable.start, link)
    lengths = np.hypot.reduce(slopes, axis=1)
    slopes = np.nan_to_num(slopes / lengths[:, None], posinf=0, neginf=0)
    target = tunable.sample.links[link].target
    squares = residual @ residual + _LEAST_ERROR**2 * (target @ target)
    variance = squares / max(len(residual) - len(lengths), 1)
    return variance * np.linalg.inv(slopes @ slopes.T + _RIDGE * np.eye(len(lengths))), lengths


def gauged(law: Sum) -> Sum:
    """In each bracket that a coefficient outside can scale, make one coefficient ±1."""
    return Sum(tuple(map(_gauged_term, law.terms)))


def _gauged_term(term: Term) -> Term:
    factors = []
    for factor in term.factors:
        if isinstance(factor.base, Sum):
            base = factor.base
            if term.is_free and not factor.function and all(own.is_free for own in base.terms):
                base, size = _with_unit_term(base)
                term = term.at(term.coefficient * np.float64(size) ** factor.power)
            factor = factor.around(gauged(base))
        factors.append(factor)
    return term.of(*factors)


def _with_unit_term(law: Sum) -> tuple[Sum, float]:
    """As people write them: K + s, but 1 − v²/c², and x + k·z. Returns what it was divided by."""
    unit = law.terms[0]
    match law.terms:
        case [Term(factors=()), Term(factors=[Factor(int(), power)]) as other] if power > 0:
            unit = other
    size = abs(unit.coefficient) or 1.0
    return Sum(tuple(own.at(own.coefficient / size, own is not unit) for own in law.terms)), size


def loosened(law: Sum, sample: Sample, frees_powers: bool = False, is_deep: bool = False) -> Sum:
    """Free the coefficients, and perhaps the powers. Round factors stay, unless `is_deep`."""

    def loose(factor: Factor) -> Factor:
        if isinstance(factor.base, int):
            may_vary = sample.lowest[factor.base] >= 0 and not sample.is_flag[factor.base]
            return factor.raised(factor.power, factor.is_free or bool(frees_powers and may_vary))
        if factor.base.is_fixed and not is_deep:
            return factor
        # Under a function, a power's effect is too wild for a descent from afar.
        is_within = frees_powers and factor.function not in ("sin", "cos")
        return factor.around(loosened(factor.base, sample, is_within, is_deep))

    return Sum(tuple(Term(term.coefficient, tuple(map(loose, term.factors))) for term in law.terms))
