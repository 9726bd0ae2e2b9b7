"""The offline report, in a real browser."""

import io
import re
import unicodedata
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

import fitmill
from fitmill import DiscoverJob, FitJob, ForecastJob
from fitmill.curvefit.inference.outliers import find_outliers
from fitmill.report.scales import Scale
from tests.browsing import HOSTILE, assert_fits_a_phone
from tests.data import DECAY, decay, friedman, seasonal, uniform_inputs, wells
from tests.models import register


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
            ["against predicted", "against x1", "against x4"],
        ),
        (
            wells([9, 9]).replace({"w0": HOSTILE}),
            FitJob(formula=DECAY, by="well"),
            [HOSTILE, "well w1"],
        ),
        (
            renamed(friedman(300, 5), "x4"),
            DiscoverJob(target="y"),
            ["against predicted", "Importance", f"Effect of {HOSTILE}", "by layer"],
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
    assert page.locator("figure > svg").count() == page.locator("figure").count()
    assert page.locator("img").count() == 0
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]
    assert_fits_a_phone(page)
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


@pytest.fixture
def show(page, tmp_path):
    """Run a job, and open its report as another process would make it."""

    def run_and_open(data, job):
        with fitmill.Client() as client:
            run = client.run(data, job)
            (path := tmp_path / f"{run.id}.html").write_text(client.report(run.id), "utf-8")
        page.goto(path.as_uri())
        return run.result

    return run_and_open


def chart(page, title):
    return page.locator("figure", has=page.locator("figcaption", has_text=title)).first


def marks(figure, kind):
    return figure.locator(f"#{kind} use").count()


def ticks(figure, axis):
    texts = figure.locator(f"g[id^={axis}tick] text").all_text_contents()
    return [float(text.replace("−", "-")) for text in texts if text]


def labels(page):
    return page.locator("#group-table td:first-child").all_text_contents()


WELLS = [f"{row}{column}" for row in "ABCDEFGH" for column in range(1, 13)]
DOSES = np.array([0, 0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100, 1000])
HILL = "y = bottom + (top - bottom)/(1 + dose/ec50); ec90 = 9*ec50; span = top - bottom"


def plate():
    """H12 has too few readings, and C5 a wild one. The EC50 rises from well to well."""
    wiggle = np.array([1, -1, 0.5, -0.5, 1, -1, 0.7, -0.7, -1, 1, 0])
    curves = {
        well: 5 + 95 / (1 + DOSES / (0.1 + number / 100)) + wiggle
        for number, well in enumerate(WELLS)
    }
    curves["H12"][2:] = np.nan
    curves["C5"][9] = 60
    data = {"well": np.repeat(WELLS, len(DOSES)), "dose": np.tile(DOSES, len(WELLS))}
    return data | {"y": np.concatenate(list(curves.values()))}


def test_every_well_of_a_plate_can_be_seen_sorted_and_found(show, page):
    show(plate(), FitJob(formula=HILL, by="well"))
    order = ["H12", "C5", *(well for well in WELLS if well not in ("H12", "C5"))]
    cards = page.locator("#cards figure")
    expect(cards.locator("figcaption")).to_have_text([f"well {well}" for well in order])
    assert labels(page) == order
    assert (cards.locator(".curve[d^=M]").count(), cards.locator(".residuals").count()) == (95, 95)
    assert cards.nth(0).locator("circle.left-out").count() == 2
    assert cards.nth(1).locator(".outlier").count() == 2  # Beside the curve, and as a residual.
    assert cards.nth(2).locator(".residuals circle").count() == len(DOSES)
    assert (page.locator(".plate button").count(), page.locator(".plate .doubtful").count()) == (
        96,
        2,
    )
    page.get_by_role("button", name="well", exact=True).click()
    assert labels(page) == WELLS
    for _ in range(2):
        page.get_by_role("button", name="ec50", exact=True).click()
    assert labels(page)[:2] + labels(page)[-2:] == ["H11", "H10", "A1", "H12"]
    expect(cards.first).to_contain_text("well H11")
    page.get_by_label("find").fill("outlier")
    assert (labels(page), cards.count()) == (["C5"], 1)
    page.locator(".plate button").nth(13).click()
    expect(page.locator(".chosen figcaption")).to_have_text("well B2")
    expect(page.locator(".chosen")).to_be_in_viewport()
    assert_fits_a_phone(page)


