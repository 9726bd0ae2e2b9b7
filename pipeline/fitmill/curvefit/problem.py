"""A least-squares problem: a model, the rows to fit it to, and the limits on its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.curvefit.model.protocol import Model
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.observations import Observations
from fitmill.errors import InputError
from fitmill.formula.nodes import Node
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts

_ROUNDING_GROWTH = 1e4  # Cancellation may cost two more digits, or four in a square.
_LEAST_WEIGHT = 1e-150  # Zero would mark the row as padding.
_SAME_RSS = 1e-7  # Descents that stop at their usual tolerance agree to about this.
_UNSETTLED = 1e-12  # Of the response's squares.


@dataclass(frozen=True)
class Problem:
    """One table, or a batch of small ones. A formula's rows are sorted by its first input."""

    model: Model
    observations: Observations
    box: Box
    start: Array  # (parameters,), NaN where none was given.
    seed: int
    noise: Noise
    derived: tuple[Node, ...] = ()  # Expressions of the parameters, to be estimated with them.
    # (candidates, parameters): values that descents must keep, and NaN for those they may move.
    pins: Array | None = None

    @property
    def response(self) -> Array:
        return self.observations.response

    @property
    def root_weights(self) -> Array | None:
        return self.observations.root_weights

    @cached_property
    def weights(self) -> Array:
        return np.ones(self.rows) if self.root_weights is None else self.root_weights**2

    @property
    def rows(self) -> int:
        return self.observations.rows

    @property
    def is_batch(self) -> bool:
        return self.observations.is_batch

    @cached_property
    def counts(self) -> Array:
        """The rows of each member, less its padding."""
        weights = self.root_weights
        counts = self.rows if weights is None else np.count_nonzero(weights, axis=-1)
        return np.broadcast_to(counts, self.response.shape[:-1])

    @property
    def known(self) -> dict[Node, Array]:
        """The data, for evaluating any part of the formula that has no parameters."""
        return self.observations.by_leaf

    def known_at(self, values: Array) -> dict[Node, Array]:
        """The data and some candidates' parameters, which broadcast to (candidates, rows)."""
        return self.known | dict(zip(self.model.parameters, values.T[:, :, None], strict=True))

    @cached_property
    def nonlinear_box(self) -> Box:
        return self.box[self.model.nonlinear]

    @cached_property
    def linear_box(self) -> Box:
        return self.box[self.model.linear]

    @cached_property
    def total_squares(self) -> Array:
        """The response's sum of squares about its mean."""
        response = np.atleast_2d(self.response)
        if self.root_weights is None:
            centred = response - response.mean(axis=1, keepdims=True)
            return np.asarray(np.vecdot(centred, centred))
        weights = np.atleast_2d(self.weights)
        centred = response - (np.vecdot(response, weights) / weights.sum(axis=1))[:, None]
        return np.asarray(np.vecdot(centred * weights, centred))

    @cached_property
    def rounding_length(self) -> Array:
        """The length that rounding errors alone give each member's residuals."""
        weighted = self.response if self.root_weights is None else self.response * self.root_weights
        return np.asarray(self.model.abilities.rounding * np.sqrt(np.vecdot(weighted, weighted)))

    def rounding(self, rss: Any) -> Any:
        """How far rounding errors alone may move a residual sum of squares."""
        return self.rounding_length * (self.rounding_length + 2 * np.sqrt(rss / self.rows))

    def negligible(self, rss: Any) -> Any:
        """A sum of squares too small to show anything but rounding, even in a long formula."""
        return _ROUNDING_GROWTH * self.rounding(rss)

    def margin(self, rss: Any) -> Any:
        """How near two sums of squares must be to count as the same optimum."""
        share = max(_SAME_RSS, 100 * self.model.abilities.accuracy)
        return share * rss + 16 * self.rounding(rss)

    def is_noisy(self, rss: Array) -> Array:
        """Whether residuals are the data's own, rather than rounding or where a descent stopped."""
        return np.asarray(rss > _UNSETTLED * self.total_squares + self.negligible(rss))

    def unit_size(self, most_values: int) -> int:
        """How many candidates to evaluate at once, within so many candidates × rows."""
        return max(1, most_values // self.rows) if self.model.abilities.is_vectorised else 1

    def with_response(self, response: Array) -> Problem:
        return replace(self, observations=replace(self.observations, response=response))

    def subset(self, rows: Array | slice) -> Problem:
        return replace(self, observations=self.observations.subset(rows))

    def members(self, which: Array | slice) -> Problem:
        """Some members of a batch, with their pins. One table serves for any."""
        if self.pins is None and not self.is_batch:
            return self
        pins = None if self.pins is None else self.pins[which]
        return replace(self, observations=self.observations.members(which), pins=pins)

    def holding(self, held: Mapping[int, float]) -> Problem:
        """The problem of the other parameters, with those at these positions held."""
        free = [index for index in range(len(self.start)) if index not in held]
        model = self.model.holding(held)
        return replace(self, model=model, box=self.box[free], start=self.start[free], derived=())

    def residuals(self, values: Array) -> Array:
        """Weighted, for some candidates' parameters: (candidates, rows)."""
        [residuals] = self.model.residual(values, self.observations)
        return np.broadcast_to(residuals, (len(values), self.rows))

    def rss(self, values: Array) -> Array:
        """For each of some candidates, in little memory however long the table is."""
        if self.is_batch:
            residuals = self.residuals(values)
            return np.asarray(np.vecdot(residuals, residuals))
        program = self.model.residual
        groups = range(count_parts(len(values), program.group_size(len(values), self.rows)))
        return program.sums_of_squares(values, self.observations, groups).ravel()[: len(values)]

    def fitted(self, values: Array) -> Array:
        """The model's values, (candidates, rows). On padding they are the response's."""
        if self.root_weights is None:
            return np.asarray(self.response - self.residuals(values))
        roots = np.where(self.root_weights > 0, self.root_weights, np.inf)
        return np.asarray(self.response - self.residuals(values) / roots)

    def reweighted(self, weights: Array) -> Problem:
        """With further weights, (members, rows). The problem must have weights of its own.

        One table becomes a batch if it is given weights for several candidates.
        """
        assert self.root_weights is not None
        roots = self.root_weights * np.sqrt(np.maximum(weights, _LEAST_WEIGHT))
        if not self.is_batch and len(roots) == 1:
            return replace(self, observations=replace(self.observations, root_weights=roots[0]))
        response = np.broadcast_to(self.response, roots.shape)
        return replace(self, observations=Observations(self.observations.inputs, response, roots))

    @cached_property
    def pilots(self) -> list[Problem]:
        return self.noise.pilots(self)

    def undefined(self) -> InputError:
        values = self.box.clip(np.nan_to_num(self.start, nan=1))
        return InputError(self.model.why_undefined(self.observations, values))
