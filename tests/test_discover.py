import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fitmill
from fitmill import DiscoverJob, InputError
from fitmill.formula.operations import FUNCTIONS
from fitmill.kinds.registry import prepare
from fitmill.sklearn import GMDHRegressor
from fitmill.tables.sources import as_table
from tests.data import codes, friedman, r2, uniform_inputs, write_csv

METHODS = ["auto", "law", "mia", "ria", "combi", "multi"]
every_method = pytest.mark.parametrize("method", METHODS)


def noise(rows, size=1.0, seed=9):
    return np.random.default_rng(seed).normal(0, size, rows)


def split_of(data, **options):
    return prepare(DiscoverJob(target="y", **options), as_table(data)).problem.split


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (0, 1), (1, 5)])
def test_the_default_finds_a_short_law_that_extrapolates(low, high):
    def law(x):
        return 3 + 2 * x["x1"] * x["x2"] - x["x3"] ** 2

    data = uniform_inputs(500, 20, 0, low, high)
    model = fitmill.discover(
        data | {"y": law(data) + noise(500, 0.01 * law(data).std())}, target="y"
    )
    assert model.inputs == ["x1", "x2", "x3"]
    assert (model.models[model.chosen].size, model.equation.count("\n")) == (2, 0)
    wider = uniform_inputs(500, 3, 1, 2 * low, 2 * high)
    assert r2(model.predict(wider), law(wider)) > 0.9999


def test_the_default_takes_a_network_where_no_short_equation_will_do():
    data = uniform_inputs(2000, 5)
    x1, x2, _, x4, x5 = data.values()
    y = np.maximum(np.abs(x1 - x2), np.abs(x4 - x5)) + noise(2000, 0.01)
    model = fitmill.discover(data | {"y": y}, "y")
    assert (model.models[model.chosen].form, model.r2 > 0.95) == ("network", True)
    assert model.importance.get("x3", 0) < 0.01
    short = model.pick(model.best_short)
    assert (len(short.equation) < 3000, short.r2 > 0.8) == (True, True)
    assert "".join(short.equation.split()) in "".join(str(model).split())
    assert "n1_1" not in str(model).replace("na1_1", "n1_1")


@every_method
def test_the_equation_stands_alone(method):
    data = friedman(1500, 6)
    data["n1_1"], data["z2"] = data.pop("x1") + 1e9, np.exp(4 * data.pop("x4"))
    model = fitmill.discover(data, "y", method=method)
    functions = {name: own.apply for name, own in FUNCTIONS.items()} | {"pi": np.pi}
    for number in range(len(model.models)):
        picked = model.pick(number)
        names = functions | {name: data[name] for name in picked.inputs}
        exec(picked.equation, names)
        assert picked.predict(data) == pytest.approx(names["y"], abs=1e-9 * data["y"].std(), rel=0)
        module = {}
        exec(picked.to_python(), module)
        rows = pd.DataFrame(data)[:20].to_dict("records")
        exported = [module["predict"](row) for row in rows]
        assert exported == pytest.approx(picked.predict(data)[:20], abs=1e-9 * data["y"].std())
    assert model.r2 > 0.6


@every_method
def test_held_out_rows_take_no_part_in_the_search_but_join_the_last_fit(method):
    data = friedman(600, 6)
    spoilt = data["y"].copy()
    spoilt[split_of(data, method=method).held_out] = 15 + noise(120, 4)
    first, second = (
        fitmill.discover(data | {"y": y}, "y", method=method) for y in (data["y"], spoilt)
    )
    searches = [[(own.size, own.error) for own in each.models] for each in (first, second)]
    assert (searches[0], first.chosen, second.r2 < 0.1) == (searches[1], second.chosen, True)
    assert first.equation != second.equation


def test_the_r2_is_of_the_held_out_rows_and_the_equation_of_all():
    data = friedman(300, 5)
    model = fitmill.discover(data, "y", method="combi")
    held_out = split_of(data, method="combi").held_out
    y = data["y"]
    terms = np.column_stack([np.ones(300), *(data[name] for name in model.inputs)])
    searched = np.linalg.lstsq(np.delete(terms, held_out, 0), np.delete(y, held_out))[0]
    assert model.r2 == pytest.approx(r2((terms @ searched)[held_out], y[held_out]))
    assert model.predict(data) == pytest.approx(terms @ np.linalg.lstsq(terms, y)[0])
    assert model.ranges["x1"] == (data["x1"].min(), data["x1"].max())


