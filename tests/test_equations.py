"""Fits of differential equations, and all that follows from them."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fitmill
from benchmarks.ode_families import TUNED_ON
from fitmill import FitJob, InputError
from tests.data import DECAY, EXAMPLES, SHARED, codes, shared_cases, values, write_csv
from tests.odes import FAST_ABSORPTION, ORAL, ORAL_CLOSED, SAMPLES, concentration, doses

HALF_LIFE = "; half_life = log(2)/ke"
NEW = {"t": [30, 0.1, 5, 5], "dose": [50, 50, 50, 700]}


def both(data, added="", **options):
    """The same model, as equations and in closed form."""
    options = {"bounds": FAST_ABSORPTION} | options
    experiment = "dose" if "by" not in options else []
    return (
        fitmill.fit(data, ORAL.strip() + added, experiment=experiment, **options),
        fitmill.fit(data, ORAL_CLOSED + added, **options),
    )


def assert_alike(found, expected):
    estimates = {**found.parameters, **found.derived}
    for name, own in {**expected.parameters, **expected.derived}.items():
        assert estimates[name].value == pytest.approx(own.value, rel=1e-5)
        if own.stderr is not None:
            assert estimates[name].stderr == pytest.approx(own.stderr, rel=1e-4)
            assert estimates[name].interval == pytest.approx(own.interval, abs=0.05 * own.stderr)
    assert (found.rss, found.dof) == pytest.approx((expected.rss, expected.dof), rel=1e-5)
    assert codes(found) == codes(expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"interval": "profile"},
        {"fix": {"V": 31}},
        {"sigma": "0.1"},
        {"noise": "proportional"},
        {"loss": "cauchy"},
        {"where": "t < 20"},
    ],
    ids=str,
)
def test_a_linear_system_gives_what_its_closed_form_does(options):
    assert_alike(*both(doses(noise=0.03), HALF_LIFE, **options))


def test_counts_and_resamples_too():
    data = doses()
    data["conc"] = np.random.default_rng(0).poisson(concentration(data["t"], 20 * data["dose"]))
    assert_alike(*both(data, noise="poisson"))
    found, expected = both(doses(), interval="bootstrap", resamples=200)
    for name, own in expected.parameters.items():
        assert found.parameters[name].interval == pytest.approx(own.interval, abs=own.stderr / 2)


@pytest.mark.parametrize("shared", [[], ["ka"], ["ka", "V"]], ids=str)
def test_groups_do_too(shared):
    data = pd.concat(
        pd.DataFrame(doses([100 + 50 * seed], seed, ke=0.1 + 0.03 * seed)).assign(subject=seed)
        for seed in range(4)
    )
    found, expected = both(data, HALF_LIFE, by="subject", shared=shared, interval="t")
    for subject in range(4):
        assert_alike(found[subject], expected[subject])
    new = NEW | {"subject": [0, 3, 0, 9], "dose": [50] * 4}
    assert found.predict(new) == pytest.approx(expected.predict(new), rel=1e-4, nan_ok=True)


def test_predictions_at_new_times_and_doses_have_the_closed_forms_bands(tmp_path):
    found, expected = both(doses())
    found.save(tmp_path / "model.json")
    loaded = fitmill.load(tmp_path / "model.json")
    for kind in ("confidence", "prediction"):
        band = np.array(expected.predict(NEW, kind))
        assert np.array(loaded.predict(NEW, kind)) == pytest.approx(band, rel=1e-4)
    asked = {"t": [2, 12], "conc": [5, 2]}
    assert np.array(tuple(found.solve(asked, "dose"))) == pytest.approx(
        np.array(tuple(expected.solve(asked, "dose"))), rel=1e-4
    )
    with pytest.raises(InputError, match="before the start"):
        found.predict({"t": [1, -1], "dose": [5, 5]})


def test_the_order_of_rows_changes_no_bit_and_times_may_repeat():
    data = pd.concat([pd.DataFrame(doses(seed=seed)) for seed in range(2)])
    fit = fitmill.fit(data, ORAL, experiment="dose")
    assert fit == fitmill.fit(data.sample(frac=1, random_state=0), ORAL, experiment="dose")
    assert values(fit) == pytest.approx({"ka": 1.2, "ke": 0.15, "V": 30}, rel=0.03)
    [rival] = fit.rivals
    assert rival.parameters["ka"] == pytest.approx(values(fit)["ke"], rel=1e-3)


def test_a_dose_may_be_written_once_on_a_row_of_its_own():
    data = pd.DataFrame(doses([100]))
    first = pd.DataFrame({"t": [0], "dose": [100]})
    expected = values(fitmill.fit(data, ORAL))
    for below in (np.nan, 0):
        found = fitmill.fit(pd.concat([first, data.assign(dose=below)]), ORAL)
        assert values(found) == pytest.approx(expected)


def test_the_strategy_works_alone():
    data = doses()
    fit = fitmill.fit(data, ORAL, experiment="dose", method="es", generations=60)
    assert fit.rss == pytest.approx(fitmill.fit(data, ORAL_CLOSED).rss, rel=0.01)


@pytest.mark.parametrize("name", [name for name in TUNED_ON if name != "Oregonator"])
def test_textbook_systems_need_no_bounds_or_starts(name):
    system = TUNED_ON[name]
    data, options, true_rss = system.readings(np.random.default_rng(1))
    fit = fitmill.fit(data, system.formula, seed=1, threads=1, **options)
    assert fit.rss <= true_rss
    assert set(codes(fit)) <= {"rival_optima"}


@pytest.mark.parametrize(
    "case", [own for own in shared_cases("odes/problems.json") if own.id != "pathway"]
)
def test_reference_problems(case):
    path = SHARED / "odes" / case["file"]
    fit = fitmill.fit(path, case["formula"], bounds=case["box"], **case["options"])
    assert fit.rss <= 1.001 * case["best_rss"]


def test_rates_that_the_data_cannot_tell_apart_are_named_but_their_sum_is_estimated():
    data = {"t": SAMPLES, "x": np.exp(-0.3 * SAMPLES) + doses([0])["conc"] / 10}
    fit = fitmill.fit(data, "x' = -(k1 + k2)*x; x(0) = 1; total = k1 + k2")
    assert "not_identifiable" in codes(fit)
    assert fit.derived["total"].interval[0] < 0.3 < fit.derived["total"].interval[1]


def test_an_answer_that_finer_integration_would_change_is_marked():
    system = TUNED_ON["Lorenz"]
    data = {"t": np.linspace(0, 40, 50), "x": np.random.default_rng(0).normal(0, 8, 50)}
    held = {"r": 28, "b": 8 / 3}
    fit = fitmill.fit(data, system.formula, fix=held, bounds={"s": (10, 10.1)}, interval="t")
    assert "integration_error" in codes(fit)


def test_models_are_nested_by_their_rates_and_not_by_their_responses():
    data = doses()
    options = {"experiment": "dose", "bounds": {"ka": (0.5, 5)}}
    simple = fitmill.fit(data, ORAL, **options)
    fuller = fitmill.fit(data, ORAL.replace("ke*body", "ke*body - k2*body^2"), **options)
    other = fitmill.fit(data, ORAL.replace("ke*body", "k2*body^2 - k3*body^3"), **options)
    assert 0 < fitmill.compare(simple, fuller).f_test.p <= 1
    assert fitmill.compare(simple, other).f_test is None


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (ORAL.replace("body(0) = 0", ""), {}, "body has no initial value"),
        (ORAL.replace("(0)", "(1)"), {}, "before the start"),
        (ORAL.replace("body(0)", "body(1)"), {}, "must start at one time"),
        (ORAL.replace("body(0)", "bdoy(0)"), {}, "bdoy has an initial value, but no rate"),
        (ORAL + "body = 3", {}, "can't be defined as well"),
        (ORAL + "gut' = 1", {}, "already"),
        (ORAL.replace("conc = body/V", ""), {}, "conc"),
        (ORAL.replace("gut(0) = dose", "gut(0) = body"), {}, "initial value"),
        (ORAL, {"experiment": []}, "give --experiment"),
        (ORAL.replace("-ka*gut", "9*(t == 5) - ka*gut"), {}, "only an instant"),
        (ORAL, {"time": "hours"}, "hours"),
        (ORAL_CLOSED, {}, "no line is a rate"),
        ("conc' = k/conc; conc(0) = 0", {}, "blow up, stall or are undefined"),
    ],
)
def test_bad_input_is_named(formula, options, message):
    with pytest.raises(InputError, match=message):
        fitmill.fit(doses(), formula, **{"experiment": "dose"} | options)


def test_stacked_experiments_are_refused_even_where_no_times_clash():
    data = {"t": [*SAMPLES, *(SAMPLES + 0.1)], "feed": [1] * 11 + [3] * 11, "x": np.arange(22)}
    with pytest.raises(InputError, match="starts again where 'feed' changes"):
        fitmill.fit(data, "x' = k*(feed - x); x(0) = 0")


def test_a_start_centuries_before_the_readings_is_named():
    years = np.arange(2000, 2030)
    data = {"t": years, "x": np.exp(0.1 * (years - 2000))}
    with pytest.raises(InputError, match=r"x\(2000\)"):
        fitmill.fit(data, "x' = k*x; x(0) = x0")
    assert values(fitmill.fit(data, "x' = k*x; x(2000) = x0")) == pytest.approx({"k": 0.1, "x0": 1})


def test_exchanged_rates_are_a_rival_under_any_noise():
    fit = fitmill.fit(doses(noise=0.01), ORAL, experiment="dose", noise="proportional")
    [rival] = fit.rivals
    assert rival.parameters["ka"] == pytest.approx(values(fit)["ke"], rel=1e-3)


def test_names_that_mean_something_to_a_compiler_are_only_names():
    odd = '`%0 = call @exit("x")`'
    data = {"t": SAMPLES, odd.strip("`"): np.exp(-0.3 * SAMPLES)}
    fit = fitmill.fit(data, f"ret' = -fadd*ret; ret(0) = 1; {odd} = ret")
    assert values(fit) == pytest.approx({"fadd": 0.3})


def test_the_report_draws_each_experiment_and_the_hidden_states(cli, tmp_path):
    model = f"@{EXAMPLES / 'oral_dose.txt'}"
    for split in ("--experiment", "--by"):
        run = cli("fit", EXAMPLES / "oral_dose.csv", model, split, "subject", "--json").json
        assert cli("report", run["id"], "--output", tmp_path / f"{split}.html").status == 0
        page = (tmp_path / f"{split}.html").read_text()
        labels = ("subject A", "subject C") if split == "--experiment" else ('left">A<', 'left">C<')
        for text in (*labels, "Hidden state gut", "Hidden state body"):
            assert text in page
    new = write_csv(tmp_path / "new.csv", {"time": [1], "dose": [5], "subject": ["B"]})
    assert "confidence_lower" in cli("predict", run["id"], new).out


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_workers_give_the_local_bits(client, start_workers):
    system = TUNED_ON["Oregonator"]
    data, options, _ = system.readings(np.random.default_rng(1))
    expected = fitmill.fit(data, system.formula, **options)
    start_workers(2)
    run = client.wait(client.submit(data, FitJob(formula=system.formula, **options)), timeout=120)
    assert run.result == expected
    assert len(client.history(run)) > 2


def python(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_other_jobs_never_import_the_compilers_and_their_absence_is_explained():
    done = python(
        "import sys; sys.modules['numba'] = sys.modules['llvmlite'] = None\n"
        "import fitmill, fitmill.kinds.registry; fitmill.kinds.registry.load_all()\n"
        "data = {'x': [0, 1, 2, 3], 'y': [4, 2, 1.5, 1]}\n"
        f"print(fitmill.fit(data, {DECAY!r}).rows)\n"
        "fitmill.fit(data, \"y' = -k*y; y(0) = 4\", time='x')"
    )
    assert done.stdout == "4\n"
    assert "the extra `ode`" in done.stderr


def test_the_integrator_loads_where_no_cache_can_be_written():
    done = python(
        "from fitmill.curvefit.ode.rodas import integrate; print(integrate.stats.cache_path)",
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=os.devnull,
    )
    assert (done.stdout, done.stderr) == ("None\n", "")
