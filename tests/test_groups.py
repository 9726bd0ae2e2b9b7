import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

import fitmill
from fitmill import FitJob, InputError
from tests.data import DECAY, EXAMPLES, codes, decay, values, wells

HILL = "signal = bottom + (top - bottom)*hill(dose, ec50, slope)"


def errors(fit):
    return [each.stderr or 0 for each in fit.parameters.values()]


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": "1 + x"}, {"bounds": {"c": (1, 9)}}, {"loss": "huber"}, {"fix": {"k": 0.5}}],
    ids=str,
)
def test_each_group_gets_what_it_would_alone(options):
    frame = wells([12, 14, 15, 15, 30, 700]).sample(frac=1, random_state=0)
    fits = fitmill.fit_each(frame, DECAY, by="well", **options)
    assert list(fits) == [f"w{number}" for number in range(6)]
    for well, rows in frame.groupby("well"):
        alone, fit = fitmill.fit(rows, DECAY, **options), fits[well]
        assert values(fit) == pytest.approx(values(alone), rel=1e-6)
        assert errors(fit) == pytest.approx(errors(alone), rel=1e-5)
        own = [each.code for each in fit.warnings if "than the others" not in each.message]
        assert (fit.rows, fit.r2, fit.aic, own) == (
            alone.rows,
            pytest.approx(alone.r2),
            pytest.approx(alone.aic),
            codes(alone),
        )
        assert fits.predict(frame)[frame.well == well] == pytest.approx(
            alone.predict(rows), rel=1e-6
        )


@pytest.mark.parametrize(
    ("right", "curve"),
    [
        ("a*sin(w*x + p)", lambda x, u, v: np.sin((1 + 5 * u) * x + 6 * v)),
        ("a*gaussian(x, m, w)", lambda x, u, v: np.exp(-(((x - 1 - 8 * u) / (0.3 + v)) ** 2))),
    ],
)
def test_unlike_groups_all_reach_their_optimum_in_one_form(right, curve):
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 50)
    noise = rng.normal(0, 0.05, (200, 50))
    y = curve(x, *rng.random((2, 200, 1))) + noise
    fits = fitmill.fit_each(
        {"g": np.repeat(range(200), 50), "x": np.tile(x, 200), "y": y.ravel()},
        f"y = {right}",
        by="g",
    )
    table = pd.DataFrame(fits.table())
    assert (table.rss <= (noise**2).sum(axis=1)).all()
    assert table.a.between(0.8, 1.2).all()
    assert table.w.between(0, 6.1).all()


def test_one_bad_group_does_not_fail_the_others():
    frame = wells([20, 2, 20, 20, 20, 20])
    frame.loc[frame.well == "w2", "y"] = np.nan
    frame.loc[45, "y"] = np.inf
    frame.loc[frame.well == "w4", "x"] = -1
    fits = fitmill.fit_each(frame, "y = a*exp(-k*sqrt(x)) + c", by="well")
    assert list(fits) == ["w0", "w5"]
    assert fits.failures == {
        "w1": "It has fewer usable rows (2) than parameters (3).",
        "w2": "It has fewer usable rows (0) than parameters (3).",
        "w3": "The column 'y' is infinite on row 46.",
        "w4": "The model overflows or is undefined on one of its rows.",
    }
    assert codes(fits)[0] == "groups_failed"
    assert np.isnan(fits.predict({"well": ["w0", "w1", "new"], "x": 1})).tolist() == [
        False,
        True,
        True,
    ]
    with pytest.raises(InputError, match="No group can be fitted"):
        fitmill.fit_each(frame, DECAY, by=["well", "x", "y"], where='well == "w0"')


