"""Run the benchmarks, or those named, and print each figure beside its target, then the misses."""

import sys
from importlib import import_module

from benchmarks.measure import misses

SUITES = (
    "population",
    "nist",
    "strategies",
    "synthetic",
    "hard",
    "fit_speed",
    "coverage",
    "odes",
    "gmdh_speed",
    "gmdh_accuracy",
    "laws",
    "messy",
    "gmdh_scale",
    "forecast",
    "competitions",
    "cluster",
    "files",
    "history",
    "reports",
    "startup",
    "features",
    "floors",
)

# "faults" is long, so it runs only when named.
for suite in sys.argv[1:] or SUITES:
    if suite not in (*SUITES, "faults"):
        sys.exit(f"There is no benchmark '{suite}'. Choose from: {', '.join(SUITES)}.")
    module = import_module(f"benchmarks.{suite}")
    print(f"\n{suite}: {module.__doc__.splitlines()[0]}", flush=True)
    earlier = len(misses)
    module.run()
    misses[earlier:] = (f"  {suite:<14}{line}" for line in misses[earlier:])

print(f"\n{len(misses)} target(s) missed", *misses, sep="\n")
