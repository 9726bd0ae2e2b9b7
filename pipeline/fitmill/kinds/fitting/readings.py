"""A table's rows as the readings that a model is fitted to: one for each row and response."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.observations import EXPERIMENT_NUMBER, RESPONSE_NUMBER, Observations
from fitmill.errors import InputError
from fitmill.formula.binding import column_names
from fitmill.formula.nodes import Node, make
from fitmill.formula.printer import to_text
from fitmill.kinds.fitting.binding import BoundResponse
from fitmill.kinds.fitting.trials import are_counts
from fitmill.kinds.fitting.weighting import Weighting
from fitmill.kinds.selection import Selection
from fitmill.numerics.arrays import Array

_LARGEST_RESPONSE = 1e130  # Leaves room for its square, summed over rows, in a double.


class Readings(NamedTuple):
    observations: Observations
    rows: Array  # The table's row of each.
    predicted: list[Node]  # What each right side stands for: its left side, or that over trials.

    def of_experiments(self, numbers: Array) -> Readings:
        """With each reading's experiment as an input, given those of the table's rows."""
        inputs = self.observations.inputs
        leading = {leaf: inputs[leaf] for leaf in inputs if leaf is RESPONSE_NUMBER}
        leading[EXPERIMENT_NUMBER] = numbers[self.rows].astype(float)
        return self._replace(observations=replace(self.observations, inputs={**leading, **inputs}))


def read_responses(
    selection: Selection,
    responses: list[BoundResponse],
    weightings: list[Weighting],
    noise: Noise,
    trials: str | None,
) -> Readings:
    """Rows that give no reading leave the selection."""
    if len(responses) == 1:
        return _read(selection, responses[0], weightings[0], noise, trials)
    branches = [selection.branch(column_names(own.measured)) for own in responses]
    every = zip(branches, responses, weightings, strict=True)
    parts = [_read(*own, noise, trials) for own in every]
    selection.join(branches)
    return _stacked(parts)


def _read(
    selection: Selection,
    response: BoundResponse,
    weighting: Weighting,
    noise: Noise,
    trials: str | None,
) -> Readings:
    *inputs, readings = selection.values(*response.inputs, response.measured)
    left_side = f"The left side, {to_text(response.measured)},"
    predicted = response.measured
    roots = None
    if weighting != (None, None):
        roots = selection.root_weights(weighting.weights, weighting.sigma)
    if trials is not None:
        roots = selection.root_weights(trials, None, "--trials")
        node = selection.bound(trials, "--trials")
        if response.is_expected_count or are_counts(predicted, readings[selection.kept], node):
            with np.errstate(all="ignore"):
                readings = readings / selection.values(node)[0]
            predicted = predicted if response.is_expected_count else make("/", predicted, node)
    selection.refuse(~np.isfinite(readings), f"{left_side} is undefined")
    for is_impossible, complaint in noise.impossible(readings):
        selection.refuse(is_impossible, f"{left_side} {complaint}")
    with np.errstate(all="ignore"):
        weighted = readings if roots is None else readings * roots
        size = np.abs(weighted).max(where=selection.kept, initial=0)
    if size > _LARGEST_RESPONSE or 0 < size < 1 / _LARGEST_RESPONSE:
        raise InputError(
            f"The left side reaches {size:.3g}, whose square is out of range. Rescale it."
        )
    observations = Observations(dict(zip(response.inputs, inputs, strict=True)), readings, roots)
    rows = np.flatnonzero(selection.kept)
    return Readings(observations.subset(selection.kept), rows, [predicted])


def _stacked(parts: list[Readings]) -> Readings:
    """An input that a response doesn't use gets values from one that does, to no effect."""
    every = [part.observations for part in parts]
    inputs = {
        RESPONSE_NUMBER: np.repeat(np.arange(len(every), dtype=float), [o.rows for o in every])
    }
    for leaf in dict.fromkeys(leaf for own in every for leaf in own.inputs):
        known = np.concatenate([own.inputs[leaf] for own in every if leaf in own.inputs])
        filler = known[0] if len(known) else 0
        inputs[leaf] = np.concatenate(
            [own.inputs.get(leaf, np.full(own.rows, filler)) for own in every]
        )
    roots = [np.ones(own.rows) if own.root_weights is None else own.root_weights for own in every]
    response = np.concatenate([own.response for own in every])
    return Readings(
        Observations(inputs, response, np.concatenate(roots)),
        np.concatenate([part.rows for part in parts]),
        [part.predicted[0] for part in parts],
    )
