"""From a fit and its table to what is drawn: readings, and curves through them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from fitmill.curvefit.inference.outliers import find_outliers
from fitmill.kinds.fitting.predict import Curves
from fitmill.kinds.fitting.result import Fitted
from fitmill.kinds.fitting.trajectories import Trajectories
from fitmill.kinds.trace import Role
from fitmill.numerics.arrays import Array
from fitmill.report.diagnostics import Input
from fitmill.report.readings import Lines, Readings
from fitmill.report.scales import Frame

_ROUNDING = 1e-7  # Of a curve's size. Smaller residuals are the arithmetic's, not the readings'.


@dataclass(frozen=True)
class Recorded(Curves):
    """The curves of a function that can't be called here, as far as they are known."""

    known_values: Array
    known_errors: Array

    @classmethod
    def of(cls, curves: Curves, values: Array, errors: Array) -> Recorded:
        given: dict[str, Any] = {
            field.name: getattr(curves, field.name) for field in fields(curves)
        }
        return cls(**given, known_values=values, known_errors=errors)

    @cached_property
    def values(self) -> Array:
        return self.known_values

    @cached_property
    def errors(self) -> Array:
        return self.known_errors


@dataclass(frozen=True)
class Response:
    curves: Curves
    readings: Readings
    inputs: list[Input]
    along: Input | None  # The one input that changes along each curve, if there is just one.

    @classmethod
    def of(cls, fit: Fitted, curves: Curves, groups: Array) -> Response:
        # A function's inputs are the columns after its response.
        names = curves.inputs if fit.model is None else fit.columns[1:]
        inputs = [Input.of(curves.table, name, fit.date_origins, fit.time_units) for name in names]
        readings = _readings(fit, curves, groups, inputs)
        return cls(curves, readings, inputs, _lone_input(curves, inputs, readings))

    @property
    def name(self) -> str:
        return self.curves.model.response

    @property
    def has_curve(self) -> bool:
        return bool(np.isfinite(self.readings.predicted).any())


def _readings(fit: Fitted, curves: Curves, groups: Array, inputs: list[Input]) -> Readings:
    observed = curves.observed
    assert observed is not None  # This is the table that was fitted.
    is_fitted = np.isfinite(observed) & (curves.weights > 0) & (curves.members >= 0)
    if np.isfinite(curves.values).any():
        is_fitted &= np.isfinite(curves.values)
    else:
        is_fitted &= np.isfinite([own.values for own in inputs]).all(axis=0)
    roles = np.where(is_fitted, Role.FITTED, Role.LEFT_OUT)
    deviations = np.where(is_fitted, curves.deviations, np.nan)
    roles[_outliers(curves, observed, deviations, groups)] = Role.OUTLIER
    model = curves.model
    if not (model.sigma or model.weights) and fit.noise == "gaussian":
        deviations = np.full(len(observed), np.nan)
    return Readings(groups, observed, curves.values, deviations, roles)


def _outliers(curves: Curves, observed: Array, deviations: Array, groups: Array) -> Array:
    residuals = observed - curves.values
    # A third of the way to the reading, a skewed noise's residual is about its deviance residual.
    units = curves.nominal_deviations(curves.values + residuals / 3)
    rows = np.flatnonzero(np.isfinite(residuals / units) & (deviations > 0))
    if not len(rows):
        return rows
    # A robust fit isn't drawn towards an outlier, so its residuals need no allowance for that.
    leverages = (curves.errors / deviations) ** 2 * curves.noise.has_likelihood
    sizes = Frame.around(np.abs(curves.values), groups, groups.max() + 1).high[groups]
    is_given = bool(curves.model.sigma) or not curves.noise.estimated_scales
    least = np.maximum(_ROUNDING * sizes / units, is_given)
    return np.asarray(
        rows[find_outliers((residuals / units)[rows], leverages[rows], groups[rows], least[rows])]
    )


def _lone_input(curves: Curves, inputs: list[Input], readings: Readings) -> Input | None:
    if isinstance(curves, Trajectories):
        is_of_time = len(curves.dynamics.inputs_of([curves.formula])) <= 1
        return inputs[0] if is_of_time else None
    used = readings.is_used
    groups = readings.groups[used]
    frames = (Frame.around(own.values[used], groups, groups.max() + 1) for own in inputs)
    changing = [
        own for own, frame in zip(inputs, frames, strict=True) if (frame.high > frame.low).any()
    ]
    return changing[0] if len(changing) == 1 and not changing[0].categories else None


def lines_of(curves: Curves, along: Input, rows: Array, points: int) -> Lines:
    """A curve of about so many points for each fit or experiment among some rows."""
    numbers = curves.numbers if isinstance(curves, Trajectories) else curves.members
    _, firsts, series = np.unique(numbers[rows], return_index=True, return_inverse=True)
    x = along.values[rows]
    if curves.function is not None:  # It may use all its rows together, so it gets no others.
        rows = rows[np.lexsort((x, series))][:: len(rows) // (8 * points * len(firsts)) + 1]
        return Lines(rows, along.values[rows], *(own[rows] for own in curves.band("confidence")))
    ends = Frame.around(x, series, len(firsts))
    low = ends.low
    if isinstance(curves, Trajectories) and along.scale.threshold is None:
        low = np.full(len(firsts), curves.equations.start)
    places = np.column_stack([along.scale.steps(low, ends.high, points), low, low])
    # The places of the least and greatest values too, so that no narrow peak is missed.
    values = curves.values[rows]
    extremes = Frame.around(values, series, len(firsts))
    for column, extreme in ((-1, extremes.low), (-2, extremes.high)):
        is_extreme = values == extreme[series]
        places[series[is_extreme], column] = x[is_extreme]
    examples = np.repeat(rows[firsts], places.shape[1])
    places = np.sort(places).ravel()
    return Lines(examples, places, *curves.at(examples, along.name, places).band("confidence"))
