"""One tidy form for each law, so that equal laws look alike and have no needless constants."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from fitmill.gmdh.laws.tree import FUNCTIONS, Factor, Sum, Term, applied, places


def simplified(law: Sum) -> Sum:
    merged: dict[tuple[Factor, ...], Term] = {}
    for term in (part for own in law.terms for part in _spread(_product(own))):
        if other := merged.get(term.factors):
            term = term.at(term.coefficient + other.coefficient, term.is_free or other.is_free)
        merged[term.factors] = term
    terms = [term for term in merged.values() if term.coefficient or term.is_free]
    terms.sort(key=lambda term: (len(term.factors), term.form))
    return _factorised(terms or [Term(0.0, is_free=False)])


def _spread(term: Term) -> Iterable[Term]:
    """Open the brackets of c·(a + b)."""
    match term.factors:
        case [Factor(Sum(inner), 1.0, "", False)]:
            return (_scaled(own, term.coefficient, term.is_free) for own in inner)
    return [term]


def _scaled(term: Term, factor: float, is_free: bool) -> Term:
    return term.at(term.coefficient * factor, term.is_free or is_free)


def _product(term: Term) -> Term:
    """Gather like factors, with all exponentials in one, and all numbers in the coefficient."""
    outside = term.of()
    merged: dict[tuple[int | Sum, str], Factor] = {}
    exponent: list[Term] = []
    pending = list(term.factors)
    for factor in pending:
        base = factor.base if isinstance(factor.base, int) else simplified(factor.base)
        is_free = factor.is_free
        if isinstance(base, Sum) and factor.function == "exp":
            for own in (_scaled(each, factor.power, is_free) for each in base.terms):
                match own.factors:
                    case [Factor(Sum() as inside, 1.0, "log", False)]:
                        pending.append(Factor(inside, own.coefficient, "", own.is_free))
                    case _:
                        exponent.append(own)
        elif isinstance(base, Sum) and not base.inputs:
            value = FUNCTIONS[factor.function].apply(
                np.asarray(np.sum([own.coefficient for own in base.terms]))
            )
            outside = _scaled(outside, float(value**factor.power), is_free or not base.is_fixed)
        elif isinstance(base, Sum) and _can_open(base, factor):
            [only] = base.terms
            scale = float(np.float64(only.coefficient) ** factor.power)
            outside = _scaled(outside, scale, only.is_free)
            pending += (
                own.raised(own.power * factor.power, own.is_free or is_free) for own in only.factors
            )
        else:
            if isinstance(base, Sum) and _can_turn(base, factor):
                base = negated(base)
                outside = _scaled(outside, (-1) ** int(factor.power), False)
            other = merged.get((base, factor.function), Factor(base, 0))
            power = factor.power + other.power
            merged[base, factor.function] = Factor(
                base, power, factor.function, is_free or other.is_free
            )
    factors = [factor for factor in merged.values() if factor.power or factor.is_free]
    for own in exponent:
        if not own.factors:
            outside = _scaled(outside, float(np.exp(own.coefficient)), own.is_free)
    if varying := [own for own in exponent if own.factors]:
        factors.append(applied("exp", *simplified(Sum(tuple(varying))).terms))
    return outside.of(*sorted(factors, key=_order))


def _can_open(base: Sum, factor: Factor) -> bool:
    """Whether a power is of one term, and passes to its factors. A root of x² would lose |x|."""
    if factor.function or len(base.terms) != 1:
        return False
    [only] = base.terms
    has_square = any(own.power % 2 == 0 and isinstance(own.base, Sum) for own in only.factors)
    return factor.power % 1 == 0 or (only.coefficient > 0 and not has_square)


def _can_turn(base: Sum, factor: Factor) -> bool:
    """So that x − z and z − x are seen to be alike."""
    is_whole = not (factor.function or factor.is_free or factor.power % 1)
    return is_whole and base.terms[0].coefficient < 0


def negated(law: Sum) -> Sum:
    return Sum(tuple(_scaled(term, -1, False) for term in law.terms))


def _order(factor: Factor) -> tuple[float, str, str]:
    return factor.base if isinstance(factor.base, int) else np.inf, factor.function, factor.form


def _factorised(terms: list[Term]) -> Sum:
    """Take out of the brackets what every term has."""
    if len(terms) < 2:
        return Sum(tuple(terms))
    common = reduce(_common, (term.factors for term in terms))
    if not common:
        return Sum(tuple(terms))
    rests = tuple(_without(term, common) for term in terms)
    is_free = any(term.is_free for term in terms)
    return Sum.of(_product(Term(1.0, (*common, applied("", *rests)), is_free)))


def _common(ours: tuple[Factor, ...], theirs: tuple[Factor, ...]) -> tuple[Factor, ...]:
    return tuple(
        min(one, other, key=lambda factor: abs(factor.power))
        for one in ours
        for other in theirs
        if one == other or (_is_like(one, other) and not (one.is_free or other.is_free))
    )


def _is_like(one: Factor, other: Factor) -> bool:
    return (one.base, one.function) == (other.base, other.function) and one.power * other.power > 0


def _without(term: Term, common: tuple[Factor, ...]) -> Term:
    inverses = (own.raised(-own.power) for own in common if own not in term.factors)
    return term.of(*(own for own in term.factors if own not in common), *inverses)


def without_inner_fractions(law: Sum) -> Sum:
    """Write 1/(1 + K/s) as s/(K + s), which reads better, and is defined at zero."""
    for place in places(law):
        for position, index, factor in place.factors():
            match factor:
                case Factor(
                    Sum(
                        [Term(factors=()) as level, Term(factors=[Factor(int()) as inner]) as other]
                    ),
                    -1.0,
                    "",
                    False,
                ) if inner.power < 0 and not inner.is_free:
                    above = inner.raised(-inner.power)
                    below = factor.around(Sum.of(other.of(), level.of(above)))
                    return without_inner_fractions(
                        simplified(place.with_factor(position, index, above, below))
                    )
    return law
