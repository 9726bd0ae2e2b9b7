"""Frequencies worth trying, from the periodogram of what a model leaves unexplained.

Rows may be unevenly spaced, so they are summed into fine, even cells before a Fourier transform.
"""

from typing import NamedTuple

import numpy as np

from fitmill.numerics.arrays import Array


class _Resolution(NamedTuple):
    most_cycles: int  # Over all the data.
    cells_a_cycle: int  # At the highest frequency.
    oversampling: int  # Frequencies for each whole cycle.


_FINE = _Resolution(16_384, 8, 6)  # For the few rows of a search.
_COARSE = _Resolution(1 << 19, 2, 2)  # For all rows of a long table.

_AT_PEAKS = 0.7  # The share of draws that follow the periodogram.
_PEAK_SHARPNESS = 6  # Odds go as the amplitude to this power, so that noise is seldom drawn.
_FEWEST_CYCLES = 0.03
_BEYOND_SPACING = 8
_CLEARLY_HIGHER = 1.3  # More frequencies have a higher peak by chance alone.
_FEWEST_UNEVEN_GAPS = 15
_OFF_GRID = 0.03
_MOST_PEAKS = 6
_FALSE_ALARM = 8  # Noise alone passes the threshold about once in exp(8) periodograms.


def draw_cycles(rng: np.random.Generator, along: Array, residual: Array, count: int) -> Array:
    """Draw numbers of cycles over the range of `along`: most at peaks, the rest at any scale."""
    amplitudes = _amplitudes(along, residual, _FINE)
    if not _has_peak(amplitudes, residual) and _is_uneven(along):
        further = _amplitudes(along, residual, _FINE, _BEYOND_SPACING)
        amplitudes = further if further.max() > _CLEARLY_HIGHER * amplitudes.max() else amplitudes
    most = len(amplitudes) / _FINE.oversampling
    odds = np.cumsum((amplitudes / (amplitudes.max() or 1)) ** _PEAK_SHARPNESS + 1e-12)
    cells = np.searchsorted(odds, rng.random(count) * odds[-1]) + rng.uniform(0.5, 1.5, count)
    at_peaks = np.minimum(cells / _FINE.oversampling, most)
    anywhere = _FEWEST_CYCLES * (most / _FEWEST_CYCLES) ** rng.random(count)
    return np.where(rng.random(count) < _AT_PEAKS, at_peaks, anywhere)


def strongest_frequencies(along: Array, residual: Array) -> Array:
    """The frequencies, in cycles for each unit of `along`, that stand clear of the noise."""
    power = _amplitudes(along, residual, _COARSE) ** 2
    threshold = (np.log(len(power)) + _FALSE_ALARM) * np.vecdot(residual, residual)
    is_peak = (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
    peaks = np.flatnonzero(is_peak & (power > threshold))
    peaks = peaks[np.argsort(-power[peaks], kind="stable")[:_MOST_PEAKS]]
    return np.asarray((peaks + 1) / _COARSE.oversampling / np.ptp(along))


def _has_peak(amplitudes: Array, residual: Array) -> bool:
    """Whether one frequency explains most of the residual, as a pure sine's would all of it."""
    return bool(2 * amplitudes.max() ** 2 > len(residual) * np.vecdot(residual, residual) / 2)


def _is_uneven(along: Array) -> bool:
    """Then a period shorter than the rows' spacing has no exact alias, and can be found."""
    gaps = np.diff(np.unique(along))
    if len(gaps) < _FEWEST_UNEVEN_GAPS:
        return False
    in_short_gaps = gaps / np.quantile(gaps, 0.25, method="lower")
    return bool(np.abs(in_short_gaps - np.rint(in_short_gaps)).mean() > _OFF_GRID)


def _amplitudes(along: Array, residual: Array, resolution: _Resolution, reach: int = 1) -> Array:
    """At 1, 2, 3… over `oversampling` cycles, to `reach` times what the closer rows resolve."""
    gaps = np.diff(np.sort(along))
    gaps = gaps[gaps > 0]
    span = gaps.sum()
    if not 0 < span < np.inf:
        return np.zeros(resolution.oversampling)
    short_gap = np.partition(gaps, len(gaps) // 4)[len(gaps) // 4]
    most = np.clip(reach * span / short_gap / 2, 1, resolution.most_cycles)
    cells = 1 << int(np.ceil(np.log2(most * resolution.cells_a_cycle)))
    position = np.rint((along - along.min()) / span * cells).astype(int)
    binned = np.bincount(position, np.nan_to_num(residual - residual.mean()))
    transform = np.fft.rfft(binned, cells * resolution.oversampling)
    return np.abs(transform[1 : int(most * resolution.oversampling) + 1])
