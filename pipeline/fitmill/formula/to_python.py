"""Lines of formulas as a standalone Python function. Users' text enters it only as literals."""

from collections.abc import Mapping

from fitmill.formula.nodes import Node, leaves, make, replace
from fitmill.formula.parser import parse_lines
from fitmill.formula.printer import to_text

_PREAMBLE = '''\
from datetime import UTC, datetime
from math import asin, atan, cos, cosh, exp, isnan, log, nan, pi, sin, sqrt, tanh


def clip(value, low, high):
    return min(max(value, low), high)


def ifblank(value, otherwise):
    return otherwise if isnan(value) else value


def isblank(value):
    return float(isnan(value))


def is_missing(cell):
    return cell is None or cell != cell or not str(cell).strip()


def number(cell):
    return nan if is_missing(cell) else float(cell)


def equals(cell, label):
    return nan if is_missing(cell) else float(str(cell).strip() == label)


def days(since, date):
    if is_missing(date):
        return nan
    start, end = (datetime.fromisoformat(str(each)) for each in (since, date))
    start, end = (each.replace(tzinfo=each.tzinfo or UTC) for each in (start, end))
    return (end - start).total_seconds() / 86400


def predict(row):
    """Give a mapping from each input's name to its value. It is NaN where undefined."""
'''


def as_function(equation: str, date_origins: Mapping[str, str]) -> str:
    """Translate a discovered equation, whose functions are those of the preamble, and `max`."""
    local: dict[Node, Node] = {}
    lookups: list[str] = []
    steps: list[str] = []

    def assign(lines: list[str], leaf: Node, source: str) -> None:
        local[leaf] = make("name", value=f"v{len(local) + 1}")
        lines.append(f"{local[leaf].value} = {source}")

    for left, right in parse_lines(equation):
        for leaf in leaves([right], "name", "column", "match"):
            if leaf not in local:
                assign(lookups, leaf, _lookup(leaf, date_origins))
        assign(steps, left, to_text(replace(right, local)))
    # A negative number's root is complex in Python, which `float` refuses.
    steps.append(f"return float({local[left].value})")
    body = [*lookups, "try:", *(f"    {line}" for line in steps)]
    body += ["except (ArithmeticError, TypeError, ValueError):", "    return nan"]
    return _PREAMBLE + "".join(f"    {line}\n" for line in body)


def _lookup(leaf: Node, date_origins: Mapping[str, str]) -> str:
    if leaf.op == "match":
        return f"equals(row[{leaf.value[0]!r}], {leaf.value[1]!r})"
    if leaf.value in date_origins:
        return f"days({date_origins[leaf.value]!r}, row[{leaf.value!r}])"
    return f"number(row[{leaf.value!r}])"
