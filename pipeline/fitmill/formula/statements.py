"""A model of several statements, as its responses and its derived quantities.

A statement whose left side is a column, or an expression of columns, is a response. Any other is
a definition, and takes its name's place wherever that is used, in any order. So does a rate.
"""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from fitmill.errors import ColumnError, InputError, listed, suggestion
from fitmill.formula.dynamics import Outline, find_dynamics
from fitmill.formula.nodes import Node, fold, leaves, replace
from fitmill.formula.parser import Statement, naming_line, parse_expression, parse_statements
from fitmill.formula.printer import to_text
from fitmill.formula.shorthand import spelt_out

# Operations in a statement that is written out in full. One that is long as it is typed may have
# more: twice as many as it has characters.
_MOST_OPERATIONS = 10_000


class Statements(NamedTuple):
    """With every definition in its place."""

    responses: list[Statement]
    definitions: list[Statement]  # Those that use no column.
    equations: list[Statement]  # Rates and initial values.
    outline: Outline | None


def read_statements(
    text: str, header: Sequence[str], declared: Collection[str], time: str | None
) -> Statements:
    parsed = parse_statements(text)
    defined = {left.value for left, _, _ in parsed if left.op == "name"}
    taken = {*header, *declared, *(defined if len(parsed) > 1 else ())}
    statements = [
        Statement(spelt_out(left, taken), spelt_out(right, taken), line)
        for left, right, line in parsed
    ]
    statements, outline = find_dynamics(statements, header, declared, time)
    most = max(_MOST_OPERATIONS, 2 * len(text))
    if len(statements) == 1:
        _refuse_if_vast(statements[0].right, most)
        return Statements(statements, [], [], None)
    _refuse_repeats(statements)
    used = {leaf for own in statements for leaf in leaves([own.right], "name", "column")}
    found = Statements([], [], [], outline)
    for statement in _inlined(statements, most):
        left, right, line = statement
        with naming_line(line):
            is_equation = outline is not None and outline.has(left)
            if is_equation or _is_response(left, header, left in used):
                parse_expression(to_text(right))  # It must be read back from a saved model.
                (found.equations if is_equation else found.responses).append(statement)
            elif left.value in declared:
                raise InputError(f"'{left.value}' is defined here, so it is no parameter.")
            elif not _uses_column(right, header, declared):
                found.definitions.append(statement)
            elif left not in used:
                raise ColumnError(
                    f"There is no column '{left.value}', and no other line uses it as a "
                    f"definition. {suggestion(left.value, header, 'columns')}"
                )
    if not found.responses:
        nor = f", and none of the states {listed(outline.states)} is one" if outline else ""
        raise ColumnError(
            f"No line of the model has a column on its left{nor}. "
            f"The columns are: {listed(header)}."
        )
    return found


def _is_response(left: Node, header: Sequence[str], is_used: bool) -> bool:
    if left.op != "name" or left.value in header:
        return True
    return not is_used and left.value.casefold() in map(str.casefold, header)


def _uses_column(root: Node, header: Sequence[str], declared: Collection[str]) -> bool:
    names = (leaf.value for leaf in leaves([root], "name"))
    return root.has_data or any(name in header and name not in declared for name in names)


def _refuse_repeats(statements: list[Statement]) -> None:
    first_lines: dict[str, int] = {}
    for left, _, line in statements:
        name = to_text(left)
        if name in first_lines:
            with naming_line(line):
                raise InputError(f"{name} was already defined on line {first_lines[name]}.")
        first_lines[name] = line


def _inlined(statements: list[Statement], most: int) -> list[Statement]:
    """A response that another line uses stands there for its model, not for its readings."""
    by_left = {own.left: own for own in statements}
    needs = {
        left: [leaf for leaf in leaves([own.right], "name", "column") if leaf in by_left]
        for left, own in by_left.items()
    }
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        with naming_line(by_left[cycle[0]].line):
            if len(cycle) == 2:
                raise InputError(f"{cycle[0].value} is on both sides, which is circular.") from None
            path = ", which uses ".join(left.value for left in cycle[1:])
            raise InputError(f"The definition is circular: {cycle[0].value} uses {path}.") from None
    meanings: dict[Node, Node] = {}
    for left in order:
        meanings[left] = replace(by_left[left].right, meanings)
        with naming_line(by_left[left].line):
            _refuse_if_vast(meanings[left], most)
    return [own._replace(right=meanings[own.left]) for own in statements]


def _refuse_if_vast(root: Node, most: int) -> None:
    """What is reused is stored once, but is printed, and searched, wherever it is used."""
    if fold(root, lambda _, sizes: 1 + sum(sizes)) > most:
        raise InputError(f"Written out in full, it has more than the limit of {most:,} operations.")
