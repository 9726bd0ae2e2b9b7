"""Models of several statements: definitions, derived quantities and several responses."""

import numpy as np
import pytest
from scipy import optimize, stats

import fitmill
from fitmill import FitJob, InputError
from tests.data import DECAY, codes, decay, values, write_csv
from tests.test_groups import stacked
from tests.test_intervals import DOSES, HILL, responses

HALF_LIFE = f"{DECAY}; half_life = log(2)/k"
T = np.linspace(0.2, 10, 25)
REACTION = "A = a0*exp(-k*t); B = q*(a0 - A)"


def reaction(unit=1, seed=0):
    rng = np.random.default_rng(seed)
    a = 2 * np.exp(-0.4 * T)
    return {
        "t": T,
        "A": a + rng.normal(0, 0.01, 25),
        "B": unit * (3 * (2 - a) + rng.normal(0, 0.3, 25)),
    }


@pytest.mark.parametrize(
    "text",
    [
        "rate = k*x; y = a*exp(-rate) + c",
        "y = a*fall + c  # the curve; in full\n\n# What falls:\nfall = exp(-k*x);",
        "y = a*exp(\n-k*x\n)\n  + c",
        "y = a*\nexp(-k*x) +\nc\r\n",
        "Y = a*exp(-k*x)*one + c; one = 1",
    ],
)
def test_ways_to_write_one_model(text):
    assert values(fitmill.fit(decay(), text)) == pytest.approx(values(fitmill.fit(decay(), DECAY)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_model_in_a_file_is_stored_with_its_run(encoding, tmp_path, cli):
    text = f"# Décroissance, en µs\r\n{DECAY}\r\nhalf_life = log(2)/k\r\n"
    (tmp_path / "model.txt").write_bytes(text.encode(encoding))
    data = write_csv(tmp_path / "data.csv", decay())
    run = cli("fit", data, f"@{tmp_path}/model.txt", "--json").json
    assert run["job"]["formula"].splitlines() == text.splitlines()
    assert run["result"]["derived"]["half_life"]["value"] == pytest.approx(1, abs=0.1)
    assert "half_life" in cli("runs", "export", run["id"], "--format", "csv").out


def test_a_definition_ties_parameters():
    fit = fitmill.fit(decay(), "c = a/3; y = a*exp(-k*x) + c")
    assert list(fit.parameters) == ["a", "k"]
    assert fit.derived["c"].value == pytest.approx(values(fit)["a"] / 3)


def test_a_derived_quantity_has_the_error_of_the_delta_method():
    fit = fitmill.fit(decay(), f"{DECAY}; area = a/k", interval="t")
    x = decay()["x"]
    a, k, _ = values(fit).values()
    slopes = np.c_[np.exp(-k * x), -a * x * np.exp(-k * x), np.ones(40)]
    gradient = np.array([1 / k, -a / k**2, 0])
    error = np.sqrt(gradient @ np.linalg.inv(slopes.T @ slopes) @ gradient * fit.rss / 37)
    area = fit.derived["area"]
    assert (area.value, area.stderr) == pytest.approx((a / k, error))
    assert area.interval == pytest.approx(stats.t.interval(0.95, 37, a / k, error))
    assert "area" in str(fit)


@pytest.mark.parametrize("options", [{}, {"noise": "proportional"}, {"sigma": "0.1"}], ids=str)
@pytest.mark.parametrize(
    ("derived", "rewritten"),
    [
        ("log(2)/k", "a*exp(-log(2)/d*x) + c"),
        ("a/k", "d*k*exp(-k*x) + c"),
        ("a + c", "(d - c)*exp(-k*x) + c"),
    ],
)
def test_its_profile_is_that_of_the_model_written_in_it(derived, rewritten, options):
    data = decay(14, noise=0.2)
    fit = fitmill.fit(data, f"{DECAY}; d = {derived}", interval="profile", **options)
    peer = fitmill.fit(data, f"y = {rewritten}", interval="profile", **options).parameters["d"]
    assert fit.derived["d"].interval == pytest.approx(peer.interval, rel=2e-3)


def test_an_ec90_beyond_the_doses_has_a_lopsided_interval_by_default():
    data = stacked(DOSES, responses(1))
    ec90 = fitmill.fit(data, f"{HILL}; ec90 = e*9**(1/n)").derived["ec90"]
    peer = fitmill.fit(data, "y = b + (t - b)*hill(x, f/9**(1/n), n)").parameters["f"]
    assert ec90.interval == pytest.approx(peer.interval, rel=0.02)
    assert ec90.interval[0] > 0


def test_the_bootstrap_serves_derived_quantities():
    fit = fitmill.fit(decay(), HALF_LIFE, interval="bootstrap")
    expected = np.log(2) / np.array(fit.parameters["k"].interval[::-1])
    assert fit.derived["half_life"].interval == pytest.approx(expected, rel=1e-4)


def test_what_is_derived_may_be_known_although_its_parts_are_not():
    fit = fitmill.fit(decay(), "y = a*b*exp(-k*x) + c; product = a*b; ratio = a/b")
    plain = fitmill.fit(decay(), DECAY).parameters["a"]
    assert fit.derived["product"].stderr == pytest.approx(plain.stderr)
    assert fit.derived["ratio"].stderr is None


def test_what_is_derived_may_be_fixed_or_undefined():
    fit = fitmill.fit(decay(), f"{HALF_LIFE}; bad = log(-a)", fix={"k": 0.5})
    assert (fit.derived["half_life"].value, fit.derived["half_life"].fixed) == (np.log(4), True)
    assert (fit.derived["bad"].value, fit.derived["bad"].interval) == (None, None)


@pytest.mark.parametrize("shared", [[], ["k"], ["c"]], ids=str)
def test_groups_have_derived_quantities(shared):
    data = stacked(decay()["x"], [decay(seed=seed, noise=0.3)["y"] for seed in range(3)])
    fits = fitmill.fit(data, HALF_LIFE, by="g", shared=shared, interval="profile")
    for fit, row in zip(fits.values(), fits.table(), strict=True):
        expected = np.log(2) / np.array(fit.parameters["k"].interval[::-1])
        assert fit.derived["half_life"].interval == pytest.approx(expected, rel=0.02)
        assert row["half_life"] == pytest.approx(np.log(2) / values(fit)["k"])
        assert (row["k_lower"], row["k_upper"]) == fit.parameters["k"].interval


def test_several_responses_have_the_most_likely_deviations():
    data = reaction()
    fit = fitmill.fit(data, REACTION)

    def squares(p):
        a = p[0] * np.exp(-p[1] * T)
        return np.sum((data["A"] - a) ** 2), np.sum((data["B"] - p[2] * (p[0] - a)) ** 2)

    peer = optimize.minimize(
        lambda p: np.log(squares(p)).sum(), [2, 0.4, 3], method="Nelder-Mead", tol=1e-12
    )
    assert list(values(fit).values()) == pytest.approx(peer.x, rel=1e-6)
    assert [each.rss for each in fit.responses.values()] == pytest.approx(squares(peer.x), rel=1e-5)
    assert [each.residual_sd for each in fit.responses.values()] == pytest.approx(
        [0.01, 0.3], rel=0.3
    )
    misfit = 25 * np.sum(np.log(2 * np.pi * np.array(squares(peer.x)) / 25) + 1)
    assert (fit.aic, fit.rows, codes(fit)) == (pytest.approx(misfit + 10), 50, [])


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_their_units_decide_nothing(unit):
    plain, scaled = (fitmill.fit(reaction(each), REACTION) for each in (1, unit))
    assert scaled.parameters["k"].value == pytest.approx(plain.parameters["k"].value, rel=1e-7)
    assert scaled.parameters["k"].interval == pytest.approx(
        plain.parameters["k"].interval, rel=1e-5
    )
    assert codes(scaled) == []


def test_weights_or_sigma_serve_all_responses_or_one(cli, tmp_path):
    data = reaction()

    def optimum(sigmas):
        def residuals(p):
            a = p[0] * np.exp(-p[1] * T)
            return np.r_[(data["A"] - a) / sigmas[0], (data["B"] - p[2] * (p[0] - a)) / sigmas[1]]

        return pytest.approx(optimize.least_squares(residuals, [2, 0.4, 3], ftol=1e-15).x, rel=1e-5)

    assert list(values(fitmill.fit(data, REACTION, weights="1")).values()) == optimum([1, 1])
    given = fitmill.fit(data, REACTION, sigma={"A": 0.02, "B": "0.2"})
    assert list(values(given).values()) == optimum([0.02, 0.2])
    path = write_csv(tmp_path / "data.csv", data)
    both = cli("fit", path, REACTION, "--sigma", "A=0.02", "--sigma", "B = 0.2", "--json")
    assert both.json["result"]["rss"] == pytest.approx(given.rss)
    one = fitmill.fit(data, REACTION, sigma="A=0.02")
    assert list(values(one).values()) == optimum([0.02, np.sqrt(one.responses["B"].rss / 25)])


def test_a_blank_cell_drops_only_its_reading_and_each_response_is_predicted(client):
    data = reaction()
    data["A"][::2] = np.nan
    data["B"][:3] = np.nan
    run = client.run(data, FitJob(formula=REACTION))
    fit = run.result
    assert [each.rows for each in fit.responses.values()] == [12, 22]
    a0, k, q = values(fit).values()
    expected = {"A": a0 * np.exp(-k), "B": q * a0 * (1 - np.exp(-k))}
    assert {name: own[0] for name, own in fit.predict({"t": [1]}).items()} == pytest.approx(
        expected
    )
    bands = fit.predict({"t": [5]}, "prediction")
    assert [own.upper[0] - own.value[0] for own in bands.values()] == pytest.approx(
        [0.02, 0.6], rel=0.4
    )
    assert "Residuals of B" in client.report(run)


@pytest.mark.parametrize("shared", [[], ["k"]], ids=str)
def test_groups_have_several_responses(shared):
    every = [reaction(seed=seed) for seed in range(3)]
    data = {name: np.concatenate([own[name] for own in every]) for name in "tAB"}
    fits = fitmill.fit(data | {"g": np.repeat(range(3), 25)}, REACTION, by="g", shared=shared)
    for fit, own in zip(fits.values(), every, strict=True):
        alone = fitmill.fit(own, REACTION, fix={name: values(fit)[name] for name in shared})
        assert values(fit) == pytest.approx(values(alone), rel=1e-5)
        assert fit.responses["B"].rss == pytest.approx(alone.responses["B"].rss, rel=1e-5)
    assert codes(fits) == []


def doubling(operator):
    lines = [f"u{n + 1} = u{n} {operator} u{n}" for n in range(200)]
    return "\n".join(["u0 = k*x", *lines, "y = u200"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("y = a*u\nu = v + x\nv = 2*u", "line [23] .*circular"),
        ("u = u + x; y = a*u", "line 1 .*circular"),
        ("k = a/2\n\ny = a*exp(-k*x)\nk = a", "line 4 .*already defined on line 1"),
        ("y = a*x; y = b*x", "line 2 .*already defined"),
        ("y = a*x\nsignl = b*x", "line 2 .*no column 'signl'.*Did you mean 'signal'"),
        ("y = a*exp(-rate*x)\nh = 1/rat", "line 2 .*'rat'.*Did you mean 'rate'"),
        ("y = a*x\nh = 2*(a", "line 2 .*expected"),
        ("u = a*x; v = u + b", "line 2 .*no column 'v'"),
        ("log(y) = a*x; signal = b*y", "line 2 .*both sides"),
        ("# nothing", "empty"),
        ("@absent.txt", "Can't read the model absent.txt"),
        (doubling("+"), "line 1[0-9] .*limit"),
        (doubling("*"), "line 1[0-9] .*limit"),
        ("y = " + "pseudo_voigt(" * 60 + "x" + ", a, b, c)" * 60, "limit"),
        (
            "\n".join(["u0 = k*x", *(f"u{n + 1} = sin(u{n})" for n in range(400)), "y = u400"]),
            "nested",
        ),
    ],
    ids=lambda text: text[:25],
)
def test_refusals(text, complaint):
    with pytest.raises(InputError, match=complaint):
        fitmill.fit(decay() | {"signal": decay()["y"]}, text)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"sigma": {"C": "1"}}, "'C', which is no response"),
        ({"sigma": ["1", "B=2"]}, "once for all"),
        ({"where": "t < 1"}, "too few readings"),
        ({"loss": "huber"}, "needs --sigma or --weights"),
    ],
    ids=str,
)
def test_refusals_of_several_responses(options, complaint):
    with pytest.raises(InputError, match=complaint):
        fitmill.fit(reaction(), REACTION, **options)
