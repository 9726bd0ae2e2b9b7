"""The scales on which a series may be modelled."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fitmill.numerics.arrays import Array

_WIDE_RANGE = 2  # Over a narrower one, a log is nearly a straight line.
_FEW_ZEROS = 0.05  # With more, the square of a mean root falls well short of the mean.


class Scale(NamedTuple):
    name: str
    forward: Callable[[Array], Array]
    back: Callable[[Array], Array]
    suits: Callable[[Array], Array]  # Takes (series, times) to a mask of the series.


def _suits_log(values: Array) -> Array:
    least = values.min(axis=1)
    return np.asarray((least > 0) & (values.max(axis=1) > _WIDE_RANGE * least))


def _suits_root(values: Array) -> Array:
    return np.asarray((values.min(axis=1) == 0) & ((values == 0).mean(axis=1) <= _FEW_ZEROS))


PLAIN = Scale("plain", np.asarray, np.asarray, lambda values: np.ones(len(values), bool))
LOG = Scale("log", np.log, np.exp, _suits_log)
ROOT = Scale("root", np.sqrt, lambda roots: np.maximum(roots, 0) ** 2, _suits_root)
SCALES = (PLAIN, LOG, ROOT)


def additive_scale(series: Array) -> Scale:
    """Where seasons and steps add. In a series that is always positive, they usually multiply."""
    return LOG if np.nanmin(series) > 0 else PLAIN
