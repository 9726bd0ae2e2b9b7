"""The built package works away from the checkout."""

import json
import shutil
import site
import subprocess
import sys
import venv

import pytest

from tests.data import ROD, ROD_FORMULA, ROOT
from tests.servers import Worker


def from_wheel(folder):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=ROOT,
        check=True,
    )
    return next(folder.glob("*.whl"))


def from_git(folder):
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    identity = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Copy"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return f"git+file://{folder}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_installed_copy_fits_and_serves(source, tmp_path, redis_server):
    environment = tmp_path / "environment"
    venv.create(environment)
    # Borrow the dependencies. The .pth files among them aren't followed, so the checkout is unseen.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    python, program = environment / "bin/python", environment / "bin/fitmill"
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    subprocess.run(
        [python, "-m", "pip", "install", *options, source(tmp_path / "source")], check=True
    )

    def output(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60)

    assert str(environment) in output(python, "-c", "import fitmill; print(fitmill.__file__)")
    assert "0.010507" in output(program, "fit", ROD, ROD_FORMULA)
    with Worker(command=[program]) as worker:
        worker.ready()
        run = json.loads(output(program, "fit", ROD, ROD_FORMULA, "--queue", "--wait", "--json"))
    assert run["result"]["rss"] == pytest.approx(0.010507)
