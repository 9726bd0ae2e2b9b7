"""Python functions as models."""

import runpy

import numpy as np
import pytest

import fitmill
from fitmill import FitJob, InputError
from tests.data import DECAY, EXAMPLES, codes, decay, values, wells, write_csv
from tests.models import falling


@pytest.mark.parametrize(
    "options",
    [{}, {"fix": {"c": 1}}, {"weights": "1 + x"}, {"interval": "profile"}, {"loss": "huber"}],
    ids=str,
)
def test_a_function_gives_what_its_formula_does(options):
    fit, expected = (fitmill.fit(decay(), each, **options) for each in (falling, DECAY))
    assert values(fit) == pytest.approx(values(expected), rel=1e-5)
    assert fit.parameters["k"].interval == pytest.approx(
        expected.parameters["k"].interval, rel=1e-4
    )
    new = {"x": [1, 20]}
    assert np.array(fit.predict(new, "prediction")) == pytest.approx(
        np.array(expected.predict(new, "prediction")), rel=1e-5
    )
    assert codes(fit) == []


def test_a_function_may_have_annotations_for_type_checkers_only():
    def annotated(x: NotImported, a, k, c):  # noqa: F821
        return a * np.exp(-k * x) + c

    expected = values(fitmill.fit(decay(), DECAY))
    assert values(fitmill.fit(decay(), annotated)) == pytest.approx(expected, rel=1e-5)


def test_a_function_sees_all_rows_in_the_files_order():
    dose = np.random.default_rng(0).random(1500)

    def accumulated(dose, gain=2.0, verbose=False):
        return gain * np.cumsum(dose)

    assert values(
        fitmill.fit({"dose": dose, "level": 3 * np.cumsum(dose)}, accumulated)
    ) == pytest.approx({"gain": 3})


def test_a_function_by_group():
    fits, expected = (
        fitmill.fit_each(wells([15, 20]), each, by="well", shared="k") for each in (falling, DECAY)
    )
    assert values(fits["w1"]) == pytest.approx(values(expected["w1"]), rel=1e-5)


def test_the_ode_example():
    model = runpy.run_path(EXAMPLES / "reaction/reaction.py")["intermediate"]
    bounds = dict.fromkeys(["a0", "k1", "k2"], (0, None))
    fit = fitmill.fit(EXAMPLES / "reaction/reaction.csv", model, bounds=bounds)
    assert values(fit) == pytest.approx({"a0": 2, "k1": 0.8, "k2": 0.15}, rel=0.05)
    assert codes(fit) == []


def test_a_failing_function_explains_itself_and_a_bug_is_raised():
    with pytest.raises(InputError, match=r"returned the shape \(2,\)"):
        fitmill.fit(decay(), lambda x, a: [a, a])
    with pytest.raises(AttributeError):
        fitmill.fit(decay(), lambda x, a: x.typo)


def test_workers_run_only_registered_functions(
    registered_models, client, start_workers, cli, tmp_path
):
    with pytest.raises(InputError, match="entry point"):
        client.submit(decay(), FitJob(model=falling))
    assert cli("fit", EXAMPLES / "plate.csv", "--model", "os:system", "--queue").status == 2
    start_workers(1)
    data = write_csv(tmp_path / "data.csv", decay())
    run = cli("fit", data, "--model", "falling", "--queue", "--wait", "--json").json
    assert run["result"] == fitmill.fit(data, model="falling").to_json()
    assert cli("predict", run["id"], data, "--json").json[0]["predicted"] == pytest.approx(
        4, abs=0.1
    )
