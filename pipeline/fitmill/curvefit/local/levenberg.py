"""Levenberg–Marquardt with variable projection, for many candidates at once.

The linear parameters are solved for at every point, so the descent moves only the nonlinear ones
(Golub and Pereyra, SIAM J. Numer. Anal. 10, 1973), with the simplified Jacobian of Kaufman
(BIT 15, 1975). Below, "parameters" are the nonlinear ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.curvefit.local.mirrors import curved
from fitmill.curvefit.local.projection import Projection, as_columns, project, project_pinned
from fitmill.curvefit.model.protocol import Evaluable
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows, zeroed
from fitmill.search.codec import portable

# Damping, for slopes of unit length.
FAR_DAMPING = 1e-2  # For a start that may be anywhere.
MOVED_DAMPING = 1e-4  # For an optimum of a slightly different problem.
NEAR_DAMPING = 1e-6  # For a start that is close to its optimum.
_LEAST_DAMPING = 1e-26  # The square of the smallest slope that doubles resolve.
_HOPELESS_DAMPING = 1e7  # Steps this short have failed, so there is no way down.
_REJECTED_GROWTH = 6
# How far the damping may fall in one step. Nielsen's limit of 1/3 suits long descents; most here
# are short, so it falls faster, above all where the linear model was all but exact.
_FALL = 0.2
_FALL_IF_EXACT = 0.03
_EXACT_RATIO = 0.95
_LEAST_RATIO = 1e-2  # A step that gains less of its promise has leapt to where nothing matters.
# A parameter is running off to infinity if it grows so much for so small a share of the RSS.
_RUNAWAY_GROWTH = 1.2
_IDLE = 1e-7
_POOR_RATIO = 0.9

_ABSORBED = 1e-11  # A slope with less of its length outside the linear terms adds nothing to them.
_LEAST_FACTOR = 1e-300
_SUMMING_ERROR = 1e-14  # Of a sum of squares.


@portable
@dataclass
class Point(Rows):
    """Candidates, and the model made linear around each.

    With the Jacobian factored as QR, RSS(δ) ≈ rss − gain + |Qᵀr − Rδ|² for a step δ.
    """

    values: Array  # (candidates, parameters)
    coefficients: Array  # (candidates, linear parameters)
    rss: Array
    triangle: Array  # R: (candidates, parameters, parameters)
    rotated_residual: Array  # Qᵀr: (candidates, parameters)
    lengths: Array  # Of R's columns.
    gain: Array  # |Qᵀr|², which an undamped step promises to take off the RSS.
    is_logged: Array  # Whether a parameter's δ is in its logarithm, where its valley is straight.

    def stepped(self, step: Array) -> Array:
        if not self.is_logged.any():
            return np.asarray(self.values + step)
        factors = np.exp(step * np.sign(self.values))
        return np.where(self.is_logged, self.values * factors, self.values + step)

    def step_to(self, values: Array) -> Array:
        if not self.is_logged.any():
            return np.asarray(values - self.values)
        logs = np.log(np.maximum(values / self.values, _LEAST_FACTOR)) * np.sign(self.values)
        return np.where(self.is_logged, logs, values - self.values)

    def joined(self, problem: Problem) -> Array:
        return problem.model.joined(self.values, self.coefficients)


def projected(problem: Problem, values: Array) -> Projection:
    """The best linear parameters for each candidate's nonlinear ones."""
    *basis, target = _columns(problem, problem.model.terms, values)
    return _linear_fit(problem, basis, target)


def _linear_fit(problem: Problem, basis: list[Array], target: Array, spare: int = 0) -> Projection:
    if problem.pins is None:
        return project(basis, target, problem.linear_box, spare)
    pins = problem.pins[:, problem.model.linear]
    return project_pinned(basis, target, pins, problem.linear_box, spare)


def point_at(problem: Problem, values: Array) -> Point:
    return linearise(problem, values, _columns(problem, problem.model.terms_and_slopes, values))


def _columns(problem: Problem, program: Evaluable, values: Array) -> list[Array]:
    columns = as_columns(program(values, problem.observations), problem.rows)
    if max(map(len, columns)) < len(values):  # The nonlinear parameters cancel out.
        return [np.repeat(column, len(values), axis=0) for column in columns]
    return columns


