"""The differential equations among a model's statements: rates, initial values, and the time."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fitmill.errors import ColumnError, InputError, listed, suggestion
from fitmill.formula.nodes import Node, column, leaves, make, replace, state, walk
from fitmill.formula.parser import PRIME, Statement, naming_line

_TIME_NAMES = ("t", "time")


@dataclass(frozen=True)
class Dynamics:
    """A system of first order, with a rate and an initial value for each state."""

    states: tuple[Node, ...]
    rates: tuple[Node, ...]
    initials: tuple[Node, ...]
    time: Node  # Its column.
    start: float

    def map(self, change: Callable[[Node], Node]) -> Dynamics:
        rates = tuple(map(change, self.rates))
        return Dynamics(
            self.states, rates, tuple(map(change, self.initials)), self.time, self.start
        )

    @property
    def drivers(self) -> list[Node]:
        """The columns, and comparisons with text, that the equations read."""
        every = leaves([*self.rates, *self.initials], "column", "match")
        return [leaf for leaf in every if leaf is not self.time]

    def inputs_of(self, responses: Sequence[Node]) -> list[Node]:
        """What responses need of each row. A driver comes from the row's experiment instead."""
        known = [self.time, *self.drivers]
        every = leaves(responses, "column", "match")
        return [self.time, *(leaf for leaf in every if leaf not in known)]


class Outline(NamedTuple):
    """What the left sides say of a system, before any name on the right has its meaning."""

    states: list[str]
    time: str
    start: float

    def has(self, left: Node) -> bool:
        """Whether this is the left side of a rate or an initial value."""
        return left.op == "initial" or any(left is _name(own + PRIME) for own in self.states)

    def dynamics(self, equations: Sequence[Statement]) -> Dynamics:
        """Below an equation's highest derivative, each state's rate is the next state."""
        rights = {left: right for left, right, _ in equations}
        return Dynamics(
            tuple(map(state, self.states)),
            tuple(rights.get(_name(own + PRIME), state(own + PRIME)) for own in self.states),
            tuple(rights[make("initial", value=(own, self.start))] for own in self.states),
            column(self.time),
            self.start,
        )


def find_dynamics(
    statements: Sequence[Statement],
    header: Sequence[str],
    declared: Collection[str],
    time: str | None,
) -> tuple[list[Statement], Outline | None]:
    """Mark the states and the time in each right side, and add a response for each state that is
    a column. `time` is the column that the user named as such.
    """
    variables = {_leibniz(left, header)[1] for left, _, _ in statements} - {None}
    statements = [own._replace(left=_leibniz(own.left, header)[0]) for own in statements]
    lines = _states(statements, header)
    start = _start(statements, lines)
    if not lines:
        return statements, None
    time = time or _time_column(header, variables, lines)
    meanings = {leaf: state(name) for name in lines for leaf in (_name(name), column(name))}
    taken = {*header, *declared, *lines, *(left.value for left, _, _ in statements)}
    for name in {*_TIME_NAMES, *map(str, variables)} - taken | {time}:
        meanings[_name(name)] = column(time)
    found = [own._replace(right=replace(own.right, meanings)) for own in statements]
    for statement in found:
        with naming_line(statement.line):
            _refuse_instants(statement, column(time))
    on_left = {leaf.value for leaf in leaves([own.left for own in found], "name", "column")}
    for name, line in lines.items():
        if name == time:
            with naming_line(line):
                raise InputError(f"{name} is the time, so it has no rate.")
        if name in header and name not in on_left:
            found.append(Statement(column(name), state(name), line))
    return sorted(found, key=lambda own: own.line), Outline(list(lines), time, start)


def _refuse_instants(statement: Statement, time: Node) -> None:
    is_rate = statement.left.op == "name" and statement.left.value.endswith(PRIME)
    if is_rate and any(node.op == "==" and time in node.args for node in walk(statement.right)):
        raise InputError(
            "A rate that acts for only an instant changes nothing. Give it a short span: a dose at "
            "time 5 is dose/0.01*(t > 5 and t < 5.01)."
        )


def _name(text: str) -> Node:
    return make("name", value=text)


def _leibniz(left: Node, header: Sequence[str]) -> tuple[Node, str | None]:
    """Spell dx/dt as x', and give its t. It stays a ratio if dx is a column."""
    if left.op == "column" and left.value.endswith(PRIME) and left.value not in header:
        return _name(left.value), None
    if left.op == "/" and all(arg.op == "name" for arg in left.args):
        top, bottom = (arg.value for arg in left.args)
        if all(own.startswith("d") and own != "d" for own in (top, bottom)) and top not in header:
            return _name(top[1:] + PRIME), bottom[1:]
    return left, None


def _states(statements: Sequence[Statement], header: Sequence[str]) -> dict[str, int]:
    """Each state, and the line of its rate. With x'' there are two: x and x'."""
    lines: dict[str, int] = {}
    for left, _, line in statements:
        if left.op == "name" and left.value not in header:
            stem = left.value.rstrip(PRIME)
            lines |= {stem + PRIME * order: line for order in range(len(left.value) - len(stem))}
    for left, _, line in statements:
        if left.op in ("name", "column") and left.value in lines:
            with naming_line(line):
                raise InputError(
                    f"{left.value} has a rate on line {lines[left.value]}, so it can't be defined "
                    f"as well. For its initial value, write {left.value}(0) = …"
                )
    return lines


def _start(statements: Sequence[Statement], lines: dict[str, int]) -> float:
    """The one time at which every state has its initial value."""
    times: dict[str, float] = {}
    for left, _, line in statements:
        if left.op != "initial":
            continue
        name, time = left.value
        with naming_line(line):
            if name not in lines:
                hint = suggestion(name, lines, "states") if lines else ""
                raise InputError(
                    f"{name} has an initial value, but no rate: write {name}' = … {hint}".strip()
                )
            if earlier := set(times.values()) - {time}:
                raise InputError(
                    f"{name} starts at {time:g}, but {listed(times)} at {earlier.pop():g}. "
                    "All states must start at one time."
                )
        times[name] = time
    start = next(iter(times.values()), 0.0)
    for name, line in lines.items():
        if name not in times:
            with naming_line(line if len(statements) > 1 else None):
                raise InputError(
                    f"The state {name} has no initial value. Add a line {name}({start:g}) = …, "
                    "with a number, a column, or a parameter to be fitted."
                )
    return start


def _time_column(header: Sequence[str], variables: set[str | None], states: Collection[str]) -> str:
    """A capital T is seldom a time, so only the case of `time` is forgiven."""
    if len(variables) > 1:
        raise InputError(f"The rates are by more than one variable: {listed(map(str, variables))}.")
    recased = [name for name in header if name.casefold() == "time"]
    for name in (*variables, *_TIME_NAMES, *recased):
        if name is not None and name in header and name not in states:
            return name
    raise ColumnError(
        "There is no column 't' or 'time'. Say which is the time, with --time. "
        f"The columns are: {listed(header)}."
    )
