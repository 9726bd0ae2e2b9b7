"""What the Jacobian at each estimate says: errors, correlations, and what to distrust."""

from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.auto.plausibility import has_needle, has_pole
from fitmill.curvefit.inference.jacobian import Assess, Estimates
from fitmill.curvefit.noise import robust
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows
from fitmill.search.codec import portable
from fitmill.search.protocol import run_inline

_INVOLVED = 1e-6
_CONVERGED = 1e-6  # Of the RSS.


@portable
@dataclass
class Inference(Rows):
    """A row for each table. The masks in the second group have a column for each parameter."""

    values: Array
    root: Array  # Times its transpose, the covariance for residuals of unit deviation.
    deviation: Array  # What to scale `root` by.
    rss: Array
    rows: Array
    dof: Array
    total_squares: Array
    log_weights: Array

    at_bound: Array
    flat: Array  # A small change in these alters nothing.
    confounded: Array

    converged: Array
    confirmed: Array
    pole: Array
    needle: Array

    @property
    def determined(self) -> Array:
        return np.asarray(~(self.at_bound | self.flat | self.confounded))

    @property
    def errors(self) -> Array:
        errors = np.hypot.reduce(self.root, axis=2) * self.deviation[:, None]
        return np.where(self.determined & np.isfinite(errors), errors, np.nan)


def infer(problem: Problem, estimates: Estimates, confirmed: Array) -> Inference:
    is_robust, values = problem.noise.loss != "linear", estimates.values
    # A robust estimate is the optimum of the reweighted problem, not of this one.
    optimum = (
        run_inline(Assess(values), robust.weighted_at(problem, values)) if is_robust else estimates
    )
    at_bound = _at_bound(problem, optimum)
    flat = ~estimates.jacobian.any(axis=1) & ~at_bound
    root, left, lost = _decomposed(problem, estimates.jacobian, at_bound | flat)
    if is_robust:
        left = _decomposed(problem, optimum.jacobian, at_bound | flat)[1]
    gain = np.sum(np.vecmat(optimum.residual, left) ** 2, axis=1)
    converged = gain <= _CONVERGED * optimum.rss + problem.negligible(optimum.rss)
    if (
        problem.model.structure.has_corners
    ):  # An optimum may sit on one, where the slope isn't zero.
        converged |= gain <= 10 * optimum.rss / problem.rows
    rows = np.broadcast_to(problem.counts, len(values))
    dof = rows - root.any(axis=1).sum(axis=1) - flat.sum(axis=1)
    deviation = np.where(dof > 0, np.sqrt(estimates.rss / dof), np.nan)
    if is_robust or problem.noise.is_known:
        deviation = robust.deviation(problem, values) if is_robust else np.ones(len(values))
    total_squares, log_weights = _totals(problem)
    return Inference(
        values=values,
        root=root,
        deviation=deviation,
        rss=estimates.rss,
        rows=rows.copy(),
        dof=dof,
        total_squares=total_squares,
        log_weights=log_weights,
        at_bound=at_bound,
        flat=flat,
        confounded=lost,
        converged=converged,
        confirmed=confirmed,
        pole=has_pole(problem, values),
        needle=has_needle(problem, values),
    )


def _decomposed(problem: Problem, jacobian: Array, held: Array) -> tuple[Array, Array, Array]:
    """Return the covariance's root, the directions that can be fitted, and what is confounded."""
    lengths = np.where(held, np.inf, np.hypot.reduce(jacobian, axis=1))
    left, singular, right = np.linalg.svd(
        np.nan_to_num(jacobian / lengths[:, None]), full_matrices=False
    )
    # NIST's Filip, which is sound, has a ratio of 2e-10.
    kept = singular > problem.model.abilities.accuracy * singular[:, :1]
    involved = max(_INVOLVED, 1e3 * problem.model.abilities.accuracy)
    lost = (np.linalg.norm(right * ~kept[:, :, None], axis=1) > involved) & ~held
    root = right.mT / np.where(kept, singular, np.inf)[:, None] / lengths[:, :, None]
    return root, left * kept[:, None], lost


def _at_bound(problem: Problem, estimates: Estimates) -> Array:
    """Which parameters are at a bound, or nearer to it than makes any difference to the RSS."""
    box, values = problem.box, estimates.values
    if box.is_open:
        return np.zeros(values.shape, bool)
    pull = np.vecmat(estimates.residual, estimates.jacobian)
    gap = np.where(pull > 0, box.upper - values, values - box.lower)
    step = np.abs(pull) / np.sum(estimates.jacobian**2, axis=1)
    pressing = (gap < step) & (gap * np.abs(pull) < _CONVERGED * estimates.rss[:, None])
    return np.asarray((values == box.lower) | (values == box.upper) | pressing)


def _totals(problem: Problem) -> tuple[Array, Array]:
    """The response's sum of squares about its mean, and the sum of the weights' logs."""
    response = np.atleast_2d(problem.response)
    if problem.root_weights is None:
        centred = response - response.mean(axis=1, keepdims=True)
        return np.vecdot(centred, centred), np.zeros(len(response))
    weights = np.atleast_2d(problem.root_weights) ** 2
    centred = response - (np.vecdot(response, weights) / weights.sum(axis=1))[:, None]
    return np.vecdot(centred * weights, centred), np.log(np.where(weights > 0, weights, 1)).sum(
        axis=1
    )