def linearise(problem: Problem, values: Array, columns: list[Array]) -> Point:
    """Solve for the linear parameters, and form Kaufman's Jacobian for the others.

    `columns` are the outputs of `terms_and_slopes`, on the rows themselves or on any rotation
    of them, such as their QR triangle.
    """
    linear = len(problem.model.linear)
    size = values.shape[1]
    fit = _linear_fit(problem, columns[:linear], columns[linear], spare=size)
    jacobian: dict[int, Array] = {}
    for (index, term), slope in zip(problem.model.slopes, columns[linear + 1 :], strict=True):
        is_offset = term == linear
        share = slope if is_offset else slope * fit.coefficients[:, term, None]
        jacobian[index] = jacobian[index] + share if index in jacobian else share
    slopes = [
        finite_slope(jacobian[index]) if index in jacobian else np.zeros_like(fit.residual)
        for index in range(size)
    ]
    if problem.pins is not None:
        is_free = np.isnan(problem.pins[:, problem.model.nonlinear])
        slopes = [slope * is_free[:, index, None] for index, slope in enumerate(slopes)]
    structure = problem.model.structure
    is_logged = structure.multipliers & (values != 0)
    return point_from(values, fit, slopes, problem.nonlinear_box, is_logged, structure.even)


def point_from(
    values: Array, fit: Projection, slopes: list[Array], box: Box, is_logged: Array, is_even: Array
) -> Point:
    """Extend the linear terms' QR by the slopes, which projects those terms out of them."""
    linear = len(fit.qr.directions)
    residual = fit.residual
    rotated = np.zeros(values.shape)
    for index, slope in enumerate(slopes):
        if not box.is_open:  # Hold a parameter that presses on its bound.
            is_rising = np.vecdot(slope, fit.residual) > 0
            bound = np.where(is_rising, box.upper[index], box.lower[index])
            slope = slope * (values[:, index] != bound)[:, None]
        fit.qr.extend(slope)
        direction = fit.qr.directions[-1]
        along = np.vecdot(direction, residual)
        rotated[:, index] = along
        if index + 1 < len(slopes):
            residual = residual - along[:, None] * direction
    whole_lengths = np.abs(fit.qr.triangle[:, :, linear:]).max(axis=1, initial=0)
    triangle = fit.qr.triangle[:, linear:, linear:]
    lengths = np.hypot.reduce(triangle, axis=1, initial=0)
    is_useful = lengths > _ABSORBED * whole_lengths
    units = np.where(is_logged, np.abs(values), 1)
    rotated = np.where(is_useful, rotated, 0)
    triangle = np.where(is_useful[:, None], triangle, 0)
    if is_even.any():
        triangle, rotated = curved(triangle, rotated, values, fit.rss, is_even & ~is_logged)
    return Point(
        values=values,
        coefficients=fit.coefficients,
        rss=fit.rss,
        triangle=triangle * units[:, None],
        rotated_residual=rotated,
        lengths=np.where(is_useful, lengths * units, 0),
        gain=np.vecdot(rotated, rotated),
        is_logged=is_logged,
    )


def finite_slope(slope: Array) -> Array:
    """Where the model is finite but its slope is 0 × ∞, as for x**b at x = 0, the limit is 0."""
    return slope if np.isfinite(slope.sum()) else zeroed(slope)


