"""Quantiles of Student's t. Importing SciPy's would add a third to the time of a small fit."""

import math
from functools import lru_cache
from statistics import NormalDist

_MANY = 500  # Degrees of freedom, from which the expansion in 1/dof is exact to rounding.


@lru_cache(maxsize=1024)
def t_quantile(probability: float, dof: float) -> float:
    """For an upper probability, and a whole or infinite number of degrees of freedom."""
    if dof < 1:
        return math.nan
    z = NormalDist().inv_cdf(probability)
    if dof >= _MANY:  # Abramowitz and Stegun, 26.7.5.
        terms = (
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
            (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
        )
        return z + sum(term / dof**power for power, term in enumerate(terms, 1))
    # With t = √dof × tan(angle), the density is a power of the cosine, and Newton's method rises
    # steadily to the root from the normal quantile.
    angle = math.atan(z / math.sqrt(dof))
    peak = 2 * math.exp(math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2)) / math.sqrt(math.pi)
    for _ in range(50):
        step = (
            (2 * probability - 1 - _central(angle, int(dof))) / peak / math.cos(angle) ** (dof - 1)
        )
        angle += step
        if step < 1e-14:
            break
    return math.sqrt(dof) * math.tan(angle)


def _central(angle: float, dof: int) -> float:
    """The chance that |t| is below √dof × tan(angle): Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    cosine, total = math.cos(angle), 0.0
    term = cosine if dof % 2 else 1.0
    for power in range(dof % 2, dof - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if dof % 2 else total
