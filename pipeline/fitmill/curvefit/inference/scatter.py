"""Whether the residuals' scatter is uneven, and how wide intervals must then be.

The test is the likelihood ratio for a variance of exp(λz), where z is the log of the curve's size
or the row's place (Harvey, Econometrica 44, 1976). The widths come from the HC2 sandwich, with
Satterthwaite's degrees of freedom (Bell and McCaffrey, Survey Methodology 28, 2002).
"""

from typing import NamedTuple

import numpy as np

from fitmill.curvefit.local.levenberg import finite_slope
from fitmill.curvefit.observations import RESPONSE_NUMBER
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

_SUSPECT = 2.5  # The score statistic, which is cheap, and passes over most fits.
_BEYOND_CHANCE = 10  # The likelihood ratio. Even scatter passes it in 0.2% of fits.
_LEAST_TREND = 0.25  # λ for z in deviations. In a long table, less is beyond chance but harmless.
_STEEPEST_TREND = 4
_NEWTON_STEPS = 8
_FLOOR = 0.05  # Of the curve's mean size: keeps its log finite where it crosses zero.
_CLIPPED_TAILS = 0.45  # Those of Gaussian noise under a robust loss.
_MOST_LEVERAGE = 0.999


class Scatter(NamedTuple):
    is_uneven: Array  # (members,)
    # (members, quantities): the true errors over those of even scatter, and the dof behind them.
    widening: Array
    dof: Array


def scatter_of(
    problem: Problem, values: Array, residuals: Array, is_row: Array, root: Array, dof: Array
) -> Scatter:
    """`residuals` are standardised, and `is_row` marks those to test."""
    found = Scatter(np.zeros(len(values), bool), np.ones(root.shape[:2]), np.ones(root.shape[:2]))
    rss = np.vecdot(residuals, residuals)
    shares = residuals**2 / rss[:, None]
    covariates = _covariates(problem, values, is_row)
    tested_dof = dof * is_row.sum(axis=1) / problem.counts
    # About λ, if that is small.
    trends = np.abs(np.vecdot(covariates, shares)).max(axis=0) / np.vecdot(is_row, shares)
    is_suspect = (tested_dof * trends**2 / 2 > _SUSPECT) & (trends > _LEAST_TREND / 2)
    suspects = np.flatnonzero(is_suspect & problem.is_noisy(rss))
    if not len(suspects):
        return found
    own = problem.members(suspects)
    rotated = rotated_slopes(own, values[suspects], root[suspects])
    leverages = np.minimum(np.vecdot(rotated, rotated), _MOST_LEVERAGE)
    squares = shares[suspects] / (1 - leverages)
    tested = squares * is_row[suspects]
    gains, variances = _fitted_variances(tested, covariates[:, suspects])
    tails = _tails(tested / variances, is_row[suspects], problem.noise.has_likelihood)
    is_uneven = tested_dof[suspects] * gains / tails > _BEYOND_CHANCE
    influences = (root[suspects] @ rotated.mT) ** 2  # (suspects, quantities, rows)
    expected = influences * variances[:, None]
    expected /= expected.sum(axis=2, keepdims=True)
    satterthwaite = np.minimum(1 / np.vecdot(expected, expected), dof[suspects, None])
    if not problem.noise.has_likelihood:  # Clipping hides how far the noisier rows scatter.
        squares = own.residuals(values[suspects]) ** 2 / rss[suspects, None] / (1 - leverages)
    if_even = influences.sum(axis=2) / dof[suspects, None]
    found.is_uneven[suspects] = is_uneven
    found.widening[suspects] = np.sqrt(np.matvec(influences, squares) / if_even)
    found.dof[suspects] = satterthwaite
    return found


def _covariates(problem: Problem, values: Array, is_row: Array) -> Array:
    """What the variance may follow, at mean 0 and deviation 1: (2, members, rows)."""
    sizes = np.abs(problem.fitted(values)) * is_row
    if RESPONSE_NUMBER in problem.observations.inputs:  # Each in its own units.
        numbers = problem.observations.response_numbers
        for number in np.unique(numbers):
            is_own = numbers == number
            sizes = np.where(is_own, sizes / np.max(sizes * is_own, axis=1, keepdims=True), sizes)
    counts = is_row.sum(axis=1, keepdims=True)
    covariates = np.empty((2, *sizes.shape))
    covariates[0] = np.log(sizes + _FLOOR * sizes.sum(axis=1, keepdims=True) / counts)
    covariates[1] = np.arange(problem.rows)
    covariates -= np.vecdot(covariates, is_row / counts)[..., None]
    covariates *= is_row
    deviations = np.sqrt(np.vecdot(covariates, covariates)[..., None] / counts)
    return np.asarray(covariates / np.where(deviations > 1e-9, deviations, np.inf))


def rotated_slopes(problem: Problem, values: Array, root: Array) -> Array:
    """The Jacobian times the covariance's root. A row's squared length is its leverage."""
    *slopes, _ = problem.model.jacobian(values, problem.observations)
    shape = (len(values), problem.rows)
    jacobian = np.stack([np.broadcast_to(slope, shape) for slope in slopes], axis=2)
    return np.asarray(finite_slope(jacobian) @ root[:, : values.shape[1]])


def _tails(squares: Array, is_row: Array, has_likelihood: bool) -> Array:
    """The variance of evened squares over a Gaussian's, which calibrates the test (Koenker)."""
    ratios = is_row.sum(axis=1) * np.vecdot(squares, squares) / squares.sum(axis=1) ** 2
    return np.asarray(np.maximum((ratios - 1) / 2, 1 if has_likelihood else _CLIPPED_TAILS))


def _fitted_variances(squares: Array, covariates: Array) -> tuple[Array, Array]:
    """For each member's better covariate: the gain in likelihood a row, and the variances.

    The deviance is the log of Σ squares × exp(−λz), which is convex in λ.
    """
    trends = np.zeros(covariates.shape[:2])
    for _ in range(_NEWTON_STEPS):
        shares = squares * np.exp(-trends[..., None] * covariates)
        shares /= shares.sum(axis=2, keepdims=True)
        mean = np.vecdot(shares, covariates)
        variance = np.vecdot(shares, covariates**2) - mean**2
        step = np.clip(np.nan_to_num(mean / variance), -1, 1)
        trends = np.clip(trends + step, -_STEEPEST_TREND, _STEEPEST_TREND)
    variances = np.exp(trends[..., None] * covariates)
    gains = np.log(squares.sum(axis=1) / np.sum(squares / variances, axis=2))
    gains = np.where(np.abs(trends) > _LEAST_TREND, gains, 0)
    return gains.max(axis=0), variances[gains.argmax(axis=0), np.arange(len(squares))]
