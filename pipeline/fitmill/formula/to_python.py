"""Lines of formulas as a standalone Python function. Users' text enters it only as literals."""

from collections.abc import Mapping

from fitmill.formula.nodes import Node, leaves, make, replace
from fitmill.formula.parser import parse_lines
from fitmill.formula.printer import to_text

_PREAMBLE = '''\
from datetime import UTC, datetime
from math import log, pi


def clip(value, low, high):
    return min(max(value, low), high)


def days(since, date):
    start, end = (datetime.fromisoformat(str(each)) for each in (since, date))
    start, end = (each.replace(tzinfo=each.tzinfo or UTC) for each in (start, end))
    return (end - start).total_seconds() / 86400


def predict(row):
    """Give a mapping from each input's name to its value."""
'''


def as_function(equation: str, date_origins: Mapping[str, str]) -> str:
    """Translate a discovered equation, whose only functions are `clip` and `log`."""
    local: dict[Node, Node] = {}
    body = []

    def assign(leaf: Node, source: str) -> None:
        local[leaf] = make("name", value=f"v{len(local) + 1}")
        body.append(f"{local[leaf].value} = {source}")

    for left, right in parse_lines(equation):
        for leaf in leaves([right], "name", "column", "match"):
            if leaf not in local:
                assign(leaf, _lookup(leaf, date_origins))
        assign(left, to_text(replace(right, local)))
    body.append(f"return {local[left].value}")
    return _PREAMBLE + "".join(f"    {line}\n" for line in body)


def _lookup(leaf: Node, date_origins: Mapping[str, str]) -> str:
    if leaf.op == "match":
        return f"float(str(row[{leaf.value[0]!r}]).strip() == {leaf.value[1]!r})"
    if leaf.value in date_origins:
        return f"days({date_origins[leaf.value]!r}, row[{leaf.value!r}])"
    return f"float(row[{leaf.value!r}])"
