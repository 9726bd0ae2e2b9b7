"""A law's values and slopes on a sample, and a quick descent of its free constants.

Thousands of candidates are tuned and thrown away, so none is compiled as `fit` would compile it.
While a term's powers are tuned, its coefficient is measured against its own length. Otherwise the
two would have to move together along a curved valley, by many powers of ten in some units.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.optimize import leastsq

from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.tree import FUNCTIONS, Factor, Sum, Term
from fitmill.numerics.arrays import Array

_TOLERANCE = 1e-4  # The share of the RSS that is worth another step.
_UNDEFINED = 1e3  # Each residual, where the law is undefined.


def values_of(law: Sum, sample: Sample) -> Array:
    total, *rest = (term.coefficient * product_of(term.factors, sample) for term in law.terms)
    return np.asarray(sum(rest, total))


def product_of(factors: tuple[Factor, ...], sample: Sample) -> Array:
    total = sample.ones
    for factor in factors:
        base = base_of(factor, sample)
        total = total * (base if factor.power == 1 else base**factor.power)
    return total


def base_of(factor: Factor, sample: Sample) -> Array:
    if isinstance(factor.base, int):
        return np.asarray(sample.inputs[factor.base])
    return FUNCTIONS[factor.function].apply(values_of(factor.base, sample))


class Constant(NamedTuple):
    """What a tuned number is: a coefficient, or the power of an input or of a sum."""

    role: str
    start: float


class Tunable:
    """A law as a function of its free constants."""

    def __init__(self, law: Sum, sample: Sample, is_normalised: bool = True) -> None:
        self.sample = sample
        self.is_normalised = is_normalised
        self.constants: list[Constant] = []
        self._root = _TunableSum(law, self, has_spare_scale=False)
        self.start = np.array([own.start for own in self.constants])

    def add(self, role: str, start: float) -> int:
        self.constants.append(Constant(role, start))
        return len(self.constants) - 1

    def __call__(self, constants: Array) -> tuple[Array, Array]:
        """The values, and the slopes: (constants, rows)."""
        slopes = np.empty((len(constants), self.sample.rows))
        return self._root(constants, slopes), slopes

    def linearised(self, constants: Array, link: int) -> tuple[Array, Array]:
        """The residual and the slopes on a link's scale."""
        values, slopes = self(constants)
        slopes *= self.sample.root_weights / np.hypot(values, self.sample.knees[link])
        return self.sample.residual(values, link), slopes

    def law_at(self, constants: Array, fixed: Array | None = None) -> Sum:
        """`fixed` is a mask of the constants that are to be free no longer."""
        self(constants)
        is_free = [True] * len(constants) if fixed is None else (~fixed).tolist()
        return self._root.rebuilt(constants.tolist(), is_free)


class _TunableSum:
    def __init__(self, law: Sum, whole: Tunable, has_spare_scale: bool) -> None:
        """If a coefficient outside can scale it, its largest term's coefficient is held."""
        held = -1
        if has_spare_scale and all(term.is_free for term in law.terms):
            sizes = (values_of(Sum.of(term), whole.sample) for term in law.terms)
            held = int(np.argmax([own @ own for own in sizes]))
        self.first = len(whole.constants)
        self.terms = [
            _TunableTerm(term, whole, term.is_free and position != held)
            for position, term in enumerate(law.terms)
        ]
        self.end = len(whole.constants)

    def __call__(self, constants: Array, slopes: Array) -> Array:
        """Returns its values, and writes its own constants' rows of `slopes`."""
        total = self.terms[0](constants, slopes)
        for term in self.terms[1:]:
            total = total + term(constants, slopes)
        return total

    def rebuilt(self, constants: list[float], is_free: list[bool]) -> Sum:
        return Sum(tuple(term.rebuilt(constants, is_free) for term in self.terms))


class _Inner(NamedTuple):
    factor: Factor
    base: _TunableSum
    power: int | None  # Its position among the constants, if it is free.


