"""Runs statsforecast's models. It needs pandas 2, so this script has an environment of its own."""

import json
import sys
import time
import warnings

import numpy as np
from statsforecast.models import AutoETS, Theta

warnings.simplefilter("ignore")
every = json.load(sys.stdin)
found = {}
for model in (Theta, AutoETS):
    started = time.perf_counter()
    forecasts = [
        model(season_length=season).forecast(np.array(past), horizon)["mean"].tolist()
        for past, season, horizon in every
    ]
    found[model.__name__] = {"seconds": time.perf_counter() - started, "forecasts": forecasts}
json.dump(found, sys.stdout)
