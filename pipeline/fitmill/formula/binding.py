"""Decide which of a formula's names are columns, and which are parameters."""

import difflib
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fitmill.errors import ColumnError, InputError, listed, suggestion
from fitmill.formula.dynamics import Dynamics
from fitmill.formula.nodes import Node, column, leaves, make, number, parameter, replace
from fitmill.formula.parser import Statement, naming_line, parse_expression, parse_statements
from fitmill.formula.printer import to_text
from fitmill.formula.shorthand import refuse_glued_products, spelt_out, with_eulers_number
from fitmill.formula.statements import read_statements

_SHORTEST_MISSPELLING = 3
_ANY_NAME = ("name", "column", "match")


class Response(NamedTuple):
    measured: Node  # The left side.
    model: Node


@dataclass(frozen=True)
class BoundFormula:
    responses: list[Response]
    parameters: list[str]
    derived: dict[str, Node]  # The definitions that depend on parameters alone.
    dynamics: Dynamics | None
    lookalikes: dict[str, str]  # A parameter or a hidden state, and the unused column like it.


def column_names(*roots: Node) -> list[str]:
    """List the columns that expressions use, in order of first appearance."""
    return list(dict.fromkeys(map(_name_of, leaves(roots, "column", "match"))))


def find_column(name: str, header: Sequence[str], place: str) -> str:
    """Find the column that a name must mean, forgiving its letter case."""
    if name in header:
        return name
    if len(matches := _case_variants(name, header)) == 1:
        return matches[0]
    raise ColumnError(
        f"There is no column '{name}' ({place}). {suggestion(name, header, 'columns')}"
    )


def bind_columns(text: str, header: Sequence[str], place: str) -> Node:
    """Parse an option's expression, in which every name is a column. A bare heading will do."""
    node = column(text) if text in header else spelt_out(parse_expression(text), header)
    return _as_columns(node, _ANY_NAME, header, place)


def bind_names(root: Node, meanings: Mapping[str, Node]) -> Node:
    """Give names their meanings. A name with none is a column."""
    names = leaves([root], "name")
    return replace(root, {leaf: meanings.get(leaf.value) or column(leaf.value) for leaf in names})


def bind_formula(
    text: str, header: Sequence[str], declared: Collection[str], time: str | None = None
) -> BoundFormula:
    """Bind a model to a table's header. The `declared` names are parameters in any case."""
    responses, definitions, equations, outline = read_statements(text, header, declared, time)
    statements = sorted([*responses, *equations], key=lambda own: own.line)
    is_several = len(parse_statements(text)) > 1
    names = [leaf.value for leaf in leaves([own.right for own in statements], "name")]
    _check_declared(declared, names, header)
    measured: dict[Node, Node] = {}  # By each response's left side.
    models = {}
    for left, right, line in statements:
        with naming_line(line if is_several else None):
            if not (outline and outline.has(left)):
                measured[left] = _measured(left, header, measured.values())
            models[left] = _as_columns(right, ("column", "match"), header, "in the formula")

    sides = [*measured, *(own.right for own in statements)]
    written = {_name_of(leaf) for leaf in leaves(sides, *_ANY_NAME)}
    written |= {outline.time} if outline else set()
    read = column_names(*measured.values())
    used = written.union(read, column_names(*models.values()))
    unused = [heading for heading in header if heading not in used]
    columns = {name: name for name in names if name in header and name not in declared}
    undecided = [name for name in names if name not in columns and name not in declared]
    hidden = [name for name in outline.states if name not in header] if outline else []
    _refuse_recased_states(hidden, unused)
    variants = {name: found[0] for name in undecided if (found := _case_variants(name, unused))}
    typed = column_names(*(own.right for own in statements))
    has_other_column = bool(columns or outline) or not set(typed).isdisjoint(header)
    if variants and (has_other_column or (len(variants) > 1 and written.issuperset(read))):
        name, variant = next(iter(variants.items()))
        raise InputError(
            f"'{name}' in the formula differs only in letter case from the column '{variant}'. "
            f"Write {variant} to use the column, or give --param {name} to fit a parameter."
        )

    columns |= variants
    bound = {name: column(columns[name]) if name in columns else parameter(name) for name in names}
    inputs = [heading for heading in header if heading not in read]
    inputs += outline.states if outline else []
    for left, _, line in statements:
        with naming_line(line if is_several else None):
            models[left] = with_eulers_number(bind_names(models[left], bound), declared)
            if left.op == "initial":
                _refuse_states(models[left])
            else:
                refuse_glued_products(models[left], inputs, declared)
            _refuse_response_on_both_sides(measured.values(), models[left])
    if not any(model.has_data for model in models.values()) and len(undecided) > 1:
        raise ColumnError(
            f"The right side of the formula uses no column: none of {listed(undecided)} is one. "
            f"The columns are: {listed(header)}."
        )
    unused = [heading for heading in unused if heading not in variants.values()]
    fitted = [leaf.value for leaf in leaves(models.values(), "parameter")]
    equations = [own._replace(right=models[own.left]) for own in equations]
    return BoundFormula(
        responses=[Response(own, models[left]) for left, own in measured.items()],
        parameters=fitted,
        derived=_derived(definitions, bound, fitted),
        dynamics=outline.dynamics(equations) if outline else None,
        lookalikes=_lookalikes([*undecided, *hidden], columns, unused),
    )


