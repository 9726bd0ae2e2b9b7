"""Frequencies worth trying, from the spectrum of what a model leaves unexplained."""

import numpy as np

from fitmill.numerics.arrays import Array

_MOST_CYCLES, _MOST_TONE_CYCLES = 16_384, 1 << 19
_MOST_TONES = 6


def _spectrum(
    along: Array, residual: Array, most_cycles: int, cells_a_cycle: int, oversampling: int
) -> Array:
    """Amplitudes at 1, 2, 3… over `oversampling` cycles, up to what the rows' spacing resolves."""
    gaps = np.diff(np.sort(along))
    gaps = gaps[gaps > 0]
    if not 0 < gaps.sum() < np.inf:
        return np.zeros(oversampling)
    most = np.clip(
        gaps.sum() / np.partition(gaps, len(gaps) // 4)[len(gaps) // 4] / 2, 1, most_cycles
    )
    cells = 1 << int(np.ceil(np.log2(most * cells_a_cycle)))
    position = np.rint((along - along.min()) / gaps.sum() * cells).astype(int)
    binned = np.bincount(position, np.nan_to_num(residual - residual.mean()))
    return np.abs(np.fft.rfft(binned, cells * oversampling)[1 : int(most * oversampling) + 1])


def frequencies(rng: np.random.Generator, along: Array, residual: Array, count: int) -> Array:
    """Draw numbers of cycles over the range of `along`: most at peaks, the rest at any scale."""
    amplitudes = _spectrum(along, residual, _MOST_CYCLES, 8, oversampling := 6)
    odds, most = (
        np.cumsum((amplitudes / (amplitudes.max() or 1)) ** 6 + 1e-12),
        len(amplitudes) / oversampling,
    )
    peaks = np.searchsorted(odds, rng.random(count) * odds[-1]) + rng.uniform(0.5, 1.5, count)
    anywhere = 0.03 * (most / 0.03) ** rng.random(count)
    return np.where(rng.random(count) < 0.7, np.minimum(peaks / oversampling, most), anywhere)


def strongest_tones(along: Array, residual: Array) -> Array:
    """The frequencies, in cycles for each unit of `along`, that stand clear of the noise."""
    power = _spectrum(along, residual, _MOST_TONE_CYCLES, 2, oversampling := 2) ** 2
    floor = (np.log(len(power)) + 8) * np.vecdot(residual, residual)
    peaks = np.flatnonzero(
        (power > floor) & (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
    )
    peaks = peaks[np.argsort(-power[peaks], kind="stable")[:_MOST_TONES]]
    return np.asarray((peaks + 1) / oversampling / np.ptp(along))