@pytest.mark.parametrize("derived", [0, 8])
def test_a_printed_plate_has_every_row_column_and_caption(derived, show, page):
    formula = HILL + "".join(f"; ec{10 + n} = ec50*{10 + n}/{90 - n}" for n in range(derived))
    show(plate(), FitJob(formula=formula, by="well"))
    expect(page.locator("#cards figure")).to_have_count(96)
    rows = page.eval_on_selector_all(
        "#group-table tr", "rows => rows.map((row) => row.textContent)"
    )
    sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages]
    printed = "".join(unicodedata.normalize("NFKC", "".join(sheets)).split())
    wanted = ("".join(unicodedata.normalize("NFKC", row).split()) for row in rows)
    assert (len(rows), [row for row in wanted if row not in printed]) == (97, [])
    captions = [re.findall(r"well ([A-H]\d+)", sheet) for sheet in sheets]
    assert sorted(well for own in captions for well in own) == sorted(WELLS)
    # A card's last text is the tick at 100 on its dose axis, and it is on its caption's sheet.
    for sheet, own in zip(sheets, captions, strict=True):
        assert len(re.findall(r"0 0\.1 100", sheet)) == len(own)


def test_thousands_of_groups_keep_their_numbers_in_a_small_file(show, page):
    count = 3000
    x = np.tile(np.linspace(0, 1, 50), count)
    slopes = np.repeat(np.arange(count) + 1, 50)
    data = {
        "g": [f"w{slope}" for slope in slopes],
        "x": x,
        "y": slopes * x + 1e-3 * np.sin(1e3 * x),
    }
    show(data, FitJob(formula="y = a*x + b", by="g"))
    assert Path(page.url.removeprefix("file://")).stat().st_size < 500 * count
    assert labels(page) == [f"w{number + 1}" for number in range(count)]
    expect(page.locator("#group-table tbody tr").last).to_contain_text("3000 ±")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#paging")).to_contain_text("Groups 385 to 768 of 3,000")
    page.get_by_label("find").fill("w2999")
    assert page.locator("#cards .residuals circle").count() == 50


def test_rows_that_were_not_fitted_look_so_and_residuals_are_in_sigmas(show, page):
    data = decay(noise=0.01) | {"sd": np.full(40, 0.01), "w": np.ones(40)}
    data["sd"][[5, 30]] = np.nan
    data["w"][[1, 2, 3]] = 0
    show(data, FitJob(formula=DECAY, weights="w"))
    assert (marks(chart(page, "Data"), "fitted"), marks(chart(page, "Data"), "left_out")) == (37, 3)
    show(data, FitJob(formula=DECAY, sigma="sd", where="x < 9.9"))
    curve, residuals = chart(page, "Data"), chart(page, "Residuals")
    assert (marks(curve, "fitted"), marks(curve, "left_out"), marks(residuals, "fitted")) == (
        37,
        2,
        37,
    )
    assert curve.locator("#error_bars path[d]").count() == 37
    expect(residuals).to_contain_text("/σ")
    assert 1 <= max(ticks(residuals, "y")) <= 4
    expect(page.locator("main")).to_contain_text("1 row(s) that --where left out")


@pytest.mark.parametrize("loss", ["linear", "cauchy"])
def test_a_wild_reading_is_marked_and_flattens_nothing(loss, show, page):
    data = decay()
    data["y"][25] = 60
    show(data, FitJob(formula=DECAY, loss=loss))
    curve = chart(page, "Data")
    expect(curve).to_contain_text("1 outlier")
    assert (marks(curve, "beyond"), max(ticks(curve, "y")) <= 7) == (1, True)
    assert "60" in curve.locator("text").all_text_contents()
    assert max(ticks(chart(page, "Residuals"), "y")) < 5
    measure = chart(page, "Convergence").locator("text").all_text_contents()
    assert ("RSS" in measure) == (loss == "linear")


def test_outliers_are_seldom_marked_by_chance_and_found_when_several():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(2000), 40)
    residuals = rng.normal(size=len(groups))
    none = np.zeros(len(groups))
    assert len(set(groups[find_outliers(residuals, none, groups, none)])) < 40
    residuals[::8] += 30
    assert (find_outliers(residuals, none, groups, none)[::8]).all()


def test_a_python_function_is_drawn_without_being_called_again(show, page):
    def only_here(x, a, k, c):
        return a * np.exp(-k * x) + c

    show(decay(), FitJob(formula=only_here))
    assert (marks(chart(page, "Data"), "fitted"), marks(chart(page, "Residuals"), "fitted")) == (
        40,
        40,
    )
    assert chart(page, "Data").locator("#curve path").get_attribute("d").count("L") > 10
    show(wells([9, 9]), FitJob(formula=only_here, by="well", target="y"))
    expect(page.locator("#cards .curve[d^=M]")).to_have_count(2)


