"""Lower and upper limits on parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitmill.numerics.arrays import Array


@dataclass(frozen=True)
class Box:
    lower: Array
    upper: Array

    def __getitem__(self, index: Any) -> Box:
        return Box(self.lower[index], self.upper[index])

    @cached_property
    def is_open(self) -> bool:
        return bool(np.isinf(self.lower).all() and np.isinf(self.upper).all())

    def holds(self, values: Array) -> Array:
        return np.asarray(self.clip(values) == values)

    def clip(self, values: Array) -> Array:
        return values if self.is_open else np.clip(values, self.lower, self.upper)


EVERYWHERE = Box(np.array(-np.inf), np.array(np.inf))