class _TunableTerm:
    def __init__(self, term: Term, whole: Tunable, is_tuned: bool) -> None:
        sample = whole.sample
        self.term = term
        self.first = len(whole.constants)
        self.fixed_values = product_of(tuple(own for own in term.factors if own.is_fixed), sample)
        self.powered = [own for own in term.factors if own.is_free and isinstance(own.base, int)]
        self.logs = sample.logs[[own.base for own in self.powered if isinstance(own.base, int)]]
        for own in self.powered:
            whole.add("input's power", own.power)
        self.inner = []
        for own in term.factors:
            if isinstance(own.base, Sum) and not own.is_fixed:
                base = _TunableSum(own.base, whole, term.is_free and not own.function)
                power = whole.add("sum's power", own.power) if own.is_free else None
                self.inner.append(_Inner(own, base, power))
        self.end = len(whole.constants)  # Here is the coefficient, if it is tuned.
        self.is_tuned = is_tuned
        self.is_normalised = whole.is_normalised and term.is_free and self.end > self.first
        self.length = 1.0
        self.start = term.coefficient
        if self.is_normalised:
            self.start *= _length(product_of(term.factors, sample))
        if is_tuned:
            whole.add("coefficient", self.start)

    def __call__(self, constants: Array, slopes: Array) -> Array:
        shape = self.fixed_values
        done = self.first + len(self.powered)
        if self.powered:
            shape = shape * np.exp(constants[self.first : done] @ self.logs)
            np.multiply(self.logs, shape, out=slopes[self.first : done])
        for inner in self.inner:
            value, slope, base = self._inner_at(inner, constants, slopes)
            slopes[self.first : done] *= value
            slopes[done : inner.base.end] *= slope * shape
            shape = shape * value
            done = inner.base.end
            if inner.power is not None:
                slopes[done] = shape * np.log(np.where(base == 0, 1, base))
                done += 1
        coefficient = constants[self.end] if self.is_tuned else self.start
        own = slopes[self.first : self.end]
        if self.is_normalised:
            self.length = _length(shape)
            shape = shape / self.length
            own -= (own @ shape)[:, None] * shape
        own *= coefficient / self.length
        if self.is_tuned:
            slopes[self.end] = shape
        return np.asarray(coefficient * shape)

    def _inner_at(self, inner: _Inner, constants: Array, slopes: Array) -> tuple[Array, Any, Array]:
        """A factor's value, its slope by its sum, and its value before the power."""
        function = FUNCTIONS[inner.factor.function]
        argument = inner.base(constants, slopes)
        base = function.apply(argument)
        slope = function.slope(argument, base)
        power = inner.factor.power if inner.power is None else constants[inner.power]
        if power == 1:
            return base, slope, base
        value = base**power
        return value, power * slope * value / np.where(base == 0, 1, base), base

    def rebuilt(self, constants: list[float], is_free: list[bool]) -> Term:
        factors = tuple(self._factors(constants, is_free))
        if not self.is_tuned:
            return Term(self.start / self.length, factors, self.term.is_free)
        return Term(constants[self.end] / self.length, factors, is_free[self.end])

    def _factors(self, constants: list[float], is_free: list[bool]) -> Iterator[Factor]:
        positions = count(self.first)
        inners = iter(self.inner)
        for factor in self.term.factors:
            if factor.is_fixed:
                yield factor
                continue
            if isinstance(factor.base, int):
                power: int | None = next(positions)
            else:
                _, base, power = next(inners)
                factor = factor.around(base.rebuilt(constants, is_free))
            yield factor if power is None else factor.raised(constants[power], is_free[power])


def _length(values: Array) -> float:
    return float(np.sqrt(values @ values)) or np.nan


def tuned(law: Sum, sample: Sample, link: int, most_steps: int) -> Sum:
    tunable = Tunable(law, sample)
    if not 0 < len(tunable.start) <= sample.rows or not np.isfinite(tunable.start).all():
        return law
    latest: dict[bytes, tuple[Array, Array]] = {}

    def linearised(constants: Array) -> tuple[Array, Array]:
        key = constants.tobytes()
        if key not in latest:
            residual, slopes = tunable.linearised(constants, link)
            if not np.isfinite(residual.sum() + slopes.sum()):
                residual = np.full(sample.rows, _UNDEFINED)
                slopes[:] = 0
            latest[key] = -residual, slopes
        return latest[key]

    found, *_ = leastsq(
        lambda constants: linearised(constants)[0].copy(),
        tunable.start,
        Dfun=lambda constants: linearised(constants)[1],
        col_deriv=True,
        full_output=True,  # Or it would warn when it runs out of steps.
        ftol=_TOLERANCE,
        xtol=1e-13,
        maxfev=most_steps,
    )
    return tunable.law_at(found)
