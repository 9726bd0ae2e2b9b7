"""External criteria: how a candidate fitted on some rows does on others, from sums alone.

They are those of Madala and Ivakhnenko, Inductive Learning Algorithms for Complex Systems Modeling
(1994). A Gram array is (terms + 1, terms + 1, candidates), with the target as its last term, and
coefficients are (terms, candidates).
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fitmill.gmdh.gauss_jordan import solve
from fitmill.numerics.arrays import Array

_ROUNDING = 1e-15  # Of a sum in a Gram array.


def _bilinear(gram: Array, left: Array, right: Array) -> Array:
    """The sum over rows of the product of two models' values, for each candidate."""
    size = len(left)
    products: Array = np.einsum("ijc,jc->ic", gram[:size, :size], right)
    return np.asarray(np.einsum("ic,ic->c", left, products))


def misfit(gram: Array, coefficients: Array) -> Array:
    """The sum of squared errors, plus what rounding may hide, so that luck can't win."""
    residual = np.full(gram.shape[1:], -1.0)
    residual[:-1] = coefficients
    size = np.einsum("iic,ic->c", gram, residual * residual)
    return np.asarray(_bilinear(gram, residual, residual) + _ROUNDING * size)


class Fits:
    """Candidates' Gram arrays on each fold. B is the last fold, A the others, and W all."""

    def __init__(self, folds: Array) -> None:
        self.folds = folds
        self.b = folds[-1]

    @cached_property
    def a(self) -> Array:
        return np.asarray(self.folds[0] if len(self.folds) <= 2 else self.folds[:-1].sum(axis=0))

    @cached_property
    def w(self) -> Array:
        return np.asarray(self.folds.sum(axis=0))

    @cached_property
    def on_a(self) -> Array:
        return solve(self.a)

    @cached_property
    def on_b(self) -> Array:
        return solve(self.b)

    @cached_property
    def on_w(self) -> Array:
        return solve(self.w)

    def bias(self, rows: Array) -> Array:
        return _per_row(_bilinear(rows, self.on_a - self.on_b, self.on_a - self.on_b), rows)

    def immunity(self, rows: Array) -> Array:
        return _per_row(_bilinear(rows, self.on_w - self.on_a, self.on_b - self.on_w), rows)

    def cross_validated(self) -> Array:
        return _per_row(
            np.sum([misfit(fold, solve(self.w - fold)) for fold in self.folds], 0), self.w
        )


def _per_row(total: Array, rows: Array) -> Array:
    return np.asarray(total / rows[0, 0])  # The first term is the constant.


CRITERIA: dict[str, Callable[[Fits], Array]] = {
    "regularity": lambda fits: _per_row(misfit(fits.b, fits.on_a), fits.b),
    "symmetric_regularity": lambda fits: _per_row(
        misfit(fits.b, fits.on_a) + misfit(fits.a, fits.on_b), fits.w
    ),
    "stability": lambda fits: _per_row(misfit(fits.w, fits.on_a), fits.w),
    "symmetric_stability": lambda fits: (
        _per_row(misfit(fits.w, fits.on_a) + misfit(fits.w, fits.on_b), fits.w) / 2
    ),
    "unbiased_outputs": lambda fits: fits.bias(fits.b),
    "symmetric_unbiased_outputs": lambda fits: fits.bias(fits.w),
    "unbiased_coefficients": lambda fits: ((fits.on_a - fits.on_b) ** 2).sum(axis=0),
    "noise_immunity": lambda fits: fits.immunity(fits.b),
    "symmetric_noise_immunity": lambda fits: fits.immunity(fits.w),
    "kfold": Fits.cross_validated,
}


def judge(criterion: str, folds: Array) -> tuple[Array, Array]:
    """Score candidates, and return the coefficients that they go on with as well."""
    fits = Fits(folds)
    scores = CRITERIA[criterion](fits)
    coefficients = fits.on_w if criterion == "kfold" else fits.on_a
    return np.where(np.isnan(scores), np.inf, scores), coefficients


def improves(score: float, best: float) -> bool:
    """Whether a score beats another by more than rounding. The target has unit variance."""
    return score < best - 1e-9 * abs(score) - 1e-13
