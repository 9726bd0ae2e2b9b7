"""The default search: what it finds unaided, and which of equal answers it gives."""

import numpy as np
import pytest

import fitmill
from benchmarks.synthetic import KINDS, is_solved, sample
from tests.data import DECAY, codes, decay, values

X = np.linspace(0, 10, 120)


def noisy(exact, size=0.02, seed=0):
    return exact + np.random.default_rng(seed).normal(0, size, len(exact))


def peak(x, centre, width):
    return np.exp(-(((x - centre) / width) ** 2) / 2)


@pytest.mark.parametrize("kind", KINDS)
def test_curves_of_many_kinds(kind):
    formula, data, exact = sample(kind, seed=100)
    assert is_solved(fitmill.fit(data, formula), data, exact)


def test_names_change_no_bit_and_units_only_rescale():
    fit = fitmill.fit(decay(), DECAY)
    assert list(values(fitmill.fit(decay(), "y = z*exp(-E*x) + B")).values()) == list(
        values(fit).values()
    )
    rescaled = values(fitmill.fit({"x": decay()["x"] * 1e-9, "y": decay()["y"] * 1e30}, DECAY))
    assert list(rescaled.values()) == pytest.approx(
        np.multiply(list(values(fit).values()), [1e30, 1e9, 1e30])
    )


