"""Turn tables into equations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fitmill.api import discover as discover
    from fitmill.api import fit as fit
    from fitmill.api import fit_each as fit_each
    from fitmill.api import forecast as forecast
    from fitmill.client import Client as Client
    from fitmill.errors import FitmillError as FitmillError
    from fitmill.errors import InputError as InputError
    from fitmill.errors import RunError as RunError
    from fitmill.jobs.discover import DiscoverJob as DiscoverJob
    from fitmill.jobs.fit import FitJob as FitJob
    from fitmill.jobs.forecast import ForecastJob as ForecastJob
    from fitmill.kinds.discovery.result import Model as Model
    from fitmill.kinds.fitting.comparison import compare as compare
    from fitmill.kinds.fitting.group_result import GroupFits as GroupFits
    from fitmill.kinds.fitting.result import Fit as Fit
    from fitmill.kinds.forecasting.result import Forecast as Forecast
    from fitmill.kinds.forecasting.result import GroupForecasts as GroupForecasts
    from fitmill.kinds.model_file import load as load
    from fitmill.tables.sources import read as read

__version__ = "0.2.0"

# Imported on first use, which keeps NumPy and SQLAlchemy out of `fitmill --help`.
_HOMES = {
    "Client": "client",
    "DiscoverJob": "jobs.discover",
    "Fit": "kinds.fitting.result",
    "FitJob": "jobs.fit",
    "FitmillError": "errors",
    "Forecast": "kinds.forecasting.result",
    "ForecastJob": "jobs.forecast",
    "GroupFits": "kinds.fitting.group_result",
    "GroupForecasts": "kinds.forecasting.result",
    "InputError": "errors",
    "Model": "kinds.discovery.result",
    "RunError": "errors",
    "compare": "kinds.fitting.comparison",
    "discover": "api",
    "fit": "api",
    "fit_each": "api",
    "forecast": "api",
    "load": "kinds.model_file",
    "read": "tables.sources",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fitmill' has no attribute '{name}'")
    return getattr(import_module(f"fitmill.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
