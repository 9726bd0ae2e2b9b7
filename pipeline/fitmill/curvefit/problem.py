"""A least-squares problem: a model, the rows to fit it to, and the limits on its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitmill.curvefit.model.formula import Model
from fitmill.errors import InputError
from fitmill.formula.nodes import Node
from fitmill.numerics.arrays import Array

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Box:
    lower: Array
    upper: Array

    def __getitem__(self, index: Any) -> "Box":
        return Box(self.lower[index], self.upper[index])

    @cached_property
    def is_open(self) -> bool:
        return bool(np.isinf(self.lower).all() and np.isinf(self.upper).all())

    def clip(self, values: Array) -> Array:
        return values if self.is_open else np.clip(values, self.lower, self.upper)


EVERYWHERE = Box(np.array(-np.inf), np.array(np.inf))


@dataclass(frozen=True)
class Noise:
    is_known: bool = False  # Whether the weights are absolute, as from --sigma.
    loss: str = "linear"
    loss_scale: float | None = None


@dataclass(frozen=True)
class Problem:
    """One table, or a batch of small ones.

    In a batch, an input has a row for each member unless they share it, short members are padded
    with rows of weight zero, and the n-th candidate is evaluated on the n-th member.
    """

    model: Model
    inputs: list[Array]  # One for each of the model's inputs; a formula's are sorted by the first.
    box: Box
    start: Array  # NaN where none was given.
    seed: int
    noise: Noise = field(default_factory=Noise)

    @property
    def response(self) -> Array:
        return self.inputs[len(self.model.data)]

    @property
    def rows(self) -> int:
        return int(self.response.shape[-1])

    @property
    def is_batch(self) -> bool:
        return self.response.ndim == 2

    @property
    def root_weights(self) -> Array | None:
        return self.inputs[-1] if self.model.weighted else None

    @cached_property
    def counts(self) -> Array:
        """The rows of each member, less its padding."""
        weights = self.root_weights
        counts = self.rows if weights is None else np.count_nonzero(weights, axis=-1)
        return np.broadcast_to(counts, self.response.shape[:-1])

    @cached_property
    def known(self) -> dict[Node, Array]:
        return dict(zip(self.model.inputs, self.inputs, strict=True))

    def known_at(self, values: Array) -> dict[Node, Array]:
        """Every leaf's value, for evaluating any part of the formula for each candidate."""
        return self.known | dict(zip(self.model.parameters, values.T[:, :, None], strict=True))

    @cached_property
    def searched_box(self) -> Box:
        return self.box[self.model.nonlinear]

    @cached_property
    def linear_box(self) -> Box:
        return self.box[self.model.linear]

    @cached_property
    def error(self) -> Array:
        """The length that rounding errors alone give the residuals."""
        weighted = self.response if self.root_weights is None else self.response * self.root_weights
        return np.asarray(4 * EPSILON * np.sqrt(np.vecdot(weighted, weighted)))

    def rounding(self, rss: Any) -> Any:
        """How far rounding errors alone may move a residual sum of squares."""
        return self.error * (self.error + 2 * np.sqrt(rss / self.rows))

    def margin(self, rss: Any) -> Any:
        """How near two sums of squares must be to count as the same optimum."""
        return max(1e-7, 100 * self.model.accuracy) * rss + 16 * self.rounding(rss)

    def subset(self, rows: Array | slice) -> "Problem":
        return replace(self, inputs=[each[..., rows] for each in self.inputs])

    def members(self, which: Array | slice) -> "Problem":
        if not self.is_batch:
            return self
        return replace(
            self, inputs=[each[which] if each.ndim == 2 else each for each in self.inputs]
        )

    def holding(self, held: Mapping[int, float]) -> "Problem":
        free = [index for index in range(len(self.start)) if index not in held]
        return replace(
            self, model=self.model.holding(held), box=self.box[free], start=self.start[free]
        )

    @cached_property
    def derived(self) -> dict[str, "Problem"]:
        """A place to keep problems that are made from this one, so as to make each once."""
        return {}

    def undefined(self) -> InputError:
        values = self.box.clip(np.nan_to_num(self.start, nan=1))
        return InputError(self.model.why_undefined(self.inputs, values))
