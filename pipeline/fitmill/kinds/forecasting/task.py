"""A forecast job joined with its table."""

import numpy as np

from fitmill.errors import InputError
from fitmill.formula.binding import find_column
from fitmill.jobs.forecast import ForecastJob
from fitmill.kinds.columns import rising_date, time_units
from fitmill.kinds.forecasting.result import BacktestSummary, Component, Forecast
from fitmill.kinds.forecasting.spacing import Clock, read_clock
from fitmill.kinds.result import Notice
from fitmill.kinds.selection import Selection
from fitmill.numerics.arrays import Array
from fitmill.search.protocol import Stage
from fitmill.series.backtest import Backtest, Combination, Problem
from fitmill.series.intervals import interval
from fitmill.series.season import season_in
from fitmill.tables.table import Table

_FEWEST_VALUES = 10
# The past that is used is whichever of these reaches further back.
_MOST_VALUES = 20_000
_MOST_SEASONS = 20


class ForecastTask:
    is_thread_safe = True

    def __init__(self, job: ForecastJob, table: Table) -> None:
        self.job = job
        self.table = table
        self.selection = Selection(table, job.where)
        self.target = find_column(job.target, table.header, "in --target")
        if job.time:
            self.time: str | None = find_column(job.time, table.header, "in --time")
        else:
            self.time = rising_date(table, self.selection.kept)
        self.rows = self._ordered_rows()
        self.clock, self.clock_notices = self._clock()
        series = table.numbers(self.target)[self.rows]
        season = self._season(series)
        recent = series[-max(_MOST_VALUES, _MOST_SEASONS * season) :]
        self.problem = Problem(recent, season, job.horizon)
        self.columns = self.selection.columns

    def _ordered_rows(self) -> Array:
        """The rows from the first value to the last. Dropping one between would shift all lags."""
        selection = self.selection
        values = self.table.numbers(self.target)
        rows = np.flatnonzero(selection.kept)
        if self.time:
            times = self.table.numbers(self.time)
            is_untimed = np.isnan(times) & ~np.isnan(values)
            selection.refuse(is_untimed, f"The time '{self.time}' is missing")
            rows = rows[np.argsort(times[rows], kind="stable")]
        selection.require_present([self.target, *filter(None, [self.time])])
        selection.require_rows(_FEWEST_VALUES, "a forecast")
        present = np.flatnonzero(selection.kept[rows])
        rows = rows[present[0] : present[-1] + 1]
        if len(rows) > len(present):
            gap = self.table.place(rows[selection.kept[rows].argmin()])
            raise InputError(
                f"'{self.target}' has a gap on {gap}. Fill it, or start after it with --where."
            )
        return rows

    def _clock(self) -> tuple[Clock, list[Notice]]:
        horizon = self.job.horizon
        by_count = Clock([float(len(self.rows) + 1 + step) for step in range(horizon)], None)
        if not self.time:
            return by_count, []
        used = self.table.subset(self.rows)
        try:
            return read_clock(self.time, used[self.time], horizon, used.place), []
        except InputError:
            if self.job.time:
                raise
        message = (
            f"The dates in '{self.time}' have gaps or repeats, and the rows were taken as "
            "evenly spaced. To see where, give --time."
        )
        return by_count, [Notice(code="uneven_times", message=message)]

    def _season(self, series: Array) -> int:
        season = self.job.season or self.clock.season or season_in(series[-_MOST_VALUES:])
        if len(series) >= 2 * season:
            return season
        if self.job.season:
            raise InputError(
                f"A season of {season} needs at least {2 * season} values, and there are "
                f"{len(series)}."
            )
        return 1

    def begin(self) -> Stage[Problem, Combination]:
        return Backtest()

    def conclude(self, outcome: Combination) -> Forecast:
        problem = self.problem
        lower, upper = interval(problem, outcome)
        if not (is_finite := np.isfinite(lower + upper)).all():
            raise InputError(
                f"The forecast overflows after {is_finite.argmin()} steps. Shorten --horizon."
            )
        backtest = _backtest_summary(problem, outcome)
        skill_notices = _skill_notices(backtest, problem.season)
        return Forecast(
            target=self.target,
            time=self.time,
            times=self.clock.future,
            values=outcome.forecasts[-1].tolist(),
            lower=lower.tolist(),
            upper=upper.tolist(),
            season=problem.season,
            rows=len(problem.series),
            models=_components(problem, outcome),
            backtest=backtest,
            time_units=time_units(self.table, self.columns),
            warnings=[*self.clock_notices, *skill_notices, *self.selection.notices],
        )


def _backtest_summary(problem: Problem, outcome: Combination) -> BacktestSummary:
    error = float(np.nanmean(np.abs(outcome.forecasts - problem.actual)))
    naive_error = float(np.nanmean(np.abs(problem.naive - problem.actual)))
    return BacktestSummary(
        origins=len(problem.origins) - 1,
        error=error,
        naive_error=naive_error,
        ratio=error / naive_error if naive_error else None,
    )


def _skill_notices(backtest: BacktestSummary, season: int) -> list[Notice]:
    if not backtest.error > backtest.naive_error > 0:
        return []
    message = (
        f"In the backtest, repeating the last {season} value(s) did better. "
        "Check --season, and don't rely on the forecast's shape."
    )
    return [Notice(code="no_skill", message=message)]


def _components(problem: Problem, outcome: Combination) -> list[Component]:
    weights = outcome.weights
    used = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    return [
        Component(form=str(problem.forms[index]), terms=outcome.terms[index], weight=weights[index])
        for index in used
    ]
