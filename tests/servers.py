"""Real Redis and PostgreSQL servers on free loopback ports, and real worker processes."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import redis

POSTGRES_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/libexec/postgresql*",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql@*/bin",
    "usr/local/opt/postgresql@*/bin",
)
FITMILL = [sys.executable, "-m", "fitmill"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60, ignoring=()):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(*ignoring):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"{condition} did not hold within {seconds} s"
        time.sleep(0.02)


class Redis:
    def __init__(self):
        self.port, self.password = free_port(), secrets.token_hex(8)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        assert program, "Redis is not installed; `make test` installs it."
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(
            [program, *options, "--requirepass", self.password], stdout=subprocess.DEVNULL
        )
        with redis.Redis.from_url(self.url) as client:
            eventually(client.ping, ignoring=[redis.ConnectionError])

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self):
        self.port, self.password = free_port(), secrets.token_hex(8)
        self.folder = Path(tempfile.mkdtemp(prefix="fitmill-postgres-"))
        self.as_owner = {"cwd": self.folder}
        secret = self.folder / "password"
        secret.write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid}
            for path in (self.folder, secret):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = [
            "-U",
            "fitmill",
            "-A",
            "password",
            "--pwfile",
            secret,
            "-E",
            "UTF8",
            "--no-locale",
        ]
        command = [self.program("initdb"), "data", "--no-sync", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self.as_owner)
        self.start()

    @staticmethod
    def program(name):
        found = [path for folder in POSTGRES_FOLDERS for path in Path("/").glob(f"{folder}/{name}")]
        program = max(found) if found else shutil.which(name)
        assert program, "PostgreSQL is not installed; `make test` installs it."
        return program

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "max_connections=200"]
        self.process = subprocess.Popen(
            [self.program("postgres"), "-D", "data", *options],
            stderr=subprocess.DEVNULL,
            **self.as_owner,
        )
        eventually(lambda: self.execute("SELECT 1"), ignoring=[psycopg.OperationalError])

    def url(self, name):
        return f"postgresql://fitmill:{self.password}@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            return connection.execute(statement)

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def crash(self):
        self.process.send_signal(signal.SIGQUIT)  # Ends every backend, with no checkpoint.
        self.process.wait()

    def stop(self):
        self.crash()
        shutil.rmtree(self.folder)


class Worker:
    def __init__(self, concurrency=1, command=FITMILL, environment=None):
        self.log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115 - lives with the worker
        folder = os.environ.get("WORKERS_CACHE")  # The browser needs the usual one.
        cache = {"XDG_CACHE_HOME": folder} if folder else {}
        self.process = subprocess.Popen(
            [*command, "worker", "--concurrency", str(concurrency)],
            stdout=self.log,
            stderr=subprocess.STDOUT,
            env=os.environ | cache | (environment or {}),
            cwd=tempfile.gettempdir(),
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        if "PYTEST_CURRENT_TEST" in os.environ:  # Shown if the test fails.
            print(self.output)
        self.log.close()

    @property
    def output(self):
        return Path(self.log.name).read_text()

    def ready(self):
        eventually(lambda: "Ready" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        return self

    def kill(self):
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
