"""Expression to text. Parsing the text gives the same expression back."""

import math
import re
from collections.abc import Sequence

from fitmill.formula.nodes import ONE, Node, walk
from fitmill.formula.parser import (
    ATOM,
    COMPARISON,
    KEYWORDS,
    NAME,
    POWER,
    PRECEDENCE,
    PRIME,
    PRODUCT,
    SIGN,
    SUM,
)
from fitmill.numerics.spelling import number_text

_NAME = re.compile(f"{NAME}{PRIME}*")
_RESERVED = (*KEYWORDS, "pi")
_QUOTE = '"'

_Printed = tuple[str, int]  # The text, and how tightly it binds.


def to_text(root: Node) -> str:
    return to_texts([root])[0]


def to_texts(roots: Sequence[Node]) -> list[str]:
    """What the expressions share is printed only once."""
    nodes = walk(*roots)
    parameters = {node.value for node in nodes if node.op == "parameter"}
    printed: dict[Node, _Printed] = {}
    for node in nodes:
        if node.op == "column" and node.value in parameters:
            printed[node] = f"`{node.value}`", ATOM
        else:
            printed[node] = _print(node, [printed[arg] for arg in node.args])
    return [printed[root][0] for root in roots]


def quoted(name: str) -> str:
    """Spell a column's name as a formula must."""
    if _NAME.fullmatch(name) and name not in _RESERVED:
        return name
    return "`" + name.replace("`", "``") + "`"


def _print(node: Node, args: list[_Printed]) -> _Printed:
    match node.op:
        case "number":
            return _number(node.value), SIGN if node.value < 0 else ATOM
        case "parameter":  # In backticks it would be a column.
            return node.value, ATOM
        case "name" | "column" | "state":
            return quoted(node.value), ATOM
        case "match":
            name, label = node.value
            return f'{quoted(name)} == "{label.replace(_QUOTE, 2 * _QUOTE)}"', COMPARISON
        case "initial":
            name, time = node.value
            return f"{quoted(name)}({_number(time)})", ATOM
        case "neg":
            return "-" + _bracketed(args[0], POWER), SIGN
        case "weighted_sum":
            return _weighted_sum(node, args), SUM
        case op if op in PRECEDENCE:
            return _operator(op, *args)
    return f"{node.op}({', '.join(text for text, _ in args)})", ATOM


def _number(value: float) -> str:
    return "pi" if value == math.pi else number_text(value)


def _operator(op: str, left: _Printed, right: _Printed) -> _Printed:
    """An operand of the same precedence needs no brackets on the side where it would bind first."""
    level = PRECEDENCE[op]
    left_text = _bracketed(left, level + 1 if level in (POWER, COMPARISON) else level)
    right_text = _bracketed(right, level if level == POWER else level + 1)
    space = "" if level >= PRODUCT else " "
    return f"{left_text}{space}{op}{space}{right_text}", level


def _weighted_sum(node: Node, args: list[_Printed]) -> str:
    parts: list[str] = []
    for coefficient, term, printed in zip(node.value, node.args, args, strict=True):
        if parts:
            parts += [" - " if coefficient < 0 else " + ", _number(abs(coefficient))]
        else:
            parts.append(_number(coefficient))
        if term is not ONE:
            parts += ["*", _bracketed(printed, PRODUCT)]
    return "".join(parts)


def _bracketed(printed: _Printed, least: int) -> str:
    text, level = printed
    return text if level >= least else f"({text})"
