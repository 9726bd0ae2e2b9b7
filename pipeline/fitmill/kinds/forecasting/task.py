"""A forecast job joined with its table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fitmill.errors import InputError
from fitmill.formula.binding import find_column
from fitmill.jobs.forecast import ForecastJob
from fitmill.jobs.formats import Json
from fitmill.kinds.columns import time_units
from fitmill.kinds.forecasting.figures import figures_of
from fitmill.kinds.forecasting.history import (
    FEWEST_VALUES,
    History,
    Input,
    RepeatedTimeError,
    Source,
)
from fitmill.kinds.forecasting.observed import Observed
from fitmill.kinds.forecasting.result import Forecast, GroupForecasts
from fitmill.kinds.forecasting.timeline import FILE_ORDER, Finder
from fitmill.kinds.group_keys import Grouping, grouping, refuse_too_many_groups
from fitmill.kinds.groups import faulty_groups, group_notices
from fitmill.kinds.result import Notice
from fitmill.kinds.selection import Selection
from fitmill.numerics.arrays import Array, digest, zeroed
from fitmill.search.protocol import Stage
from fitmill.series.backtest import Backtest, Outlook, Problem
from fitmill.tables.table import Table

_THREADED_BATCH = 8  # Series, on average.
_MOST_LEVELS = 30  # Of an input that is text.


class ForecastTask:
    def __init__(self, job: ForecastJob, table: Table) -> None:
        self._table = table
        self._selection = selection = Selection(table, job.where, tolerant=bool(job.by))
        target = find_column(job.target, table.header, "in --target")
        self._by = self._named(job.by, "--by", [target])
        self._inputs = self._named(job.inputs, "--inputs", [target, *self._by])
        refuse_too_many_groups(table, self._by, np.flatnonzero(selection.kept))
        selection.require_labels(self._by)
        rows = np.flatnonzero(selection.kept)
        is_known = np.isfinite(table.numbers(target))
        self._grouping = Grouping([()], [""], np.zeros(len(rows), int))
        if self._by:
            self._grouping = grouping(table, self._by, rows)
        groups = self._grouping.groups
        self._observed = Observed(table, rows[is_known[rows]], groups[is_known[rows]])
        finder = Finder(self._observed)
        self._others = [target, *self._by]
        timeline = finder.asked(job.time) if job.time else finder.found(self._others, self._inputs)
        selection.allow_blanks([target, *timeline.columns, *self._inputs])
        selection.refuse_codes([target, *self._inputs], selection.kept)
        if timeline.times:
            is_untimed = np.isnan(timeline.times.values)
            selection.refuse(is_untimed & is_known, f"The time '{timeline.name}' is missing")
            selection.kept &= ~is_untimed
        self._source = Source(job, table, target, timeline, list(self._input_values(rows)))
        self._notices = list(self._stacking_notices())
        self._errors = faulty_groups(selection, rows, groups)
        is_kept = selection.kept[rows]
        self._histories = self._read_histories(rows[is_kept], groups[is_kept])
        self.problem = Problem([own.series for own in self._histories.values()], job.horizon)
        self.columns = selection.columns
        # A small batch is mostly Python's own work, for which threads would only contend.
        self.is_thread_safe = len(self.problem.series) >= _THREADED_BATCH * len(
            self.problem.batches
        )

    def _named(self, names: list[str], option: str, taken: list[str]) -> list[str]:
        found = [find_column(name, self._table.header, f"in {option}") for name in names]
        for name in set(found) & set(taken):
            raise InputError(
                f"'{name}' is the target or names the series, so it can't be in {option}."
            )
        return list(dict.fromkeys(found))

    def _input_values(self, rows: Array) -> Iterator[Input]:
        """Text gives an input for each label but the commonest. A blank counts as a label."""
        for name in self._inputs:
            column = self._table[name]
            if column.kind != "text" or column.complaint:
                yield Input(name, name, self._table.numbers(name))
                continue
            codes = column.codes()
            counts = np.bincount(codes[rows], minlength=1)
            if np.count_nonzero(counts) > _MOST_LEVELS:
                raise InputError(f"The input '{name}' has more than {_MOST_LEVELS} labels.")
            labels = [*column.labels, ""]
            for code in np.argsort(-counts, kind="stable")[1 : max(np.count_nonzero(counts), 2)]:
                yield Input(name, f'{name} == "{labels[code]}"', (codes == code).astype(float))

    def _stacking_notices(self) -> Iterator[Notice]:
        """With no time that could repeat, only their labels show that series are stacked."""
        timeline = self._source.timeline
        if timeline.times or timeline.is_asked:
            return
        if name := self._observed.stacked_by([*self._others, *self._inputs], FEWEST_VALUES):
            self._selection.allow_blanks([name])
            message = (
                f"The rows were taken as one series, in the file's order, though '{name}' divides "
                f"them into blocks. If those are several series, give --by {name}."
            )
            yield Notice(code="several_series", message=message)

    def _read_histories(self, rows: Array, groups: Array) -> dict[int, History]:
        counts = np.bincount(groups, minlength=len(self._grouping.keys))
        members = np.split(rows[np.argsort(groups, kind="stable")], np.cumsum(counts)[:-1])
        histories = {}
        has_repeats = False
        for group, own in enumerate(members):
            try:
                if group not in self._errors:
                    histories[group] = History(self._source, own)
            except InputError as error:
                self._errors[group] = str(error)
                has_repeats |= isinstance(error, RepeatedTimeError)
        if not histories:
            raise self._failure(self._remedy_for_repeats() if has_repeats else "")
        return histories

    def _remedy_for_repeats(self) -> str:
        timeline = self._source.timeline
        assert timeline.times
        likely = self._observed.likely_by(timeline.times.values, [*self._others, *timeline.columns])
        if likely:
            return f"If the table holds several series, give --by {','.join([*self._by, *likely])}."
        unasked = f" If it isn't the time, name that with --time, or give --time {FILE_ORDER}."
        return "Keep one row for each time, or tell the series apart with --by." + (
            "" if timeline.is_asked else unasked
        )

    def _failure(self, remedy: str = "") -> InputError:
        group, error = min(self._errors.items(), default=(0, "No row is complete."))
        if self._by and self._errors:
            error = f"No series can be forecast. {self._grouping.labels[group]}: {error}"
        return InputError(f"{error} {remedy}".strip())

    def begin(self) -> Stage[Problem, list[Outlook]]:
        return Backtest()

    def conclude(self, outcome: list[Outlook]) -> Forecast | GroupForecasts:
        figures: dict[int, Json] = {}
        for (group, history), outlook in zip(self._histories.items(), outcome, strict=True):
            try:
                figures[group] = figures_of(self._source, history, outlook)
            except InputError as error:
                self._errors[group] = str(error)
        if not figures:
            raise self._failure()
        notices = [*self._notices, *self._selection.notices]
        common: dict[str, Any] = {
            "target": self._source.target,
            "time": self._source.timeline.name,
            "inputs": self._inputs,
            "time_units": time_units(self._table, self.columns),
        }
        if not self._by:
            warnings = [*figures[0]["warnings"], *notices]
            return Forecast.model_validate(common | figures[0] | {"warnings": warnings})
        named = enumerate(zip(self._grouping.keys, self._grouping.labels, strict=True))
        groups = {
            label: {"key": list(key), "error": self._errors.get(group), **figures.get(group, {})}
            for group, (key, label) in named
        }
        return GroupForecasts(
            **common,
            by=self._by,
            groups=groups,
            warnings=[*group_notices(groups, "forecast"), *notices],
        )

    def basis(self, result: Forecast | GroupForecasts) -> str:
        """The season counts, since it decides what the naive forecast is."""
        every = self.problem.series
        values = np.concatenate([*(own.values for own in every), [own.season for own in every]])
        ahead = f"{self.problem.horizon} step(s) ahead"
        return f"{result.target}, {len(every):,} series, {ahead} ({digest(zeroed(values))[:8]})"

    def trace(self, outcome: list[Outlook], result: Forecast | GroupForecasts) -> None:
        return None
