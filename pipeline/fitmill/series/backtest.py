"""Forecasting as a search: series are batched, and each batch is backtested and continued."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage
from fitmill.series.batch import Batch
from fitmill.series.combination import Share, combined
from fitmill.series.effects import Effects, InputTerm, effects_of
from fitmill.series.intervals import half_widths
from fitmill.series.repair import Jump, repaired
from fitmill.series.scales import LOG, PLAIN

_MOST_SERIES = 64  # In a batch. More gain little, and would leave workers idle.
_BATCH_VALUES = 20_000
_VALUES_A_STEP = 20  # A step ahead takes about as much memory as this many values.
_WORK_A_VALUE = 100_000


class Series(NamedTuple):
    values: Array  # NaN in a gap, but not at either end.
    season: int
    inputs: Array  # (inputs, times + horizon)


@dataclass(frozen=True)
class Problem:
    series: list[Series]
    horizon: int

    @cached_property
    def batches(self) -> list[list[int]]:
        """Positions of series that have one length and season."""
        alike = defaultdict(list)
        for position, series in enumerate(self.series):
            alike[len(series.values), series.season].append(position)
        batches = []
        for (length, _), own in alike.items():
            size = _BATCH_VALUES // (length + _VALUES_A_STEP * self.horizon)
            size = min(max(size, 1), _MOST_SERIES)
            batches += [own[first : first + size] for first in range(0, len(own), size)]
        return batches


@portable
@dataclass(frozen=True)
class Outlook:
    """A series' forecast, and how it came about."""

    values: list[float]
    lower: list[float]
    upper: list[float]
    members: list[Share]
    jumps: list[Jump]
    effects: list[InputTerm]
    effects_multiply: bool
    origins: int
    error: float  # The backtest's mean absolute error,
    naive_error: float  # and that of the seasonal naive forecast.


@portable
@dataclass(frozen=True)
class Backtest(UnitStage[Problem, list[Outlook]]):
    def plan(self, problem: Problem) -> Plan:
        values = sum(len(series.values) for series in problem.series)
        return Plan(len(problem.batches), values * _WORK_A_VALUE)

    def evaluate_unit(self, problem: Problem, unit: int) -> list[Outlook]:
        return _outlooks([problem.series[own] for own in problem.batches[unit]], problem.horizon)

    def advance(self, problem: Problem, outputs: Sequence[list[Outlook]]) -> Step[list[Outlook]]:
        found: dict[int, Outlook] = {}
        for positions, outlooks in zip(problem.batches, outputs, strict=True):
            found |= dict(zip(positions, outlooks, strict=True))
        ordered = [found[position] for position in range(len(found))]
        errors = [outlook.error for outlook in ordered]
        forecasts = sum(outlook.origins + 1 for outlook in ordered)
        return Step(ordered, Progress(min(errors), float(np.median(errors)), forecasts))


def _outlooks(every: list[Series], horizon: int) -> list[Outlook]:
    """Take out the inputs' effects and the jumps, forecast the rest, and put the effects back."""
    season = every[0].season
    units = [_unit(series.values) for series in every]
    observed = [series.values / unit for series, unit in zip(every, units, strict=True)]
    effects = [_effects(own, series, horizon) for own, series in zip(observed, every, strict=True)]
    repairs = [
        repaired(effect.removed(own), season) for own, effect in zip(observed, effects, strict=True)
    ]
    batch = Batch(np.array([repair.values for repair in repairs]), season, horizon)
    forecasts, members = combined(batch)
    actual = batch.following(np.where(np.isnan(observed), np.nan, batch.values))
    widths = half_widths(batch, forecasts, actual)
    outlooks = []
    for index, (unit, effect, repair) in enumerate(zip(units, effects, repairs, strict=True)):
        floor = 0 if np.nanmin(observed[index]) >= 0 else -np.inf
        limits = repair.limits(forecasts[index, -1], widths[index])
        tried, happened = effect.restored(
            np.array([forecasts[index], actual[index]]), batch.targets
        )
        tried = tried.clip(floor)
        low, high = effect.restored(limits, batch.targets[-1]).clip(floor)
        whole = effect.restored(repair.values, np.arange(batch.length))
        naive = batch.with_values(whole[None]).naive()[0]
        outlooks.append(
            Outlook(
                values=(unit * tried[-1]).tolist(),
                lower=(unit * low).tolist(),
                upper=(unit * high).tolist(),
                members=members[index],
                jumps=repair.jumps,
                effects=effect.in_units(unit),
                effects_multiply=effect.scale is LOG,
                origins=len(batch.origins) - 1,
                error=unit * float(np.nanmean(np.abs(tried - happened))),
                naive_error=unit * float(np.nanmean(np.abs(naive - happened))),
            )
        )
    return outlooks


def _unit(values: Array) -> float:
    """A power of two near the values' size, so that no square overflows and no digit changes."""
    return float(np.ldexp(0.5, np.frexp(np.nanmax(np.abs(values)))[1]))


def _effects(values: Array, series: Series, horizon: int) -> Effects:
    if len(series.inputs):
        return effects_of(values, series.inputs, series.season)
    return Effects(PLAIN, np.zeros(len(values) + horizon), [])
