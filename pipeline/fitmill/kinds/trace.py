"""What only a run knew of its rows. It is stored beside the result, for the report to draw."""

from enum import IntEnum
from itertools import compress

import numpy as np
from pydantic import Field

from fitmill.kinds.result import Record, finite
from fitmill.numerics.arrays import Array

_MOST_ROWS = 20_000


class Role(IntEnum):
    FITTED = 0
    HELD_OUT = 1
    OUTLIER = 2
    LEFT_OUT = 3


def traced_rows(count: int) -> Array:
    """Evenly spread among so many."""
    return np.arange(0, count, count // _MOST_ROWS + 1)


class Trace(Record):
    """Each field has an entry for each of the `traced_rows` of those that --where kept, or none."""

    roles: str = ""  # A digit for each.
    # The values of a function that only the submitting process had, and their standard errors.
    values: list[float | None] = Field(default=[])
    errors: list[float | None] = Field(default=[])

    @classmethod
    def of_roles(cls, roles: Array) -> Trace:
        return cls(roles="".join(map(str, roles[traced_rows(len(roles))].tolist())))

    @classmethod
    def of_curve(cls, values: Array, errors: Array) -> Trace:
        rows = traced_rows(len(values))
        return cls(values=list(map(finite, values[rows])), errors=list(map(finite, errors[rows])))

    def of_rows(self, is_kept: Array) -> Trace:
        values, errors = (list(compress(own, is_kept)) for own in (self.values, self.errors))
        return Trace(roles="".join(compress(self.roles, is_kept)), values=values, errors=errors)
