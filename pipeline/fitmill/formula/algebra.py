"""Exact derivatives, and which parameters enter an expression linearly."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from fitmill.formula.nodes import ONE, ZERO, Node, fold, make, number, replace, walk
from fitmill.formula.operations import OPERATIONS
from fitmill.formula.parser import parse_expression

_PLACEHOLDERS = [make("name", value=name) for name in "uvw"]
_MINUS_ONE = number(-1)
_POLYNOMIAL = ("+", "-", "*", "neg", "square")


def simple(op: str, *args: Node) -> Node:
    """Build a node, folding constants and dropping what zeros and ones make needless."""
    if all(arg.op == "number" for arg in args):
        with np.errstate(all="ignore"):
            return number(OPERATIONS[op].apply(*(arg.value for arg in args)))
    first = args[0]
    last = args[-1]
    if (op == "*" and ZERO in args) or (op == "/" and first is ZERO):
        return ZERO
    if (op in ("+", "-") and last is ZERO) or (op in ("*", "/", "**") and last is ONE):
        return first
    if (op == "+" and first is ZERO) or (op == "*" and first is ONE):
        return last
    if (op == "-" and first is ZERO) or (op == "*" and first is _MINUS_ONE):
        return simple("neg", last)
    if op == "*" and last is _MINUS_ONE:
        return simple("neg", first)
    if op == "neg" and first.op == "neg":
        return first.args[0]
    if op == "where" and args[1] is last:
        return last
    return make(op, *args)


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    return replace(root, replacements, simple)


def derivative(root: Node, variable: Node, *, takes_limits: bool = False) -> Node:
    """With `takes_limits`, a part that is 0 × ∞, as for x**n at x = 0, counts as 0."""

    def chain_rule(node: Node, inner: list[Node]) -> Node:
        if node is variable:
            return ONE
        if node.op == "where":  # Select, since the branch not taken may be NaN.
            return simple("where", node.args[0], *inner[1:])
        total = ZERO
        for index, slope in enumerate(inner):
            if slope is not ZERO:
                part = simple("*", _partial(node, index), slope)
                if takes_limits and node.op not in _POLYNOMIAL:
                    part = simple("finite", part)
                total = simple("+", total, part)
        return total

    return fold(root, chain_rule)


def rounding_error(root: Node) -> Node:
    """A bound on what rounding does to an expression, in units of the machine's epsilon.

    This is Wilkinson's running error analysis.
    """

    def bound(node: Node, inner: list[Node]) -> Node:
        total = make("abs", node) if inner else ZERO
        for index, error in enumerate(inner):
            if error is not ZERO:
                total = simple("+", total, simple("*", simple("abs", _partial(node, index)), error))
        return total

    return fold(root, bound)


@lru_cache(maxsize=1024)  # A node's are wanted again for each variable.
def _partial(node: Node, index: int) -> Node:
    if node.op == "**" and index == 0 and node.args[1].has_parameters:  # Saves a second power.
        return simple("*", node.args[1], simple("/", node, node.args[0]))
    template = parse_expression(OPERATIONS[node.op].partials[index])
    return substitute(template, dict(zip(_PLACEHOLDERS, node.args, strict=False)))


def linear_parameters(root: Node, parameters: Sequence[Node]) -> list[Node]:
    """Find a large set of parameters in which the expression is jointly linear."""
    rivals = _rivals(root, parameters)
    eligible = [parameter for parameter in parameters if parameter not in rivals[parameter]]
    if not any(rivals[leaf].intersection(eligible) for leaf in eligible):
        return eligible

    def grown_from(first: Node) -> list[Node]:
        chosen = {first}
        for leaf in sorted(eligible, key=lambda other: len(rivals[other])):
            if rivals[leaf].isdisjoint(chosen):
                chosen.add(leaf)
        return [leaf for leaf in eligible if leaf in chosen]

    def merit(chosen: list[Node]) -> tuple[bool, int]:
        # A set that scales the whole expression frees the rest from the response's units.
        return substitute(root, dict.fromkeys(chosen, ZERO)) is ZERO, len(chosen)

    return max(map(grown_from, eligible), key=merit)


def _rivals(root: Node, parameters: Sequence[Node]) -> dict[Node, set[Node]]:
    """Map each parameter to those it multiplies. One that isn't linear is its own rival."""
    rivals: dict[Node, set[Node]] = {parameter: set() for parameter in parameters}
    within: dict[Node, set[Node]] = {}
    for node in walk(root):
        sides = [within[arg] for arg in node.args]
        within[node] = {node} if node in rivals else set().union(*sides)
        if node.op == "*":
            for ours, theirs in (sides, sides[::-1]):
                for leaf in ours:
                    rivals[leaf] |= theirs
        elif node.op not in ("+", "-", "neg"):
            curved = {"/": sides[1:], "where": sides[:1]}.get(node.op, sides)
            for leaf in set().union(*curved):
                rivals[leaf].add(leaf)
    return rivals
