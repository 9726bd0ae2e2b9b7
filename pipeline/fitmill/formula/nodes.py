"""Expressions, as graphs in which equal subexpressions are one object.

A sum of a thousand terms is a thousand levels deep, so walks here use no recursion.
"""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An operator or function with its arguments, or a leaf with its value. Build with `make`.

    Leaves are `number`, `text`, `name` (not yet bound), `column`, `parameter`, and `match`,
    which stands for `column == "text"`.
    """

    op: str
    args: tuple["Node", ...]
    value: Any
    has_parameters: bool
    has_data: bool


_interned: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()
_interning = threading.Lock()


def make(op: str, *args: Node, value: Any = None) -> Node:
    key = (op, value, *args)
    with _interning:
        node = _interned.get(key)
        if node is None:
            has_parameters = op == "parameter" or any(arg.has_parameters for arg in args)
            has_data = op in ("column", "match") or any(arg.has_data for arg in args)
            node = _interned[key] = Node(op, args, value, has_parameters, has_data)
    return node


def number(value: float) -> Node:
    return make("number", value=float(value) + 0.0)  # Adding zero turns -0.0 into 0.0.


def column(name: str) -> Node:
    return make("column", value=name)


def parameter(name: str) -> Node:
    return make("parameter", value=name)


ZERO, ONE = number(0), number(1)


def walk(*roots: Node) -> list[Node]:
    """List every node once, left to right, with arguments before what uses them."""
    done: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, expanded = stack.pop()
        if expanded or not node.args:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args))
    return list(done)


def fold(root: Node, combine: Callable[[Node, list[T]], T]) -> T:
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
    found, stack = [], [(root, 1)]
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
    found, stack = [], [(root, 1)]
    while stack:
        node, power = stack.pop()
        if node.op in ("*", "/"):
            stack += [(node.args[1], power if node.op == "*" else -power), (node.args[0], power)]
        elif node.op == "neg":
            stack += [(node.args[0], power), (number(-1), 1)]
        else:
            found.append((node, power))
    return found
