"""The dashboard, in a real browser."""

import re
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import fitmill
from fitmill import FitJob
from tests.browsing import HOSTILE, assert_fits_a_phone
from tests.data import DECAY, ROD, ROD_FORMULA, decay
from tests.servers import FITMILL, Worker

LINE = FitJob(formula="y = a + b*x")
ENDLESS = FitJob(formula=DECAY, method="es", generations=10**6, initial_step=1e3)
SOON = 15_000  # Milliseconds.


@contextmanager
def served():
    with subprocess.Popen(
        [*FITMILL, "dashboard", "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()


@pytest.fixture
def dashboard(redis_server):
    with served() as address:
        yield address


def names(page):
    return [name.strip() for name in page.locator("td.name").all_text_contents()]


def find(page, **fields):
    for name, text in fields.items():
        page.locator(f"#filters [name={name}]").fill(text)
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()
    return names(page)


def test_the_list_is_live_and_keeps_what_was_typed_ticked_and_selected(dashboard, page, tmp_path):
    page.goto(dashboard)
    expect(page.locator("main")).to_contain_text(f"no runs yet in sqlite:///{tmp_path}/runs.db")
    expect(page.locator("pre")).to_contain_text("fitmill fit")
    with fitmill.Client() as client:
        client.run(decay(), LINE, name="first")
        queued = client.submit(decay(), LINE, name="second")
        expect(page.locator("td.name")).to_have_text(["second", "first"], timeout=SOON)
        page.get_by_role("checkbox").last.check()
        page.get_by_label("search").fill("half typ")
        page.evaluate("getSelection().selectAllChildren(document.querySelectorAll('td.name')[1])")
        client.cancel(queued)
        client.run(decay(), LINE, name="third")
    expect(page.locator("td.name")).to_have_text(["third", "second", "first"], timeout=SOON)
    expect(page.locator(".status")).to_have_text(["succeeded", "cancelled", "succeeded"])
    assert [box.is_checked() for box in page.get_by_role("checkbox").all()] == [False, False, True]
    assert page.evaluate("getSelection().toString()").strip() == "first"
    expect(page.get_by_label("search")).to_have_value("half typ")


def test_searches_mistakes_and_the_way_back(dashboard, page):
    with fitmill.Client() as client:
        client.run(
            ROD, FitJob(formula=ROD_FORMULA), name="hot rod", tags={"lab": "A", "rig": "no 2"}
        )
        client.run(decay(), LINE, name="other", tags={"lab": "A"})
        client.run(decay(), LINE, name="W" * 250)
    page.goto(dashboard)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expect(page.locator("#runs tr").last).to_contain_text("copper_rod.csv")
    expect(page.locator("#runs tr").last).to_contain_text(
        re.compile(r"RSS 0\.010507.*\d:\d\d \S+", re.S)
    )
    assert_fits_a_phone(page)
    for field, text in [
        ("dataset", "copper_rod"),
        ("name", "Rod"),
        ("tag", "lab=A rig=no 2"),
        ("tag", "rig, lab=A"),
        ("search", "COPPER lab=a"),
    ]:
        page.goto(dashboard)
        assert find(page, **{field: text}) == ["hot rod"], text
    assert find(page, search="nowhere") == []
    expect(page.locator("main")).to_contain_text("None of the 3 run(s) matches")
    page.go_back()
    expect(page.get_by_label("search")).to_have_value("COPPER lab=a")
    assert names(page) == ["hot rod"]
    find(page, since="2026-13-01")
    expect(page.get_by_label("since")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("search")).to_have_value("COPPER lab=a")
    assert "--" not in page.locator("main .warning").inner_text()
    for query, status in (("page=1.0", 200), ("page=x", 400), ("page=0", 400), ("sort=x", 400)):
        assert page.goto(f"{dashboard}?{query}").status == status
    for path in ("runs/absent", "absent"):
        assert page.goto(dashboard + path).status == 404
        page.get_by_role("link", name="Back to the runs").click()
        expect(page.locator("td.name")).to_have_count(3)


def test_pages_have_a_total_and_runs_compare_across_them(dashboard, page):
    with fitmill.Client() as client:
        first = client.run(decay(), LINE)
        for _ in range(50):
            client.submit(decay(), LINE)
        last = client.run(decay(), FitJob(formula=DECAY))
    page.goto(f"{dashboard}?page=9")
    expect(page.locator("#pages")).to_contain_text("52 run(s), page 2 of 2")
    expect(page.get_by_role("link", name="Next page")).to_have_count(0)
    page.get_by_label(f"Compare run {first.id}").check()
    page.get_by_role("link", name="Previous page").click()
    page.get_by_label(f"Compare run {last.id}").check()
    page.get_by_role("button", name="Compare the 2").click()
    expect(page.locator("table").last).to_contain_text(re.compile(f"{last.id}.*{first.id}", re.S))
    assert_fits_a_phone(page)


def test_a_run_waits_when_its_worker_dies_and_comes_alive_when_resumed(
    page, redis_server, monkeypatch
):
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "2")
    with served() as dashboard, fitmill.Client() as client:
        run = client.submit(decay(200_000), ENDLESS)
        with Worker() as worker:
            page.goto(f"{dashboard}workers")
            page.get_by_role("link", name=run.id).click(timeout=60_000)
            expect(page.locator("h1")).to_contain_text("running")
            worker.kill()
        expect(page.locator("h1")).to_contain_text("waiting", timeout=SOON)
        expect(page.locator("main")).to_contain_text("No live worker")
        client.cancel(run)
        expect(page.locator("h1")).to_contain_text("cancelled", timeout=SOON)
        client.resume(run, queue=True)
        expect(page.locator("h1")).to_contain_text("queued", timeout=SOON)
        page.goto(dashboard)
        expect(page.locator("#runs")).to_contain_text("No live worker")


def test_a_page_says_when_its_database_or_server_is_gone(page, postgres, monkeypatch):
    url = postgres.new_database()
    monkeypatch.setenv("FITMILL_DATABASE_URL", url)
    with fitmill.Client() as client:
        client.run(decay(), LINE, name="kept")
    name = url.rpartition("/")[2]
    alert = page.locator("#unreachable")
    with served() as dashboard:
        page.goto(dashboard)
        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        postgres.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        expect(alert).to_contain_text(
            re.compile(r"database.*last updated at .*\d:\d\d", re.S), timeout=SOON
        )
        assert (names(page), postgres.password in page.content()) == (["kept"], False)
        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        expect(alert).to_be_hidden(timeout=SOON)
    expect(alert).to_contain_text("The server can't be reached", timeout=SOON)


def test_the_dashboard(dashboard, page):
    with fitmill.Client() as client:
        client.run(decay(), FitJob(formula="y = a + b*x"), name=HOSTILE, tags={"lab": "A"})
        client.run(decay(), FitJob(formula=DECAY), name="curve", tags={"lab": "A"})
        client.submit(
            decay(100_000), FitJob(formula=DECAY, method="es", generations=150), name="slow"
        )
    page.goto(dashboard)
    expect(page.locator("tr")).to_have_count(4)
    page.get_by_label("tag").fill("lab=A")
    page.get_by_label("sort").select_option("score")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tr")).to_contain_text(["run", "RSS of y, 40 rows", "curve", HOSTILE])
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("main")).to_contain_text("AICc")
    page.goto(f"{dashboard}runs/slow")
    expect(page.locator("h1")).to_contain_text("queued")
    with Worker():
        expect(page.locator("main")).to_contain_text("Best so far", timeout=30_000)
        expect(page.locator("figcaption").first).to_contain_text("Data, curve", timeout=90_000)
        page.get_by_role("link", name="Workers").click()
        expect(page.locator("main")).to_contain_text("1 live process")
    assert page.goto(f"{dashboard}?since=<b>").status == 400
    expect(page.locator("main")).to_contain_text("not '<b>'")


def test_the_dashboard_only_reads_and_only_under_its_own_name(dashboard):
    assert dashboard.startswith("http://127.0.0.1:")
    for options, status in (
        ({"method": "POST"}, 405),
        ({"headers": {"Host": "elsewhere.example"}}, 400),
    ):
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(urllib.request.Request(dashboard, **options))
        assert refusal.value.code == status
    with (
        fitmill.Client(read_only=True) as client,
        pytest.raises(fitmill.InputError, match="read-only"),
    ):
        client.run(decay(), FitJob(formula=DECAY))
