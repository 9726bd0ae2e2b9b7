"""Bridge a series' gaps, and take out the spikes and steps that a model would take for trend."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.series.batch import Batch
from fitmill.series.decomposition import pattern
from fitmill.series.scales import LOG, PLAIN, ROOT, Scale, additive_scale

_BRIDGINGS = 4  # Each gives a better seasonal pattern for the next.
_JUMP = 3.0  # A jump is this many times the change that only a tenth of the changes exceed.
_NEIGHBOURING_SEASONS = 3  # On each side, that show the usual change at a phase.
_WIDEST_SPIKE = 3
_STEP_SIDE = 4  # Values on each side of a step, that give its size.
_SCATTER_SIDE = 24  # Those that show how it changed the ups and downs,
_HALFWAY = 2.0  # against this much belief that they grew as the level's root.
_STEP_DOUBT = 2.0  # What a step adds to the variance, over the number of values since.
_VALUES_A_JUMP = 30  # More frequent jumps are the series' nature.
_MOST_JUMPS = 30
_INTERMITTENT = 0.25  # The share of zeros from which any other value may look like a spike.
_REVERTING = -0.1  # The correlation of successive changes is −0.5 in noise, and 0 in a walk.


@portable
@dataclass(frozen=True)
class Jump:
    kind: Literal["step", "spike"]
    time: int  # Of its first value.


class Repaired(NamedTuple):
    values: Array  # With the past moved to the level of the present.
    jumps: list[Jump]
    # If the last value is a jump, it may be either kind. This is how far the other would lead.
    doubt: float

    def limits(self, forecast: Array, half_width: Array) -> Array:
        """The interval's two ends, allowing for how little is known since a jump."""
        steps = [jump.time for jump in self.jumps if jump.kind == "step"]
        if steps or self.doubt:
            since = 1 if self.doubt else len(self.values) - steps[-1]
            half_width = half_width * np.sqrt(1 + _STEP_DOUBT / since)
        below, above = sorted((self.doubt, 0.0))
        return np.array([forecast - half_width + below, forecast + half_width + above])


def bridged(series: Array, season: int) -> Array:
    """Fill each NaN on the line between its neighbours, plus the seasonal pattern."""
    is_known = ~np.isnan(series)
    if is_known.all():
        return series
    scale = additive_scale(series) if season > 1 else PLAIN
    levels = scale.forward(series)
    times = np.arange(len(series))
    filled = np.interp(times, times[is_known], levels[is_known])
    for _ in range(_BRIDGINGS if season > 1 else 0):
        seasonal = pattern(Batch(filled[None], season, 1), np.array([False]))[0, -1, times % season]
        filled = seasonal + np.interp(times, times[is_known], (levels - seasonal)[is_known])
    return np.where(is_known, series, scale.back(filled))


def repaired(series: Array, season: int) -> Repaired:
    values = bridged(series, season)
    jumps: list[Jump] = []
    doubt = 0.0
    if np.mean(values == 0) >= _INTERMITTENT:
        return Repaired(values, jumps, doubt)
    scale = additive_scale(values)
    is_settled = np.zeros(len(values), bool)
    for _ in range(min(1 + len(values) // _VALUES_A_JUMP, _MOST_JUMPS)):
        surprises = _surprises(scale.forward(values), season)
        sizes = _sizes(surprises)
        if sizes.max() > _JUMP:  # It must stand out as a difference too, and not only as a ratio.
            sizes = np.minimum(sizes, _sizes(_surprises(values, season)))
        time = int(np.where(is_settled, 0, sizes).argmax())
        if is_settled[time] or sizes[time] <= _JUMP:
            break
        is_settled[time] = True
        shares = surprises / surprises[time]
        near = np.arange(max(time - _WIDEST_SPIKE, 0), min(time + _WIDEST_SPIKE + 1, len(values)))
        returning = int(near[shares[near].argmin()])
        if shares[returning] < -0.5:
            start, end = sorted((time, returning))
            values = _without_spike(values, season, start, end)
            jumps.append(Jump("spike", start))
        elif np.count_nonzero(shares[near] > 0.5) > 2:  # A run of them is a trend.
            is_settled[near] = True
        elif time < len(values) - 1:
            values = _without_step(values, season, time)
            jumps.append(Jump("step", time))
        else:
            as_step = _without_step(values, season, time)
            as_spike = np.append(values[:-1], scale.back(scale.forward(values[-1]) - surprises[-1]))
            is_step = _changes_last(surprises[1:-1])
            values, other = (as_step, as_spike) if is_step else (as_spike, as_step)
            doubt = float(other[-1] - values[-1])
            jumps.append(Jump("step" if is_step else "spike", time))
    return Repaired(values, sorted(jumps, key=lambda jump: jump.time), doubt)


def _surprises(levels: Array, season: int) -> Array:
    """The change to each value, less the usual change at its phase. The first has none."""
    changes = np.diff(levels)
    if season == 1:
        return np.append(0, changes - np.median(changes))
    shifts = season * np.arange(1, _NEIGHBOURING_SEASONS + 1)
    times = np.arange(len(changes))[:, None] + np.concatenate([-shifts, shifts])
    exists = (times >= 0) & (times < len(changes))
    others = np.where(exists, changes.take(times, mode="clip"), np.inf)
    # With only one other season, the median change says which of the two is the odd one.
    counts = exists.sum(axis=1)
    others = np.sort(np.column_stack([others, np.where(counts < 2, np.median(changes), np.inf)]))
    is_compared = counts > 0
    counts += counts < 2
    middles = np.take_along_axis(others, np.column_stack([(counts - 1) // 2, counts // 2]), axis=1)
    return np.append(0, (changes - changes.clip(*middles.T)) * is_compared)


def _sizes(surprises: Array) -> Array:
    sizes = np.abs(surprises)
    rank = len(sizes) - 1 - max(len(sizes) // 10, 2)
    return np.asarray(sizes / (np.partition(sizes, rank)[rank] + 1e-9))


def _without_spike(values: Array, season: int, start: int, end: int) -> Array:
    blanked = values.copy()
    blanked[start:end] = np.nan
    return bridged(blanked, season)


def _without_step(values: Array, season: int, time: int) -> Array:
    for scale in (_scale_of_step(values, time), additive_scale(values)):
        scaled = scale.forward(values)
        levels = np.cumsum(_surprises(scaled, season))
        before, after = levels[max(time - _STEP_SIDE, 0) : time], levels[time : time + _STEP_SIDE]
        moved = scale.back(scaled[:time] + np.median(after) - np.median(before))
        if moved.min() > 0:
            break
    return np.concatenate([moved, values[time:]])


def _scale_of_step(values: Array, time: int) -> Scale:
    """Whether the ups and downs grew with the level. Until that shows, roots go halfway."""
    before = np.diff(values[max(time - _SCATTER_SIDE, 0) : time])
    after = np.diff(values[time : time + _SCATTER_SIDE])
    if values.min() <= 0 or not (before.any() and after.any()):
        return PLAIN if values.min() <= 0 else ROOT
    rise = np.log(values[time] / values[time - 1])
    growth = np.log(np.abs(after).mean() / np.abs(before).mean())
    evidence = min(len(before), len(after)) / 2
    power = (evidence * rise * growth + _HALFWAY / 2) / (evidence * rise**2 + _HALFWAY)
    return (PLAIN, ROOT, LOG)[int(np.clip(2 * power, 0, 2).round())]


def _changes_last(surprises: Array) -> bool:
    """Whether the series tends to keep its changes, rather than take them back."""
    return bool(surprises[1:] @ surprises[:-1] > _REVERTING * (surprises @ surprises))
