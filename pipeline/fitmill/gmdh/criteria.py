"""External criteria: how a candidate fitted on some rows does on others, from sums alone."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fitmill.gmdh.gauss_jordan import solve
from fitmill.numerics.arrays import Array

_ROUNDING = 1e-15


def form(gram: Array, left: Array, right: Array) -> Array:
    size = len(left)
    products: Array = np.einsum("ijc,jc->ic", gram[:size, :size], right)
    return np.asarray(np.einsum("ic,ic->c", left, products))


def misfit(gram: Array, coefficients: Array) -> Array:
    """The sum of squared errors, plus what rounding may hide, so that luck can't win."""
    residual = np.full(gram.shape[1:], -1.0)
    residual[:-1] = coefficients
    doubt = np.einsum("iic,ic->c", gram, residual * residual)
    return np.asarray(form(gram, residual, residual) + _ROUNDING * doubt)


class Fits:
    """Candidates' Gram arrays on each fold. B is the last fold, A the others, and W all."""

    def __init__(self, folds: Array) -> None:
        self.folds, self.b = folds, folds[-1]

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
        return _per_row(form(rows, self.on_a - self.on_b, self.on_a - self.on_b), rows)

    def immunity(self, rows: Array) -> Array:
        return _per_row(form(rows, self.on_w - self.on_a, self.on_b - self.on_w), rows)

    def cross_validated(self) -> Array:
        return _per_row(
            np.sum([misfit(each, solve(self.w - each)) for each in self.folds], 0), self.w
        )


def _per_row(total: Array, rows: Array) -> Array:
    return np.asarray(total / rows[0, 0])  # The first term is the constant.


CRITERIA: dict[str, Callable[[Fits], Array]] = {
    "regularity": lambda f: _per_row(misfit(f.b, f.on_a), f.b),
    "symmetric_regularity": lambda f: _per_row(misfit(f.b, f.on_a) + misfit(f.a, f.on_b), f.w),
    "stability": lambda f: _per_row(misfit(f.w, f.on_a), f.w),
    "symmetric_stability": lambda f: _per_row(misfit(f.w, f.on_a) + misfit(f.w, f.on_b), f.w) / 2,
    "unbiased_outputs": lambda f: f.bias(f.b),
    "symmetric_unbiased_outputs": lambda f: f.bias(f.w),
    "unbiased_coefficients": lambda f: ((f.on_a - f.on_b) ** 2).sum(axis=0),
    "noise_immunity": lambda f: f.immunity(f.b),
    "symmetric_noise_immunity": lambda f: f.immunity(f.w),
    "kfold": Fits.cross_validated,
}


def judge(criterion: str, folds: Array) -> tuple[Array, Array]:
    """Score candidates, and return the coefficients that they go on with as well."""
    fits = Fits(folds)
    scores = CRITERIA[criterion](fits)
    return np.where(
        np.isnan(scores), np.inf, scores
    ), fits.on_w if criterion == "kfold" else fits.on_a


def improves(score: float, best: float) -> bool:
    """Whether a score beats another by more than rounding. The target has unit variance."""
    return score < best - 1e-9 * abs(score) - 1e-13