@pytest.mark.parametrize(
    ("right", "exact", "expected"),
    [
        ("a*sin(w*x + p)", -2 * np.sin(-3 * X + 7), [2, 3, 2 * np.pi - 7]),
        ("a*sin(w*x)", -2 * np.sin(3 * X), [-2, 3]),
        ("a*cos(2*pi*(x - t0)/t)", 2 * np.cos(np.pi * (X - 4.5)), [2, 0.5, 2]),
        (
            "a*gaussian(x, m, w) + b*gaussian(x, n, v)",
            peak(X, 7, 0.5) + 2 * peak(X, 3, 1),
            [2, 3, 1, 1, 7, 0.5],
        ),
        ("a*exp(-k*x) + b*exp(-j*x)", 5 * np.exp(-3 * X) + 2 * np.exp(-0.2 * X), [2, 0.2, 5, 3]),
        ("low + (high - low)*hill(x, e, n)", 1 + 4 / (1 + (X / 3) ** 2), [1, 5, 3, -2]),
        ("c + a*tanh((x - m)/w)", 1 - np.tanh(X - 4), [1, -1, 4, 1]),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_equivalent_optima_have_one_form(right, exact, expected):
    data = {"x": X, "y": noisy(exact, 0.005)}
    for seed in range(4):
        assert list(values(fitmill.fit(data, f"y = {right}", seed=seed)).values()) == pytest.approx(
            expected, abs=0.03
        )


def test_bounds_and_starts_choose_another_form():
    data, formula = {"x": X, "y": noisy(2 * np.sin(3 * X + 1))}, "y = a*sin(w*x + p)"
    assert values(fitmill.fit(data, formula, bounds={"a": (None, 0)}))["p"] == pytest.approx(
        1 - np.pi, abs=0.01
    )
    assert values(fitmill.fit(data, formula, start={"p": 7}))["p"] == pytest.approx(
        1 + 2 * np.pi, abs=0.01
    )
    data["y"] = noisy(peak(X, 7, 0.5) + 2 * peak(X, 3, 1))
    fit = fitmill.fit(data, "y = a*gaussian(x, m, w) + b*gaussian(x, n, v)", start={"m": 7.5})
    assert values(fit)["m"] == pytest.approx(7, abs=0.02)


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_the_lowest_of_aliased_frequencies_wins(jitter):
    for seed in range(10):
        x = noisy(np.arange(60.0), jitter, seed)
        data = {"x": x, "y": noisy(np.sin(0.9 * x + 1), 0.3, seed + 50)}
        fit = fitmill.fit(data, "y = a*sin(w*x + p)", bounds={"w": (0, 40)}, seed=seed)
        assert values(fit)["w"] == pytest.approx(0.9, abs=0.02)


def test_a_rival_within_the_noise_is_listed():
    fit = fitmill.fit(
        {"x": X, "y": noisy(peak(X, 3, 0.4) + peak(X, 7, 0.4))}, "y = a*gaussian(x, m, 0.4)"
    )
    assert codes(fit) == ["lack_of_fit", "rival_optima"]
    assert sorted([values(fit)["m"], fit.rivals[0].parameters["m"]]) == pytest.approx(
        [3, 7], abs=0.05
    )


def test_a_pole_is_flagged_but_a_removable_one_is_not():
    assert codes(fitmill.fit({"x": X, "y": noisy(1 / (X - 4.1))}, "y = a/(x - m)")) == [
        "pole_in_data"
    ]
    assert (
        codes(
            fitmill.fit(
                {"x": X, "y": noisy(np.sinc((X - 4.1) / np.pi))}, "y = a*sin(x - m)/(x - m)"
            )
        )
        == []
    )


def test_a_peak_on_one_row_is_flagged():
    y = noisy(np.zeros(120)) + (np.arange(120) == 40)
    assert "narrow_peak" in codes(fitmill.fit({"x": X, "y": y}, "y = a*lorentzian(x, m, w)"))


def test_an_optimum_at_infinity_is_flagged():
    fit = fitmill.fit({"x": X, "y": 2 * X + 0.01 * X**2}, "y = a*(1 - exp(-exp(k)*x))")
    assert {"not_converged", "not_identifiable"} & set(codes(fit))


def test_an_optimum_that_no_restart_finds_again_is_flagged():
    x = np.sort(np.random.default_rng(0).uniform(0, 1, 30))
    assert "unconfirmed" in codes(
        fitmill.fit({"x": x, "y": np.sin(123_456.7 * x)}, "y = a*sin(w*x)", start={"w": 123_456})
    )


def test_a_narrow_peak_in_a_long_table_is_found():
    x = np.arange(300_000.0)
    fit = fitmill.fit(
        {"x": x, "y": noisy(1 + 3 * peak(x, 123_456, 25), 1)}, "y = c + a*gaussian(x, m, w)"
    )
    assert (values(fit)["m"], codes(fit)) == (pytest.approx(123_456, abs=8), [])


def test_a_step_in_a_long_table_is_placed_exactly():
    x = np.arange(200_000.0)
    fit = fitmill.fit({"x": x, "y": noisy(1.0 * (x > 77_777), 0.1)}, "y = c + a*step(x, m)")
    assert values(fit)["m"] == 77_777.5


def test_a_long_linear_fit_needs_no_search():
    x = np.linspace(1e6, 1e6 + 100, 100_000)
    y = noisy(3 + 2 * x)
    slope, level = np.polyfit(x - 1e6, y - 2e6, 1)
    fit = fitmill.fit({"x": x, "y": y}, "y = b*x + a")
    assert values(fit)["b"] == pytest.approx(slope, rel=1e-10)
    assert fit.predict({"x": [1e6]}) == pytest.approx(level + 2e6, rel=1e-14)


@pytest.mark.parametrize("unit", [1e-12, 1e-9, 1, 1e7])
@pytest.mark.parametrize(
    "argument",
    [
        "b*(log(dose) - log(e))",
        "b*log(dose/e)",
        "b*log(dose) - b*log(e)",
        "(log10(e) - log10(dose))*b",
    ],
)
def test_a_parameter_inside_a_log_may_have_any_unit(argument, unit):
    dose = np.geomspace(0.01, 100, 12)
    data = {"dose": dose * unit, "y": noisy(5 + 90 / (1 + (dose / 0.7) ** 1.3), size=1)}
    for seed in range(3):
        fit = fitmill.fit(data, f"y = c + (d - c)/(1 + exp({argument}))", seed=seed)
        assert values(fit)["e"] / unit == pytest.approx(0.7, rel=0.1)


EVEN = np.linspace(0, 20, 400)
UNEVEN = np.sort(np.random.default_rng(3).uniform(0, 100, 150))
HARMONICS = " + ".join(f"a{n}*sin({n}*w*x) + b{n}*cos({n}*w*x)" for n in (1, 2, 3))


def assert_as_good_as_the_truth(right, x, exact):
    y = noisy(exact, size=0.05)
    assert fitmill.fit({"x": x, "y": y}, f"y = {right}").rss <= np.sum((y - exact) ** 2)


@pytest.mark.parametrize("period", [0.11, 0.23, 0.47])
def test_a_period_below_the_spacing_of_uneven_times(period):
    exact = 1 + 0.3 * np.sin(2 * np.pi * UNEVEN / period + 1)
    assert_as_good_as_the_truth("c + a*sinusoid(x, P, p)", UNEVEN, exact)


@pytest.mark.parametrize(
    ("right", "x", "exact"),
    [
        (HARMONICS, UNEVEN, 0.05 * np.sin(UNEVEN) + 0.4 * np.cos(2 * UNEVEN) + np.sin(3 * UNEVEN)),
        ("a*sin(w*x + p)*sin(v*x + q)", EVEN, np.sin(7.3 * EVEN + 1) * np.sin(1.1 * EVEN + 2)),
        ("a*sin(w*x + b*sin(v*x + q) + p)", EVEN, np.sin(5.2 * EVEN + 2.2 * np.sin(0.8 * EVEN))),
        ("a*sin(w*x + b*sin(v*x + q) + p)", EVEN, np.sin(9 * EVEN + 3.5 * np.sin(1.3 * EVEN + 1))),
    ],
    ids=["harmonics", "product", "modulated", "deeply modulated"],
)
def test_the_strongest_line_need_not_be_the_frequency(right, x, exact):
    assert_as_good_as_the_truth(right, x, exact)


def test_a_wave_packet_is_no_needle():
    x = np.sort(np.random.default_rng(4).uniform(0, 20, 60))
    y = noisy(peak(x, 10, 3) * np.cos(6 * (x - 10)))
    assert codes(fitmill.fit({"x": x, "y": y}, "y = a*gaussian(x, m, s)*cos(w*x + p)")) == []
