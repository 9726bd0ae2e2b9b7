"""Whether a variable's sign makes any difference to an expression."""

from math import prod

from fitmill.formula.nodes import Node, fold

# What changing the variable's sign multiplies a value by.
_EVEN, _ODD, _NEITHER = 1, -1, 0

# In their first argument.
_EVEN_FUNCTIONS = ("abs", "square", "cos", "cosh", "j0", "i0", "faddeeva_real")
_ODD_FUNCTIONS = (
    *("neg", "sign", "cbrt", "erf", "j1", "i1", "faddeeva_imag"),
    *("sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh"),
)


def is_even(root: Node, variable: Node) -> bool:
    """True only if it is certain, since no terms are cancelled."""

    def parity(node: Node, inner: list[int]) -> int:
        if node is variable:
            return _ODD
        if all(own == _EVEN for own in inner):
            return _EVEN
        first, *others = inner
        if node.op in ("*", "/"):
            return prod(inner)
        if node.op in ("+", "-"):
            return first if first == others[0] else _NEITHER
        if first != _ODD or any(own != _EVEN for own in others):
            return _NEITHER
        if node.op == "**" and node.args[1].op == "number":
            return {0: _EVEN, 1: _ODD}.get(node.args[1].value % 2, _NEITHER)
        if node.op in _EVEN_FUNCTIONS:
            return _EVEN
        return _ODD if node.op in _ODD_FUNCTIONS else _NEITHER

    return fold(root, parity) == _EVEN
