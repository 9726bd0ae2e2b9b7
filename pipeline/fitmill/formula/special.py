"""SciPy's special functions, in the form that formulas call. SciPy is imported on first use."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
lazy import scipy.special

_REMEMBERED = 8  # Peaks.
_MOST_REMEMBERED_VALUES = 65_536
_latest = threading.local()


def special(name: str) -> Callable[..., Any]:
    """One of SciPy's ufuncs. They have no extended precision."""

    def apply(argument: Any, out: Any = None) -> Any:
        return _into(out, getattr(scipy.special, name)(np.asarray(argument, float)))

    return apply


def lambertw(argument: Any, out: Any = None) -> Any:
    """The principal branch, where it is real."""
    value = scipy.special.lambertw(np.asarray(argument, float))
    return _into(out, np.where(value.imag == 0, value.real, np.nan))


def faddeeva_real(real: Any, imaginary: Any, out: Any = None) -> Any:
    return _into(out, _faddeeva(real, imaginary).real.copy())


def faddeeva_imag(real: Any, imaginary: Any, out: Any = None) -> Any:
    return _into(out, _faddeeva(real, imaginary).imag.copy())


def _faddeeva(real: Any, imaginary: Any) -> Any:
    """It is slow, and slopes need both of its parts, so the last few are remembered."""
    argument = np.asarray(real + 1j * imaginary, complex)
    remembered = vars(_latest).setdefault("values", deque(maxlen=_REMEMBERED))
    for known, value in remembered:
        if np.array_equal(known, argument):
            return value
    value = scipy.special.wofz(argument)
    if argument.size <= _MOST_REMEMBERED_VALUES:
        remembered.append((argument, value))
    return value


def _into(out: Any, value: Any) -> Any:
    if out is not None:
        out[...] = value
    return value