def test_a_model_that_is_not_installed_here_still_has_its_data_drawn(page, tmp_path, monkeypatch):
    with fitmill.Client() as client:
        with monkeypatch.context() as installed:
            register(tmp_path / "models")
            installed.syspath_prepend(tmp_path / "models")
            run = client.run(decay(), FitJob(model="falling"))
        page.set_content(client.report(run))
    expect(page.locator("main")).to_contain_text("Only the data can be drawn")
    assert marks(chart(page, "Data"), "fitted") == 40


def test_a_wrong_shape_shows_against_its_input(show, page):
    show(friedman(400, 5), FitJob(formula="y = a*sin(pi*x1*x2) + b*x3 + c*x4 + d*x5 + e"))

    def bend(name):
        return chart(page, f"against {name}").locator("#running_mean").bounding_box()["height"]

    assert bend("x3") > 2 * bend("x4")


def test_a_discovered_model_shows_its_effects_held_out_rows_and_idle_inputs(show, page):
    long = (
        "the temperature of the bath that was logged by probe {} during the second half of the run"
    )
    data = uniform_inputs(200, 3)
    data |= {long.format(name): data.pop(old) for name, old in (("A", "x1"), ("B", "x2"))}
    data["metal"] = np.tile(["tin", "zinc"], 100)
    data["y"] = (
        10 * data[long.format("A")] + 5 * data[long.format("B")] + 3 * (data["metal"] == "tin")
    )
    data["y"] += np.random.default_rng(1).normal(0, 0.05, 200)
    data["y"][7] = 1e4
    model = show(data, DiscoverJob(target="y"))
    overall = chart(page, "against predicted")
    assert marks(overall, "held_out") == model.split.held_out_rows
    expect(overall).to_contain_text("1 left out")
    assert max(ticks(overall, "y")) < 30
    expect(page.locator("tr", has_text="tried, not used")).to_contain_text("x3")
    expect(chart(page, "against x3")).to_contain_text("isn't used")
    expect(chart(page, "Effect of metal")).to_contain_text("zinc")
    assert 8 <= np.ptp(ticks(chart(page, f"Effect of {long.format('A')}"), "y")) <= 12
    bars = " ".join(chart(page, "Importance").locator("text").all_text_contents())
    assert (long.format("A") in bars, long.format("B") in bars) == (True, True)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy the equation").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == model.equation
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the equation").click()
    assert download.value.path().read_text("utf-8") == model.equation


def test_the_rows_marked_as_held_out_are_those_that_were():
    data = friedman(100, 5) | {"t": np.arange(100.0)[::-1]}
    data["y"][50] = np.nan
    with fitmill.Client() as client:
        run = client.run(data, DiscoverJob(target="y", time="t", where="t < 90", method="multi"))
    held_out = run.result.split.held_out_rows
    assert run.trace.roles == "1" * held_out + "0" * (40 - held_out) + "3" + "0" * 49


@pytest.mark.parametrize(("months", "horizon"), [(14, 1), (26, 6), (48, 12), (200, 24)])
def test_dates_do_not_overprint_and_every_forecast_has_a_band(months, horizon, show, page):
    dates = (np.datetime64("2021-01") + np.arange(months)).astype("datetime64[D]")
    show({"month": dates, "y": seasonal(months)}, ForecastJob(target="y", horizon=horizon))
    boxes = [text.bounding_box() for text in page.locator("g[id^=xtick] text").all()]
    assert len(boxes) >= 3
    assert all(a["x"] + a["width"] < b["x"] for a, b in pairwise(boxes))
    band = page.locator("#band").bounding_box()
    assert min(band["width"], band["height"]) > 3


def test_doses_over_decades_get_a_log_axis_that_shows_zero(show, page):
    doses = np.array([0, 1e-3, 1e-2, 0.1, 1, 10, 100, *[1000] * 9])
    show(
        {"dose": doses, "y": 100 / (1 + doses) + np.sin(np.arange(16))},
        FitJob(formula="y = a/(1 + dose/e)"),
    )
    zero, least, *_ = ticks(chart(page, "Data"), "x")
    assert (zero, least <= 0.01) == (0, True)
    assert Scale.of(np.linspace(0, 1000, 5000)).threshold is None


def test_the_users_matplotlib_settings_change_nothing():
    import matplotlib

    settings = {
        "text.usetex": True,
        "font.size": 30,
        "axes.facecolor": "black",
        "timezone": "Asia/Tokyo",
    }
    hours = np.datetime64("2025-01-01T00") + np.arange(48)
    with fitmill.Client() as client:
        run = client.run(
            {"t": hours.astype("datetime64[s]"), "y": seasonal(48)},
            ForecastJob(target="y", horizon=3),
        )
        plain = client.report(run)
        with matplotlib.rc_context(settings):
            assert client.report(run) == plain
            assert matplotlib.rcParams["font.size"] == 30
