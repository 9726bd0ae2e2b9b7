"""Families of hard curves: a right side, the span and number of its rows, and ranges for the truth.

A range given as a list is drawn evenly in its logarithm.
"""

from typing import NamedTuple


class Family(NamedTuple):
    right: str
    span: tuple | list
    rows: int
    ranges: dict
    noise: tuple = (0.005, 0.05)  # Of the curve's range; drawn evenly in its logarithm.


PHASE = (-3, 3)
SIZE = (1, 3)
LEVEL = (-1, 1)
NOISY = (0.1, 0.25)

TUNED = {
    "modulated amplitude": Family(
        "a*(1 + m*sin(v*x + q))*sin(w*x + p)",
        (0, 10),
        250,
        {"a": SIZE, "m": (0.3, 0.9), "v": (1, 4), "q": PHASE, "w": (12, 30), "p": PHASE},
    ),
    "modulated frequency": Family(
        "a*sin(w*x + b*sin(v*x + q) + p)",
        (0, 10),
        300,
        {"a": SIZE, "w": (10, 25), "b": (0.5, 3), "v": (1, 3), "q": PHASE, "p": PHASE},
    ),
    "squared sine": Family(
        "c + a*sin(w*x + p)**2", (0, 10), 80, {"c": LEVEL, "a": SIZE, "w": (1, 8), "p": PHASE}
    ),
    "nested sine": Family(
        "c + a*exp(k*cos(w*x + p))",
        (0, 10),
        150,
        {"c": LEVEL, "a": SIZE, "k": (1, 4), "w": (2, 8), "p": PHASE},
    ),
    "comb": Family(
        "a/(1 + f*sin(w*x + p)**2)",
        (0, 10),
        300,
        {"a": SIZE, "f": [3, 40], "w": (1, 6), "p": PHASE},
    ),
    "harmonics": Family(
        "c + a*sinusoid(x, t, p) + b*sinusoid(2*x, t, q) + d*sinusoid(3*x, t, r)",
        (0, 50),
        150,
        {"c": LEVEL, "a": (0.3, 1), "t": (4, 15), "b": SIZE, "d": SIZE}
        | {"p": PHASE, "q": PHASE, "r": PHASE},
    ),
    "two damped sines": Family(
        "a*exp(-k*x)*sin(w*x + p) + b*exp(-j*x)*sin(v*x + q)",
        (0, 10),
        200,
        {"a": SIZE, "k": (0.1, 0.6), "w": (2, 20), "p": PHASE}
        | {"b": SIZE, "j": (0.1, 0.6), "v": (2, 20), "q": PHASE},
    ),
    "sine on a trend": Family(
        "c + b*exp(k*x) + a*sinusoid(x, t, p)",
        (0, 10),
        60,
        {"c": LEVEL, "b": SIZE, "k": (0.1, 0.25), "a": SIZE, "t": (0.8, 4), "p": PHASE},
    ),
    "short sine": Family(
        "c + a*sinusoid(x, t, p)", (0, 24), 20, {"c": LEVEL, "a": SIZE, "t": (5, 20), "p": PHASE}
    ),
    "noisy sine": Family(
        "c + a*sinusoid(x, t, p)",
        (0, 48),
        40,
        {"c": LEVEL, "a": SIZE, "t": (4, 30), "p": PHASE},
        NOISY,
    ),
    "noisy peak": Family(
        "c + a*gaussian(x, m, w)",
        (0, 10),
        60,
        {"c": LEVEL, "a": SIZE, "m": (1, 9), "w": (0.4, 1.2)},
        NOISY,
    ),
    "chirp": Family(
        "a*sin(w*x + r*x**2 + p)",
        (0, 10),
        250,
        {"a": SIZE, "w": (1, 8), "r": (0.1, 0.8), "p": PHASE},
    ),
    "wave packet": Family(
        "a*gaussian(x, m, s)*cos(w*x + p)",
        (0, 20),
        200,
        {"a": SIZE, "m": (4, 16), "s": (1, 3), "w": (3, 12), "p": PHASE},
    ),
    "double slit": Family(
        "a*gaussian(x, m, s)*cos(w*(x - m))**2 + c",
        (-10, 10),
        250,
        {"a": SIZE, "m": (-2, 2), "s": (2, 4), "w": (1, 4), "c": LEVEL},
    ),
    "peak": Family(
        "c + a*gaussian(x, m, w)",
        (0, 10),
        50,
        {"c": LEVEL, "a": SIZE, "m": (1, 9), "w": (0.25, 1.5)},
    ),
    "two peaks": Family(
        "c + a*gaussian(x, m, w) + b*gaussian(x, n, v)",
        (0, 10),
        80,
        {"c": LEVEL, "a": SIZE, "m": (1, 5), "w": (0.25, 0.8)}
        | {"b": SIZE, "n": (5, 9), "v": (0.25, 0.8)},
    ),
    "dip on a decay": Family(
        "b*exp(-k*x) - a*lorentzian(x, m, w)",
        (0, 10),
        120,
        {"b": (3, 5), "k": (0.1, 0.4), "a": (1, 2), "m": (1, 9), "w": (0.15, 0.5)},
    ),
    "molar dose in a log": Family(
        "c + (d - c)/(1 + exp(b*(log(x) - log(e))))",
        [1e-11, 1e-5],
        30,
        {"c": (0, 10), "d": (90, 110), "b": (0.7, 2.5), "e": [1e-9, 1e-7]},
    ),
    "five-parameter logistic": Family(
        "d + (a - d)/(1 + (x/c)**b)**g",
        [0.01, 1e4],
        60,
        {"d": (2, 3), "a": (0, 0.2), "c": [1, 30], "b": (1, 2), "g": (0.5, 1.5)},
    ),
    "two fractions": Family(
        "a*(f*exp(-k*x) + (1 - f)*exp(-j*x))",
        [0.02, 30],
        50,
        {"a": SIZE, "f": (0.3, 0.7), "k": [2, 6], "j": [0.08, 0.25]},
    ),
    "two binding sites": Family(
        "b*(f*x/(k + x) + (1 - f)*x/(j + x))",
        [1e-11, 1e-4],
        50,
        {"b": (100, 300), "f": (0.3, 0.7), "k": [3e-10, 2e-9], "j": [2e-7, 2e-6]},
    ),
    "absorption": Family(
        "100/v*k/(k - j)*(exp(-j*x) - exp(-k*x))",
        [0.1, 36],
        24,
        {"v": (10, 40), "k": [1, 3], "j": [0.08, 0.25]},
    ),
    "rise and fall": Family(
        "a*(1 - exp(-k*x))*exp(-j*x)", (0, 20), 60, {"a": SIZE, "k": [0.8, 2], "j": [0.08, 0.25]}
    ),
    "two sigmoids": Family(
        "c + a*logistic(x, m, r) + b*logistic(x, n, s)",
        (20, 90),
        140,
        {"c": LEVEL, "a": SIZE, "m": (35, 45), "r": (0.4, 1)}
        | {"b": SIZE, "n": (60, 75), "s": (0.4, 1)},
    ),
    "growth by year": Family(
        "l/(1 + a*exp(-k*x))", (1900, 2000), 40, {"l": (50, 90), "a": [3e83, 2e85], "k": (0.1, 0.1)}
    ),
    "broken line": Family(
        "c + a*min(x, u) + b*max(x - u, 0)",
        (0, 10),
        40,
        {"c": LEVEL, "a": (1, 2), "u": (2, 8), "b": (-1, 0)},
    ),
    "fano line": Family(
        "c + a*(q + (x - m)/w)**2/(1 + ((x - m)/w)**2)",
        (500, 540),
        150,
        {"c": LEVEL, "a": SIZE, "q": (0.5, 3), "m": (508, 532), "w": (0.6, 2)},
    ),
}

