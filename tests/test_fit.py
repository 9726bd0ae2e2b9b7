import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import curve_fit, least_squares, lsq_linear

import fitmill
from fitmill import InputError
from fitmill.curvefit.box import Box
from fitmill.curvefit.local.projection import project
from tests.data import DECAY, codes, decay, values, write_csv


def model(x, a, k, c):
    return a * np.exp(-k * x) + c


@pytest.mark.parametrize("weighting", [{}, {"sigma": "err"}, {"weights": "1/err**2"}])
def test_estimates_and_errors_agree_with_scipy(weighting):
    data = decay() | {"err": np.linspace(0.04, 0.07, 40)}
    sigma = data["err"] if weighting else None
    best, covariance = curve_fit(
        model, data["x"], data["y"], [3, 1, 1], sigma, "sigma" in weighting, xtol=1e-14, ftol=1e-14
    )
    fit = fitmill.fit(data, DECAY, **weighting)
    errors = np.sqrt(np.diag(covariance))
    assert list(values(fit).values()) == pytest.approx(best, rel=1e-6)
    assert [each.stderr for each in fit.parameters.values()] == pytest.approx(errors, rel=1e-5)
    assert fit.correlations["a"]["k"] == pytest.approx(
        covariance[0, 1] / errors[0] / errors[1], rel=1e-5
    )
    assert fit.predict({"x": [0, 2.5]}) == pytest.approx(model(np.array([0, 2.5]), *best), rel=1e-6)
    assert codes(fit) == []


@pytest.mark.parametrize(
    "bounds", [{"k": (0, 0.5)}, {"a": (None, 2.5)}, {"c": (1.2, np.inf), "k": (1.5, 9)}]
)
def test_bounds_give_the_constrained_optimum(bounds):
    data = decay()
    job = fitmill.FitJob(formula=DECAY, bounds=bounds)
    low, high = np.array([job.limits(name) for name in "akc"]).T
    peer = least_squares(
        lambda p: model(data["x"], *p) - data["y"],
        np.clip([3, 1, 1], low, high),
        bounds=(low, high),
        ftol=1e-14,
    )
    fit = fitmill.fit(data, DECAY, bounds=bounds)
    assert fit.rss == pytest.approx(2 * peer.cost, rel=1e-7)
    assert [code for code in codes(fit) if code not in ("lack_of_fit", "uneven_scatter")] == [
        "at_bound"
    ] * len(bounds)


@given(st.integers(0, 10_000))
def test_bounded_projection_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(5, 3, 12)) + rng.normal(size=12)
    target, box = (
        rng.normal(size=(1, 12)),
        Box(np.array([0, 0, -0.1, -np.inf, 0.2]), np.array([np.inf, 0.1, 0.1, 0, 1])),
    )
    with np.errstate(all="ignore"):
        found = project(list(columns), target, box)
    for index, rss in enumerate(found.rss):
        peer = lsq_linear(columns[:, index].T, target[0], (box.lower, box.upper), "bvls")
        assert rss == pytest.approx(2 * peer.cost, rel=1e-9)


def test_a_fixed_parameter_is_held_and_reported():
    fit = fitmill.fit(decay(), DECAY, fix={"c": 1})
    assert (fit.parameters["c"].value, fit.parameters["c"].stderr, fit.dof) == (1, None, 38)
    assert fit.rss == pytest.approx(fitmill.fit(decay(), "y = a*exp(-k*x) + 1").rss)


def test_a_start_leads_to_an_optimum_that_the_data_do_not_suggest():
    x = np.sort(np.random.default_rng(0).uniform(0, 1, 30))
    data = {"x": x, "y": 2 * np.sin(123_456.7 * x)}
    assert values(fitmill.fit(data, "y = a*sin(w*x)", start={"w": 123_456}))["w"] == pytest.approx(
        123_456.7
    )


def test_parameters_that_act_together_get_no_error():
    fit = fitmill.fit(decay(), "y = a*b*exp(-k*x) + c")
    assert codes(fit) == ["not_identifiable"]
    assert "a, b:" in fit.warnings[0].message
    assert [each.stderr is None for each in fit.parameters.values()] == [True, True, False, False]
    assert fit.parameters["k"].stderr == pytest.approx(
        fitmill.fit(decay(), DECAY).parameters["k"].stderr
    )


def test_every_kind_of_data_gives_the_same_result(tmp_path):
    data = decay()
    expected = fitmill.fit(data, DECAY)
    shuffled = pd.DataFrame(data).sample(frac=1, random_state=0)
    lists = {name: each.tolist() for name, each in data.items()}
    for other in (shuffled, pl.DataFrame(data), lists, write_csv(tmp_path / "data.csv", data)):
        assert fitmill.fit(other, DECAY) == expected


def test_missing_values_cost_only_their_rows():
    frame = pd.DataFrame(decay()).astype("Float64").assign(unused=None)
    frame.loc[[3, 5], "y"] = None
    fit = fitmill.fit(frame, DECAY)
    assert (fit.rows, codes(fit)) == (38, ["rows_dropped"])
    assert "y (2)" in fit.warnings[0].message
    assert np.isnan(fit.predict({"X": [1, None]})).tolist() == [False, True]


