"""Frequencies worth trying, from the spectrum of what a model leaves unexplained."""

import numpy as np

from fitmill.arrays import Array

_OVERSAMPLING = 8
_CELLS_A_CYCLE = 8
_MOST_CYCLES = 16_384


def frequencies(rng: np.random.Generator, along: Array, residual: Array, count: int) -> Array:
    """Draw numbers of cycles over the range of `along`: most at peaks, the rest at any scale."""
    distinct = np.unique(along)
    span = distinct[-1] - distinct[0]
    if not 0 < span < np.inf:
        return np.ones(count)
    most = float(np.clip(span / np.quantile(np.diff(distinct), 0.25) / 2, 1, _MOST_CYCLES))
    cells = 1 << int(np.ceil(np.log2(most * _CELLS_A_CYCLE)))
    position = np.rint((along - distinct[0]) / span * cells).astype(int)
    binned = np.bincount(position, np.nan_to_num(residual - residual.mean()))
    power = np.abs(np.fft.rfft(binned, cells * _OVERSAMPLING)[1 : int(most * _OVERSAMPLING) + 1])
    odds = np.cumsum((power / (power.max() or 1)) ** 6 + 1e-12)
    peaks = np.searchsorted(odds, rng.random(count) * odds[-1]) + rng.uniform(0.5, 1.5, count)
    anywhere = 0.03 * (most / 0.03) ** rng.random(count)
    return np.where(rng.random(count) < 0.7, np.minimum(peaks / _OVERSAMPLING, most), anywhere)
