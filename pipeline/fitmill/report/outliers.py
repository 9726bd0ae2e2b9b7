"""Which readings lie further from a curve than the others' scatter makes likely.

Two tests by Student's t, with Bonferroni's allowance for the number of rows. One judges each
residual as if the fit had not seen its row (Cook and Weisberg, Residuals and Influence in
Regression, 1982, section 2.2). Several outliers hide each other from that, so the other takes the
scatter from the smaller residuals alone.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from fitmill.numerics.arrays import Array

_CHANCE = 0.005  # For each test, of marking any row of a table that has no outlier.
_MOST_LEVERAGE = 0.9  # Nearer to 1, a row's residual says nothing.
_QUANTILE = 0.75  # Of the residuals' sizes, so that up to a quarter may be outliers.
_QUANTILE_EFFICIENCY = 0.4  # Its degrees of freedom, over those of a sum of squares.


def find_outliers(residuals: Array, leverages: Array, groups: Array, least_scale: Array) -> Array:
    """A mask. Residuals are in units of their rows' deviations, up to a factor for each group."""
    leverages = np.clip(np.nan_to_num(leverages), 0, _MOST_LEVERAGE)
    sizes = np.abs(residuals) / np.sqrt(1 - leverages)
    counts = np.bincount(groups)
    dof = np.rint(counts - np.bincount(groups, leverages)) - 1  # Without the row in question.
    others = np.bincount(groups, residuals**2)[groups] - sizes**2
    deleted = np.sqrt(np.maximum(others, 0) / dof[groups])
    quantiles = np.cumsum(counts) - counts + (_QUANTILE * (counts - 1)).round().astype(int)
    typical = sizes[np.lexsort((sizes, groups))][quantiles[groups]] / ndtri((1 + _QUANTILE) / 2)
    limits = (
        np.maximum(scale, least_scale) * _critical_values(counts, own)[groups]
        for scale, own in ((deleted, dof), (typical, dof * _QUANTILE_EFFICIENCY))
    )
    return np.asarray(sizes > np.fmin(*limits))


def _critical_values(counts: Array, dof: Array) -> Array:
    """NaN with no degrees of freedom. They are slow to find, and groups are much alike."""
    pairs, positions = np.unique(counts + 1j * dof, return_inverse=True)
    return np.asarray(-stdtrit(pairs.imag, _CHANCE / 2 / pairs.real)[positions])
