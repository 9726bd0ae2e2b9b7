"""The allow-list: every operator and function that a formula can use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitmill.formula.special import faddeeva_imag, faddeeva_real, lambertw, special


@dataclass(frozen=True)
class Function:
    """`apply` takes the arguments, then optionally the output array, as a ufunc does."""

    apply: Callable[..., Any]
    partials: tuple[str, ...]  # One for each argument, as a formula in u, v and w.


def _where(condition: Any, chosen: Any, otherwise: Any, out: Any = None) -> Any:
    result = np.where(condition, chosen, otherwise)
    if out is not None:
        out[...] = result
    return result


def _finite(value: Any, out: Any = None) -> Any:
    return _where(np.isfinite(value), value, 0.0, out)


def _extreme(ufunc: np.ufunc, *partials: str) -> Function:
    """NumPy takes the output of `minimum` and `maximum` only by keyword."""
    return Function(lambda left, right, out=None: ufunc(left, right, out=out), partials)


def _test(ufunc: np.ufunc) -> Function:
    """A condition is 1.0 or 0.0, because booleans neither add nor subtract as numbers do."""
    return Function(
        lambda left, right, out=None: np.multiply(ufunc(left, right), 1.0, out), ("0", "0")
    )


COMPARISONS = {
    "<": _test(np.less),
    "<=": _test(np.less_equal),
    ">": _test(np.greater),
    ">=": _test(np.greater_equal),
    "==": _test(np.equal),
    "!=": _test(np.not_equal),
}

# The Faddeeva function w(u + iv) has the derivative 2i/√π − 2(u + iv)w.
_REAL_BY_U = "2*(v*faddeeva_imag(u, v) - u*faddeeva_real(u, v))"
_IMAG_BY_U = "2/sqrt(pi) - 2*(u*faddeeva_imag(u, v) + v*faddeeva_real(u, v))"

FUNCTIONS = {
    "exp": Function(np.exp, ("exp(u)",)),
    "expm1": Function(np.expm1, ("exp(u)",)),
    "log": Function(np.log, ("1/u",)),
    "log1p": Function(np.log1p, ("1/(1 + u)",)),
    "log2": Function(np.log2, ("1/(u*log(2))",)),
    "log10": Function(np.log10, ("1/(u*log(10))",)),
    "sqrt": Function(np.sqrt, ("0.5/sqrt(u)",)),
    "cbrt": Function(np.cbrt, ("1/(3*cbrt(u)**2)",)),
    "sin": Function(np.sin, ("cos(u)",)),
    "cos": Function(np.cos, ("-sin(u)",)),
    "tan": Function(np.tan, ("1 + tan(u)**2",)),
    "asin": Function(np.arcsin, ("1/sqrt(1 - u**2)",)),
    "acos": Function(np.arccos, ("-1/sqrt(1 - u**2)",)),
    "atan": Function(np.arctan, ("1/(1 + u**2)",)),
    "atan2": Function(np.arctan2, ("v/(u**2 + v**2)", "-u/(u**2 + v**2)")),
    "sinh": Function(np.sinh, ("cosh(u)",)),
    "cosh": Function(np.cosh, ("sinh(u)",)),
    "tanh": Function(np.tanh, ("1 - tanh(u)**2",)),
    "asinh": Function(np.arcsinh, ("1/sqrt(u**2 + 1)",)),
    "acosh": Function(np.arccosh, ("1/sqrt(u**2 - 1)",)),
    "atanh": Function(np.arctanh, ("1/(1 - u**2)",)),
    "erf": Function(special("erf"), ("2/sqrt(pi)*exp(-u**2)",)),
    "erfc": Function(special("erfc"), ("-2/sqrt(pi)*exp(-u**2)",)),
    "erfcx": Function(special("erfcx"), ("2*u*erfcx(u) - 2/sqrt(pi)",)),
    "log_ndtr": Function(special("log_ndtr"), ("sqrt(2/pi)/erfcx(-u/sqrt(2))",)),
    "gamma": Function(special("gamma"), ("gamma(u)*digamma(u)",)),
    "lgamma": Function(special("gammaln"), ("digamma(u)",)),
    # A central difference, good to ten digits, ends the chain of derivatives.
    "digamma": Function(special("psi"), ("(digamma(u*1.00001) - digamma(u*0.99999))/(u*2e-5)",)),
    "j0": Function(special("j0"), ("-j1(u)",)),
    "j1": Function(special("j1"), ("where(u == 0, 0.5, j0(u) - j1(u)/u)",)),
    "i0": Function(special("i0"), ("i1(u)",)),
    "i1": Function(special("i1"), ("where(u == 0, 0.5, i0(u) - i1(u)/u)",)),
    "k0": Function(special("k0"), ("-k1(u)",)),
    "k1": Function(special("k1"), ("-k0(u) - k1(u)/u",)),
    "lambertw": Function(lambertw, ("exp(-lambertw(u))/(1 + lambertw(u))",)),
    "faddeeva_real": Function(faddeeva_real, (_REAL_BY_U, f"-({_IMAG_BY_U})")),
    "faddeeva_imag": Function(faddeeva_imag, (_IMAG_BY_U, _REAL_BY_U)),
    "abs": Function(np.abs, ("sign(u)",)),
    "sign": Function(np.sign, ("0",)),
    "floor": Function(np.floor, ("0",)),
    "ceil": Function(np.ceil, ("0",)),
    "min": _extreme(np.minimum, "u <= v", "u > v"),
    "max": _extreme(np.maximum, "u >= v", "u < v"),
    "clip": Function(np.clip, ("u >= v and u <= w", "u < v and v <= w", "max(u, v) > w")),
    "where": Function(_where, ("0", "u != 0", "u == 0")),
    "ifblank": Function(lambda u, v, out=None: _where(np.isnan(u), v, u, out), ("1", "0")),
    "isblank": Function(lambda u, out=None: np.multiply(np.isnan(u), 1.0, out), ("0",)),
}

OPERATIONS = {
    "+": Function(np.add, ("1", "1")),
    "-": Function(np.subtract, ("1", "-1")),
    "*": Function(np.multiply, ("v", "u")),
    "/": Function(np.divide, ("1/v", "-(u/v)/v")),
    "**": Function(np.power, ("v*u**(v - 1)", "u**v*log(u)")),
    "neg": Function(np.negative, ("-1",)),
    "square": Function(np.square, ("2*u",)),
    "finite": Function(_finite, ("1",)),
    "and": _test(np.logical_and),
    "or": _test(np.logical_or),
    **COMPARISONS,
    **FUNCTIONS,
}
