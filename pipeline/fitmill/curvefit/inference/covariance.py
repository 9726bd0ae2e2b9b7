"""What the Jacobian at each estimate says: errors, correlations, and what to distrust."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.auto.patterns import lacks_fit
from fitmill.curvefit.auto.plausibility import has_needle, has_pole
from fitmill.curvefit.inference.derived import gradients, quantities
from fitmill.curvefit.inference.jacobian import Assess, Estimates
from fitmill.curvefit.inference.outliers import wild_readings
from fitmill.curvefit.inference.responses import response_sums
from fitmill.curvefit.inference.scatter import scatter_of
from fitmill.curvefit.local.mirrors import pressure
from fitmill.curvefit.local.reweighting import weighted_at
from fitmill.curvefit.noise.protocol import Noise, t_value
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Solutions
from fitmill.numerics.arrays import Array, Rows
from fitmill.search.codec import portable
from fitmill.search.protocol import run_inline

_INVOLVED = 1e-6  # A parameter with more than this in a null direction is confounded.
_CONVERGED = 1e-6  # The share of the RSS that a further step may still promise.
_MOST_DIGITS = 300  # Doubles end at 308, and slopes overflow a little sooner.
# An integration's error may be this share of one reading's deviation, which moves no estimate by
# more than that share of its standard error.
_HARMLESS_ERROR = 0.1
# On exact data it may be this many times the rounding.
_SIX_DIGITS = 1e3
_CORNER_ROWS = 10  # At a corner, the rows' worth of the RSS that it may promise in vain.


@portable
@dataclass
class Inference(Rows):
    """Each array has a row for each member: one for a single table.

    The *quantities* are the parameters, followed by those that are derived from them.
    """

    values: Array  # (members, parameters)
    quantities: Array
    # (members, quantities, parameters). Times its transpose, their covariance at a scale of 1.
    root: Array
    ends: Array  # Of the 95% intervals: (members, quantities, 2).
    widening: Array  # With `uneven_dof`, as in `Scatter`.
    uneven_dof: Array
    scatter: Array  # As the noise model sums it.
    scale: Array
    rss: Array
    deviance: Array
    log_likelihood: Array
    rows: Array
    dof: Array
    total_squares: Array
    by_response: Array  # As from `response_sums`.
    rivals: Array  # As in `Solutions`.
    rival_rss: Array
    wild: Array  # As from `wild_readings`.

    # Masks, (members, parameters).
    at_bound: Array
    flat: Array  # A small change in these alters nothing.
    confounded: Array
    # A mask, (members, quantities).
    determined: Array

    # Masks, (members,).
    converged: Array
    confirmed: Array
    pole: Array
    needle: Array
    lacks_fit: Array
    is_uneven: Array
    is_inexact: Array  # Integrating more finely changes the fit.
    is_noisiest: Array  # It scatters far more than the other groups.

    @property
    def every_quantity(self) -> Array:
        return np.arange(self.quantities.shape[1])

    @property
    def errors(self) -> Array:
        errors = np.hypot.reduce(self.root, axis=2) * self.scale[:, None]
        return np.where(self.determined & np.isfinite(errors), errors, np.nan)

    @property
    def has_foundered(self) -> Array:
        """Whether a search ended at the edge of the range of doubles, or is lost for all to see."""
        is_extreme = (np.abs(np.log10(np.abs(self.values))) > _MOST_DIGITS) & (self.values != 0)
        is_adrift = ~self.converged | self.flat.any(axis=1) | self.confounded.any(axis=1)
        return np.asarray(is_extreme.any(axis=1) | (is_adrift & self.lacks_fit & ~self.confirmed))

    @property
    def distinct_rivals(self) -> Array:
        """A mask of the rivals that the intervals don't already allow for: (members, rivals)."""
        lower, upper = self.ends.transpose(2, 0, 1)[:, :, None, : self.values.shape[1]]
        return np.asarray(((self.rivals < lower) | (self.rivals > upper)).any(axis=2))

    def set_t_intervals(self, noise: Noise, interval: str) -> None:
        """With `auto`, they suit any uneven scatter."""
        multiples = noise.critical_value(self.dof, self.scale)[:, None] * np.ones_like(self.errors)
        if interval == "auto":
            uneven = self.is_uneven
            multiples[uneven] = t_value(self.uneven_dof[uneven]) * self.widening[uneven]
        self.ends = self.quantities[..., None] + (multiples * self.errors)[..., None] * [-1, 1]


class _Decomposition(NamedTuple):
    root: Array  # Of the quantities.
    fittable: Array  # Orthonormal columns that span what the parameters can change; others zero.
    confounded: Array  # Of the quantities.


