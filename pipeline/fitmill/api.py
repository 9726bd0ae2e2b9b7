"""The functions that run a job in the calling process, and write nothing to disk."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack, cast, overload

from fitmill.drivers.local import run_task
from fitmill.errors import InputError
from fitmill.interrupt import time_limit
from fitmill.jobs.base import Job
from fitmill.jobs.discover import DiscoverJob
from fitmill.jobs.fit import FitJob
from fitmill.jobs.forecast import ForecastJob
from fitmill.jobs.signatures import showing
from fitmill.kinds.keywords import DiscoverKeywords, FitKeywords, ForecastKeywords
from fitmill.kinds.registry import prepare
from fitmill.kinds.result import Result
from fitmill.tables.options import ReadOptions
from fitmill.tables.sources import as_table
lazy from fitmill.kinds.discovery.result import Model
lazy from fitmill.kinds.fitting.group_result import GroupFits
lazy from fitmill.kinds.fitting.result import Fit
lazy from fitmill.kinds.forecasting.result import Forecast, GroupForecasts

Formula = str | Callable[..., object] | None


@overload
def fit(
    data: Any,
    formula: Formula = None,
    *,
    threads: int | None = None,
    **options: Unpack[FitKeywords],
) -> Fit: ...
@overload
def fit(
    data: Any,
    formula: Formula = None,
    *,
    by: str | Sequence[str],
    threads: int | None = None,
    **options: Unpack[FitKeywords],
) -> GroupFits: ...
@showing(FitJob, ReadOptions)
def fit(
    data: Any,
    formula: Formula = None,
    *,
    by: str | Sequence[str] = (),
    threads: int | None = None,
    **options: Unpack[FitKeywords],
) -> Fit | GroupFits:
    """Estimate the parameters of a formula or a function. No starting values are needed.

    `data` is a path, a mapping of columns, or a pandas or Polars frame. The options are the
    fields of `FitJob`, such as `bounds={"k": (0, 1)}`, `start`, `fix`, `sigma` and `seed`.
    With `by`, this is `fit_each`.
    """
    return cast("Fit | GroupFits", _run(FitJob, data, threads, formula=formula, by=by, **options))


@showing(FitJob, ReadOptions)
def fit_each(
    data: Any,
    formula: Formula = None,
    *,
    by: str | Sequence[str],
    threads: int | None = None,
    **options: Unpack[FitKeywords],
) -> GroupFits:
    """Fit each group of rows, with any parameters that are `shared` in common."""
    if not by:
        raise InputError("by must name a column.")
    return fit(data, formula, by=by, threads=threads, **options)


@showing(DiscoverJob, ReadOptions)
def discover(
    data: Any, target: str, *, threads: int | None = None, **options: Unpack[DiscoverKeywords]
) -> Model:
    """Find an equation for the target column, by GMDH. The options are those of `DiscoverJob`."""
    return cast("Model", _run(DiscoverJob, data, threads, target=target, **options))


@overload
def forecast(
    data: Any,
    target: str,
    horizon: int,
    *,
    threads: int | None = None,
    **options: Unpack[ForecastKeywords],
) -> Forecast: ...
@overload
def forecast(
    data: Any,
    target: str,
    horizon: int,
    *,
    by: str | Sequence[str],
    threads: int | None = None,
    **options: Unpack[ForecastKeywords],
) -> GroupForecasts: ...
@showing(ForecastJob, ReadOptions)
def forecast(
    data: Any,
    target: str,
    horizon: int,
    *,
    by: str | Sequence[str] = (),
    threads: int | None = None,
    **options: Unpack[ForecastKeywords],
) -> Forecast | GroupForecasts:
    """Continue the target column for `horizon` steps. The options are those of `ForecastJob`.

    With `by`, the result is a mapping from each series to its forecast.
    """
    result = _run(ForecastJob, data, threads, target=target, horizon=horizon, by=by, **options)
    return cast("Forecast | GroupForecasts", result)


def _run(job_type: type[Job], data: Any, threads: int | None, /, **options: Any) -> Result:
    reading = {name: options.pop(name) for name in ReadOptions.model_fields if name in options}
    job = job_type(**options)
    table = as_table(data, ReadOptions(**reading), job.mentions)
    with time_limit(job.timeout):
        return run_task(prepare(job, table), threads)