@portable
@dataclass
class Descent(Rows):
    """Ask for a `trial`, linearise there, and `take` the result."""

    point: Point
    damping: Array  # λ
    scales: Array  # D: the longest that each column has lately been, much as in MINPACK.

    @classmethod
    def at(cls, point: Point, damping: float) -> Descent:
        return cls(point, np.full(len(point.rss), damping), point.lengths.copy())

    def trial(self, box: Box) -> Array:
        """Take the step δ that solves (RᵀR + λD²)δ = RᵀQᵀr.

        Forming RᵀR would square R's condition. With S = R/D, this system has the same δ:

            [ √λ    S ] [ z  ]   [ Qᵀr ]
            [ −Sᵀ  √λ ] [ Dδ ] = [  0  ]
        """
        count, size = self.scales.shape
        # A floor keeps a parameter that has almost ceased to matter from taking all of the step
        # (Transtrum and Sethna, 2012). Only a logarithm has a scale for that.
        floors = np.sqrt(self.point.rss)[:, None] * self.point.is_logged
        scales = np.where(self.scales > 0, np.fmax(self.scales, floors), np.inf)
        scaled = self.point.triangle / scales[:, None]
        system = np.zeros((count, 2 * size, 2 * size))
        system[:, :size, size:] = scaled
        system[:, size:, :size] = -scaled.mT
        diagonals = system.reshape(count, -1)[:, :: 2 * size + 1]
        diagonals[:] = np.sqrt(self.damping)[:, None]
        right_sides = np.zeros((count, 2 * size, 1))
        right_sides[:, :size, 0] = self.point.rotated_residual
        step = np.linalg.solve(system, right_sides)[:, size:, 0] / scales
        return box.clip(self.point.stepped(step))

    def take(self, problem: Problem, trial: Point) -> Descent:
        """Accept each trial that is better, and adapt the damping to its gain ratio.

        The rule is Nielsen's (Damping Parameter in Marquardt's Method, 1999), with other limits.
        """
        old = self.point
        moved = np.matvec(old.triangle, old.step_to(trial.values))
        promised = np.vecdot(moved, 2 * old.rotated_residual - moved)
        achieved = old.rss - trial.rss
        # Near the optimum, rounding hides any change in RSS, but the gradient still shrinks.
        is_level = np.abs(achieved) <= problem.rounding(old.rss) + _SUMMING_ERROR * old.rss
        gain_ratio = np.where(is_level, 1, np.clip(achieved / np.abs(promised), 0, 1))
        is_better = np.where(is_level, trial.gain < old.gain, gain_ratio > _LEAST_RATIO)
        steepest_fall = np.where(gain_ratio > _EXACT_RATIO, _FALL_IF_EXACT, _FALL)
        if_accepted = np.fmax(1 - (2 * gain_ratio - 1) ** 3, steepest_fall)
        damping = self.damping * np.where(is_better, if_accepted, _REJECTED_GROWTH)
        is_idle = is_better & (achieved < _IDLE * old.rss) & (gain_ratio < _POOR_RATIO)
        if is_idle.any():  # Further out, the RSS would fall only by fitting rounding errors.
            is_idle &= (np.abs(trial.values) > _RUNAWAY_GROWTH * np.abs(old.values)).any(axis=1)
            damping[is_idle] = 2 * _HOPELESS_DAMPING
            is_better &= ~is_idle
        if not is_better.all():
            trial[~is_better] = old[~is_better]
        scales = np.maximum(self.scales / 2, trial.lengths)
        return Descent(trial, np.maximum(damping, _LEAST_DAMPING), scales)

    def is_done(self, problem: Problem, tolerance: Array | float) -> Array:
        """Whether no step could gain `tolerance` of the RSS, or none gains anything."""
        tolerance = np.maximum(tolerance, 100 * problem.model.abilities.accuracy**2)
        enough = tolerance * self.point.rss + problem.rounding(0.0) / problem.rows
        done: Array = ~(self.point.gain > enough) | (self.damping > _HOPELESS_DAMPING)
        return done


# Given the step's number, and the positions and RSS of the active starts: which may go on.
Referee = Callable[[int, Array, Array], Array | bool]


def descend(
    problem: Problem,
    starts: Array,
    tolerance: Array | float,
    most_steps: int,
    *,
    damping: float = FAR_DAMPING,
    referee: Referee | None = None,
) -> tuple[Point, int]:
    """Descend from each start, (starts, parameters), and count the evaluations."""
    descent = Descent.at(point_at(problem, starts.copy()), damping)
    active = np.arange(len(starts))
    reached = descent.point[active]
    tolerances = np.broadcast_to(tolerance, len(starts))
    evaluations = len(starts)
    for step in range(1, most_steps + 1):
        goes_on = ~descent.is_done(problem, tolerances[active])
        if referee:
            goes_on &= referee(step, active, descent.point.rss)
        if not goes_on.all():
            reached[active] = descent.point
            if not goes_on.any():
                return reached, evaluations
            descent = descent[goes_on]
            active = active[goes_on]
            problem = problem.members(goes_on)
        descent = descent.take(problem, point_at(problem, descent.trial(problem.nonlinear_box)))
        evaluations += len(active)
    reached[active] = descent.point
    return reached, evaluations
