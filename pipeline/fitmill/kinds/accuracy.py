"""A saved model against new readings."""

from typing import Self

import numpy as np

from fitmill.kinds.result import Record
from fitmill.numerics.arrays import Array


class Accuracy(Record):
    """How well a model predicts some readings."""

    response: str
    rows: int
    rmse: float
    bias: float  # The mean of the readings less their predictions.
    r2: float | None
    covered: float | None  # The share of the readings within the 95% prediction band.

    @classmethod
    def of(cls, response: str, observed: Array, predicted: Array, *band: Array) -> Self | None:
        """`band` is any lower and upper limits. None if no row has a reading and a prediction."""
        is_known = np.isfinite(observed) & np.isfinite(predicted)
        if not is_known.any():
            return None
        observed = observed[is_known]
        errors = observed - predicted[is_known]
        variance = np.var(observed)
        covered = None
        if band and not np.isnan(limits := np.array(band)[:, is_known]).any():
            covered = float(np.mean((limits[0] <= observed) & (observed <= limits[1])))
        return cls(
            response=response,
            rows=len(errors),
            rmse=np.sqrt(np.mean(errors**2)),
            bias=errors.mean(),
            r2=1 - np.mean(errors**2) / variance if variance else None,
            covered=covered,
        )