def test_the_interval_of_the_r2_covers_its_value_on_endless_rows():
    def table(rows, seed):
        data = uniform_inputs(rows, 2, seed)
        return data | {"y": data["x1"] + data["x2"] + noise(rows, 0.3, seed + 1000)}

    models = [fitmill.discover(table(300, seed), "y", method="combi") for seed in range(100)]
    truth = (1 / 6) / (1 / 6 + 0.09)
    assert 89 <= sum(own.r2_interval[0] < truth < own.r2_interval[1] for own in models) <= 99


@every_method
def test_awkward_columns(method):
    data = friedman(800, 5)
    flag = (noise(800) > 0) * 1
    data |= {
        "y": data["y"] + 8 * flag,
        "flag": flag,
        "same": 7,
        "copy": data["x4"],
        "id": np.arange(800),
    }
    data |= {
        "sparse": np.where(flag * data["x1"] > 0.8, 1.0, np.nan),
        "label": [f"s{n}" for n in range(800)],
    }
    data["x2"][:3] = np.nan
    model = fitmill.discover(data, "y", method=method)
    assert model.left_out == {
        "same": "constant",
        "copy": "a copy of x4",
        "id": "a row counter",
        "sparse": "mostly empty",
        "label": "near-unique text",
    }
    assert (model.rows, codes(model)) == (797, ["columns_left_out", "rows_dropped"])
    assert "x2 (3)" in model.warnings[1].message
    assert "flag" in model.inputs
    assert model.r2 > 0.7


@every_method
@pytest.mark.parametrize(("rows", "inputs"), [(60, 1), (60, 2), (20, 22), (8, 1)])
def test_awkward_shapes(method, rows, inputs):
    data = uniform_inputs(rows, inputs)
    model = fitmill.discover(
        data | {"y": 3 * data["x1"] + noise(rows, 0.01)}, "y", method=method, layers=3
    )
    new = uniform_inputs(100, inputs, 1, 0.2, 0.8)
    assert r2(model.predict(new), 3 * new["x1"]) > 0.9
    assert "possible_leak" in codes(model)


def test_noise_gets_a_constant_and_a_flag_gets_a_line():
    data = uniform_inputs(100, 2) | {"y": noise(100)}
    assert fitmill.discover(data, "y").inputs == []
    model = fitmill.discover(
        {"flag": data["x1"] > 0.5, "y": 2 * (data["x1"] > 0.5) + noise(100, 0.1)}, "y"
    )
    assert (model.inputs, model.models[model.chosen].form) == (["flag"], "polynomial")


def test_a_counter_is_kept_if_it_is_all_there_is():
    assert fitmill.discover({"n": range(50), "y": np.arange(50) ** 2.0}, "y").predict(
        {"n": [70]}
    ) == pytest.approx(4900)


@pytest.mark.parametrize("method", ["combi", "multi"])
def test_polynomial_terms(method):
    data = uniform_inputs(200, 4, low=1, high=3)
    model = fitmill.discover(
        data | {"y": 1 + 2 * data["x1"] * data["x3"] - data["x4"] ** 2},
        "y",
        method=method,
        degree=2,
    )
    assert model.models[model.chosen].size == 2
    assert model.predict({"x1": 10, "x3": 10, "x4": 10}) == pytest.approx(101)


@pytest.mark.parametrize(("neuron", "has_product"), [("linear", False), ("product", True)])
def test_simpler_neurons(neuron, has_product):
    equation = fitmill.discover(friedman(500, 5), "y", method="mia", neuron=neuron).equation
    assert ("**2" in equation, "z1*z" in equation or "*z1*" in equation) == (False, has_product)


@every_method
def test_weights_silence_bad_rows(method):
    data = uniform_inputs(400, 2)
    bad = noise(400) > 0.5
    data |= {
        "y": data["x1"] - data["x2"] + 5 * bad + noise(400, 0.01, 1),
        "w": np.where(bad, 1e-9, 1),
    }
    model = fitmill.discover(data, "y", method=method, weights="w")
    assert model.predict({"x1": 0.7, "x2": 0.4}) == pytest.approx(0.3, abs=0.05)
    assert model.r2 > 0.98


def test_duplicates_do_not_flatter():
    once = pd.DataFrame(uniform_inputs(60, 5) | {"y": noise(60)})
    model = fitmill.discover(pd.concat([once] * 10).sample(frac=1, random_state=0), "y")
    assert model.r2 < 0.1
    assert "no_skill" in codes(model)


