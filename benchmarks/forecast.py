"""Mean absolute error of six-step forecasts, as a share of statsmodels'."""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.holtwinters import ExponentialSmoothing

import fitmill
from benchmarks.measure import SHARED, has_shared_data, report

SEASONS = {"sunspots": None, "co2": 12, "elnino": 12}
RELEASED_ERRORS = {"sunspots": 13.9884, "co2": 0.2163, "elnino": 0.5995}  # Of 0.1.0, at 4 origins.


def errors(name, origins):
    series, season = pd.read_csv(SHARED / f"series/{name}.csv")["value"].to_numpy(), SEASONS[name]
    found = []
    for back in range(6, 6 * origins + 1, 6):
        known = series[:-back]
        with warnings.catch_warnings(action="ignore"):
            smoothing = ExponentialSmoothing(
                known,
                trend="add",
                damped_trend=True,
                seasonal=season and "add",
                seasonal_periods=season,
            )
            peers = [model.fit().forecast(6) for model in (AutoReg(known, 13), smoothing)]
        ours = fitmill.forecast({"value": known}, "value", 6, season=season).values
        found.append(np.abs(np.array([ours, *peers]) - series[-back:][:6]).mean(axis=1))
    return np.mean(found, axis=0)


def run():
    if not has_shared_data():
        return
    for origins, target in ((4, 0.9), (24, None)):
        ours, *peers = np.array([errors(name, origins) for name in SEASONS]).T
        for name, error in zip(SEASONS, ours, strict=True) if target else ():
            report(f"{name}, against fitmill 0.1.0", error / RELEASED_ERRORS[name], at_most=1.03)
        for label, peer in zip(("AutoReg", "ExponentialSmoothing"), peers, strict=True):
            note = ", ".join(
                f"{name} {ratio:.2f}" for name, ratio in zip(SEASONS, ours / peer, strict=True)
            )
            report(
                f"last {origins} origins, against {label}",
                gmean(ours / peer),
                at_most=target,
                note=note,
            )
