"""The season that a series' own values suggest."""

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.series.scales import LOG

LONGEST_SEASON = 1500
_SEASONAL_CORRELATION = 0.3
_NEARLY_BEST = 0.85  # A season's multiples correlate about as well as it does.
_JUMPS_IGNORED = 2
_REPEATS = 8  # Of the season, over which its correlation must last,
_LASTING = 0.6  # at this share of the first.


def season_in(series: Array) -> int:
    """The first lag at which the series' changes clearly repeat, or 1 if there is none."""
    changes = np.diff(np.log(series) if LOG.suits(series[None])[0] else series)
    changes -= np.median(changes)
    # One step or spike mustn't drown the rest.
    reach = np.sort(np.abs(changes))[-_JUMPS_IGNORED - 1] or 1.0
    changes = changes.clip(-reach, reach) / reach
    changes -= changes.mean()
    power = np.abs(np.fft.rfft(changes, 2 * len(changes))) ** 2
    covariance = np.fft.irfft(power)[: len(changes)] / np.arange(len(changes), 0, -1)
    if not covariance[0]:
        return 1
    correlation = covariance[: min(len(series) // 3, LONGEST_SEASON) + 1] / covariance[0]
    correlation[: np.argmax(correlation < 0) + 1] = 0  # Mere smoothness is no season.
    best = correlation.max()
    if best < max(_SEASONAL_CORRELATION, 3 / np.sqrt(len(series))):
        return 1
    is_peak = (correlation >= np.roll(correlation, 1)) & (correlation >= np.roll(correlation, -1))
    season = int(np.argmax(is_peak & (correlation > _NEARLY_BEST * best)))
    # A season keeps its phase, where a mere cycle, such as the sunspots', drifts.
    repeats = covariance[season : len(changes) * 3 // 4 : season][:_REPEATS]
    return season if repeats.mean() > _LASTING * covariance[season] else 1
