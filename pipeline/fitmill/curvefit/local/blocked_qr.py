"""Long columns as their QR triangle, which is all that least squares needs of them.

Triangles of row blocks combine into the triangle of all rows, so workers can share a table.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fitmill.curvefit.model.formula import Evaluable
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts, part
from fitmill.search.protocol import Plan

_BLOCK_ROWS = 8192
UNIT_ROWS = 8 * _BLOCK_ROWS


def plan_rows(problem: Problem, program: Evaluable, candidates: int = 1) -> Plan:
    work = problem.rows * candidates * (program.operations + program.outputs**2)
    return Plan(1 if problem.model.is_opaque else count_parts(problem.rows, UNIT_ROWS), work)


def blocks(problem: Problem, program: Evaluable, values: Array, unit: int) -> Iterator[Array]:
    """Evaluate one unit of rows, in arrays of shape (candidates, outputs, rows)."""
    unit_rows, block_rows = (
        (problem.rows,) * 2 if problem.model.is_opaque else (UNIT_ROWS, _BLOCK_ROWS)
    )
    inputs = [each[..., part(unit, unit_rows)] for each in problem.inputs]
    for index in range(count_parts(inputs[0].shape[-1], block_rows)):
        block = [each[..., part(index, block_rows)] for each in inputs]
        stacked = np.empty((len(values), program.outputs, block[0].shape[-1]))
        for position, output in enumerate(program(values, block)):
            stacked[:, position] = output
        yield stacked


def triangle(block: Array) -> Array:
    """Compress a block's rows, keeping its axes in their order."""
    return np.asarray(np.linalg.qr(block.mT, mode="r")).mT


def merged(triangles: Sequence[Array]) -> Array:
    return triangles[0] if len(triangles) == 1 else triangle(np.concatenate(triangles, axis=-1))
