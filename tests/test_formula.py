import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fitmill import InputError
from fitmill.formula.algebra import derivative, linear_parameters
from fitmill.formula.binding import bind_formula, bind_names, column_names
from fitmill.formula.nodes import ONE, column, parameter, weighted_sum
from fitmill.formula.operations import FUNCTIONS
from fitmill.formula.parser import parse_expression, parse_statements
from fitmill.formula.printer import to_text
from fitmill.formula.program import Program, evaluate

A, B, X = parameter("a"), parameter("b"), column("x")


def bound(text):
    return bind_names(parse_expression(text), {"a": A, "b": B})


def formulas(operators, functions):
    return st.recursive(
        st.sampled_from(["a", "b", "x", "2", "0.5", "pi", "-3"]),
        lambda inner: st.one_of(
            st.tuples(inner, st.sampled_from(operators), inner).map(
                lambda t: "({}) {} ({})".format(*t)
            ),
            st.tuples(st.sampled_from(functions), inner).map(lambda t: "{}({})".format(*t)),
        ),
        max_leaves=8,
    )


def bound_or_skip(text):
    try:
        return bound(text)
    except InputError:  # A constant such as log(-3).
        assume(False)


SMOOTH = formulas(["+", "-", "*", "/", "**"], ["-", "exp", "sin", "atan", "sqrt", "log"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -9),
        ("2**-x", 0.125),
        ("2^x^2", 512),
        ("x/2*4", 6),
        ("x - 1 - 1", 1),
        ("2*-x", -6),
        ("1 < x < 2", 0),
        ("(1 < x) < 2", 1),
        ("not x > 5 and x == 3", 1),
        ("(x > 1) + (x > 2)", 2),
        ("max(1, x, 2) + arctan(0)", 3),
        ("where(x >= 3, clip(x, 0, 2), 7)", 2),
        ("1.e1 + .5 − x", 7.5),
    ],
)
def test_meaning(text, expected):
    assert evaluate(bound(text), {X: 3.0}) == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a*x", "no '='"),
        ("y = a*(x", r"expected '\)'"),
        ("y = 2x", "operator is missing"),
        ("y = a*", "expected a number"),
        ("y = a = x", "To compare"),
        ("y = expp(x)", "Did you mean 'exp'"),
        ("y = a(x + 1)", r"write a\*"),
        ("y = exp(x, a)", "takes 1"),
        ("y = a*9**9**9", "too large"),
        ("y = a*1e999", "too large"),
        ("y = a + 'text'", "quoted text"),
        ("y = " + "(" * 10_000 + "x" + ")" * 10_000, "nested"),
        ("y = " + "-" * 10_000 + "x", "nested"),
        ("y = " + "x**" * 10_000 + "x", "nested"),
        ("y = " + "x+" * 200_000, "longer"),
        ("y = __import__('os').getpid()", "Unknown function"),
        ("y = (x).real", "found '.'"),
        ("y = x[0]", "Unknown function 'x'"),
    ],
    ids=lambda each: each[:20],
)
def test_refusals(text, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_statements(text)


def test_a_long_sum_needs_no_recursion():
    node = bound("+".join(f"a*x**{power}" for power in range(3000)))
    assert evaluate(derivative(node, A), {X: 1.0}) == 3000
    assert bound(to_text(node)) is node


@given(formulas(["+", "-", "*", "/", "**", "<", "==", "and", "or"], ["-", "abs", "not "]))
def test_print_then_parse(text):
    node = bound_or_skip(text)
    assert bound(to_text(node)) is node


def slopes(node, at):
    """The value, its exact derivative by a, and a central difference."""
    step = 1e-6
    low, middle, high = (evaluate(node, at | {A: at[A] + shift}) for shift in (-step, 0, step))
    return middle, evaluate(derivative(node, A), at), (float(high) - float(low)) / (2 * step)


@given(SMOOTH)
def test_derivatives_match_finite_differences(text):
    value, exact, estimate = slopes(bound_or_skip(text), {A: 0.73, B: 1.31, X: 0.41})
    assume(np.abs([value, exact, estimate]).max() < 1e3)
    assert exact == pytest.approx(estimate, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("point", [0.3, 0.8])
def test_every_function_has_the_right_derivative(name, point):
    arguments = ["a + 1" if name == "acosh" else "a", "0.9 - a", "2*a**2"]
    call = f"{name}({', '.join(arguments[: len(FUNCTIONS[name].partials)])})"
    _, exact, estimate = slopes(bound(call), {A: point})
    assert exact == pytest.approx(estimate, rel=1e-7)


@given(SMOOTH)
def test_a_program_agrees_with_plain_evaluation(text):
    node = bound_or_skip(text)
    rng = np.random.default_rng(0)
    population, x = rng.uniform(0.5, 1.5, (3, 2)), rng.uniform(0.5, 1.5, 5)
    plain = np.broadcast_to(
        evaluate(node, {A: population[:, :1], B: population[:, 1:], X: x}), (3, 5)
    )
    assume(np.abs(plain).max() < 1e3)
    with np.errstate(all="ignore"):
        [compiled] = Program([node], [A, B], [X])(population, [x])
    assert np.broadcast_to(compiled, (3, 5)) == pytest.approx(plain, rel=1e-8, abs=1e-7)


@pytest.mark.parametrize("rows", [7, 9_000, 140_001])
def test_sums_of_squares_do_not_depend_on_the_shard(rows):
    rng = np.random.default_rng(rows)
    population, x = rng.random((23, 2)), rng.random(rows)
    program = Program([bound("a*x**b - exp(-x/a)")], [A, B], [X])
    groups = -(-23 // program.group_size(23, rows))
    whole = program.sums_of_squares(population, [x], range(groups))
    apart = [program.sums_of_squares(population, [x], range(g, g + 1)) for g in range(groups)]
    assert whole.tobytes() == np.vstack(apart).tobytes()
    expected = [np.sum((a * x**b - np.exp(-x / a)) ** 2) for a, b in population]
    assert whole.ravel()[:23] == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("right", "linear"),
    [
        ("a*exp(-k*x) + c", "ac"),
        ("a*(1 + b*x)", "a"),
        ("(x + b)*a/(c + x)", "a"),
        ("b + (t - b)/(1 + k/x)", "bt"),
        ("a + sign(x - a)", ""),
        ("where(x < t, a, b*x)", "ab"),
    ],
)
def test_linear_parameters(right, linear):
    formula = bind_formula(f"y = {right}", ["x", "y"], [])
    found = linear_parameters(
        formula.responses[0].model, [parameter(name) for name in formula.parameters]
    )
    assert "".join(each.value for each in found) == linear


@pytest.mark.parametrize(
    ("text", "header", "declared", "columns", "parameters"),
    [
        ("y ~ E*x + I + gamma*lambda", "x y", "", "y x", "E I gamma lambda"),
        ("y = a*x + b", "x y b", "b", "y x", "a b"),
        ("y = a*x + b", "X Y", "", "Y X", "a b"),
        ("y = a*u + b*v", "U V Y", "", "Y U V", "a b"),
        ("y = X*x", "x y", "", "y x", "X"),
        ("log(y) = a*`t/s` + `pi`*pi", "t/s y pi", "", "y t/s pi", "a"),
        ("y = mean", "x y", "", "y", "mean"),
    ],
)
def test_binding(text, header, declared, columns, parameters):
    formula = bind_formula(text, header.split(), declared.split())
    assert column_names(*formula.responses[0]) == columns.split()
    assert formula.parameters == parameters.split()


@pytest.mark.parametrize(
    ("text", "declared", "complaint"),
    [
        ("yy = a*x", "", "no column 'yy'"),
        ("y = a*`z`", "", "no column 'z'"),
        ("y = a*z + b", "", "uses no column"),
        ("y = a*x + t", "", "letter case from the column 'T'"),
        ("y = a*x", "k", "no parameter 'k'"),
        ("1 = a*x", "", "left side"),
    ],
)
def test_binding_refusals(text, declared, complaint):
    with pytest.raises(InputError, match=complaint):
        bind_formula(text, ["x", "y", "T"], declared.split())


def test_a_weighted_sum_is_printed_as_people_write_it():
    x, flag = column("x"), parse_expression('site == "north"')
    terms = [ONE, x, parse_expression("x - 3"), parse_expression("x*x**2"), flag]
    printed = to_text(weighted_sum([-1.5, 0, -2, 1e-30, 4], terms))
    assert printed == '-1.5 - 2*(x - 3) + 1e-30*x*x**2 + 4*(site == "north")'
    assert to_text(weighted_sum([0], [x])) == "0"
