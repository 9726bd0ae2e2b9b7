"""A model's equations and their exact derivatives, compiled for the integrator.

A *switch* is a part of a rate that jumps, such as t > 5. Within a step it is held at one value, so
that the rates are smooth, and the integrator finds where it changes. It changes where its *guard*,
such as t − 5, crosses a level.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from fitmill.curvefit.ode.machine_code import MachineCode
from fitmill.curvefit.ode.rodas import Code
from fitmill.formula.algebra import derivative, simple
from fitmill.formula.dynamics import Dynamics
from fitmill.formula.nodes import ZERO, Node, fold, leaves, make, replace

_ORDERINGS = ("<", "<=", ">", ">=")
_STAIRS = ("floor", "ceil")
_CORNERS = ("abs", "min", "max", "clip")
_UNSMOOTH = (*_ORDERINGS, *_STAIRS, *_CORNERS, "sign")
_KNOT_TIME = make("slot", value="knot time")


def _slots(purpose: str, count: int) -> list[Node]:
    return [make("slot", value=(purpose, index)) for index in range(count)]


class _Functions:
    """Compiled functions, each of which gives some values, and then the slopes that aren't zero.

    For each slope, `entries` has the position of its expression, and its variable's in the frame.
    """

    def __init__(self, frame: Sequence[Node]) -> None:
        self._positions = {leaf: position for position, leaf in enumerate(frame)}
        self._outputs: list[list[Node]] = []
        self.entries: list[list[tuple[int, int]]] = []

    def add(
        self, values: Sequence[Node], roots: Sequence[Node] = (), by: Sequence[Node] = ()
    ) -> None:
        slopes = _slopes(roots, by)
        self._outputs.append([*values, *slopes.values()])
        self.entries.append([(row, self._positions[variable]) for row, variable in slopes])

    def compile(self) -> None:
        self.code = MachineCode(self._outputs, self._positions)
        self.most_outputs = max(map(len, self._outputs))


def _slopes(roots: Sequence[Node], variables: Sequence[Node]) -> dict[tuple[int, Node], Node]:
    found = {}
    for row, root in enumerate(roots):
        present = set(leaves([root], "state", "parameter", "column"))
        for variable in filter(present.__contains__, variables):
            if (slope := derivative(root, variable, takes_limits=True)) is not ZERO:
                found[row, variable] = slope
    return found


class Equations:
    """The functions that `rodas` calls to integrate, in the order that it numbers them."""

    def __init__(
        self, dynamics: Dynamics, parameters: tuple[Node, ...], varying: frozenset[Node]
    ) -> None:
        """`varying` are the drivers that change within some experiment."""
        states = dynamics.states
        time = dynamics.time
        drivers = dynamics.drivers
        gradients = _slots("gradient", len(drivers))
        self.interpolated = {
            driver: make("+", driver, make("*", gradient, make("-", time, _KNOT_TIME)))
            for driver, gradient in zip(drivers, gradients, strict=True)
            if driver in varying
        }
        switches: dict[Node, Node] = {}
        rates = [_held(own, {time, *varying}, switches) for own in dynamics.rates]
        rates, tests, initials = (
            [replace(own, self.interpolated) for own in roots]
            for roots in (rates, switches, map(_explicit, dynamics.initials))
        )
        guards = [simple("-", *own.args) if own.op in _ORDERINGS else own.args[0] for own in tests]
        moving = [*states, time]
        directions = dict(zip(moving, _slots("direction", len(moving)), strict=True))
        bends = [ZERO] * len(rates)  # Each rate's derivative in those directions.
        for (row, variable), slope in _slopes(rates, moving).items():
            bends[row] = simple("+", bends[row], simple("*", slope, directions[variable]))
        self.variables = [*states, *parameters]
        self.frame = [*self.variables, time, *directions.values()]
        self.frame += [_KNOT_TIME, *drivers, *gradients, *switches.values()]
        self.functions = _Functions(self.frame)
        self.functions.add(rates)
        self.functions.add([], rates, moving)
        self.functions.add([], rates, self.variables)
        self.functions.add([], bends, self.variables)
        self.functions.add(initials, initials, parameters)
        self.functions.add(tests)
        self.functions.add([], guards, [*self.variables, time])
        self.functions.compile()
        self.sizes = len(states), len(parameters), len(drivers), len(switches)
        # A function of time may do something brief that no step's ends would show.
        clocks = [*_slopes(dynamics.rates, [time]).values()]
        clocks += [
            own for own in _slopes(guards, [time]).values() if time in leaves([own], "column")
        ]
        self.is_forced = bool(clocks)


_equations = lru_cache(maxsize=16)(Equations)


class System:
    """The equations, and a function for each response. It must outlive any use of its `code`."""

    def __init__(
        self,
        dynamics: Dynamics,
        responses: tuple[Node, ...],
        parameters: tuple[Node, ...],
        varying: frozenset[Node],
    ) -> None:
        self._equations = equations = _equations(dynamics, parameters, varying)
        self._responses = _Functions([*equations.frame, *dynamics.inputs_of(responses)[1:]])
        for response in responses:
            root = replace(_explicit(response), equations.interpolated)
            self._responses.add([root], [root], equations.variables)
        self._responses.compile()
        every = equations.functions, self._responses
        entries = [own for functions in every for own in functions.entries]
        ends = np.cumsum([0, *map(len, entries)])
        addresses = [address for functions in every for address in functions.code.addresses]
        self.code = Code(
            np.column_stack([addresses, list(pairwise(ends))]).astype(np.int64),
            np.array([entry for own in entries for entry in own], np.int64).reshape(-1, 2),
            *equations.sizes,
            outputs=max(functions.most_outputs for functions in every),
            is_forced=equations.is_forced,
        )


compiled = lru_cache(maxsize=64)(System)


def _held(rate: Node, clocks: set[Node], switches: dict[Node, Node]) -> Node:
    """Put a slot in each switch's place, and enter the pair in `switches`.

    `clocks` are the time and what varies with it.
    """

    def hold(test: Node) -> Node:
        return switches.setdefault(test, make("slot", value=("switch", len(switches))))

    def rebuild(node: Node, args: list[Node]) -> Node:
        if not args:
            return node
        used = leaves([node], "state", "column", "match") if node.op in _UNSMOOTH else []
        has_state = any(leaf.op == "state" for leaf in used)
        # A state may hover at a corner, where the rate doesn't jump, so that is left to the steps.
        is_switch = node.op not in _CORNERS if has_state else not clocks.isdisjoint(used)
        if is_switch and node.op in (*_ORDERINGS, *_STAIRS):
            return hold(make(node.op, *args))
        return _spelt_out(node.op, args, hold if is_switch else lambda test: test)

    return fold(rate, rebuild)


def _explicit(root: Node) -> Node:
    return fold(
        root, lambda node, args: _spelt_out(node.op, args, lambda test: test) if args else node
    )


def _spelt_out(op: str, args: list[Node], hold: Callable[[Node], Node]) -> Node:
    """Write a corner as a choice, and keep a state's root defined.

    An amount that falls to zero is taken a little below it by any integrator.
    """

    def extreme(order: str, left: Node, right: Node) -> Node:
        return make("where", hold(make(order, left, right)), right, left)

    match op, args:
        case "abs", [value]:
            return extreme("<", value, make("neg", value))
        case "min" | "max", [left, right]:
            return extreme(">" if op == "min" else "<", left, right)
        case "clip", [value, low, high]:
            return extreme(">", extreme("<", value, low), high)
        case "sign", [value]:
            return make("-", hold(make(">", value, ZERO)), hold(make("<", value, ZERO)))
        case "sqrt" | "**", [base, *exponent] if _is_root(*exponent) and leaves([base], "state"):
            return make(op, make("where", make("<", base, ZERO), ZERO, base), *exponent)
    return make(op, *args)


def _is_root(exponent: Node | None = None) -> bool:
    if exponent is None or exponent.has_parameters:
        return True
    return exponent.op == "number" and exponent.value % 1 != 0
