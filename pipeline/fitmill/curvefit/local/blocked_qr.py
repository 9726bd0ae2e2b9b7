"""Long columns as their QR triangle, which is all that least squares needs of them.

Triangles of row blocks combine into the triangle of all rows, so workers can share a table. This
is the tall-skinny QR of Demmel and others (SIAM J. Sci. Comput. 34, 2012).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fitmill.curvefit.local.levenberg import finite_slope
from fitmill.curvefit.model.protocol import Evaluable
from fitmill.curvefit.observations import Observations
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts, part
from fitmill.search.protocol import Plan

_BLOCK_ROWS = 8192  # A block of a few columns stays in a core's cache.
UNIT_ROWS = 8 * _BLOCK_ROWS


def plan_rows(problem: Problem, program: Evaluable, candidates: int = 1) -> Plan:
    work = problem.rows * candidates * (program.operations + program.outputs**2)
    units = count_parts(problem.rows, UNIT_ROWS) if problem.model.abilities.splits_rows else 1
    return Plan(units, work)


def blocks(problem: Problem, program: Evaluable, values: Array, unit: int) -> Iterator[Array]:
    """Evaluate one unit of rows, in arrays of shape (candidates, outputs, rows)."""
    for block in _rows_of(problem, unit):
        stacked = np.empty((len(values), program.outputs, block.rows))
        for position, output in enumerate(program(values, block)):
            stacked[:, position] = output
        yield stacked


def _rows_of(problem: Problem, unit: int) -> list[Observations]:
    if not problem.model.abilities.splits_rows or problem.rows <= _BLOCK_ROWS:
        return [problem.observations]
    own = problem.observations.subset(part(unit, UNIT_ROWS))
    count = count_parts(own.rows, _BLOCK_ROWS)
    return [own.subset(part(index, _BLOCK_ROWS)) for index in range(count)]


def compressed(
    problem: Problem, program: Evaluable, values: Array, unit: int, slopes: slice
) -> Array:
    """One unit of rows as a triangle. `slopes` says which of the outputs are derivatives."""
    triangles = []
    for block in blocks(problem, program, values, unit):
        block[:, slopes] = finite_slope(block[:, slopes])
        triangles.append(_triangle(block))
    return combined(triangles)


def combined(triangles: Sequence[Array]) -> Array:
    return triangles[0] if len(triangles) == 1 else _triangle(np.concatenate(triangles, axis=-1))


def _triangle(block: Array) -> Array:
    """From (…, outputs, rows) to (…, outputs, at most as many rows)."""
    return np.asarray(np.linalg.qr(block.mT, mode="r")).mT
