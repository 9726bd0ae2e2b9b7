"""Held-out R² with defaults: the median over five splits, beside gradient boosting."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

import fitmill
from benchmarks.measure import SHARED, has_shared_data, report

# The gmdh package with the best of eight settings, chosen on an inner split. R² doesn't depend on
# the machine, so these are recorded rather than measured again.
TUNED_PEER = {
    "abalone": 0.561,
    "airfoil": 0.696,
    "ccpp": 0.940,
    "concrete": 0.792,
    "energy": 0.994,
    "wine_red": 0.352,
    "yacht": 0.997,
}


def scores(name, method):
    frame = pd.read_csv(SHARED / f"regression/{name}.csv")
    *inputs, target = frame.columns
    for seed in range(5):
        known, new = train_test_split(frame, test_size=0.25, random_state=seed)
        if method == "boosting":
            model = HistGradientBoostingRegressor(random_state=0).fit(known[inputs], known[target])
        elif method == "short":
            model = fitmill.discover(known, target)
            model = model.pick(model.best_short)
        else:
            model = fitmill.discover(known, target, method=method)
        yield r2_score(new[target], model.predict(new[inputs]))


def run():
    if not has_shared_data():
        return
    methods = ("boosting", "auto", "short", "mia", "ria", "combi", "multi")
    table = {
        method: np.array([list(scores(name, method)) for name in TUNED_PEER]) for method in methods
    }
    medians = {method: np.median(each, axis=1) for method, each in table.items()}
    for index, (name, peer) in enumerate(TUNED_PEER.items()):
        note = f"boosting {medians['boosting'][index]:.3f}, tuned gmdh {peer:.3f}"
        report(f"auto on {name}", medians["auto"][index], at_least=peer - 0.01, note=note)
    for method in methods:
        target = {"auto": 0.82, "short": 0.785}.get(method)
        each = " ".join(f"{own:.3f}" for own in medians[method])
        report(f"mean, {method}", medians[method].mean(), at_least=target, note=each)
    report(
        "worst split of any method of ours",
        min(table[each].min() for each in methods[1:]),
        at_least=0,
    )
