"""The functions that run a job in the calling process, and write nothing to disk."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from fitmill.drivers.local import run_task
from fitmill.errors import InputError
from fitmill.jobs.base import Job
from fitmill.jobs.discover import DiscoverJob
from fitmill.jobs.fit import FitJob
from fitmill.jobs.forecast import ForecastJob
from fitmill.kinds.registry import prepare
from fitmill.kinds.result import Result
from fitmill.tables.options import ReadOptions
from fitmill.tables.sources import as_table, read

if TYPE_CHECKING:
    from fitmill.kinds.discovery.result import Model
    from fitmill.kinds.fitting.result import Fit, GroupFits
    from fitmill.kinds.forecasting.result import Forecast


Formula = str | Callable[..., object] | None


def fit(data: Any, formula: Formula = None, *, threads: int | None = None, **options: Any) -> "Fit":
    """Estimate the parameters of a formula or a function. No starting values are needed.

    `data` is a path, a mapping of columns, or a pandas or Polars frame. The options are the
    fields of `FitJob`, such as `bounds={"k": (0, 1)}`, `start`, `fix`, `sigma` and `seed`.
    """
    return cast("Fit", _run(FitJob, data, threads, formula=formula, **options))


def fit_each(
    data: Any,
    formula: Formula = None,
    *,
    by: str | Sequence[str],
    threads: int | None = None,
    **options: Any,
) -> "GroupFits":
    """Fit each group of rows, with any parameters that are `shared` in common."""
    if not by:
        raise InputError("by must name a column.")
    return cast("GroupFits", fit(data, formula, by=by, threads=threads, **options))


def discover(data: Any, target: str, *, threads: int | None = None, **options: Any) -> "Model":
    """Find an equation for the target column, by GMDH. The options are those of `DiscoverJob`."""
    return cast("Model", _run(DiscoverJob, data, threads, target=target, **options))


def forecast(
    data: Any, target: str, horizon: int, *, threads: int | None = None, **options: Any
) -> "Forecast":
    """Continue the target column for `horizon` steps. The options are those of `ForecastJob`."""
    return cast(
        "Forecast", _run(ForecastJob, data, threads, target=target, horizon=horizon, **options)
    )


def _run(kind: type[Job], data: Any, threads: int | None, /, **options: Any) -> Result:
    reading = {name: options.pop(name) for name in ReadOptions.model_fields if name in options}
    job = kind(**options)
    table = read(data, **reading) if isinstance(data, str | os.PathLike) else as_table(data)
    return run_task(prepare(job, table), threads, job.timeout)
