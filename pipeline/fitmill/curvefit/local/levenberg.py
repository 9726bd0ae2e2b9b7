"""Levenberg–Marquardt with variable projection, for many candidates at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.curvefit.local.projection import Projection, as_columns, project
from fitmill.curvefit.model.protocol import Evaluable
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows
from fitmill.search.codec import portable

NEAR_DAMPING = 1e-6  # For a start that is close to its optimum.
_FIRST_DAMPING, _LEAST_DAMPING, _HOPELESS_DAMPING = 1e-2, 1e-26, 1e7
_ABSORBED = 1e-11  # A slope with less of its length outside the linear terms adds nothing to them.
_STEPS_BEFORE_CULLING = 5


@portable
@dataclass
class Point(Rows):
    """Candidates, and the model made linear around each: RSS(δ) ≈ rss − gain + |shares − Rδ|²."""

    values: Array
    coefficients: Array
    rss: Array
    triangle: Array  # R
    shares: Array
    lengths: Array  # Of R's columns.
    gain: Array

    def joined(self, problem: Problem) -> Array:
        return problem.model.joined(self.values, self.coefficients)


def linearise(problem: Problem, values: Array, columns: list[Array]) -> Point:
    """Solve for the linear parameters, and form Kaufman's Jacobian for the others.

    `columns` are the outputs of `terms_and_slopes`, on the rows themselves or on any rotation
    of them, such as their QR triangle.
    """
    linear, size = len(problem.model.linear), values.shape[1]
    fit = project(columns[:linear], columns[linear], problem.linear_box, size)
    jacobian: list[Any] = [None] * size
    for (index, term), slope in zip(problem.model.slopes, columns[linear + 1 :], strict=True):
        part = slope * fit.coefficients[:, term, None] if term < linear else slope
        jacobian[index] = part if jacobian[index] is None else jacobian[index] + part
    slopes = [np.zeros_like(fit.residual) if each is None else finite(each) for each in jacobian]
    return point_from(values, fit, slopes, problem.nonlinear_box)


def point_from(values: Array, fit: Projection, slopes: list[Array], box: Box) -> Point:
    linear, residual = len(fit.basis.directions), fit.residual
    shares = np.zeros(values.shape)
    for index, slope in enumerate(slopes):
        if not box.is_open:  # Hold a parameter that presses on its bound.
            wall = np.where(np.vecdot(slope, fit.residual) > 0, box.upper[index], box.lower[index])
            slope = slope * (values[:, index] != wall)[:, None]
        fit.basis.extend(slope)
        direction = fit.basis.directions[-1]
        shares[:, index] = share = np.vecdot(direction, residual)
        if index + 1 < len(slopes):
            residual = residual - share[:, None] * direction
    whole = np.abs(fit.basis.triangle[:, :, linear:]).max(axis=1, initial=0)
    triangle = fit.basis.triangle[:, linear:, linear:]
    lengths = np.hypot.reduce(triangle, axis=1, initial=0)
    useful = lengths > _ABSORBED * whole
    triangle, shares = np.where(useful[:, None], triangle, 0), np.where(useful, shares, 0)
    lengths, gain = np.where(useful, lengths, 0), np.vecdot(shares, shares)
    return Point(values, fit.coefficients, fit.rss, triangle, shares, lengths, gain)


def finite(slope: Array) -> Array:
    """Where the model is finite but its slope is 0 × ∞, as for x**b at x = 0, the limit is 0."""
    return slope if np.isfinite(slope.sum()) else np.where(np.isfinite(slope), slope, 0)


def _columns(problem: Problem, program: Evaluable, values: Array) -> list[Array]:
    columns = as_columns(program(values, problem.observations), problem.rows)
    if max(map(len, columns)) < len(values):  # The searched parameters cancel out.
        return [np.repeat(each, len(values), axis=0) for each in columns]
    return columns


def point_at(problem: Problem, values: Array) -> Point:
    return linearise(problem, values, _columns(problem, problem.model.terms_and_slopes, values))


def projected(problem: Problem, values: Array) -> Projection:
    """The best linear parameters for each candidate's searched ones."""
    *basis, target = _columns(problem, problem.model.terms, values)
    return project(basis, target, problem.linear_box)


@portable
@dataclass
class Descent(Rows):
    """Ask for a `trial`, linearise there, and `take` the result."""

    point: Point
    damping: Array
    scales: Array  # The longest that each column has lately been, much as in MINPACK.

    @classmethod
    def at(cls, point: Point, damping: float) -> "Descent":
        return cls(point, np.full(len(point.rss), damping), point.lengths.copy())

    def trial(self, box: Box) -> Array:
        """Solve (RᵀR + λD²)δ = Rᵀs, in a doubled form that doesn't square R's condition."""
        count, size = self.scales.shape
        scales = np.where(self.scales > 0, self.scales, np.inf)
        system = np.zeros((count, 2 * size, 2 * size))
        system[:, :size, size:] = scaled = self.point.triangle / scales[:, None]
        system[:, size:, :size] = -scaled.mT
        system.reshape(count, -1)[:, :: 2 * size + 1] = np.sqrt(self.damping)[:, None]
        sides = np.zeros((count, 2 * size, 1))
        sides[:, :size, 0] = self.point.shares
        return box.clip(self.point.values + np.linalg.solve(system, sides)[:, size:, 0] / scales)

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
        damping = self.damping * np.where(better, relief, 6)
        if not better.all():
            trial[~better] = old[~better]
        return Descent(
            trial, np.maximum(damping, _LEAST_DAMPING), np.maximum(self.scales / 2, trial.lengths)
        )

    def is_done(self, problem: Problem, tolerance: float) -> Array:
        """Whether no step could gain `tolerance` of the RSS, or none gains anything."""
        tolerance = max(tolerance, 100 * problem.model.abilities.accuracy**2)
        enough = tolerance * self.point.rss + problem.rounding(0.0) / problem.rows
        done: Array = ~(self.point.gain > enough) | (self.damping > _HOPELESS_DAMPING)
        return done


def descend(
    problem: Problem,
    starts: Array,
    tolerance: float,
    most_steps: int,
    *,
    damping: float = _FIRST_DAMPING,
    records: Array | None = None,
) -> tuple[Point, int]:
    """Descend from each start, and count the evaluations.

    Given the `records` of some contests, which the starts enter in turn, give up on those that
    fall too slowly to win theirs.
    """
    descent = Descent.at(point_at(problem, starts.copy()), damping)
    active, evaluations = np.arange(len(starts)), len(starts)
    reached, earlier = descent.point[active], np.full(len(starts), np.inf)
    for step in range(1, most_steps + 1):
        going = ~descent.is_done(problem, tolerance)
        if records is not None and step % _STEPS_BEFORE_CULLING == 0:
            reached.rss[active] = rss = descent.point.rss
            best = np.minimum(records, reached.rss.reshape(-1, len(records)).min(axis=0))
            going &= rss * (rss / earlier[active]) ** 4 <= best[active % len(records)] * 1.001
            earlier[active] = rss
        if not going.all():
            reached[active] = descent.point
            if not going.any():
                return reached, evaluations
            descent, active, problem = descent[going], active[going], problem.members(going)
        descent = descent.take(problem, point_at(problem, descent.trial(problem.nonlinear_box)))
        evaluations += len(active)
    reached[active] = descent.point
    return reached, evaluations