def test_groups_and_times_are_held_out_whole():
    data = friedman(300, 5) | {
        "batch": [f"b{n % 10}" for n in range(300)],
        "t": np.arange(300)[::-1] // 3,
    }
    assert len(set(split_of(data, group="batch").held_out % 10)) == 2
    assert split_of(data, time="t").held_out.tolist() == list(range(60))
    split = fitmill.discover(data, "y", group="batch").split
    assert (split.name, split.by) == ("groups", "batch")


def test_random_walks_are_not_mistaken_for_a_law():
    walks = {name: np.cumsum(noise(1000, seed=seed)) for seed, name in enumerate("abcdy")}
    model = fitmill.discover(walks, "y")
    assert (model.split.name, model.r2 > 0.7, model.r2_last_rows < 0.2) == ("random", True, True)
    assert "serial_correlation" in codes(model)
    dated = fitmill.discover(walks | {"day": pd.date_range("2020-01-01", periods=1000)}, "y")
    assert (dated.split.name, dated.split.by, dated.left_out) == (
        "last_rows",
        "day",
        {"day": "a date"},
    )
    assert dated.r2 == model.r2_last_rows


def test_categories_cautions_and_the_python_export():
    sites = np.random.default_rng(0).choice(["north", 'the "deep" south', "east"], 300)
    x, day = (
        uniform_inputs(300, 1)["x1"],
        np.datetime64("2026-01-01") + (np.arange(300) * 7 % 300).astype("timedelta64[D]"),
    )
    y = (
        x
        + 2 * (sites == "north")
        - (sites == "east")
        + 0.01 * (np.arange(300) * 7 % 300)
        + noise(300, 0.01)
    )
    data = {"flow (l/s)": x, "site": sites, "day": day, "y": y}
    model = fitmill.discover(data, "y", inputs=["flow (l/s)", "site", "day"])
    new = {
        "SITE": ["north", "west", "east", "east"],
        "flow (l/s)": [0.5, 0.5, None, 9],
        "day": "2026-01-11",
    }
    assert model.predict(new)[[0, 3]] == pytest.approx([2.6, 8.1], abs=0.05)
    assert np.isnan(model.predict(new)[2])
    assert model.cautions(new) == [
        "",
        "new category: site",
        "incomplete: flow (l/s)",
        "outside training range: flow (l/s)",
    ]
    for each in (model, model.pick(len(model.models) - 1)):
        module = {}
        exec(each.to_python(), module)
        rows = pd.DataFrame(data).to_dict("records")
        assert [module["predict"](row) for row in rows] == pytest.approx(
            each.predict(data), abs=1e-12
        )


@pytest.mark.parametrize(
    ("change", "options", "complaint"),
    [
        ({"x2": [np.inf] + [1.0] * 49}, {}, "'x2' is infinite on row 1"),
        ({"x2": ["oops"] + [1.5] * 49}, {}, "'oops' in column 'x2', row 1"),
        ({"y": 1}, {}, "constant"),
        ({"y": "text"}, {}, "holds text"),
        ({}, {"method": "combi"}, "--layers 8"),
        ({}, {"method": "multi", "degree": 4}, "terms"),
        ({}, {"inputs": "x1,y"}, "can't also be an input"),
        ({}, {"exclude": "x99"}, "no column 'x99'"),
        ({}, {"where": "x1 < 0.05"}, "fewer usable rows"),
        ({"g": [1, 2] * 25}, {"group": "g"}, "Only 2 distinct"),
    ],
)
def test_refusals(change, options, complaint):
    with pytest.raises(InputError, match=complaint):
        fitmill.discover(friedman(50, 40) | change, "y", **options)


def test_the_command_line(cli, tmp_path):
    data = write_csv(tmp_path / "data.csv", friedman(400, 6))
    command = ["discover", data, "--target", "y", "--method", "mia", "--keep", 5, "--layers", 2]
    run = cli(*command, "--inputs", "x1,x2,x4", "--inputs", "x5", "--exclude", "x5", "--json").json
    model = fitmill.discover(data, "y", method="mia", keep=5, layers=2, inputs="x1,x2,x4")
    assert run["result"] == model.to_json()
    assert [row["evaluations"] for row in cli("runs", "history", run["id"], "--json").json] == [
        3,
        3,
    ]
    assert model.equation.splitlines()[-1] in cli("runs", "show", run["id"]).out
    rows = cli("predict", run["id"], data, "--pick", 0, "--json").json
    assert [row["predicted"] for row in rows] == model.pick(0).predict(data).tolist()


@parametrize_with_checks([GMDHRegressor(layers=3), GMDHRegressor(method="mia")])
def test_the_scikit_learn_regressor(estimator, check):
    check(estimator)
