"""Forecasting: each form is tried forward in time, and the best are combined."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage
from fitmill.series.autoregression import Autoregression, Form, forms

_MOST_ORIGINS = 60
_COMBINED = 5  # The best forms, which share the weight.
_SHARPNESS = 3  # A form's weight is its error to minus this power.


@dataclass(frozen=True)
class Problem:
    series: Array
    season: int
    horizon: int

    @cached_property
    def forms(self) -> list[Form]:
        return list(forms(self.series, self.season))

    @cached_property
    def origins(self) -> Array:
        """The numbers of values known at each forecast. The last is the real one."""
        length = len(self.series)
        return np.unique(
            np.linspace(length - length // 3, length, _MOST_ORIGINS + 1).round().astype(int)
        )

    @cached_property
    def actual(self) -> Array:
        """What followed each origin, or NaN if it has yet to."""
        padded = np.append(self.series, np.full(self.horizon, np.nan))
        return np.asarray(padded[self.origins[:, None] + np.arange(self.horizon)])

    @cached_property
    def naive(self) -> Array:
        """From each origin, the last season repeated."""
        steps = np.arange(self.horizon) % self.season - self.season
        return np.asarray(self.series[self.origins[:, None] + steps])


@portable
@dataclass(frozen=True)
class Combination:
    forecasts: Array  # (origins, horizon)
    weights: Array  # Of each form, at the last origin.
    terms: list[list[str]]


@portable
@dataclass(frozen=True)
class Backtest(UnitStage[Problem, Combination]):
    def plan(self, problem: Problem) -> Plan:
        # A form is mostly small NumPy calls, which gain nothing from threads.
        return Plan(len(problem.forms), len(problem.forms) * len(problem.series) * 2000)

    def evaluate_unit(self, problem: Problem, unit: int) -> tuple[Array, list[str]]:
        model = Autoregression(problem.forms[unit], problem.series, problem.season)
        return model.forecasts(problem.origins, problem.horizon)

    def advance(
        self, problem: Problem, outputs: Sequence[tuple[Array, list[str]]]
    ) -> Step[Combination]:
        paths = np.array([path for path, _ in outputs])  # (forms, origins, horizon)
        misses = np.nan_to_num(np.abs(paths - problem.actual), nan=np.inf)
        target_times = problem.origins[:, None] + np.arange(problem.horizon)
        combined = problem.naive.copy()
        for index, origin in enumerate(problem.origins):
            seen = target_times < origin  # So the backtest judges the weighting fairly too.
            errors = misses[:, seen].mean(axis=1) if seen.any() else np.ones(len(paths))
            errors[~np.isfinite(paths[:, index]).all(axis=1)] = np.inf
            weights = _weights(errors)
            if seen.any():
                combined[index] = weights[weights > 0] @ paths[weights > 0, index]
            else:
                combined[index] = np.median(paths[:, index], axis=0)
        progress = Progress(
            float(errors.min()), float(np.median(errors)), paths.shape[0] * paths.shape[1]
        )
        return Step(Combination(combined, weights, [terms for _, terms in outputs]), progress)


def _weights(errors: Array) -> Array:
    order = np.argsort(errors, kind="stable")
    weights = np.where(errors == errors.min(), 1, errors.min() / errors) ** _SHARPNESS
    weights[order[_COMBINED:]] = 0
    return np.asarray(weights / weights.sum())
