"""Expression to text. Parsing the text gives the same expression back."""

import math
import re

from fitmill.formula.nodes import Node, fold, leaves
from fitmill.formula.parser import (
    ATOM,
    COMPARISON,
    KEYWORDS,
    NAME,
    POWER,
    PRECEDENCE,
    PRODUCT,
    SIGN,
)

_Printed = tuple[str, int]  # The text, and how tightly it binds.


def to_text(root: Node) -> str:
    parameters = {leaf.value for leaf in leaves([root], "parameter")}

    def unambiguous(node: Node, args: list[_Printed]) -> _Printed:
        shadowed = node.op == "column" and node.value in parameters
        return (f"`{node.value}`", ATOM) if shadowed else _print(node, args)

    return fold(root, unambiguous)[0]


def quoted(name: str) -> str:
    """Spell a column's name as a formula must."""
    if re.fullmatch(NAME, name) and name not in (*KEYWORDS, "pi"):
        return name
    return "`" + name.replace("`", "``") + "`"


def _print(node: Node, args: list[_Printed]) -> _Printed:
    match node.op:
        case "number":
            text = "pi" if node.value == math.pi else repr(node.value).removesuffix(".0")
            return text, SIGN if node.value < 0 else ATOM
        case "name" | "column" | "parameter":
            return quoted(node.value), ATOM
        case "match":
            name, label = node.value[0], node.value[1].replace('"', '""')
            return f'{quoted(name)} == "{label}"', COMPARISON
        case "neg":
            return "-" + _bracketed(args[0], POWER), SIGN
        case op if op in PRECEDENCE:
            level = PRECEDENCE[op]
            left = _bracketed(args[0], level + (level in (POWER, COMPARISON)))
            right = _bracketed(args[1], level + (level != POWER))
            return (f"{left}{op}{right}" if level >= PRODUCT else f"{left} {op} {right}"), level
    return f"{node.op}({', '.join(text for text, _ in args)})", ATOM


def _bracketed(printed: _Printed, least: int) -> str:
    text, level = printed
    return text if level >= least else f"({text})"
