"""Runs Operon. It has no build for Python 3.15, so this script has an environment of its own."""

import json
import sys
import time

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

seed, tables = json.load(sys.stdin)
found = []
for inputs, y, wider in tables:
    inputs, y, wider = np.array(inputs).T, np.array(y), np.array(wider).T
    started = time.perf_counter()
    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sqrt,square,exp,log,sin,cos,constant,variable",
        population_size=500,
        max_length=25,
        max_evaluations=200_000,
        optimizer_iterations=3,
        local_search_probability=0.3,
        objectives=["r2", "length"],
        model_selection_criterion="bayesian_information_criterion",
        n_threads=1,
        random_state=seed,
    ).fit(inputs, y)
    predicted = model.predict(wider)
    found.append([time.perf_counter() - started, predicted.tolist()])
json.dump(found, sys.stdout)
