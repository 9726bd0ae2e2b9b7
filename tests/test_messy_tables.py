"""Discovery on tables with wild values, blanks, categories and bounded targets."""

import re

import numpy as np
import pandas as pd
import pytest

import fitmill
from fitmill import InputError
from fitmill.gmdh.wild import count_isolated
from fitmill.sklearn import GMDHRegressor
from tests.data import codes, r2, uniform_inputs


def product(rows=300, seed=0, inputs=3):
    data = uniform_inputs(rows, inputs, seed, 1, 9)
    errors = np.random.default_rng(seed + 1).normal(0, 0.05, rows)
    return data | {"y": 2 + data["x1"] * data["x2"] / 3 + errors}


@pytest.mark.parametrize("method", ["auto", "combi"])
@pytest.mark.parametrize(
    ("name", "value", "named"),
    [("y", 1500, "y"), ("y", -999, "y"), ("x1", 9999, "x1"), ("x2", -4e7, "x2"), ("y", 0.5, "y")],
)
def test_a_wild_cell_is_named_and_changes_nothing(name, value, named, method):
    data = product()
    row = int(np.argsort(data["y"])[-20])
    data[name][row] = value
    model = fitmill.discover(data, "y", method=method, degree=2 if method == "combi" else 1)
    [notice] = model.warnings
    assert (notice.code, model.rows) == ("wild_values", 299)
    assert f"{named} = {value:g} on row {row + 1}" in notice.message
    assert model.predict({"x1": 6, "x2": 6, "x3": 1}) == pytest.approx(14, abs=0.03)
    assert model.cautions({"x1": 50, "x2": 6, "x3": 1}) == ["outside training range: x1"]


def test_an_extreme_cell_keeps_its_row_if_it_is_idle_or_obeys_the_law():
    data = product()
    data["x3"][5] = 1e6
    data["x1"][9] = 3000
    data["y"][9] = 2 + 1000 * data["x2"][9]
    model = fitmill.discover(data, "y")
    assert (model.rows, "wild_values" in codes(model)) == (300, False)


def test_a_common_code_for_a_missing_value_is_still_refused():
    data = product()
    data["x1"][::8] = -999
    with pytest.raises(InputError, match="--missing -999"):
        fitmill.discover(data, "y")


@pytest.mark.parametrize("rows", [30, 300, 30_000])
def test_a_heavy_tail_is_not_wild(rows):
    rng = np.random.default_rng(0)
    for draw in (
        rng.standard_cauchy,
        lambda size: rng.lognormal(0, 2, size),
        lambda size: rng.standard_t(3, size),
    ):
        tops = (np.sort(np.abs(draw(size=rows)))[::-1][:100] for _ in range(200))
        assert sum(count_isolated(own, rows) > 0 for own in tops) <= 4


@pytest.mark.parametrize("method", ["auto", "multi"])
def test_a_blank_costs_its_row_only_in_a_column_that_is_needed(method):
    data = product(400, inputs=12)
    rng = np.random.default_rng(5)
    for number in range(2, 13):
        data[f"x{number}"][rng.choice(400, 50, replace=False)] = np.nan
    model = fitmill.discover(data, "y", method=method, degree=2 if method == "multi" else 1)
    assert (model.rows, codes(model)) == (350, ["rows_dropped"])
    assert model.warnings[0].message.endswith("in: x2 (50).")
    assert np.array_equal(np.isnan(model.predict(data)), np.isnan(data["x2"]))


def survey(rows, seed):
    """A skewed, noisy target, with a category, and an input that is often withheld."""
    rng = np.random.default_rng(seed)
    size, age = rng.lognormal(4, 0.6, rows), rng.uniform(0, 80, rows)
    region = rng.choice(["north", "south", "east", "west"], rows)
    is_withheld = rng.random(rows) < 0.25
    level = 0.7 * np.log(size) + 0.5 * (region == "east") - 0.02 * np.minimum(age, 30)
    price = np.exp(level - 0.4 * is_withheld + rng.normal(0, 0.25, rows))
    age[is_withheld] = np.nan
    return pd.DataFrame({"size": size, "age": age, "region": region, "price": price})


def test_a_noisy_table_keeps_its_blank_rows_and_gets_a_readable_model():
    model = fitmill.discover(survey(1500, 0), "price")
    short = model.pick(model.best_short)
    new = survey(3000, 1)
    assert (model.rows, len(short.equation) < 1000) == (1500, True)
    assert r2(short.predict(new), new["price"]) > 0.74
    assert set(np.array(short.cautions(new))[new["age"].isna()]) >= {"incomplete: age"}
    module = {}
    exec(short.to_python(), module)
    exported = [module["predict"](row) for row in new[:50].to_dict("records")]
    assert exported == pytest.approx(short.predict(new)[:50])
    for own in model.models:
        assert not re.search(r'region == "\w+"\)\*+(\d|\(region)', own.expression)


@pytest.mark.parametrize("method", ["auto", "law", "mia", "combi"])
def test_predictions_keep_to_the_targets_natural_bounds(method):
    data = uniform_inputs(400, 3, low=-2, high=2)
    rng = np.random.default_rng(1)
    level = np.exp(data["x1"] + data["x2"] / 2)
    wider = uniform_inputs(2000, 3, 2, -5, 5)
    for y, top in ((rng.poisson(level), np.inf), (rng.random(400) < level / (1 + level), 1)):
        model = fitmill.discover(data | {"y": y}, "y", method=method)
        for number in range(len(model.models)):
            predicted = model.pick(number).predict(wider)
            assert 0 <= predicted.min() <= predicted.max() <= top


def test_a_numpy_seed_is_the_same_seed():
    data = product(60)
    X = np.column_stack([data["x1"], data["x2"]])
    one, other = (
        GMDHRegressor("mia", random_state=own).fit(X, data["y"]) for own in (3, np.int64(3))
    )
    assert one.model_ == other.model_


def test_a_zero_among_the_held_out_rows_does_not_spoil_a_model_of_logs():
    table = survey(600, 0).assign(day=range(600))
    table.loc[599, "price"] = 0
    model = fitmill.discover(table, "price", time="day")
    assert any("exp(" in own.expression for own in model.models if own.form == "piecewise")
    assert all(
        np.isfinite(model.pick(own).predict(table)).all() for own in range(len(model.models))
    )


@pytest.mark.parametrize("seed", [4, 5])
def test_a_law_that_bends_to_a_wild_row_does_not_hide_it(seed):
    data = product(300 if seed == 4 else 150, seed)
    data["y"][np.argsort(data["y"])[-20]] = 0.5
    model = fitmill.discover(data, "y", threads=1)
    assert (model.equation, codes(model)) == ("y = 2 + x1*x2/3", ["wild_values"])


def test_a_model_with_logs_of_an_input_still_predicts_where_that_is_not_positive():
    rng = np.random.default_rng(0)
    x, z = rng.lognormal(0, 1.5, 800), rng.normal(size=800)
    y = np.interp(np.log(x), [-5, -1, 0.5, 5], [9, 1, 4, 0]) + rng.normal(0, 0.3, 800)
    model = fitmill.discover({"x": x, "z": z, "y": y}, "y")
    numbered = enumerate(model.models)
    bounded = [model.pick(n) for n, own in numbered if own.form in ("piecewise", "network")]
    assert any("log(" in own.expression for own in model.models if own.form == "piecewise")
    for own in bounded:
        assert own.predict({"x": [0, -1], "z": [0, 1]}) == pytest.approx([9, 9], abs=4)
