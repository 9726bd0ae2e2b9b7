"""Turn tables into equations."""

# Lazy, which keeps NumPy and SQLAlchemy out of `fitmill --help`.
lazy from fitmill.api import discover, fit, fit_each, forecast
lazy from fitmill.client import Client
lazy from fitmill.errors import FitmillError, InputError, RunError
lazy from fitmill.jobs.discover import DiscoverJob
lazy from fitmill.jobs.fit import FitJob
lazy from fitmill.jobs.forecast import ForecastJob
lazy from fitmill.kinds.discovery.result import Model
lazy from fitmill.kinds.fitting.comparison import compare
lazy from fitmill.kinds.fitting.group_result import GroupFits
lazy from fitmill.kinds.fitting.result import Fit
lazy from fitmill.kinds.forecasting.result import Forecast, GroupForecasts
lazy from fitmill.kinds.model_file import load
lazy from fitmill.tables.sources import read

__version__ = "0.2.0"
__all__ = [
    "Client",
    "DiscoverJob",
    "Fit",
    "FitJob",
    "FitmillError",
    "Forecast",
    "ForecastJob",
    "GroupFits",
    "GroupForecasts",
    "InputError",
    "Model",
    "RunError",
    "compare",
    "discover",
    "fit",
    "fit_each",
    "forecast",
    "load",
    "read",
]
