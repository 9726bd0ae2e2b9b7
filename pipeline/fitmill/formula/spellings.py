"""How other languages, and print, spell what formulas have."""

import re

from fitmill.errors import InputError, suggestion
from fitmill.formula.operations import FUNCTIONS
from fitmill.formula.shapes import SHAPES

SYMBOLS = {
    "^": "**",
    ".^": "**",
    ".*": "*",
    "./": "/",
    "×": "*",
    "·": "*",
    "⋅": "*",
    "÷": "/",
    "−": "-",
    "–": "-",
    "~": "=",
    "&": "and",
    "&&": "and",
    "|": "or",
    "||": "or",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
}

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_FROM_SUPERSCRIPTS = str.maketrans(SUPERSCRIPTS + "⁻", "0123456789-")

LIBRARY = re.compile(r"(np|numpy|math|Math|jnp|sympy|scipy\.special|special)\.")
_ALIASES = {"ln": "log", "minimum": "min", "maximum": "max", "fabs": "abs", "absolute": "abs"}
_ALIASES |= {"if": "where", "ifelse": "where", "pow": "power", "gammaln": "lgamma"}
_ALIASES |= {
    f"arc{name[1:]}": name for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
}
# Functions that are written with an operator here: each a signature, and its meaning.
OPERATOR_FUNCTIONS = {"power": ("base, exponent", "base**exponent"), "square": ("x", "x**2")}


def exponent_of(superscripts: str) -> float:
    return float(superscripts.translate(_FROM_SUPERSCRIPTS))


def is_function(written: str) -> bool:
    name = _plain(written)
    return name in FUNCTIONS or name in SHAPES or name in OPERATOR_FUNCTIONS


def function_named(written: str, has_square_brackets: bool) -> str:
    """Forgives a library's prefix and the letter case, unless that leaves the meaning open."""
    if not is_function(written):
        if len(written) <= 2:
            raise InputError(f"Unknown function '{written}'. To multiply, write {written}*(...).")
        hint = suggestion(written, [*FUNCTIONS, *SHAPES], "functions")
        raise InputError(f"Unknown function '{written}'. {hint}")
    # Mathematica's Log[x] is natural, but a spreadsheet's LOG(x) is not.
    if written.lower() == "log" != written and not has_square_brackets:
        raise InputError(
            f"{written}(…) is ambiguous: it has base 10 in a spreadsheet, and base e elsewhere. "
            "Write log10(…) or ln(…)."
        )
    if written.lower() == "atan2" != written:
        raise InputError(
            f"{written}(…) is ambiguous: a spreadsheet takes x first. Write atan2(y, x)."
        )
    if written in ("I0", "I1", "J0", "J1", "K0", "K1"):
        raise InputError(
            f"{written}(…) is ambiguous. For the Bessel function, write {written.lower()}(…). "
            f"To multiply, write {written}*(…)."
        )
    if written == "Sinc" and has_square_brackets:
        raise InputError("Sinc[x] is sin(x)/x, but sinc(x) is sin(πx)/(πx). Write sinc(x/pi).")
    return _plain(written)


def _plain(written: str) -> str:
    prefix = LIBRARY.match(written)
    name = written[prefix.end() if prefix else 0 :].lower()
    return _ALIASES.get(name, name)
