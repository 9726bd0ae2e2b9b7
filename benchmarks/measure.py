"""Timing, and the printing of figures."""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SHARED = Path(__file__).parent.parent.parent / "shared" / "data"

misses = []  # The lines that `report` printed for figures short of their targets.


def timed(call):
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def seconds(call, repeats=5):
    """The median time of several calls."""
    return statistics.median(timed(call)[0] for _ in range(repeats))


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peer_command(environment, script):
    """Runs a peer that needs other libraries, or another Python, than fitmill does."""
    folder = Path(__file__).parent
    return [folder.parent / environment / "bin/python", folder / script]


def report(name, value, unit="", *, at_least=None, at_most=None, note=""):
    verdict = ""
    if at_least is not None:
        verdict = f"{'ok' if value >= at_least else 'MISSED'} (>= {at_least:g})"
    if at_most is not None:
        verdict = f"{'ok' if value <= at_most else 'MISSED'} (<= {at_most:g})"
    line = f"  {name:<58}{value:>9.4g} {unit:<3} {verdict:<18}{note}".rstrip()
    print(line, flush=True)
    if verdict.startswith("MISSED"):
        misses.append(line)


def has_shared_data():
    if not SHARED.is_dir():
        print("  skipped: ../shared/data is absent")
    return SHARED.is_dir()
