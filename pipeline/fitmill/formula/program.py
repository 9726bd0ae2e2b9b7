"""Evaluation of expressions for many candidates at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fitmill.formula.algebra import simple
from fitmill.formula.nodes import ONE, Node, factors, fold, make, walk
from fitmill.formula.operations import OPERATIONS
from fitmill.interrupt import check_interrupt
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts

# Values in one block: a few such arrays fit a core's cache, yet each NumPy call is long enough
# for threads not to queue for the interpreter.
BLOCK = 65_536
_HIGHEST_MULTIPLIED_POWER = 4

_Call = tuple[Callable[..., Any], list[Any]]


def evaluate(root: Node, known: Mapping[Node, Any]) -> Any:
    """Evaluate one expression as written, given the values of its leaves."""
    values = dict(known)
    with np.errstate(all="ignore"):
        _compute((node for node in walk(root) if node not in known), values)
    return values[root]


def evaluate_rows(root: Node, known: Mapping[Node, Array], rows: int) -> Array:
    """Evaluate an expression of columns as written, in little memory however large it is."""
    nodes = walk(root)
    steps = [node for node in nodes if node.args]
    buffer_of = _assign_buffers(steps, [root])
    width = min(rows, BLOCK // 4)
    buffers = np.empty((len(set(buffer_of.values())), width))
    result = np.empty(rows)
    numbers = {node: node.value for node in nodes if node.op == "number"}
    with np.errstate(all="ignore"):
        for start in range(0, rows, width or 1):
            values = numbers | {
                leaf: column[start : start + width] for leaf, column in known.items()
            }
            for function, args in _calls(steps, buffer_of, values, buffers[:, : rows - start]):
                function(*args)
            result[start : start + width] = values[root]
    return result


def _calls(
    nodes: Sequence[Node], buffer_of: Mapping[Node, int], values: dict[Node, Any], buffers: Array
) -> list[_Call]:
    """Bind each node's function to its arguments and its buffer, which becomes its value."""
    views = list(buffers)
    values.update((node, views[index]) for node, index in buffer_of.items())
    return [
        (OPERATIONS[node.op].apply, [values[operand] for operand in (*node.args, node)])
        for node in nodes
    ]


def _compute(nodes: Iterable[Node], values: dict[Node, Any]) -> None:
    check_interrupt()
    for node in nodes:
        if node.op == "number":
            values[node] = node.value
        else:
            values[node] = OPERATIONS[node.op].apply(*[values[arg] for arg in node.args])


