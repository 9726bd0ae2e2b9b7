"""The functions that run a job in the calling process, and write nothing to disk."""

from typing import TYPE_CHECKING, Any, cast

from fitmill.drivers.local import run_task
from fitmill.jobs import DiscoverJob, FitJob, ForecastJob, Job
from fitmill.kinds import prepare
from fitmill.results import Result
from fitmill.tables.sources import as_table

if TYPE_CHECKING:
    from fitmill.discovery.result import Model
    from fitmill.fitting.result import Fit
    from fitmill.forecasting.result import Forecast


def fit(data: Any, formula: str, *, threads: int | None = None, **options: Any) -> "Fit":
    """Estimate a formula's parameters. No starting values are needed.

    `data` is a path, a mapping of columns, or a pandas or Polars frame. The options are the
    fields of `FitJob`, such as `bounds={"k": (0, 1)}`, `start`, `fix`, `sigma` and `seed`.
    """
    return cast("Fit", _run(FitJob(formula=formula, **options), data, threads))


def discover(data: Any, target: str, *, threads: int | None = None, **options: Any) -> "Model":
    """Find an equation for the target column, by GMDH. The options are those of `DiscoverJob`."""
    return cast("Model", _run(DiscoverJob(target=target, **options), data, threads))


def forecast(
    data: Any, target: str, horizon: int, *, threads: int | None = None, **options: Any
) -> "Forecast":
    """Continue the target column for `horizon` steps. The options are those of `ForecastJob`."""
    return cast(
        "Forecast", _run(ForecastJob(target=target, horizon=horizon, **options), data, threads)
    )


def _run(job: Job, data: Any, threads: int | None) -> Result:
    return run_task(prepare(job, as_table(data)), threads)