# Written once tuning had ended. Tuning on them would spoil them as a test.
HELD_BACK = {
    "rectified sine": Family(
        "c + a*abs(sin(w*x + p))", (0, 10), 120, {"c": LEVEL, "a": SIZE, "w": (1, 6), "p": PHASE}
    ),
    "clipped sine": Family(
        "c + a*tanh(g*sinusoid(x, t, p))",
        (0, 60),
        150,
        {"c": LEVEL, "a": SIZE, "g": (1.5, 4), "t": (5, 20), "p": PHASE},
    ),
    "driven with a transient": Family(
        "a*cos(w*x + p) + b*exp(-k*x)*cos(v*x)",
        (0, 30),
        200,
        {"a": SIZE, "w": (1, 3), "p": PHASE, "b": SIZE, "k": (0.1, 0.4), "v": (3.5, 8)},
    ),
    "centred packet": Family(
        "c + a*lorentzian(x, m, s)*cos(2*pi*(x - m)/l)",
        (100, 140),
        220,
        {"c": LEVEL, "a": SIZE, "m": (112, 128), "s": (2, 6), "l": (1.5, 4)},
    ),
    "ringing step": Family(
        "a*(1 - exp(-z*x)*cos(w*x))",
        (0, 0.02),
        120,
        {"a": SIZE, "z": (100, 400), "w": (1000, 6000)},
    ),
    "rabi line": Family(
        "a*r**2/(r**2 + (x - m)**2)*sin(sqrt(r**2 + (x - m)**2)*t/2)**2",
        (-20, 20),
        200,
        {"a": (0.7, 1), "r": (2, 4), "m": (-5, 5), "t": (0.8, 2)},
    ),
    "doublet": Family(
        "c + a*lorentzian(x, m - j, w) + b*lorentzian(x, m + j, w)",
        (3, 4),
        200,
        {"c": LEVEL, "a": SIZE, "m": (3.3, 3.7), "j": (0.02, 0.1), "w": (0.01, 0.03), "b": SIZE},
    ),
    "bell-shaped dose response": Family(
        "c + a*hill(x, e, n)*(1 - hill(x, f, m))",
        [1e-10, 1e-3],
        48,
        {"c": (0, 10), "a": (60, 100), "e": [3e-9, 3e-8], "n": (1, 2)}
        | {"f": [3e-6, 3e-5], "m": (1, 2)},
    ),
    "three lifetimes": Family(
        "a*decay(x, t) + b*decay(x, u) + d*decay(x, v)",
        [1e-11, 1e-6],
        150,
        {
            "a": SIZE,
            "t": [1e-10, 3e-10],
            "b": SIZE,
            "u": [3e-9, 1e-8],
            "d": SIZE,
            "v": [1e-7, 3e-7],
        },
    ),
    "diode": Family(
        "n*log(1 + x/s) + r*x", [1e-9, 0.1], 40, {"n": (0.03, 0.05), "s": [1e-8, 1e-6], "r": (2, 8)}
    ),
    "carreau fluid": Family(
        "c + (e - c)*(1 + (l*x)**2)**((n - 1)/2)",
        [1e-3, 1e4],
        45,
        {"c": (0, 5), "e": (50, 200), "l": [0.1, 10], "n": (0.2, 0.6)},
    ),
    "morse well": Family(
        "c + d*(1 - exp(-a*(x - r)))**2",
        (0.9e-10, 5e-10),
        40,
        {"c": (-5, -3), "d": (3, 5), "a": (1.2e10, 2e10), "r": (1.15e-10, 1.4e-10)},
    ),
    "edge and peak": Family(
        "c + h*atan((x - e)/g) + a*gaussian(x, m, w)",
        (8950, 9050),
        160,
        {"c": LEVEL, "h": (0.3, 0.6), "e": (8975, 8990), "g": (1, 3)}
        | {"a": (0.5, 1), "m": (8998, 9030), "w": (2, 5)},
    ),
    "melting curve": Family(
        "(a + b*x + (c + d*x)*exp(h*(1/t - 1/x)))/(1 + exp(h*(1/t - 1/x)))",
        (280, 370),
        90,
        {"a": (0, 0.1), "b": (1e-4, 3e-4), "c": (0.8, 1), "d": (1e-4, 3e-4)}
        | {"h": (3e4, 6e4), "t": (310, 340)},
    ),
}
