"""The whole `discover` call against the `gmdh` package, per candidate and searched row."""

import json
import re
import subprocess
import sys
import tempfile

import numpy as np
from sklearn.datasets import make_friedman1

import fitmill
from benchmarks.measure import peer_command, report, seconds

PEER = peer_command(".venv-gmdh", "gmdh_peer.py")


def friedman(rows, inputs):
    return make_friedman1(rows, inputs, noise=1, random_state=0)


def dense_linear(rows, inputs):
    rng = np.random.default_rng(0)
    x = rng.random((rows, inputs))
    return x, x @ rng.uniform(1, 2, inputs) + rng.normal(0, 0.1, rows)


def as_columns(x, y):
    return {f"x{index + 1}": column for index, column in enumerate(x.T)} | {"y": y}


def peer_seconds_a_candidate(x, y, method, settings):
    with tempfile.NamedTemporaryFile(suffix=".npy") as table:
        np.save(table.name, np.column_stack([x, y]))
        repeats = 9 if x.size < 100_000 else 1
        command = [*PEER, table.name, method.title(), json.dumps(settings), str(repeats)]
        printed = subprocess.check_output(command, text=True)
    levels = dict(re.findall(r"LEVEL (\d+) .*?\((\d+) combinations\)", printed))
    return float(printed.rpartition("seconds=")[2]) / sum(map(int, levels.values()))


def compare(method, data, settings, target, threads_target=None):
    columns = as_columns(*data)

    def discover(threads=1):
        return fitmill.discover(columns, target="y", method=method, keep=16, threads=threads)

    model, ours = discover(), seconds(discover, 7)
    searched = model.split.searched_rows / len(data[1])  # The peer searches every row.
    peer = peer_seconds_a_candidate(*data, method, settings)
    name = "{} on {:,} x {}".format(method, *data[0].shape)
    note = f"{ours * 1e3:.1f} ms for {model.candidates:,} candidates"
    report(name, peer * searched / (ours / model.candidates), "x", at_least=target, note=note)
    if threads_target:
        report(
            "  two threads against one",
            ours / seconds(lambda: discover(2), 7),
            "x",
            at_least=threads_target,
        )


def run():
    if not PEER[0].exists():
        sys.exit("The peer's environment is missing; `make bench` builds it.")
    compare("mia", friedman(1_000, 10), {"k_best": 16}, 2)
    compare("mia", tall := friedman(100_000, 50), {"k_best": 16}, 20, 1.6)
    compare("mia", friedman(100_000, 200), {"k_best": 16, "limit": 1e300}, 40, 1.6)
    limit = 1e-3 * tall[1].var() * len(tall[1]) / 2
    compare("ria", tall, {"k_best": 16, "limit": limit}, 10, 1.6)
    compare("combi", dense_linear(10_000, 16), {}, 50)
    compare("multi", dense_linear(10_000, 20), {"k_best": 16}, 10)
