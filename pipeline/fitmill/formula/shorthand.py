"""Names that look like parameters, but are mathematical shorthand: π, x², e^x and bx.

Only the table can tell, since a column may have any of these names. A name that is a column, or
that the user has declared a parameter, is `taken`, and keeps its meaning.
"""

import math
import re
from collections.abc import Collection, Sequence

from fitmill.errors import InputError
from fitmill.formula.nodes import Node, fold, leaves, make, number, replace, terms, walk
from fitmill.formula.operations import FUNCTIONS
from fitmill.formula.spellings import SUPERSCRIPTS, exponent_of

_RAISED = re.compile(rf"([^{SUPERSCRIPTS}]+)([{SUPERSCRIPTS}]+)")
_GLUED = re.compile(rf"π(?=[^\W\d_])|(?<=[^\W_])π$|[{SUPERSCRIPTS}](?=\w)")
_COEFFICIENT = re.compile(r"[^\W\d_]\d*")


def spelt_out(root: Node, taken: Collection[str]) -> Node:
    """Turn π into the number, and x² into a power."""
    names = (leaf for leaf in leaves([root], "name") if leaf.value not in taken)
    meanings = {leaf: _meaning(leaf.value, taken) for leaf in names}
    return replace(root, meanings) if any(new is not old for old, new in meanings.items()) else root


def _meaning(name: str, taken: Collection[str]) -> Node:
    if name in taken:
        return make("name", value=name)
    if name == "π":
        return number(math.pi)
    if raised := _RAISED.fullmatch(name):
        return make("**", _meaning(raised[1], taken), number(exponent_of(raised[2])))
    if _GLUED.search(name):
        raise InputError(f"'{name}' looks like a product. Write * between its factors.")
    return make("name", value=name)


def with_eulers_number(model: Node, declared: Collection[str]) -> Node:
    """Read e^u as exp(u), where the parameter e is only ever a base, and some u varies by row.

    So it stays a parameter in log(dose) - log(e), in 1 - e^2, and in x^n/(e^n + x^n).
    """
    nodes = walk(model)
    for leaf in leaves([model], "parameter"):
        if leaf.value not in ("e", "E") or leaf.value in declared:
            continue
        uses = [node for node in nodes if leaf in node.args]
        powers = [node for node in uses if node.op == "**" and node.args[1] is not leaf]
        # A capital E is Euler's only in Mathematica, so E^x alone may well be a growth factor.
        if not any(
            exponent.has_data and (leaf.value == "e" or exponent.has_parameters)
            for _, exponent in (power.args for power in powers)
        ):
            continue
        if len(powers) < len(uses):
            raise InputError(
                f"'{leaf.value}' stands both for Euler's number and for a parameter. Write exp(…) "
                f"for the number, or give --param {leaf.value} to fit it throughout."
            )
        model = _as_exponentials(model, leaf)
    return model


def _as_exponentials(model: Node, base: Node) -> Node:
    def rebuilt(node: Node, args: list[Node]) -> Node:
        if node.op == "**" and args[0] is base:
            return make("exp", args[1])
        return make(node.op, *args) if args else node

    return fold(model, rebuilt)


def refuse_glued_products(model: Node, columns: Sequence[str], declared: Collection[str]) -> None:
    """Refuse a parameter such as the bx of a*x^2 + bx + c, which must have meant b*x.

    The mx of x - mx and the sx of x/sx are left alone: they act on the data as they stand.
    """
    for leaf in leaves([model], "parameter"):
        product = None if leaf.value in declared else _as_product(leaf.value, columns)
        owner, _, attribute = leaf.value.rpartition(".")
        if owner and attribute in columns and leaf.value not in declared:
            raise InputError(f"There is no column '{leaf.value}'. Write just {attribute}.")
        if product and not _meets_data(model, leaf):
            raise InputError(
                f"'{leaf.value}' would be fitted as one parameter. To multiply, write {product}. "
                f"If it is one parameter, give --param {leaf.value}."
            )


def _as_product(name: str, columns: Sequence[str]) -> str | None:
    for column in columns:
        first = name.removesuffix(column)
        if column and first != name and (_COEFFICIENT.fullmatch(first) or first in columns):
            return f"{first}*{column}"
    return None


def _meets_data(model: Node, leaf: Node) -> bool:
    """Whether a parameter reaches the data before a sum or a function has absorbed it."""
    unabsorbed = {leaf}
    top_terms = {term for term, _ in terms(model)}
    for node in walk(model):
        if unabsorbed.isdisjoint(node.args):
            continue
        if node.has_data:
            addends = [term for term, _ in terms(node)]
            is_lone_constant = sum(not term.has_data for term in addends) == 1
            if node.op not in ("+", "-") or (is_lone_constant and not top_terms & set(addends)):
                return True
        elif node.op not in ("+", "-", *FUNCTIONS):
            unabsorbed.add(node)
    return False
