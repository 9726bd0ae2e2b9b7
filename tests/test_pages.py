"""The report and the dashboard, in a real browser."""

import shutil
import subprocess
import urllib.error
import urllib.request

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import fitmill
from fitmill import DiscoverJob, FitJob, ForecastJob
from tests.data import DECAY, decay, friedman, seasonal, wells
from tests.servers import FITMILL, Worker

HOSTILE = "<img src=x onerror=alert(1)> $a^$ </svg>"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    assert program, "Chromium is not installed; `make test` installs it."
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


@pytest.fixture
def dashboard(redis_server):
    with subprocess.Popen(
        [*FITMILL, "dashboard", "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as process:
        yield process.stderr.readline().split()[-1]
        process.terminate()


def renamed(data, name):
    return {HOSTILE if key == name else key: each for key, each in data.items()}


@pytest.mark.parametrize(
    ("data", "job", "charts"),
    [
        (
            renamed(decay(), "x"),
            FitJob(formula=f"y = a*exp(-k*`{HOSTILE}`) + c"),
            ["Data, curve", "Residuals", "Convergence"],
        ),
        (
            friedman(99, 5),
            FitJob(formula="y = a*x1 + b*x4", sigma="1"),
            ["Predicted against", "Residuals"],
        ),
        (
            wells([9, 9]).replace({"w0": HOSTILE}),
            FitJob(formula=DECAY, by="well"),
            [HOSTILE, "well w1"],
        ),
        (
            renamed(friedman(300, 5), "x4"),
            DiscoverJob(target="y"),
            ["Predicted against", "Importance", "by layer"],
        ),
        (
            {HOSTILE: seasonal(60), "day": np.arange(60).astype("datetime64[D]")},
            ForecastJob(target=HOSTILE, horizon=9),
            ["Forecast"],
        ),
        (
            {"shop": [HOSTILE, "b"] * 30, "y": seasonal(60)},
            ForecastJob(target="y", horizon=3, by="shop"),
            [HOSTILE, "shop b"],
        ),
    ],
    ids=["fit", "two inputs", "groups", "discover", "forecast", "forecasts"],
)
def test_a_report_works_offline_and_keeps_text_as_text(data, job, charts, page, cli, tmp_path):
    with fitmill.Client() as client:
        run = client.run(data, job, name=HOSTILE, tags={HOSTILE: HOSTILE})
    path = tmp_path / "report.html"
    assert cli("report", run.id, "-o", path).status == 0
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    expect(page.locator("figcaption")).to_contain_text(charts)
    assert (page.locator("svg").count(), page.locator("img").count(), requests) == (
        len(charts),
        0,
        [path.as_uri()],
    )
    page.set_content(run._repr_html_())
    assert (page.locator("table").count() > 0, page.locator("img").count()) == (True, 0)


def test_a_report_on_a_million_rows_is_small():
    with fitmill.Client() as client:
        assert (
            len(
                client.report(client.run(decay(1_000_000, noise=1), FitJob(formula=DECAY))).encode()
            )
            < 2e6
        )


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
    expect(page.locator("tr")).to_contain_text(["run", "curve", HOSTILE])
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