def test_dates_count_days_from_an_origin_that_predict_keeps():
    fit = fitmill.fit(
        {"day": ["2026-03-01", "2026-03-03", "2026-03-11"], "y": [5, 7, 15]}, "y = a + b*day"
    )
    assert fit.date_origins == {"day": "2026-03-01"}
    assert fit.predict({"day": pd.to_datetime(["2026-03-21"])}) == pytest.approx([25])
    with pytest.raises(InputError, match="must hold dates"):
        fit.predict({"day": [20]})


def test_a_parameter_like_a_column_is_questioned():
    data = decay() | {"offset": np.ones(40)}
    assert codes(fitmill.fit(data, "y = a*exp(-k*x) + ofset")) == ["misspelt_column"]
    assert codes(fitmill.fit(data, "y = a*exp(-k*x) + ofset", param="ofset")) == []


@pytest.mark.parametrize("method", ["auto", "es"])
def test_a_candidate_that_overflows_just_loses(method):
    fit = fitmill.fit(
        decay(), DECAY, method=method, bounds={"k": (-500, 100), "a": (0, 9), "c": (0, 9)}
    )
    assert values(fit)["k"] == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize(
    ("formula", "options", "complaint"),
    [
        (DECAY, {"bounds": {"k": (1, 0)}}, "bounds of k are crossed"),
        (DECAY, {"bounds": {"k": (0, 1)}, "start": {"k": 2}}, "outside its bounds"),
        (DECAY, {"start": {"k": np.nan}}, "finite"),
        (DECAY, {"bonds": {}}, "Did you mean 'bounds'"),
        (DECAY, {"generations": 5}, "only to --method es"),
        (
            DECAY,
            {"where": "x < 0.3"},
            r"fewer usable rows \(2\) than the 3 needed for the parameters a, k, c",
        ),
        (DECAY, {"where": "x < 0"}, "No row"),
        (DECAY, {"sigma": "x"}, "not a positive number on row 1"),
        (DECAY, {"sigma": "err"}, "no column 'err'"),
        (DECAY, {"threads": 0}, "at least 1"),
        ("y = 2*x", {}, "no parameter to fit"),
        ("log(x) = a*y", {}, "undefined on row 1"),
        ("y = a*log(x)", {}, "undefined"),
        ("y = a*log(-1 - b**2 - x)", {}, "undefined"),
        ("y = a*log(-1 - b**2 - x)", {"method": "es"}, "undefined"),
    ],
)
def test_refusals(formula, options, complaint):
    with pytest.raises(InputError, match=complaint):
        fitmill.fit(decay(), formula, **options)


YEARS = np.arange(21.0)


@pytest.mark.parametrize(
    ("right", "x", "y"),
    [
        ("a*exp(k*x)", YEARS + 2000, np.exp(0.5 * YEARS)),
        ("a*exp(-x/k) + c", 60 * YEARS + 1.7e9, np.exp(-0.2 * YEARS)),
        ("a*b**x", YEARS + 2000, np.exp(0.5 * YEARS)),
        ("a*x**b", YEARS + 2000, np.exp(0.2 * YEARS)),
        ("a*arrhenius(x, k)", YEARS + 2000, np.exp(0.5 * YEARS)),
        ("l/(1 + a*exp(-k*x))", YEARS + 2000, 1 / (1 + np.exp(5 - 0.5 * YEARS))),
        ("l/(1 + a*exp(-k*x))", 60 * YEARS + 1.7e9, 1 / (1 + np.exp(3 - 0.3 * YEARS))),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("by", [[], "g"], ids=["alone", "grouped"])
def test_an_optimum_beyond_the_range_of_doubles_is_refused_with_a_formula_that_works(
    right, x, y, by
):
    noise = np.random.default_rng(0).normal(0, 0.01 * np.ptp(y), 42)
    data = {"x": np.tile(x, 2), "size": np.tile(y, 2) + noise, "g": np.repeat([0, 1], 21)}
    with pytest.raises(InputError, match="far from zero") as refusal:
        fitmill.fit(data, f"size = {right}", by=by)
    assert fitmill.fit(data, str(refusal.value).rpartition(": ")[2]).rss <= noise @ noise


@pytest.mark.parametrize("right", ["a*exp(k*x)", "l/(1 + a*exp(-k*x))", "l*exp(-a*exp(-k*x))"])
def test_an_optimum_within_that_range_is_found(right):
    y = np.exp(0.3 * YEARS) if right[0] == "a" else 1 / (1 + np.exp(3 - 0.3 * YEARS))
    fit = fitmill.fit({"x": YEARS + 2000, "y": y}, f"y = {right}")
    near = fitmill.fit({"x": YEARS, "y": y}, f"y = {right}")
    assert values(fit)["k"] == pytest.approx(values(near)["k"], rel=1e-6)
    assert json.loads(json.dumps(fit.to_json(), allow_nan=False)) == fit.to_json()


def test_a_response_whose_square_is_out_of_range_is_refused():
    with pytest.raises(InputError, match="Rescale"):
        fitmill.fit(decay() | {"y": decay()["y"] * 1e-170}, DECAY)


def test_a_parameter_that_cancels_out_is_flagged():
    assert codes(fitmill.fit(decay(), f"{DECAY} + 0*exp(b)")) == ["not_identifiable"]
