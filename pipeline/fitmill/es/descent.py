"""Levenberg–Marquardt with variable projection, for many candidates at once."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from fitmill.arrays import Array
from fitmill.es.problem import Problem
from fitmill.es.projection import as_columns, project
from fitmill.search.codec import portable

_FIRST_DAMPING, _LEAST_DAMPING, _HOPELESS_DAMPING = 1e-2, 1e-26, 1e7
_ABSORBED = 1e-11  # A slope with less of its length outside the linear terms adds nothing to them.


@dataclass
class _Rows:
    """Arrays that each have a row for every candidate."""

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))

    def __setitem__(self, index: Any, other: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[index] = getattr(other, field.name)


@portable
@dataclass
class Point(_Rows):
    """Candidates, and the model made linear around each: RSS(δ) ≈ rss − gain + |shares − Rδ|²."""

    values: Array
    coefficients: Array
    rss: Array
    triangle: Array  # R
    shares: Array
    lengths: Array  # Of R's columns.
    gain: Array


def linearise(problem: Problem, values: Array, columns: list[Array]) -> Point:
    """Solve for the linear parameters, and form Kaufman's Jacobian for the others.

    `columns` are the outputs of `terms_and_slopes`, on the rows themselves or on any rotation
    of them, such as their QR triangle.
    """
    model, box = problem.model, problem.searched_box
    linear, (count, size) = len(model.basis), values.shape
    fit = project(columns[:linear], columns[linear], problem.linear_box, size)
    jacobian: list[Any] = [None] * size
    for (index, term), slope in zip(model.slopes, columns[linear + 1 :], strict=True):
        part = slope * fit.coefficients[:, term, None] if term < linear else slope
        jacobian[index] = part if jacobian[index] is None else jacobian[index] + part
    shares = np.zeros((count, size))
    residual = fit.residual
    for index, slope in enumerate(jacobian):
        slope = np.zeros_like(fit.residual) if slope is None else finite(slope)
        if not box.is_open:  # Hold a parameter that presses on its bound.
            pull = np.vecdot(slope, fit.residual)
            wall = np.where(pull > 0, box.upper[index], box.lower[index])
            slope = slope * (values[:, index] != wall)[:, None]
        fit.basis.extend(slope)
        direction = fit.basis.directions[-1]
        shares[:, index] = share = np.vecdot(direction, residual)
        if index + 1 < size:
            residual = residual - share[:, None] * direction
    whole = np.abs(fit.basis.triangle[:, :, linear:]).max(axis=1, initial=0)
    triangle = fit.basis.triangle[:, linear:, linear:]
    lengths = np.hypot.reduce(triangle, axis=1, initial=0)
    useful = lengths > _ABSORBED * whole
    triangle, shares = np.where(useful[:, None], triangle, 0), np.where(useful, shares, 0)
    gain = np.vecdot(shares, shares)
    return Point(
        values, fit.coefficients, fit.rss, triangle, shares, np.where(useful, lengths, 0), gain
    )


def finite(slope: Array) -> Array:
    """Where the model is finite but its slope is 0 × ∞, as for x**b at x = 0, the limit is 0."""
    return slope if np.isfinite(slope.sum()) else np.where(np.isfinite(slope), slope, 0)


def point_at(problem: Problem, values: Array) -> Point:
    outputs = problem.model.terms_and_slopes(values, problem.inputs)
    return linearise(problem, values, as_columns(outputs, problem.rows))


@portable
@dataclass
class Descent(_Rows):
    """Ask for a `trial`, linearise there, and `take` the result."""

    point: Point
    damping: Array
    scales: Array  # The longest that each column has been, as in MINPACK.

    @classmethod
    def at(cls, point: Point, damping: float = _FIRST_DAMPING) -> "Descent":
        return cls(point, np.full(len(point.rss), damping), point.lengths.copy())

    def trial(self, problem: Problem) -> Array:
        """Solve (RᵀR + λD²)δ = Rᵀs, in a doubled form that doesn't square R's condition."""
        count, size = self.scales.shape
        scales = np.where(self.scales > 0, self.scales, np.inf)
        system = np.zeros((count, 2 * size, 2 * size))
        system[:, :size, size:] = scaled = self.point.triangle / scales[:, None]
        system[:, size:, :size] = -scaled.mT
        system.reshape(count, -1)[:, :: 2 * size + 1] = np.sqrt(self.damping)[:, None]
        sides = np.zeros((count, 2 * size, 1))
        sides[:, :size, 0] = self.point.shares
        step = np.linalg.solve(system, sides)[:, size:, 0] / scales
        return problem.searched_box.clip(self.point.values + step)

    def take(self, problem: Problem, trial: Point) -> "Descent":
        old = self.point
        moved = np.matvec(old.triangle, trial.values - old.values)
        promised = np.vecdot(moved, 2 * old.shares - moved)
        achieved = old.rss - trial.rss
        # Near the optimum, rounding hides any change in RSS, but the gradient still shrinks.
        level = np.abs(achieved) <= problem.rounding(old.rss) + 1e-14 * old.rss
        better = np.where(level, trial.gain < old.gain, achieved > 0)
        quality = np.where(level, 1, np.clip(achieved / np.abs(promised), 0, 1))
        relief = np.fmax(1 - (2 * quality - 1) ** 3, np.where(quality > 0.95, 0.03, 0.2))
        damping = np.where(better, self.damping * relief, self.damping * 6)
        trial[~better] = old[~better]
        scales = np.maximum(self.scales / 2, trial.lengths)
        return Descent(trial, np.maximum(damping, _LEAST_DAMPING), scales)

    def is_done(self, problem: Problem, tolerance: float) -> Array:
        """Whether no step could gain `tolerance` of the RSS, or none gains anything."""
        point = self.point
        enough = tolerance * point.rss + problem.rounding(0.0) / problem.rows
        done: Array = ~(point.gain > enough) | (self.damping > _HOPELESS_DAMPING)
        return done
