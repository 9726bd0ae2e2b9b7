"""Inverse prediction, against a root search; and a saved model against new readings."""

import csv
import io

import numpy as np
import pytest
from scipy import optimize

import fitmill
from fitmill import FitJob, InputError
from tests.data import DECAY, decay, values, write_csv
from tests.test_groups import stacked
from tests.test_intervals import HILL
from tests.test_statements import REACTION, reaction

DOSES = np.repeat([0, *np.geomspace(1e-10, 1e-6, 9)], 2)


def standards(ec50=1e-8, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.02, len(DOSES))
    return {"x": DOSES, "y": 0.1 + 2 * DOSES / (ec50 + DOSES) + noise}


@pytest.mark.parametrize(
    "options", [{}, {"noise": "proportional"}, {"weights": "1/(1 + 1e7*x)"}], ids=str
)
def test_a_reading_and_its_interval_are_where_the_curve_and_its_band_meet_it(options):
    fit = fitmill.fit(standards(), HILL, **options)
    readings = [0.4, 1.1, 1.5]
    solved = fit.solve({"y": readings}, "x")
    for line, found in zip((0, 2, 1), solved, strict=True):
        for reading, place in zip(readings, found, strict=True):

            def gap(log_x, line=line, reading=reading):
                return fit.predict({"x": [np.exp(log_x)]}, "prediction")[line][0] - reading

            assert place == pytest.approx(np.exp(optimize.brentq(gap, -30, -10)), rel=1e-8)
    assert solved.cautions == [""] * 3


def test_readings_beyond_the_curve_are_marked_and_those_near_its_ends_are_open():
    fit = fitmill.fit(standards(), HILL)
    bottom, top = values(fit)["b"], values(fit)["t"]
    solved = fit.solve({"y": [top + 0.5, bottom - 0.1, np.nan, top - 0.002, bottom + 0.01]}, "x")
    assert np.isnan(np.array(solved)[:, :3]).all()
    beyond = ["beyond the curve"] * 2
    assert solved.cautions == [*beyond, "incomplete", "outside the fitted range", ""]
    assert (solved.upper[3], solved.lower[4]) == (np.inf, pytest.approx(0, abs=1e-20))


def test_another_branch_beyond_a_pole_is_no_solution():
    x = np.linspace(0.5, 20, 12)
    fit = fitmill.fit({"x": x, "y": 4 * x / (2 + x) + 0.01 * np.sin(7 * x)}, "y = v*x/(k + x)")
    assert fit.solve({"y": [5]}, "x").cautions == ["beyond the curve"]


def test_two_solutions_are_marked_and_not_guessed():
    x = np.linspace(0, 10, 50)
    y = np.exp(-((x - 4) ** 2)) + np.random.default_rng(0).normal(0, 0.01, 50)
    solved = fitmill.fit({"x": x, "y": y}, "y = a*gaussian(x, m, w)").solve({"y": [0.5]}, "x")
    assert (np.isnan(solved.value[0]), solved.cautions) == (True, ["several solutions"])


def test_other_inputs_and_a_transformed_response_are_taken_from_the_row():
    u, v = np.random.default_rng(0).uniform(1, 5, (2, 30))
    fit = fitmill.fit({"u": u, "v": v, "y": np.exp(2 * u - v)}, "log(y) = a*u + b*v")
    value, _, _ = fit.solve({"y": np.exp([3, 5]), "v": [1, 2]}, "u")
    assert value == pytest.approx([2, 3.5])


def test_each_row_is_read_off_its_own_groups_curve():
    data = stacked(DOSES, [standards(ec50)["y"] for ec50 in (1e-8, 5e-8)])
    fits = fitmill.fit(data, HILL, by="g")
    solved = fits.solve({"g": [1, 0, 7], "y": [1.1] * 3}, "x")
    assert solved.value == pytest.approx([5e-8, 1e-8, np.nan], rel=0.1, nan_ok=True)
    assert solved.lower[0] == pytest.approx(fits[1].solve({"y": [1.1]}, "x").lower[0])


def test_with_several_responses_the_one_that_is_given_is_used():
    fit = fitmill.fit(reaction(), REACTION)
    assert fit.solve({"A": [1]}, "t").value == pytest.approx([np.log(2) / 0.4], rel=0.02)
    with pytest.raises(InputError, match="Leave only one"):
        fit.solve({"A": [1], "B": [3]}, "t")


def test_the_command_solves_and_gives_dates_as_dates(cli, tmp_path):
    (tmp_path / "data.csv").write_text("day,y\n2024-01-01,1\n2024-01-11,2.1\n2024-01-21,3\n")
    (tmp_path / "new.csv").write_text("sample,y\na,2.0333333333333333\nb,\n")
    cli("fit", tmp_path / "data.csv", "y = a + b*day", "--name", "line")
    out = cli("predict", "line", tmp_path / "new.csv", "--solve", "day").out
    first, second = csv.DictReader(io.StringIO(out))
    assert first["day_lower"] < first["day"][:10] == "2024-01-11"
    assert (second["day"], second["caution"]) == ("", "incomplete")
    assert cli("predict", "line", tmp_path / "new.csv", "--solve", "y").status == 2


def test_predict_says_how_well_the_model_does_on_rows_with_the_response(cli, client, tmp_path):
    fit = client.run(decay(), FitJob(formula=DECAY), name="curve").result
    new = decay(200, seed=1)
    errors = new["y"] - fit.predict(new)
    [accuracy] = fit.accuracy(new)
    assert (accuracy.rmse, accuracy.bias) == pytest.approx(
        (np.hypot.reduce(errors) / 200**0.5, errors.mean())
    )
    outcome = cli("predict", "curve", write_csv(tmp_path / "new.csv", new))
    assert f"On 200 row(s) that have y: RMSE {accuracy.rmse:.4g}" in outcome.err
    assert cli("predict", "curve", write_csv(tmp_path / "x.csv", {"x": new["x"]})).err == ""
    assert fitmill.discover(new, "y").accuracy(decay())[0].r2 > 0.95
