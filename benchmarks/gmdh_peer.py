"""Times the `gmdh` package. It needs NumPy 1, so this script runs in an environment of its own."""

import json
import statistics
import sys
import time

import gmdh
import numpy as np

path, method, settings, repeats = (
    sys.argv[1],
    sys.argv[2],
    json.loads(sys.argv[3]),
    int(sys.argv[4]),
)
table = np.load(path)
x, y = np.ascontiguousarray(table[:, :-1]), table[:, -1].copy()
times = []
for _ in range(repeats):
    model, started = getattr(gmdh, method)(), time.perf_counter()
    model.fit(x, y, test_size=0.5, **settings)
    times.append(time.perf_counter() - started)
getattr(gmdh, method)().fit(x, y, test_size=0.5, verbose=1, **settings)  # Prints the candidates.
print(f"\nseconds={statistics.median(times)}")