class Program:
    """Expressions compiled for a population: candidates run down, and rows across.

    What depends on the parameters alone is computed once a candidate, and what depends on the
    data alone once a row. Only the rest is done for every pair, in a few reused buffers.
    Callers decide what to do about overflow, through `np.errstate`.
    """

    def __init__(
        self, outputs: Sequence[Node], parameters: Sequence[Node], inputs: Sequence[Node]
    ) -> None:
        self._parameters = parameters
        self._inputs = inputs
        self._outputs = [fold(output, _cheapened) for output in outputs]
        nodes = [node for node in walk(*self._outputs) if node.args or node.op == "number"]
        self._numbers = {node: node.value for node in nodes if not node.args}
        self._per_candidate = [node for node in nodes if node.args and not node.has_data]
        self._per_row = [node for node in nodes if node.has_data and not node.has_parameters]
        self._per_pair = [node for node in nodes if node.has_data and node.has_parameters]
        self._buffer_of = _assign_buffers(self._per_pair, self._outputs)
        self._buffer_count = max(self._buffer_of.values(), default=-1) + 1
        self.operations = len(self._per_pair) + 1

    def __call__(self, population: Array, inputs: Sequence[Array]) -> list[Any]:
        """Return each output, in a shape that broadcasts to (candidates, rows)."""
        values = self._for_candidates(population) | self._for_rows(inputs)
        shape = (self._buffer_count, len(population), inputs[0].shape[-1])
        for function, args in self._calls(values, np.empty(shape, inputs[0].dtype)):
            function(*args)
        return [values[output] for output in self._outputs]

    def group_size(self, candidates: int, rows: int) -> int:
        """How many candidates share a block, in groups as even as can be."""
        groups = count_parts(candidates, max(1, BLOCK // rows))
        return count_parts(candidates, groups)

    def sums_of_squares(self, population: Array, inputs: Sequence[Array], groups: range) -> Array:
        """Sum the first output's squares over all rows, for some groups of a population.

        Returns a row for each group, of `group_size` candidates. Block shapes depend on the
        population and the data alone, so a group's bits don't depend on its companions.
        """
        rows = len(inputs[0])
        size = self.group_size(len(population), rows)
        population = np.resize(
            population, (count_parts(len(population), size) * size, population.shape[1])
        )
        scalars = self._for_candidates(population)
        table = np.stack(
            [np.broadcast_to(scalar, (len(population), 1)) for scalar in scalars.values()]
        )
        # A lone candidate drops its axis: NumPy then starts each call sooner, and frees other
        # threads during the sum as well.
        shape = (size, 1) if size > 1 else ()
        square_sum = np.vecdot if size > 1 else np.dot
        table = table.reshape(len(table), -1, *shape)  # (scalars, groups, …)
        current = np.empty((len(table), *shape))  # The calls are bound to this once a block.
        views = {node: current[index, ...] for index, node in enumerate(scalars)}
        width = count_parts(rows, count_parts(rows, BLOCK))  # Blocks of rows as even as can be.
        buffers = np.empty((self._buffer_count, *shape[:1], width))
        totals = np.zeros((len(groups), size))
        for start in range(0, rows, width):
            block = [column[start : start + width] for column in inputs]
            values = views | self._for_rows(block)
            calls = self._calls(values, buffers[..., : len(block[0])])
            output = values[self._outputs[0]]
            for total, group in zip(totals, groups, strict=True):
                current[...] = table[:, group]
                for function, args in calls:
                    function(*args)
                total += square_sum(output, output)
        return totals

    def _for_candidates(self, population: Array) -> dict[Node, Any]:
        columns = np.ascontiguousarray(population.T)[:, :, None]
        values = self._numbers | dict(zip(self._parameters, columns, strict=True))
        _compute(self._per_candidate, values)
        return values

    def _for_rows(self, inputs: Sequence[Array]) -> dict[Node, Any]:
        values = self._numbers | dict(zip(self._inputs, inputs, strict=True))
        _compute(self._per_row, values)
        return values

    def _calls(self, values: dict[Node, Any], buffers: Array) -> list[_Call]:
        return _calls(self._per_pair, self._buffer_of, values, buffers)


def _assign_buffers(nodes: Sequence[Node], outputs: Sequence[Node]) -> dict[Node, int]:
    """Give each node a buffer, reusing one as soon as its last reader has run."""
    last_reader = {arg: node for node in nodes for arg in node.args if arg not in outputs}
    buffer_of: dict[Node, int] = {}
    free: list[int] = []
    count = 0
    for node in nodes:
        spent = (arg for arg in dict.fromkeys(node.args) if last_reader.get(arg) is node)
        free += [buffer_of[arg] for arg in spent if arg in buffer_of]
        buffer_of[node] = free.pop() if free else count
        count = max(count, buffer_of[node] + 1)
    return buffer_of


def _cheapened(node: Node, args: list[Node]) -> Node:
    """Rewrite a node to do less for each pair of candidate and row."""
    if not args:
        return node
    node = simple(node.op, *args)
    if node.op == "**" and node.args[1].op == "number":
        return cheap_power(node)
    if node.op == "**" and node.args[0].has_data and node.args[1].has_parameters:
        base, exponent = node.args  # A power takes longer than these two, and slopes share the log.
        return make("exp", make("*", make("log", base), exponent))
    if node.op in ("*", "/", "neg") and node.has_data and node.has_parameters:
        return _cheap_product(node)
    return node


def cheap_power(node: Node) -> Node:
    """Rewrite a power of a constant exponent as a root or a few products, where it is one."""
    base = node.args[0]
    exponent = node.args[1].value
    if abs(exponent) == 0.5:
        power = make("sqrt", base)
    elif abs(exponent) in range(1, _HIGHEST_MULTIPLIED_POWER + 1):
        square = make("square", base)
        powers = {1: base, 2: square, 3: make("*", square, base), 4: make("square", square)}
        power = powers[int(abs(exponent))]
    else:
        return node
    return power if exponent > 0 else make("/", ONE, power)


def _cheap_product(node: Node) -> Node:
    """Gather the factors that vary only by candidate, and those that vary only by row."""
    by_candidate = []
    by_row = []
    above: list[tuple[Node, int]] = []
    below: list[tuple[Node, int]] = []
    for factor, power in factors(node):
        if not factor.has_data:
            by_candidate.append((factor, power))
        elif not factor.has_parameters:
            by_row.append((factor, power))
        else:
            (above if power > 0 else below).append((factor, power))
    return _product([*above, (_product(by_row), 1), (_product(by_candidate), 1), *below])


def _product(parts: list[tuple[Node, int]]) -> Node:
    total = ONE
    for factor, power in parts:
        total = simple("*" if power > 0 else "/", total, factor)
    return total
