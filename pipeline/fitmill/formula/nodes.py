"""Expressions, as graphs in which equal subexpressions are one object.

A sum of a thousand terms is a thousand levels deep, so walks here use no recursion.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Final
from weakref import WeakValueDictionary

from fitmill.interrupt import check_interrupt


@dataclass(eq=False, repr=False, slots=True, weakref_slot=True)
class Node:
    """An operator or function with its arguments, or a leaf with its value. Build with `make`.

    Leaves are `number`, `text`, `name` (not yet bound), `column`, `parameter`, `state` (of
    a differential equation), and `match`, which stands for `column == "text"`.
    """

    # Final rather than frozen, which would double the time to make one.
    op: Final[str]
    args: Final[tuple[Node, ...]]
    value: Final[Any]
    has_parameters: Final[bool]
    has_data: Final[bool]


_interned: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()
_interning = threading.Lock()


def make(op: str, *args: Node, value: Any = None) -> Node:
    key = (op, value, *args)
    with _interning:
        node = _interned.get(key)
        if node is None:
            check_interrupt()  # The slopes of a huge formula take long to build.
            has_parameters = op == "parameter"
            has_data = op in ("column", "match", "state")
            for arg in args:
                has_parameters |= arg.has_parameters
                has_data |= arg.has_data
            node = _interned[key] = Node(op, args, value, has_parameters, has_data)
    return node


def number(value: float) -> Node:
    return make("number", value=float(value) + 0.0)  # Adding zero turns -0.0 into 0.0.


def column(name: str) -> Node:
    return make("column", value=name)


def parameter(name: str) -> Node:
    return make("parameter", value=name)


def state(name: str) -> Node:
    return make("state", value=name)


ZERO = number(0)
ONE = number(1)


def weighted_sum(coefficients: Sequence[float], terms: Sequence[Node]) -> Node:
    """Σ coefficient × term without the zeros, as one node that can only be printed.

    A network has thousands of coefficients, and three nodes for each would slow small searches.
    """
    used = list(compress(terms, coefficients))
    return make("weighted_sum", *used, value=tuple(filter(None, coefficients))) if used else ZERO


def walk(*roots: Node) -> list[Node]:
    """List every node once, left to right, with arguments before what uses them."""
    check_interrupt()
    done: dict[Node, None] = {}
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        parent, args = stack[-1]
        for node in args:
            if not node.args:
                done[node] = None
            elif node not in done:
                stack.append((node, iter(node.args)))
                break
        else:
            stack.pop()
            if parent is not None:
                done[parent] = None
    return list(done)


def fold[T](root: Node, combine: Callable[[Node, list[T]], T]) -> T:
    """Compute a value for each node from those of its arguments, and return the root's."""
    values: dict[Node, T] = {}
    for node in walk(root):
        values[node] = combine(node, [values[arg] for arg in node.args])
    return values[root]


def leaves(roots: Iterable[Node], *ops: str) -> list[Node]:
    """List the leaves of the given kinds, in order of first appearance."""
    return [node for node in walk(*roots) if node.op in ops]


def replace(
    root: Node, replacements: Mapping[Node, Node], build: Callable[..., Node] = make
) -> Node:
    def rebuild(node: Node, args: list[Node]) -> Node:
        return replacements.get(node) or (build(node.op, *args) if args else node)

    return fold(root, rebuild)


def terms(root: Node) -> list[tuple[Node, int]]:
    """Flatten a sum into its terms, each with its sign."""
    found = []
    stack = [(root, 1)]
    while stack:
        node, sign = stack.pop()
        if node.op in ("+", "-"):
            stack += [(node.args[1], sign if node.op == "+" else -sign), (node.args[0], sign)]
        elif node.op == "neg":
            stack.append((node.args[0], -sign))
        else:
            found.append((node, sign))
    return found


def factors(root: Node) -> list[tuple[Node, int]]:
    """Flatten a product into its factors, each with the power 1 or -1."""
    found = []
    stack = [(root, 1)]
    while stack:
        node, power = stack.pop()
        if node.op in ("*", "/"):
            stack += [(node.args[1], power if node.op == "*" else -power), (node.args[0], power)]
        elif node.op == "neg":
            stack += [(node.args[0], power), (number(-1), 1)]
        else:
            found.append((node, power))
    return found
