"""The rows that a model is fitted to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitmill.formula.nodes import Node, column
from fitmill.numerics.arrays import Array

# No column of a table can have these names, since text is refused if it holds a NUL.
RESPONSE = column("\0response")
ROOT_WEIGHT = column("\0root weight")
RESPONSE_NUMBER = column("\0response number")  # The first input, if there are several responses.
EXPERIMENT_NUMBER = column("\0experiment number")  # Of differential equations.
IS_READING = column("\0is a reading")  # Zero on the row that holds a derived quantity.


@dataclass(frozen=True)
class Observations:
    """One table's rows, or those of a batch of small tables, which are its members.

    Each array has the shape (rows,), or (members, rows) where the members don't share it. Short
    members are padded with rows of weight zero.
    """

    inputs: Mapping[Node, Array]  # By the model's inputs.
    response: Array
    root_weights: Array | None = None

    @property
    def rows(self) -> int:
        return int(self.response.shape[-1])

    @property
    def is_batch(self) -> bool:
        return self.response.ndim == 2

    @property
    def response_numbers(self) -> Array:
        """Which of several responses each row is a reading of."""
        return self.inputs[RESPONSE_NUMBER].astype(int)

    @cached_property
    def by_leaf(self) -> dict[Node, Array]:
        """Every array, under the leaf that stands for it in an expression."""
        weights = {} if self.root_weights is None else {ROOT_WEIGHT: self.root_weights}
        return {**self.inputs, RESPONSE: self.response, **weights}

    def map(self, change: Callable[[Array], Array]) -> Observations:
        return Observations(
            {leaf: change(values) for leaf, values in self.inputs.items()},
            change(self.response),
            None if self.root_weights is None else change(self.root_weights),
        )

    def subset(self, rows: Array | slice) -> Observations:
        return self.map(lambda values: values[rows] if values.ndim == 1 else values[:, rows])

    def members(self, which: Array | slice | int | np.integer) -> Observations:
        return self.map(lambda values: values[which] if values.ndim == 2 else values)
