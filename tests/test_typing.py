"""A formula as people type it means what the plain one does."""

import pytest

import fitmill
from fitmill import InputError
from fitmill.formula.binding import bind_formula
from fitmill.formula.nodes import column, parameter
from fitmill.formula.program import evaluate
from tests.data import DECAY, decay

HEADER = ["x", "y", "t", "dose", "Leaf.Length", "m²"]


def bound(text, declared=()):
    formula = bind_formula(text, HEADER, declared)
    return tuple(formula.responses[0])


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("a*e^(-k*x)", "a*exp(-k*x)"),
        ("a*e**-x + e^b*e^(k*t)", "a*exp(-x) + exp(b)*exp(k*t)"),
        ("a*E^(-k*x)", "a*exp(-k*x)"),
        ("a*sin(2*π*f*t)", "a*sin(2*pi*f*t)"),
        ("a*sin(2*np.pi*f*t) + PI()", "a*sin(2*pi*f*t) + pi"),
        ("a*Sin[2*Pi*f*t]", "a*sin(2*pi*f*t)"),
        ("a*x² + b*x³ - x⁻¹", "a*x^2 + b*x^3 - x^-1"),
        ("a*exp(-(x - m)²/w²)", "a*exp(-(x - m)^2/w^2)"),
        ("a*m²", "a*`m²`"),
        ("a*np.exp(-k*x) + math.log(t) + numpy.arctan(x)", "a*exp(-k*x) + log(t) + atan(x)"),
        ("a*Exp[-k*t] + Log[x]", "a*exp(-k*t) + log(x)"),
        ("a*LN(x) + LOG10(t) + SQRT(x)", "a*log(x) + log10(t) + sqrt(x)"),
        ("a*POWER(x, b) + np.square(t) + pow(t, c)", "a*x^b + t^2 + t^c"),
        ("IF(x ≥ m, a, b)", "where(x >= m, a, b)"),
        ("a.*x.^2./(b + x)", "a*x^2/(b + x)"),
        ("a*[x – m]÷√t", "a*(x - m)/sqrt(t)"),
        ("a*Leaf.Length", "a*`Leaf.Length`"),
    ],
)
def test_other_spellings(typed, plain):
    data = {name: decay()["x"] + 1 for name in HEADER}
    assert value_of(typed, data) == pytest.approx(value_of(plain, data))


def value_of(right, data):
    formula = bind_formula(f"y = {right}", HEADER, ())
    known = {column(name): each for name, each in data.items()}
    known |= {parameter(name): ord(name[0]) / 100 for name in formula.parameters}
    return [len(formula.parameters), *evaluate(formula.responses[0].model, known)]


@pytest.mark.parametrize("left", ["y(x)", "y[x]", "y(x, t)"])
def test_the_left_side_may_show_its_arguments(left):
    assert bound(f"{left} = a*x") == bound("y = a*x")
    assert bound("log(y) = a*x") != bound("y = a*x")


@pytest.mark.parametrize(
    ("right", "name"),
    [
        ("d/(1 + exp(b*(log(dose) - log(e))))", "e"),
        ("p/(1 - e^2)*x", "e"),
        ("x^n/(e^n + x^n)", "e"),
        ("a*E^x", "E"),
        ("a*exp(-(x - mx)^2/(2*sx^2))", "mx"),
        ("a*exp(-(x - mx)^2/(2*sx^2))", "sx"),
        ("a*x^nx*t^nt", "nt"),
        ("kx*x + cy", "kx"),
        ("Vmax*x/(x + log.k)", "log.k"),
    ],
)
def test_what_is_plainly_a_parameter_stays_one(right, name):
    assert name in bind_formula(f"y = {right}", HEADER, ()).parameters


@pytest.mark.parametrize(
    ("right", "remedy", "name"),
    [
        ("a*x^2 + bx + c", r"b\*x", "bx"),
        ("a*x^2 + b1x", r"b1\*x", "b1x"),
        ("ax² + b*x", r"a\*x", "ax"),
        ("a*exp(-kt)", r"k\*t", "kt"),
        ("a*exp(-kt) + b*t", r"k\*t", "kt"),
        ("a*dose/(1 + bdose)", r"b\*dose", "bdose"),
        ("a*x + b*xt", r"x\*t", "xt"),
        ("a*e^(-k*x) + e", r"exp\(", "e"),
        ("a*πx", r"Write \*", "πx"),
        ("a*df.x + b*t", "just x", "df.x"),
    ],
)
def test_shorthand_that_is_open_is_refused_until_declared(right, remedy, name):
    with pytest.raises(InputError, match=remedy):
        bound(f"y = {right}")
    assert name in bind_formula(f"y = {right} + 0*t", HEADER, [name]).parameters


@pytest.mark.parametrize(
    ("right", "remedy"),
    [
        ("a*LOG(x)", "log10.*ln"),
        ("a*Log(x)", "ambiguous"),
        ("ATAN2(x, a)", r"atan2\(y, x\)"),
        ("a + 2x", r"write 2\*x"),
        ("a*2(x + 1)", r"write 2\*\("),
    ],
)
def test_refusals_give_the_remedy(right, remedy):
    with pytest.raises(InputError, match=remedy):
        bound(f"y = {right}")


def test_a_typed_formula_is_stored_and_predicts(client):
    run = client.run(decay(), fitmill.FitJob(formula="y(x) = amp.0*e^(-k*x) + c*π/π"))
    expected = fitmill.fit(decay(), DECAY).predict(decay())
    assert run.result.predict(decay()) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text", ["y = a - b*t + k*log(a/y)", "log(y) = a + b*y*x", "y/x = a - b*y*x"]
)
def test_a_response_on_both_sides_is_refused(text):
    with pytest.raises(InputError, match="both sides"):
        bound(text)


def test_an_input_may_be_on_both_sides():
    assert bind_formula("y/x = a + b*x", HEADER, ()).parameters == ["a", "b"]
