"""The special functions, against SciPy's own forms of them, and fitted unaided."""

import numpy as np
import pytest
from scipy import special, stats

import fitmill
from fitmill import InputError
from tests.data import codes, values

X = np.linspace(0.05, 20, 200)


def voigt(x, centre, sd, half_width):
    return special.voigt_profile(x - centre, sd, half_width) / special.voigt_profile(
        0, sd, half_width
    )


CURVES = {
    "voigt(x, m, s, g)": (voigt(X, 8, 0.6, 0.9), {"m": 8, "s": 0.6, "g": 0.9}),
    "emg(x, m, s, t)": (
        stats.exponnorm.pdf(X, 2 / 0.5, 6, 0.5) * 0.5 * np.sqrt(2 * np.pi),
        {"m": 6, "s": 0.5, "t": 2},
    ),
    "sinc((x - m)/w)**2": (np.sinc((X - 9) / 1.5) ** 2, {"m": 9, "w": 1.5}),
    "j0(k*x)": (special.j0(3.3 * X), {"k": 3.3}),
    "j1(k*x)/x": (special.j1(1.7 * X) / X, {"k": 1.7}),
    "i0(x/l)": (special.i0(X / 5), {"l": 5}),
    "k0(x/l)": (special.k0(X / 5), {"l": 5}),
    "erfcx(k*sqrt(x))": (special.erfcx(0.8 * np.sqrt(X)), {"k": 0.8}),
    "lambertw(b*exp(-k*x))": (special.lambertw(900 * np.exp(-0.6 * X)).real, {"b": 900, "k": 0.6}),
    "m**x/gamma(x + 1)": (6.0**X / special.gamma(X + 1), {"m": 6}),
    "lgamma(x + n)": (special.gammaln(X + 2.5), {"n": 2.5}),
}


@pytest.mark.parametrize("right", CURVES)
def test_a_curve_of_scipys_is_recovered(right):
    curve, truth = CURVES[right]
    fit = fitmill.fit({"x": X, "y": 3 * curve}, f"y = a*{right}")
    assert values(fit) == pytest.approx({"a": 3, **truth}, rel=1e-7)
    assert codes(fit) == []


def test_a_linear_fit_can_use_them():
    fit = fitmill.fit({"x": X, "y": 2 * special.j0(X) + special.erf(X)}, "y = a*j0(x) + b*erf(x)")
    assert values(fit) == pytest.approx({"a": 2, "b": 1})


def test_their_names_are_free_unless_called():
    fit = fitmill.fit({"x": X, "y": 2 * np.exp(-0.3 * X)}, "y = i0*exp(-gamma*x)")
    assert values(fit) == pytest.approx({"i0": 2, "gamma": 0.3})


@pytest.mark.parametrize("right", ["I0(1 - exp(-k*x))", "a*Sinc[k*x]"])
def test_a_spelling_with_two_meanings_is_refused(right):
    with pytest.raises(InputError, match=r"[Ww]rite"):
        fitmill.fit({"x": X, "y": X}, f"y = {right}")
