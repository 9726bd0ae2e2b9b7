"""Parameters whose sign doesn't matter, such as a width that is squared, when they tend to zero.

The RSS is mirrored at zero, and is often least there, as for the Gaussian width of a Voigt peak
that is all Lorentzian. The slope of a square vanishes at zero, so Gauss–Newton steps overshoot, and
the damping that stops them stops every other parameter too. The curvature that they lack is known:
it is the pull over the distance to zero.
"""

import numpy as np

from fitmill.numerics.arrays import Array

_CAUTION = 1.25  # Leaves a fifth of the distance, since zero itself may be a pole or a saddle.
_ARRIVED = 1e-8  # The share of the RSS that going all the way may still gain.


def pressure(jacobian: Array, residual: Array, values: Array, is_even: Array) -> Array:
    """What going to zero promises to take off the RSS, where a step would overshoot it; else 0."""
    promised = -np.vecmat(residual, jacobian) * values
    overshoots = promised > np.sum((jacobian * values[:, None]) ** 2, axis=1)
    return np.where(is_even & overshoots, promised, 0)


def curved(
    triangle: Array, residual: Array, values: Array, rss: Array, is_even: Array
) -> tuple[Array, Array]:
    """R and Qᵀr with the missing curvature, and without the parameters that have arrived."""
    pressures = pressure(triangle, residual, values, is_even)
    members = np.flatnonzero(pressures.any(axis=1))
    if not len(members):
        return triangle, residual
    pressures = pressures[members]
    size = values.shape[1]
    has_arrived = (pressures > 0) & (pressures < _ARRIVED * rss[members, None])
    roots = np.where(pressures > 0, np.sqrt(_CAUTION * pressures) / values[members], 0)
    stacked = np.zeros((len(members), 2 * size, size + 1))
    stacked[:, :size, :size] = triangle[members] * ~has_arrived[:, None]
    stacked[:, :size, size] = residual[members]
    stacked[:, size:, :size] = roots[:, None] * np.eye(size)
    factored = np.asarray(np.linalg.qr(stacked, mode="r"))[:, :size]
    triangle, residual = triangle.copy(), residual.copy()
    triangle[members], residual[members] = factored[..., :size], factored[..., size]
    return triangle, residual