@pytest.mark.parametrize("shared", ["k", "c", "k,c", "a,k"])
@pytest.mark.parametrize("sigma", [None, "0.05"])
def test_shared_parameters_agree_with_one_large_fit(shared, sigma):
    frame = wells([2 if "k" in shared else 6, 9, 10, 10, 25], spread=0.1)
    fits = fitmill.fit_each(frame, DECAY, by="well", shared=shared, sigma=sigma)
    group = frame.well.str[1].astype(int).to_numpy()
    sizes = [1 if name in shared else 5 for name in "akc"]

    def spread_out(flat):
        return [
            np.broadcast_to(each, 5) for each in np.split(np.array(flat), np.cumsum(sizes)[:-1])
        ]

    def curve(x, *flat):
        a, k, c = (each[group] for each in spread_out(flat))
        return a * np.exp(-k * x) + c

    start = np.repeat([3, 0.7, 1], sizes)
    best, covariance = curve_fit(
        curve,
        frame.x,
        frame.y,
        start,
        np.full(len(frame), 0.05),
        bool(sigma),
        xtol=1e-14,
        ftol=1e-14,
    )
    found = list(fits.values())[1:]  # With two rows, the first group may determine little.
    assert (
        pytest.approx(np.array(spread_out(best))[:, 1:], rel=1e-5)
        == np.array([list(values(each).values()) for each in found]).T
    )
    assert (
        pytest.approx(np.array(spread_out(np.sqrt(np.diag(covariance))))[:, 1:], rel=1e-4)
        == np.array(list(map(errors, found))).T
    )
    assert {each.dof for each in found} == {len(frame) - sum(sizes)}


def test_groups_by_two_columns_are_stored_and_read_back(client):
    frame = wells([20] * 3).assign(plate=np.arange(60) % 2)
    stored = client.run(frame, FitJob(formula=DECAY, by="plate, well")).result
    assert stored[1, "w2"] == fitmill.fit_each(frame, DECAY, by=["plate", "well"])[1, "w2"]


def test_the_command_line(cli):
    command = ["fit", EXAMPLES / "plate.csv", HILL, "--by", "well", "--shared", "slope"]
    run = cli(*command, "--json").json
    slopes = {each["parameters"]["slope"]["value"] for each in run["result"]["groups"].values()}
    assert list(slopes) == pytest.approx([1.2], abs=0.1)
    assert cli("runs", "show", run["id"]).out.startswith("Fitted 6 of 6 groups, with no warnings.")
    rows = cli("predict", run["id"], EXAMPLES / "plate.csv", "--json").json
    assert (
        np.mean([row["prediction_lower"] < row["signal"] < row["prediction_upper"] for row in rows])
        > 0.9
    )


EXCHANGEABLE = {
    "A*(f*exp(-k1*x) + (1 - f)*exp(-k2*x))": lambda x: 1.5 * np.exp(-2 * x) + 3.5 * np.exp(-x / 5),
    "B*(f*x/(k1 + x) + (1 - f)*x/(k2 + x))": lambda x: 4 * x / (5 + x) + 5 * x / (0.1 + x),
    "100*k1/(V*(k1 - k2))*(exp(-k2*x) - exp(-k1*x))": lambda x: (
        4 * (np.exp(-x / 5) - np.exp(-2 * x))
    ),
    "A*(exp(-x/k1) - exp(-x/k2))": lambda x: 3 * (np.exp(-x / 4) - np.exp(-2 * x)),
}


@pytest.mark.parametrize("right", EXCHANGEABLE)
def test_exchangeable_parameters_come_in_one_order_or_as_started(right):
    x = np.tile(np.geomspace(0.05, 20, 25), 30)
    noise = np.random.default_rng(0).normal(0, 0.03, len(x))
    data = {"g": np.repeat(np.arange(30), 25), "x": x, "y": EXCHANGEABLE[right](x) + noise}

    def orders(**options):
        fits = [*fitmill.fit(data, f"y = {right}", by="g", **options).values()]
        fits += [fitmill.fit(data, f"y = {right}", seed=seed, **options) for seed in range(3)]
        return {fit.parameters["k1"].value > fit.parameters["k2"].value for fit in fits}

    assert len(orders()) == 1
    assert orders(start={"k1": 3, "k2": 0.3}) == {True}
    assert orders(start={"k1": 0.3, "k2": 3}) == {False}


@pytest.mark.parametrize("period", [0.9, 2.3, 7.0])
def test_a_period_that_only_all_groups_together_show(period):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(12), 5)
    x = rng.uniform(0, 20, 60)
    y = np.sin(2 * np.pi * x / period + rng.uniform(0, 6, 12)[group]) + rng.normal(0, 0.1, 60)
    data = {"g": group, "x": x, "y": y + group}
    fits = fitmill.fit(data, "y = c + a*sinusoid(x, T, p)", by="g", shared="T")
    assert fits[0].parameters["T"].value == pytest.approx(period, rel=0.02)


def stacked(x, readings):
    groups = np.repeat(range(len(readings)), len(x))
    return {"g": groups, "x": np.tile(x, len(readings)), "y": np.ravel(readings)}


