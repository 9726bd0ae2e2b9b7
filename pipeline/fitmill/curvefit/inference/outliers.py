"""Which readings lie further from a curve than the others' scatter makes likely.

Two tests by Student's t, with Bonferroni's allowance for the number of rows. One judges each
residual as if the fit had not seen its row (Cook and Weisberg, Residuals and Influence in
Regression, 1982, section 2.2). Several outliers hide each other from that, so the other takes the
scatter from the smaller residuals alone.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from fitmill.curvefit.inference.scatter import rotated_slopes
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

# For each test, in a table that has no outlier.
_CHANCE_OF_MARK = 0.005
_CHANCE_OF_WARNING = 0.0005
_HARMFUL = 0.5  # The outliers' share of the RSS. At this, they widen every error by two fifths.
_ALONE = 0.87  # The same, for one row.
_NEGLIGIBLE = 0.1  # Of the worst one's share. Such a row is off only as the curve has been pulled.
# The root mean square over the mean size, relative to a Gaussian's (Geary). It is cheap, and
# passes over most fits.
_SUSPECT_TAILS = 1.05
_MOST_LEVERAGE = 0.9  # Nearer to 1, a row's residual says nothing.
_QUANTILE = 0.75  # Of the residuals' sizes, so that up to a quarter may be outliers.
_QUANTILE_EFFICIENCY = 0.4  # Its degrees of freedom, over those of a sum of squares.


def wild_readings(
    problem: Problem,
    values: Array,
    residuals: Array,
    is_row: Array,
    root: Array,
    noise: Noise,
    is_uneven: Array,
) -> Array:
    """For each member, the readings that distort its fit: how many, and the worst. (members, 2)

    `residuals` are standardised for the `noise`, and `is_row` marks those to test.
    """
    found = np.zeros((len(values), 2))
    tested = np.where(is_row, residuals, 0)
    rss = np.vecdot(tested, tested)
    tails = np.sqrt(rss * is_row.sum(axis=1) * 2 / np.pi) / np.abs(tested).sum(axis=1)
    suspects = np.flatnonzero((tails > _SUSPECT_TAILS) & problem.is_noisy(rss))
    if not len(suspects):
        return found
    own = problem.members(suspects)
    rotated = rotated_slopes(own, values[suspects], root[suspects])
    leverages = np.minimum(np.vecdot(rotated, rotated), _MOST_LEVERAGE)
    tested = tested[suspects]
    places = np.nonzero(is_row[suspects])
    is_given = not noise.estimated_scales
    is_wild = np.zeros(tested.shape, bool)
    is_wild[places] = find_outliers(
        tested[places], leverages[places], places[0], is_given, _CHANCE_OF_WARNING
    )
    gains = is_wild * tested**2 / (1 - leverages)  # What the RSS would lose with each.
    responses = np.broadcast_to(own.response, tested.shape)
    is_harmful = gains.sum(axis=1) > _HARMFUL * rss[suspects]
    # Where the scatter is uneven, the noisiest rows pass for outliers, unless one stands alone.
    is_harmful &= ~is_uneven[suspects] | (gains.max(axis=1) > _ALONE * rss[suspects])
    counts = np.sum(gains > _NEGLIGIBLE * gains.max(axis=1, keepdims=True), axis=1)
    found[suspects, 0] = np.where(is_harmful, counts, 0)
    found[suspects, 1] = responses[np.arange(len(suspects)), gains.argmax(axis=1)]
    return found


def find_outliers(
    residuals: Array,
    leverages: Array,
    groups: Array,
    least_scale: Array | float,
    chance: float = _CHANCE_OF_MARK,
) -> Array:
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
        np.maximum(scale, least_scale) * _critical_values(counts, own, chance)[groups]
        for scale, own in ((deleted, dof), (typical, dof * _QUANTILE_EFFICIENCY))
    )
    return np.asarray(sizes > np.fmin(*limits))


def _critical_values(counts: Array, dof: Array, chance: float) -> Array:
    """NaN with no degrees of freedom. They are slow to find, and groups are much alike."""
    pairs, positions = np.unique(counts + 1j * dof, return_inverse=True)
    return np.asarray(-stdtrit(pairs.imag, chance / 2 / pairs.real)[positions])
