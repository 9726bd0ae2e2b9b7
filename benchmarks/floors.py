"""The tests, with the oldest release of each dependency that pyproject.toml allows."""

import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from benchmarks.measure import report

ROOT = Path(__file__).parent.parent
TOOLS = ["hypothesis", "openpyxl", "pandas", "pyarrow", "pytest", "pytest-xdist", "statsmodels"]
# Between them, they use every dependency.
TESTS = "cases cli control equations forecast frames kinds operating reading store turns workers"


def floors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    every = [*project["dependencies"], *extras["ode"], *extras["sklearn"]]
    return [re.sub(r">=([\d.]+)$", r"==\1.*" if "." in own else r"==\1.0.*", own) for own in every]


def run():
    with tempfile.TemporaryDirectory() as folder:
        python = Path(folder, "bin/python")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", "--only-binary", ":all:"]
        subprocess.run([*install, *floors(), *TOOLS, ROOT], check=True)
        tests = [f"tests/test_{name}.py" for name in TESTS.split()]
        status = subprocess.run([python, "-m", "pytest", "-q", "-n3", *tests], cwd=ROOT).returncode
    report("the tests' exit status", status, at_most=0)