def infer(problem: Problem, optimum: Estimates, found: Solutions, interval: str) -> Inference:
    """`optimum` is as the problem `weighted_at` the estimates has it.

    The intervals are those of t, from which any profile goes on.
    """
    noise = problem.noise
    values = optimum.values
    members, size = values.shape
    working = weighted_at(problem, values)
    slopes = gradients(problem, values)
    at_bound = _at_bound(problem, optimum)
    flat = ~optimum.jacobian.any(axis=1) & ~at_bound
    at_optimum = _decomposed(problem, optimum.jacobian, at_bound | flat, slopes)
    for_errors = at_optimum
    if (at_zero := _at_zero(problem, optimum)).any():
        at_optimum = _decomposed(problem, optimum.jacobian, at_bound | flat | at_zero, slopes)
    judged = working
    if not noise.has_likelihood:
        plain = run_inline(Assess(values), problem).jacobian
        for_errors = _decomposed(problem, plain, at_bound | flat, slopes)
        judged = problem
    rows = np.broadcast_to(problem.counts, members)
    rank = for_errors.root[:, :size].any(axis=1).sum(axis=1)
    dof = rows - rank - flat.sum(axis=1)
    rss = optimum.rss if noise.is_least_squares else problem.rss(values)
    deviance = rss if noise.is_least_squares else noise.deviance(problem, values)
    sums = noise.scatter(problem, values, rss)
    residuals = judged.noise.standardised(judged, values)
    has_pattern = lacks_fit(judged, residuals)
    is_dense = np.broadcast_to(noise.is_dense(problem, values), residuals.shape)
    scatter = scatter_of(judged, values, residuals, is_dense, for_errors.root, dof)
    # A robust loss is not misled, and a missing term passes for wild readings.
    is_judged = is_dense & ~has_pattern[:, None] & noise.has_likelihood
    moves = slopes != 0
    is_stuck = (moves & flat[:, None]).any(axis=2) | ~(moves & ~at_bound[:, None]).any(axis=2)
    inference = Inference(
        values=values,
        quantities=quantities(problem, values),
        root=for_errors.root,
        ends=np.empty(0),
        widening=scatter.widening,
        uneven_dof=scatter.dof,
        scatter=sums,
        scale=noise.scale(sums, dof),
        rss=rss,
        deviance=deviance.copy(),
        log_likelihood=noise.log_likelihood(problem, deviance),
        rows=rows.copy(),
        dof=dof,
        total_squares=problem.total_squares,
        by_response=response_sums(problem, values),
        rivals=found.rivals,
        rival_rss=found.rival_rss,
        wild=wild_readings(
            judged, values, residuals, is_judged, for_errors.root, noise, scatter.is_uneven
        ),
        at_bound=at_bound,
        flat=flat,
        confounded=for_errors.confounded[:, :size],
        determined=~(is_stuck | for_errors.confounded),
        converged=_has_converged(working, optimum, at_optimum.fittable),
        confirmed=found.confirmed,
        pole=has_pole(problem, values),
        needle=has_needle(problem, values),
        lacks_fit=has_pattern,
        is_uneven=scatter.is_uneven & ~has_pattern,  # A missing term passes for scatter.
        is_inexact=_is_inexact(working, values, optimum.rss),
        is_noisiest=np.zeros(members, bool),
    )
    inference.set_t_intervals(noise, interval)
    return inference


def unit_root(problem: Problem, values: Array, held: Array) -> Array:
    """The root of the quantities' covariance at a scale of 1, with some parameters held."""
    jacobian = run_inline(Assess(values), problem).jacobian
    return _decomposed(problem, jacobian, held, gradients(problem, values)).root


def _decomposed(problem: Problem, jacobian: Array, held: Array, slopes: Array) -> _Decomposition:
    """By the SVD of the Jacobian, with its columns at unit length so that units don't matter.

    `slopes` are the quantities' gradients. One may be determined although its parameters aren't.
    """
    accuracy = problem.model.abilities.accuracy
    lengths = np.where(held, np.inf, np.hypot.reduce(jacobian, axis=1))
    scaled = np.nan_to_num(jacobian / lengths[:, None])
    left, singular, right = np.linalg.svd(scaled, full_matrices=False)
    # NIST's Filip, which is sound, has a ratio of 2e-10.
    kept = singular > accuracy * singular[:, :1]
    rotated = slopes / lengths[:, None] @ right.mT
    in_null_space = np.hypot.reduce(rotated * ~kept[:, None], axis=2)
    confounded = in_null_space > max(_INVOLVED, 1e3 * accuracy) * np.hypot.reduce(rotated, axis=2)
    root = rotated / np.where(kept, singular, np.inf)[:, None]
    return _Decomposition(root, left * kept[:, None], confounded)


def _has_converged(problem: Problem, optimum: Estimates, fittable: Array) -> Array:
    """Whether a Gauss–Newton step promises next to nothing."""
    gain = np.sum(np.vecmat(optimum.residual, fittable) ** 2, axis=1)
    converged: Array = gain <= _CONVERGED * optimum.rss + problem.negligible(optimum.rss)
    if problem.model.structure.has_corners:  # An optimum may sit on one, where the slope isn't 0.
        converged |= gain <= _CORNER_ROWS * optimum.rss / problem.rows
    return converged


def _is_inexact(problem: Problem, values: Array, rss: Array) -> Array:
    error = problem.model.error_length(values, problem.observations)
    harmless = (
        _HARMLESS_ERROR * np.sqrt(rss / problem.counts) + _SIX_DIGITS * problem.rounding_length
    )
    return np.asarray(~(error <= harmless) & np.isfinite(rss))


def _at_bound(problem: Problem, estimates: Estimates) -> Array:
    """Which parameters are at a bound, or nearer to it than makes any difference to the RSS."""
    box = problem.box
    values = estimates.values
    if box.is_open:
        return np.zeros(values.shape, bool)
    pull = np.vecmat(estimates.residual, estimates.jacobian)
    gap = np.where(pull > 0, box.upper - values, values - box.lower)
    step = np.abs(pull) / np.sum(estimates.jacobian**2, axis=1)
    pressing = (gap < step) & (gap * np.abs(pull) < _CONVERGED * estimates.rss[:, None])
    return np.asarray((values == box.lower) | (values == box.upper) | pressing)


def _at_zero(problem: Problem, estimates: Estimates) -> Array:
    """Which parameters are at a zero that mirrors the RSS, and so can gain nothing more."""
    gains = pressure(estimates.jacobian, estimates.residual, estimates.values, problem.model.even)
    return np.asarray((gains > 0) & (gains < _CONVERGED * estimates.rss[:, None]))
