import json
import shutil
from contextlib import ExitStack, closing
from dataclasses import dataclass

import pytest
from hypothesis import settings

import fitmill
from fitmill.cli.app import run
from fitmill.store.database import Database
from fitmill.store.liveness import live_workers
from tests.browsing import QUIET
from tests.models import register
from tests.servers import Postgres, Redis, Worker, eventually, free_port

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_settings(monkeypatch, tmp_path):
    """No test may touch the developer's own database or Redis."""
    monkeypatch.setenv("FITMILL_DATABASE_URL", f"sqlite:///{tmp_path}/runs.db")
    monkeypatch.setenv("FITMILL_BROKER_URL", f"redis://127.0.0.1:{free_port()}/0")
    monkeypatch.setenv("WORKERS_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FITMILL_LEASE_SECONDS", raising=False)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.stop()


@pytest.fixture
def redis_server(monkeypatch):
    server = Redis()
    monkeypatch.setenv("FITMILL_BROKER_URL", server.url)
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, monkeypatch, tmp_path):
    url = f"sqlite:///{tmp_path}/runs.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("FITMILL_DATABASE_URL", url)
    return url


@pytest.fixture
def database(database_url):
    with closing(Database.opened(database_url)) as opened:
        opened.set_up()
        yield opened


@pytest.fixture
def client(database_url, request):
    if "redis_server" in request.fixturenames:
        request.getfixturevalue("redis_server")  # A client reads the settings when it is made.
    with fitmill.Client() as opened:
        yield opened


@pytest.fixture
def start_workers(redis_server, database):
    with ExitStack() as stack:

        def start(count, concurrency=1):
            workers = [stack.enter_context(Worker(concurrency)) for _ in range(count)]
            for worker in workers:
                worker.ready()
            eventually(lambda: len(live_workers(database)) >= count * concurrency)
            return workers

        yield start


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        capsys.readouterr()
        return Outcome(run([str(each) for each in arguments]), *capsys.readouterr())

    return call


@pytest.fixture
def registered_models(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", register(tmp_path / "models"))
    monkeypatch.syspath_prepend(tmp_path / "models")


@pytest.fixture(params=["plain", "bulk"])
def saved(request, tmp_path, monkeypatch):
    """Save content as a file, to be read as small files are, or as large ones."""
    if request.param == "bulk":
        monkeypatch.setattr("fitmill.tables.frames.BULK_BYTES", 0)

    def save(content):
        path = tmp_path / "data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    assert program, "Chromium is not installed; `make test` installs it."
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    yield page
    page.close()
    assert problems == []
