"""Levenberg–Marquardt for the search, where integrating is the cost and few digits are wanted.

Unlike the descent that polishes, it damps all parameters alike, since they are logarithms. It tries
several steps for each Jacobian, as a solution without sensitivities is far cheaper, and it bends
each step along its valley (Transtrum and Sethna, Improvements to the Levenberg–Marquardt Algorithm
for Nonlinear Least-Squares Minimization, 2012).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.es.operators import as_fitness
from fitmill.curvefit.model.ode import OdeModel
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows
from fitmill.search.codec import portable

# Damping is a share of the RSS. No step is then longer than half of its root's reciprocal.
FAR_DAMPING = 0.02
NEAR_DAMPING = 1e-3
_LEAST_DAMPING = 1e-6
_HOPELESS_DAMPING = 1e5
_REJECTED_GROWTH = 200
_LAP_STEPS = 4
_LAPS_FORESEEN = 6

# The steps that are tried from each Jacobian: the factor on its damping,
_FACTORS = np.array([1 / 10, 1 / 3, 2])
# whether it uses the secant estimate of the rest of the Hessian, which large residuals call for,
_HAS_SECANT = np.array([0, 1, 1])
# and whether it is straight in the values, not their logs, so that a rate can reach zero at once.
_IS_STRAIGHT = np.array([False, True, False])[:, None]


class Resolve(NamedTuple):
    """How far a descent goes."""

    tolerance: float  # It stops where a step gains under this share of the RSS.
    most_steps: int
    damping: float


@portable
@dataclass(frozen=True)
class Descended:
    places: Array  # (starts, parameters)
    rss: Array
    evaluations: int


@dataclass
class _Line(Rows):
    """The model made linear around each start."""

    places: Array
    residual: Array
    jacobian: Array  # (starts, rows, parameters)
    gradient: Array  # Jᵀr, which points downhill.
    secant: Array  # What JᵀJ lacks of the Hessian: (starts, parameters, parameters).


class Descender:
    """For one table, at its model's precision and in its `Coordinates`."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.model, OdeModel)
        self._problem = problem
        self._model = problem.model
        self._schedule = problem.model.schedule(problem.observations)
        self._roots = np.sqrt(problem.weights)

    def rss(self, places: Array) -> Array:
        return _squares(self._residuals(places))

    def descend(self, starts: Array, resolve: Resolve, record: float = np.inf) -> Descended:
        """A start is also given up when it falls too slowly to reach the record."""
        places = starts.copy()
        rss = self.rss(places)
        lap_ago = np.full(len(rss), np.inf)
        dampings = np.full(len(rss), resolve.damping)
        active = np.flatnonzero(np.isfinite(rss))
        evaluations = len(rss)
        line = None
        for step in range(1, resolve.most_steps + 1):
            if not len(active):
                break
            line = self._linearised(places[active], line)
            trials, trial_rss, promised = self._trials(line, dampings[active])
            evaluations += 2 * trial_rss.size
            best = trial_rss.argmin(axis=1)
            lowest = trial_rss.min(axis=1)
            is_better = lowest < rss[active]
            enough = resolve.tolerance * rss[active] + self._problem.rounding(0.0)
            goes_on = np.maximum(rss[active] - lowest, promised) > enough
            places[active[is_better]] = trials[is_better, best[is_better]]
            rss[active[is_better]] = lowest[is_better]
            dampings[active] *= np.where(is_better, _FACTORS[best], _REJECTED_GROWTH)
            np.maximum(dampings, _LEAST_DAMPING, out=dampings)
            goes_on &= dampings[active] < _HOPELESS_DAMPING
            if step % _LAP_STEPS == 0:
                foreseen = rss * (rss / lap_ago) ** _LAPS_FORESEEN
                goes_on &= foreseen[active] <= min(record, rss.min())
                lap_ago = rss.copy()
            active = active[goes_on]
            line = line if goes_on.all() else line[goes_on]
        return Descended(places, rss, evaluations)

    def _residuals(self, places: Array) -> Array:
        """From (…, parameters) to (…, rows)."""
        fitted, _ = self._model.solve(places.reshape(-1, places.shape[-1]), self._schedule, False)
        residuals: Array = (self._problem.response - fitted) * self._roots
        return residuals.reshape(*places.shape[:-1], self._problem.rows)

    def _linearised(self, places: Array, before: _Line | None) -> _Line:
        fitted, jacobian = self._model.solve(places, self._schedule, True)
        residual = (self._problem.response - fitted) * self._roots
        jacobian *= self._roots[:, None]
        none = np.zeros((*places.shape, places.shape[1]))
        line = _Line(places, residual, jacobian, np.vecmat(residual, jacobian), none)
        if before is not None:
            line.secant = _updated_secant(before, line)
        return line

    def _trials(self, line: _Line, dampings: Array) -> tuple[Array, Array, Array]:
        """(starts, trials, parameters), their RSS, and the most that each start was promised."""
        box = self._problem.box
        places = line.places[:, None]
        jacobian = line.jacobian
        is_free = line.places != np.where(line.gradient > 0, box.upper, box.lower)
        normal = jacobian.mT @ jacobian
        hessians = np.stack([normal, normal + line.secant], axis=1)
        hessians *= (is_free[:, None] & is_free[:, :, None])[:, None]
        curvatures, axes = np.linalg.eigh(np.nan_to_num(hessians, posinf=0, neginf=0))
        added = (dampings * _squares(line.residual))[:, None] * _FACTORS
        inverses = 1 / (np.abs(curvatures)[:, _HAS_SECANT] + added[..., None])
        axes = axes[:, _HAS_SECANT]

        def step_for(gradients: Array) -> Array:
            along_axes = np.vecmat(gradients * is_free[:, None], axes)
            return np.asarray(np.matvec(axes, along_axes * inverses))

        def moved(step: Array) -> Array:
            straight = np.arcsinh(np.sinh(places) + np.cosh(places) * step)
            return box.clip(np.where(_IS_STRAIGHT, straight, places + step))

        first = moved(step_for(line.gradient[:, None]))
        straight_step = (np.sinh(first) - np.sinh(places)) / np.cosh(places)
        step = np.where(_IS_STRAIGHT, straight_step, first - places)
        expected = line.residual[:, None] - step @ jacobian.mT
        found = self._residuals(first)
        # What the line missed is mostly curvature, and a second step undoes what it can of that.
        bent = moved(step + step_for(np.nan_to_num(found - expected) @ jacobian))
        first_rss = _squares(found)
        bent_rss = self.rss(bent)
        trials = np.where((bent_rss < first_rss)[..., None], bent, first)
        promised = _squares(line.residual) - _squares(expected).min(axis=1)
        return trials, np.minimum(first_rss, bent_rss), promised


def _updated_secant(before: _Line, line: _Line) -> Array:
    """The update of NL2SOL (Dennis, Gay and Welsch, ACM TOMS 7, 1981)."""
    step = line.places - before.places
    change = before.gradient - line.gradient
    wanted = np.vecmat(line.residual, before.jacobian) - line.gradient
    given = np.matvec(before.secant, step)
    sizing = np.fmin(np.abs(np.vecdot(step, wanted) / np.vecdot(step, given)), 1)
    missing = wanted - sizing[:, None] * given
    curvature = np.vecdot(change, step)
    direction = np.where(curvature[:, None] > 0, change / curvature[:, None], 0)
    crossed = missing[:, :, None] * direction[:, None]
    along = np.vecdot(missing, step)[:, None, None] * direction[:, :, None] * direction[:, None]
    return np.asarray(sizing[:, None, None] * before.secant + crossed + crossed.mT - along)


def _squares(residuals: Array) -> Array:
    return as_fitness(np.vecdot(residuals, residuals))