def _measured(left: Node, header: Sequence[str], earlier: Collection[Node]) -> Node:
    measured = _as_columns(left, _ANY_NAME, header, "left of the '='")
    if not measured.has_data:
        raise InputError("The left side of the formula must use a column.")
    if measured in earlier:
        raise InputError(f"{to_text(measured)} was already defined.")
    return measured


def _refuse_recased_states(hidden: Sequence[str], unused: Sequence[str]) -> None:
    for name in hidden:
        for variant in _case_variants(name, unused):
            raise InputError(
                f"The state '{name}' differs only in letter case from the column '{variant}'. "
                f"If that holds its readings, write {variant}. If not, rename the state."
            )


def _refuse_states(initial: Node) -> None:
    for leaf in leaves([initial], "state"):
        raise InputError(
            f"An initial value can't use the state {leaf.value}. Give it a number, another "
            "column, or a parameter to be fitted."
        )


def _derived(
    definitions: list[Statement], bound: Mapping[str, Node], fitted: list[str]
) -> dict[str, Node]:
    meanings = dict(bound)
    if "e" not in fitted:
        meanings["e"] = number(math.e)
    derived = {}
    for left, right, line in definitions:
        node = bind_names(right, meanings)
        for name in (leaf.value for leaf in leaves([right], "name")):
            if name not in meanings:
                with naming_line(line):
                    hint = suggestion(name, fitted, "parameters")
                    raise InputError(f"No response depends on '{name}', so it has no value. {hint}")
        own = [leaf.value for leaf in leaves([node], "parameter")]
        if own and set(own) <= set(fitted) and not node.has_data:
            derived[left.value] = node
    return derived


def _refuse_response_on_both_sides(responses: Collection[Node], model: Node) -> None:
    """The x of y/x = a + b*x may be on both, since the measured y is not."""
    for measured in map(column_names, responses):
        if set(measured) <= set(column_names(model)):
            raise InputError(
                f"{listed(measured)} is on both sides of the formula, so its noise would bias the "
                "fit. Rearrange it so that what was measured is on the left alone."
            )


def _check_declared(declared: Collection[str], names: list[str], header: Sequence[str]) -> None:
    for name in declared:
        if name not in names:
            hint = suggestion(name, [other for other in names if other not in header], "parameters")
            raise InputError(f"The formula has no parameter '{name}'. {hint}")


def _lookalikes(names: list[str], columns: Collection[str], unused: list[str]) -> dict[str, str]:
    suspects = (
        name for name in names if name not in columns and len(name) >= _SHORTEST_MISSPELLING
    )
    close = {name: difflib.get_close_matches(name, unused, n=1, cutoff=0.75) for name in suspects}
    return {name: found[0] for name, found in close.items() if found}


def _as_columns(root: Node, ops: tuple[str, ...], header: Sequence[str], place: str) -> Node:
    def bound(leaf: Node) -> Node:
        name = find_column(_name_of(leaf), header, place)
        return make("match", value=(name, leaf.value[1])) if leaf.op == "match" else column(name)

    return replace(root, {leaf: bound(leaf) for leaf in leaves([root], *ops)})


def _name_of(leaf: Node) -> str:
    return str(leaf.value[0] if leaf.op == "match" else leaf.value)


def _case_variants(name: str, header: Sequence[str]) -> list[str]:
    return [heading for heading in header if heading.casefold() == name.casefold()]
