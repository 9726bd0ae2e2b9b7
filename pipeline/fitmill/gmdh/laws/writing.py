"""A law as an expression of the formula language, as a person would write it."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from fitmill.formula.nodes import ONE, ZERO, Node, make, number
from fitmill.gmdh.laws.prices import RATIOS
from fitmill.gmdh.laws.tree import Factor, Sum, Term

_PI = number(np.pi)

# Given a free constant's role and its size, what stands for it.
Spelling = Callable[[str, float], Node]


def as_number(role: str, size: float) -> Node:
    return number(size)


def written(law: Sum, inputs: Sequence[Node], spell: Spelling = as_number) -> Node:
    terms = sorted(law.terms, key=lambda term: term.coefficient < 0)  # So as to start with a plus.
    total = ZERO
    for term in terms:
        is_negative = term.coefficient < 0
        size = abs(term.coefficient)
        coefficient = spell("c", size) if term.is_free else number(size)
        if coefficient.op == "number" and coefficient.value < 0:  # A refit has turned its sign.
            coefficient = number(-coefficient.value)
            is_negative = not is_negative
        node = _product(term, coefficient, inputs, spell, has_sign=is_negative and total is ZERO)
        total = node if total is ZERO else make("-" if is_negative else "+", total, node)
    return total


def _product(
    term: Term, coefficient: Node, inputs: Sequence[Node], spell: Spelling, has_sign: bool
) -> Node:
    above: list[Node] = []
    below: list[Node] = []
    if not term.is_free and (ratio := RATIOS.get(abs(term.coefficient))):
        above += [number(ratio.above)] * (ratio.above != 1) + [_PI] * (ratio.pis > 0)
        below += [number(ratio.below)] * (ratio.below != 1) + [_PI] * (ratio.pis < 0)
    elif coefficient is not ONE:
        above.append(coefficient)
    for factor in term.factors:
        (above if factor.power > 0 else below).append(_power(factor, inputs, spell))
    above = above or [ONE]
    if has_sign:
        above[0] = make("neg", above[0])
    top, bottom = (reduce(partial(make, "*"), own) if own else None for own in (above, below))
    assert top
    return make("/", top, bottom) if bottom else top


def _power(factor: Factor, inputs: Sequence[Node], spell: Spelling) -> Node:
    base = (
        inputs[factor.base] if isinstance(factor.base, int) else written(factor.base, inputs, spell)
    )
    base = make(factor.function, base) if factor.function else base
    size = abs(factor.power)
    if factor.is_free:
        return make("**", base, spell("n", size))
    if size in (0.5, 1):
        return base if size == 1 else make("sqrt", base)
    if 3 * size % 1 == 0 and size % 1:
        return make("**", base, make("/", number(3 * size), number(3)))
    return make("**", base, number(size))
