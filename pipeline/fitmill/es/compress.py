"""Long columns as their QR triangle, which is all that least squares needs of them.

Triangles of row blocks combine into the triangle of all rows, so workers can share a table.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fitmill.arrays import Array
from fitmill.es.problem import Problem
from fitmill.formula.program import Program
from fitmill.search.protocol import Plan, count_parts, part

_BLOCK_ROWS = 8192
UNIT_ROWS = 8 * _BLOCK_ROWS


def plan_rows(problem: Problem, program: Program, candidates: int = 1) -> Plan:
    work = problem.rows * candidates * (program.operations + program.outputs**2)
    return Plan(count_parts(problem.rows, UNIT_ROWS), work)


def blocks(program: Program, values: Array, inputs: Sequence[Array], unit: int) -> Iterator[Array]:
    """Evaluate one unit of rows, in arrays of shape (candidates, outputs, rows)."""
    inputs = [each[part(unit, UNIT_ROWS)] for each in inputs]
    for index in range(count_parts(len(inputs[0]), _BLOCK_ROWS)):
        block = [each[part(index, _BLOCK_ROWS)] for each in inputs]
        stacked = np.empty((len(values), program.outputs, len(block[0])), inputs[0].dtype)
        for position, output in enumerate(program(values, block)):
            stacked[:, position] = output
        yield stacked


def triangle(block: Array) -> Array:
    """Compress a block's rows, keeping its axes in their order."""
    return np.asarray(np.linalg.qr(block.mT, mode="r")).mT


def merged(triangles: Sequence[Array]) -> Array:
    return triangles[0] if len(triangles) == 1 else triangle(np.concatenate(triangles, axis=-1))
