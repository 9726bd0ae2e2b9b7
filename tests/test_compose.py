"""docker-compose.yml's own commands and environment, run as plain processes."""

import re
import subprocess
import sys
from contextlib import ExitStack

import yaml

import fitmill
from tests.data import DECAY, ROOT, decay
from tests.servers import FITMILL, eventually, free_port

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_nothing_is_open_beyond_loopback_and_no_password_is_built_in():
    assert all(
        port.startswith("127.0.0.1:")
        for each in SERVICES.values()
        for port in each.get("ports", ())
    )
    assert set(re.findall(r"\$\{\w*PASSWORD(..)", str(SERVICES))) == {":?"}
    assert all("healthcheck" in each for name, each in SERVICES.items() if name != "migrate")
    assert "\nUSER fitmill\n" in (ROOT / "workers/Dockerfile").read_text()


def test_the_services_work_together(postgres, redis_server, monkeypatch):
    postgres.execute("CREATE DATABASE fitmill")
    port = free_port()
    local = {
        r"\$\{POSTGRES_PASSWORD.*?\}": postgres.password,
        r"\$\{REDIS_PASSWORD.*?\}": redis_server.password,
        "postgres:5432": f"127.0.0.1:{postgres.port}",
        "redis:6379": f"127.0.0.1:{redis_server.port}",
        "8050": str(port),
        r"0\.0\.0\.0": "127.0.0.1",
    }

    def here(text):
        for pattern, value in local.items():
            text = re.sub(pattern, value, text)
        return text

    def command(words):
        return [*{"fitmill": FITMILL, "python": [sys.executable]}[words[0]], *map(here, words[1:])]

    def is_healthy(name):
        return (
            subprocess.run(
                command(SERVICES[name]["healthcheck"]["test"][1:]), capture_output=True
            ).returncode
            == 0
        )

    for name, value in SERVICES["worker"]["environment"].items():
        monkeypatch.setenv(name, here(value))
    subprocess.run(command(SERVICES["migrate"]["command"]), check=True)
    assert not is_healthy("worker")
    with ExitStack() as stack, fitmill.Client() as client:
        for words in (
            SERVICES["worker"]["command"],
            [*SERVICES["dashboard"]["command"], "--port", "8050"],
        ):
            process = stack.enter_context(subprocess.Popen(command(words)))
            stack.callback(process.terminate)
        eventually(lambda: is_healthy("worker") and is_healthy("dashboard"))
        assert (
            client.wait(client.submit(decay(), fitmill.FitJob(formula=DECAY)), timeout=60).status
            == "succeeded"
        )
