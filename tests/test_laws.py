"""Laws are found, written as people write them, and not found where there are none."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitmill
from benchmarks.law_families import TUNED_ON
from benchmarks.laws_data import holds, readings
from fitmill.formula.nodes import column
from fitmill.formula.printer import to_text
from fitmill.formula.program import evaluate
from fitmill.gmdh.laws.candidates import Judge
from fitmill.gmdh.laws.family import Estimate
from fitmill.gmdh.laws.rounding import gauged
from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.simplifying import simplified
from fitmill.gmdh.laws.tree import Factor, Sum, Term, applied
from fitmill.gmdh.laws.tuning import Tunable, values_of
from fitmill.gmdh.laws.writing import written
from tests.data import codes, uniform_inputs

USUAL = (1, 5)


def discovered(law, ranges, noise=0, idle=0, rows=500, **options):
    inputs, y, wider, truth = readings(law, ranges, noise, idle, rows=rows)
    model = fitmill.discover(inputs | {"y": y}, "y", threads=1, **options)
    return model, holds(model.predict(wider), truth)


@pytest.mark.parametrize(
    ("law", "ranges"),
    [
        ("q/C", {"q": USUAL, "C": USUAL}),
        ("q/(4*pi*r**2)", {"q": USUAL, "r": USUAL}),
        ("m/sqrt(1 - v**2/c**2)", {"m": USUAL, "v": (1, 2), "c": (3, 10)}),
        ("0.023*Re**0.8*Pr**0.4", {"Re": (1e4, 1e5), "Pr": (0.7, 100)}),
        ("12.3*s/(0.85 + s)", {"s": (0, 10)}),
        ("4200000000*exp(-7400/T)", {"T": (290, 380)}),
        ("-m*B*cos(t)", {"m": (-3, 3), "B": USUAL, "t": (0, 6)}),
        ("6.6e-34*f/m", {"f": (1e14, 1e15), "m": (1e-31, 1e-30)}),
    ],
)
def test_an_exact_law_is_written_as_it_was(law, ranges):
    model, _ = discovered(law, ranges, idle=2)
    assert (model.equation, model.models[model.chosen].form) == (f"y = {law}", "law")
    assert set(codes(model)) <= {"possible_leak"}


@pytest.mark.parametrize(
    "name",
    [
        "Hill",
        "rate law",
        "capacitor",
        "logistic",
        "Haldane",
        "damped spring",
        "peak",
        "cooling",
        "Nernst",
    ],
)
def test_a_noisy_law_holds_at_twice_the_range(name):
    model, does_hold = discovered(*TUNED_ON[name], noise=0.01, idle=1, rows=1000, method="law")
    assert does_hold, model.equation
    assert "idle0" not in model.inputs


def test_a_constant_is_rounded_only_as_far_as_the_data_allow():
    ranges = {"a": USUAL, "b": USUAL}
    assert discovered("2.001*a**1.001/b", ranges, noise=0.03)[0].equation == "y = 2*a/b"
    assert discovered("2.001*a**1.001/b", ranges)[0].equation == "y = 2.001*a**1.001/b"


def test_the_law_with_parameters_is_ready_for_fit():
    inputs, y, _, _ = readings("7*c1*exp(-0.4*t)", {"c1": USUAL, "t": (0, 5)}, 0.02)
    data = inputs | {"y": y}
    law = fitmill.discover(data, "y").law
    assert (law.formula, law.noise) == ("y = c1_*c1*exp(-c2*t)", "gaussian")
    for name, expected in fitmill.fit(data, law.formula).parameters.items():
        assert law.parameters[name].value == pytest.approx(expected.value, abs=expected.stderr / 20)
        assert law.parameters[name].stderr == pytest.approx(expected.stderr, rel=1e-3)


def test_a_power_law_shows_through_large_relative_errors():
    rng = np.random.default_rng(0)
    mass = np.exp(rng.uniform(-4, 8, 300))
    rate = 3.4 * mass**0.75 * rng.gamma(16, 1 / 16, 300)
    model = fitmill.discover({"mass": mass, "rate": rate}, "rate")
    assert (model.law.noise, codes(model)) == ("proportional", [])
    assert model.predict({"mass": [1e-3, 1e5]}) == pytest.approx(
        3.4 * np.array([1e-3, 1e5]) ** 0.75, rel=0.1
    )


@pytest.mark.parametrize("method", ["auto", "law"])
@pytest.mark.parametrize(("rows", "inputs"), [(25, 2), (200, 8), (1000, 3)])
def test_noise_has_no_law(method, rows, inputs):
    data = uniform_inputs(rows, inputs, low=1, high=5)
    data["y"] = np.random.default_rng(1).normal(10, 1, rows)
    model = fitmill.discover(data, "y", method=method)
    assert (model.law, model.inputs) == (None, [])
    assert str(model).startswith("Found no relation")


def test_an_approximation_is_not_passed_off_as_the_law():
    model, _ = discovered("floor(x) + abs(z - 3)", {"x": USUAL, "z": USUAL}, method="law", layers=2)
    assert "lack_of_fit" in codes(model)


def sample_of(inputs, target):
    return Sample.of(inputs, target, np.ones(len(target)), inputs.min(axis=1))


@pytest.mark.parametrize(("pole", "is_near"), [(3, True), (5.05, True), (7, False), (0.5, False)])
def test_a_pole_in_or_near_the_data_is_seen(pole, is_near):
    sample = sample_of(np.linspace(1, 5, 50)[None], np.ones(50))
    law = Sum.of(Term(1.0, (applied("", Term(-pole), Term(1.0, (Factor(0),))).raised(-1),)))
    with np.errstate(all="ignore"):
        assert Judge(sample, sample).has_pole(law) == is_near


def random_law(rng, depth=2):
    """Positive wherever its inputs are."""

    def factor():
        power = float(rng.choice([1, -1, 2, 0.5, 0.8]))
        if depth and rng.random() < 0.5:
            return Factor(
                random_law(rng, depth - 1),
                power,
                str(rng.choice(["", "", "atan", "tanh"])),
                power == 0.8,
            )
        return Factor(int(rng.integers(3)), power, "", power == 0.8)

    def term():
        return Term(rng.uniform(0.3, 1), tuple(factor() for _ in range(rng.integers(3))))

    return Sum(tuple(term() for _ in range(rng.integers(1, 4))))


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_every_form_of_a_law_has_its_values_and_its_slopes_are_differences(seed):
    rng = np.random.default_rng(seed)
    sample = sample_of(rng.uniform(0.5, 1.5, (3, 12)), np.ones(12))
    law = random_law(rng)
    expected = values_of(law, sample)
    leaves = [column(name) for name in "abc"]
    for form in (simplified(law), gauged(simplified(law))):
        assert values_of(form, sample) == pytest.approx(expected)
        assert evaluate(
            written(form, leaves), dict(zip(leaves, sample.inputs, strict=True))
        ) == pytest.approx(expected)
    tunable = Tunable(law, sample)
    values, slopes = tunable(tunable.start)
    assert values == pytest.approx(expected)
    for slope, step in zip(slopes, 1e-6 * np.eye(len(slopes)), strict=True):
        above, below = (tunable(tunable.start + own)[0] for own in (step, -step))
        assert slope == pytest.approx((above - below) / 2e-6, rel=1e-4, abs=1e-7 * expected.max())
    moved = tunable.start * 1.01
    assert values_of(tunable.law_at(moved), sample) == pytest.approx(tunable(moved)[0])


def test_a_constant_whose_sign_turned_in_the_refit_is_written_with_one_sign():
    law = Sum((Term(2.0, (Factor(0),)), Term(-0.1, (Factor(1),))))
    refitted = Estimate(law, np.array([-2.0, -0.1]), np.zeros(2))
    assert to_text(refitted.numeric([column("x"), column("z")])) == "-2*x + 0.1*z"
