"""A law is a sum of terms, a term is a product of factors, and a factor may hold another sum.

Each coefficient and power is either free, to be tuned, or fixed at a round value.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable


class Function(NamedTuple):
    apply: Callable[[Array], Array]
    slope: Callable[[Array, Array], Any]  # Given its argument and its value.
    price: float  # See `prices`.


FUNCTIONS = {
    "": Function(lambda u: u, lambda u, value: 1.0, 0),
    "exp": Function(np.exp, lambda u, value: value, 4),
    "log": Function(np.log, lambda u, value: 1 / u, 6),
    "sin": Function(np.sin, lambda u, value: np.cos(u), 7),
    "cos": Function(np.cos, lambda u, value: -np.sin(u), 7),
    "tanh": Function(np.tanh, lambda u, value: 1 - value**2, 10),
    "cosh": Function(np.cosh, lambda u, value: np.sinh(u), 12),
    "asin": Function(np.arcsin, lambda u, value: 1 / np.sqrt(1 - u**2), 12),
    "atan": Function(np.arctan, lambda u, value: 1 / (1 + u**2), 12),
}


@portable
@dataclass(frozen=True)
class Factor:
    """function(base) ** power"""

    base: int | Sum  # An input's position, or a sum. Only a sum may have a function.
    power: float = 1.0
    function: str = ""
    is_free: bool = False

    def raised(self, power: float, is_free: bool = False) -> Factor:
        return Factor(self.base, float(power), self.function, is_free)

    def around(self, base: Sum) -> Factor:
        return Factor(base, self.power, self.function, self.is_free)

    @property
    def is_fixed(self) -> bool:
        """Whether it has nothing to tune."""
        return not self.is_free and (isinstance(self.base, int) or self.base.is_fixed)

    @property
    def form(self) -> str:
        """Alike for factors that differ only in their free constants."""
        base = (
            f"x{self.base}" if isinstance(self.base, int) else f"{self.function}({self.base.form})"
        )
        return f"{base}^{'?' if self.is_free else round(self.power, 3)}"


@portable
@dataclass(frozen=True)
class Term:
    coefficient: float
    factors: tuple[Factor, ...] = ()
    is_free: bool = True

    def times(self, *factors: Factor) -> Term:
        return self.of(*self.factors, *factors)

    def of(self, *factors: Factor) -> Term:
        return Term(self.coefficient, factors, self.is_free)

    def at(self, coefficient: float, is_free: bool = True) -> Term:
        return Term(float(coefficient), self.factors, is_free)

    @property
    def form(self) -> str:
        """Of its factors."""
        return "*".join(factor.form for factor in self.factors)


@portable
@dataclass(frozen=True)
class Sum:
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, *terms: Term) -> Sum:
        return cls(terms)

    def plus(self, *terms: Term) -> Sum:
        return Sum((*self.terms, *terms))

    @cached_property
    def is_fixed(self) -> bool:
        return all(
            not term.is_free and all(factor.is_fixed for factor in term.factors)
            for term in self.terms
        )

    # Only a sum caches. In Python 3.11 each cached property has one lock, so two that call each
    # other can deadlock threads.
    @cached_property
    def form(self) -> str:
        return "+".join(
            f"{'?' if term.is_free else round(term.coefficient, 6)}*{term.form}"
            for term in self.terms
        )

    @cached_property
    def inputs(self) -> frozenset[int]:
        bases = (factor.base for term in self.terms for factor in term.factors)
        return frozenset().union(*({own} if isinstance(own, int) else own.inputs for own in bases))


def monomial(powers: Array, is_free: Array | bool = False) -> tuple[Factor, ...]:
    """From a power for every input."""
    every = zip(powers.tolist(), np.broadcast_to(is_free, len(powers)).tolist(), strict=True)
    return tuple(
        Factor(index, float(power), "", free) for index, (power, free) in enumerate(every) if power
    )


def applied(function: str, *terms: Term) -> Factor:
    return Factor(Sum(terms), 1.0, function)


def swapped(items: tuple[Any, ...], position: int, *new: Any) -> tuple[Any, ...]:
    return (*items[:position], *new, *items[position + 1 :])


class Place(NamedTuple):
    """A sum within a law, and a way to make the law with another sum there."""

    sum: Sum
    holder: Factor | None  # None for the law itself.
    rebuilt: Callable[[Sum], Sum]

    def with_term(self, position: int, *new: Term) -> Sum:
        return self.rebuilt(Sum(swapped(self.sum.terms, position, *new)))

    def with_factor(self, position: int, index: int, *new: Factor) -> Sum:
        term = self.sum.terms[position]
        return self.with_term(position, term.of(*swapped(term.factors, index, *new)))

    def inner(self, position: int, index: int, base: Sum) -> Place:
        holder = self.sum.terms[position].factors[index]
        return Place(
            base, holder, lambda new: self.with_factor(position, index, holder.around(new))
        )

    def factors(self) -> Iterator[tuple[int, int, Factor]]:
        for position, term in enumerate(self.sum.terms):
            for index, factor in enumerate(term.factors):
                yield position, index, factor


def places(law: Sum) -> list[Place]:
    """Every sum in a law, with the outer ones first."""
    found = [Place(law, None, lambda new: new)]
    for place in found:
        for position, index, factor in place.factors():
            if isinstance(factor.base, Sum):
                found.append(place.inner(position, index, factor.base))
    return found


def size_of(law: Sum) -> int:
    """Its terms and factors, at every depth."""
    return sum(1 + len(term.factors) for place in places(law) for term in place.sum.terms)
