"""A forecast job joined with its table."""

import numpy as np

from fitmill.errors import InputError
from fitmill.formula.binding import find_column
from fitmill.jobs.forecast import ForecastJob
from fitmill.kinds.columns import rising_date
from fitmill.kinds.forecasting.result import BacktestSummary, Component, Forecast
from fitmill.kinds.forecasting.spacing import Clock, read_clock
from fitmill.kinds.result import Notice
from fitmill.kinds.selection import Selection
from fitmill.numerics.arrays import Array
from fitmill.search.protocol import Stage
from fitmill.series.backtest import Backtest, Combination, Problem
from fitmill.series.intervals import interval
from fitmill.series.season import season_in
from fitmill.tables.table import Column, Table

_FEWEST_VALUES = 10
_MOST_VALUES, _MOST_SEASONS = 20_000, 20  # Whichever reaches further back.


class ForecastTask:
    is_thread_safe = True

    def __init__(self, job: ForecastJob, table: Table) -> None:
        self.job, self.table = job, table
        self.selection = selection = Selection(table, job.where)
        self.target = find_column(job.target, table.header, "in --target")
        self.time = (
            find_column(job.time, table.header, "in --time")
            if job.time
            else rising_date(table, selection.kept)
        )
        self.notices: list[Notice] = []
        self.rows = self._ordered_rows()
        self.clock = self._clock()
        series = table.numbers(self.target)[self.rows]
        season = job.season or self.clock.season or season_in(series[-_MOST_VALUES:])
        if len(series) < 2 * season:
            if job.season:
                raise InputError(
                    f"A season of {season} needs at least {2 * season} values, and there are "
                    f"{len(series)}."
                )
            season = 1
        self.problem = Problem(
            series[-max(_MOST_VALUES, _MOST_SEASONS * season) :], season, job.horizon
        )

    @property
    def columns(self) -> list[str]:
        return self.selection.columns

    def _ordered_rows(self) -> Array:
        """The rows from the first value to the last. Dropping one between would shift all lags."""
        selection, values = self.selection, self.table.numbers(self.target)
        rows = np.flatnonzero(selection.kept)
        if self.time:
            times = self.table.numbers(self.time)
            selection.refuse(
                np.isnan(times) & ~np.isnan(values), f"The time '{self.time}' is missing"
            )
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

    def _clock(self) -> Clock:
        if self.time:
            times = Column(self.table[self.time].kind, self.table[self.time].values[self.rows])
            try:
                return read_clock(
                    self.time, times, self.job.horizon, lambda row: self.table.place(self.rows[row])
                )
            except InputError:
                if self.job.time:
                    raise
                message = (
                    f"The dates in '{self.time}' have gaps or repeats, and the rows were taken as "
                    "evenly spaced. To see where, give --time."
                )
                self.notices.append(Notice(code="uneven_times", message=message))
        return Clock([float(len(self.rows) + 1 + step) for step in range(self.job.horizon)], None)

    def begin(self) -> Stage[Problem, Combination]:
        return Backtest()

    def conclude(self, outcome: Combination) -> Forecast:
        problem = self.problem
        error, naive = (
            float(np.nanmean(np.abs(each - problem.actual)))
            for each in (outcome.forecasts, problem.naive)
        )
        if error > naive > 0:
            message = (
                f"In the backtest, repeating the last {problem.season} value(s) did better. "
                "Check --season, and don't rely on the forecast's shape."
            )
            self.notices.append(Notice(code="no_skill", message=message))
        used = np.argsort(-outcome.weights, kind="stable")[: np.count_nonzero(outcome.weights)]
        lower, upper = interval(problem, outcome)
        if not (is_finite := np.isfinite(lower + upper)).all():
            raise InputError(
                f"The forecast overflows after {is_finite.argmin()} steps. Shorten --horizon."
            )
        return Forecast(
            target=self.target,
            time=self.time,
            times=self.clock.future,
            values=outcome.forecasts[-1].tolist(),
            lower=lower.tolist(),
            upper=upper.tolist(),
            season=problem.season,
            rows=len(problem.series),
            models=[
                Component(
                    form=str(problem.forms[each]),
                    terms=outcome.terms[each],
                    weight=outcome.weights[each],
                )
                for each in used
            ],
            backtest=BacktestSummary(
                origins=len(problem.origins) - 1,
                error=error,
                naive_error=naive,
                ratio=error / naive if naive else None,
            ),
            warnings=[*self.notices, *self.selection.notices],
        )