@pytest.mark.parametrize("shared", [[], ["k"]], ids=["separate", "shared"])
def test_a_group_that_scatters_far_more_than_the_others_lacks_fit(shared):
    sizes = [0.05, 0.04, 0.06, 0.4, 0.05, 0.07]
    readings = [decay(seed=seed, noise=size)["y"] for seed, size in enumerate(sizes)]
    fits = fitmill.fit(stacked(decay()["x"], readings), DECAY, by="g", shared=shared)
    assert [group for group, fit in fits.items() if "lack_of_fit" in codes(fit)] == [3]


def test_groups_whose_scatter_differs_anyway_do_not():
    sizes = np.geomspace(0.003, 0.3, 30)
    readings = [decay(seed=seed, noise=size)["y"] for seed, size in enumerate(sizes)]
    assert "lack_of_fit" not in codes(fitmill.fit(stacked(decay()["x"], readings), DECAY, by="g"))


def test_rates_whose_exchange_changes_the_volume_are_rivals_alone_and_in_groups():
    x = np.geomspace(0.1, 36, 24)
    exact = 100 / 20 * 2 / 1.9 * (np.exp(-0.1 * x) - np.exp(-2 * x))
    data = stacked(x, exact + np.random.default_rng(0).normal(0, 0.01, (3, 24)))
    formula = "y = 100/v*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))"
    start = {"ka": 1, "ke": 0.2}
    grouped = fitmill.fit(data, formula, start=start, by="g")
    joint = fitmill.fit(data, formula, start=start, by="g", shared="ka,ke")
    assert not fitmill.fit(data, formula, start=start, by="g", shared="ke")[0].rivals
    for fit in (fitmill.fit(data, formula, start=start), *grouped.values(), *joint.values()):
        [rival] = fit.rivals
        assert values(fit) == pytest.approx({"v": 20, "ka": 2, "ke": 0.1}, rel=0.03)
        assert rival.parameters == pytest.approx({"v": 1, "ka": 0.1, "ke": 2}, rel=0.03)
        assert codes(fit) == ["rival_optima"]
    assert not fitmill.fit(data, formula, bounds={"ka": (0.5, None)}).rivals


def test_parts_that_are_only_renamed_are_no_rivals():
    x = np.geomspace(0.1, 36, 24)
    y = 3 * np.exp(-0.1 * x) + np.exp(-2 * x) + np.random.default_rng(0).normal(0, 0.01, 24)
    assert not fitmill.fit({"x": x, "y": y}, "y = a*(f*exp(-j*x) + (1 - f)*exp(-k*x))").rivals


def test_a_group_lists_the_rivals_that_it_would_alone():
    x = np.linspace(0, 10, 60)
    twin_peaks = np.exp(-((x - 2) ** 2) * 4) + np.exp(-((x - 8) ** 2) * 4)
    readings = twin_peaks + np.random.default_rng(0).normal(0, 0.02, (40, 60))
    for fit in fitmill.fit(stacked(x, readings), "y = a*gaussian(x, m, w)", by="g").values():
        centres = [values(fit)["m"], fit.rivals[0].parameters["m"]]
        assert sorted(centres) == pytest.approx([2, 8], abs=0.1)


def test_a_rise_and_fall_has_positive_rates_in_every_group_and_seed():
    x = np.linspace(0, 20, 40)
    exact = 2 * (1 - np.exp(-x)) * np.exp(-0.15 * x)
    data = stacked(x, exact + np.random.default_rng(0).normal(0, 0.01, (200, 40)))
    formula = "y = a*(1 - exp(-k*x))*exp(-j*x)"
    alone = [fitmill.fit(data, formula, where="g == 0", seed=seed) for seed in range(8)]
    for fit in (*alone, *fitmill.fit(data, formula, by="g").values()):
        assert values(fit) == pytest.approx({"a": 2, "k": 1, "j": 0.15}, rel=0.1)


def test_long_groups_can_share_a_frequency():
    x = np.linspace(0, 10, 700)
    readings = np.sin(3 * x + [[0], [1]]) + np.random.default_rng(0).normal(0, 0.1, (2, 700))
    fits = fitmill.fit(stacked(x, readings), "y = a*sin(w*x + p)", by="g", shared="w")
    assert values(fits[1]) == pytest.approx({"a": 1, "w": 3, "p": 1}, abs=0.03)
