"""Groups that scatter far more than the rest: a bad well, another shape, or a missed optimum."""

import numpy as np
from scipy.special import fdtrc

from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.noise.robust import MEDIAN_TO_DEVIATION
from fitmill.numerics.arrays import Array

_FEWEST_GROUPS = 3
_FAR = 2.5  # Times the median group's deviation.
_BEYOND_SPREAD = 4  # In robust deviations of the groups' log scatter, if they differ anyway.
_BY_CHANCE = 1e-4
_MEDIAN_EFFICIENCY = 0.4  # The share of all groups' degrees of freedom that their median is worth.
_NEGLIGIBLE = 1e-12  # Of the response's squares.


def far_noisier(found: Inference, noise: Noise) -> Array:
    """A mask of the groups. Their `dof` must still be their own."""
    variances = found.rss / found.dof if noise.is_least_squares else found.scale**2
    is_judged = (found.dof > 0) & (found.rss > _NEGLIGIBLE * found.total_squares)
    if is_judged.sum() < _FEWEST_GROUPS:
        return np.zeros(len(variances), bool)
    logs = np.log(variances) - np.median(np.log(variances[is_judged]))
    spread = MEDIAN_TO_DEVIATION * np.median(np.abs(logs[is_judged]))
    is_far = is_judged & (logs > max(2 * np.log(_FAR), _BEYOND_SPREAD * spread))
    dof = found.dof[is_far]
    median_dof = _MEDIAN_EFFICIENCY * found.dof[is_judged].sum()
    is_far[is_far] = fdtrc(dof, median_dof, np.exp(logs[is_far])) < _BY_CHANCE
    return np.asarray(is_far)
