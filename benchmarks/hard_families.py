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
    "centred packet": Family(
        "c + a*lorentzian(x, m, s)*cos(2*pi*(x - m)/l)",
        (100, 140),
        220,
        {"c": LEVEL, "a": SIZE, "m": (112, 128), "s": (2, 6), "l": (1.5, 4)},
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
    "ramsey fringes": Family(
        "c + a*exp(-(x/t)**2)*cos(2*pi*f*x + p)",
        (0, 2e-5),
        120,
        {"c": (0.4, 0.6), "a": (0.3, 0.5), "t": (6e-6, 2e-5), "f": (2e5, 1e6), "p": PHASE},
    ),
    "beats": Family(
        "c + a*cos(w*x + p)*cos(v*x)",
        (0, 20),
        250,
        {"c": LEVEL, "a": SIZE, "w": (5, 12), "p": PHASE, "v": (0.3, 1.2)},
    ),
    "eccentric orbit": Family(
        "g + k*(cos(2*pi*x/t + p) + s*cos(4*pi*x/t + q))",
        (0, 400),
        70,
        {"g": (-20, 20), "k": (20, 60), "t": (15, 80), "p": PHASE, "s": (0.2, 0.6), "q": PHASE},
    ),
    "growing season": Family(
        "(a + b*x)*(1 + m*sinusoid(x, t, p))",
        (0, 120),
        120,
        {"a": (80, 120), "b": (0.5, 2), "m": (0.15, 0.4), "t": (6, 20), "p": PHASE},
    ),
    "oscillation in 1/x": Family(
        "c + a*exp(-d/x)*cos(2*pi*f/x + p)",
        (4, 12),
        300,
        {"c": LEVEL, "a": SIZE, "d": (3, 10), "f": (30, 90), "p": PHASE},
    ),
    "airy pattern": Family(
        "c + a*(2*j1(k*(x - m))/(k*(x - m)))**2",
        (-10, 10),
        150,
        {"c": (0, 0.2), "a": SIZE, "k": (0.8, 2.5), "m": (-3, 3)},
    ),
    "tailing peak": Family(
        "c + a*emg(x, m, s, t)",
        (0, 15),
        150,
        {"c": LEVEL, "a": SIZE, "m": (3, 9), "s": (0.25, 0.6), "t": (0.6, 2)},
    ),
    "dispersive line": Family(
        "c + (a + b*(x - m)/w)*lorentzian(x, m, w)",
        (3300, 3500),
        160,
        {"c": LEVEL, "a": (-1, 1), "b": SIZE, "m": (3340, 3460), "w": (5, 15)},
    ),
    "two lognormal modes": Family(
        "a*lognormal(x, m, s) + b*lognormal(x, n, t)",
        [1e-8, 1e-4],
        90,
        {
            "a": SIZE,
            "m": [8e-8, 4e-7],
            "s": (0.3, 0.6),
            "b": SIZE,
            "n": [3e-6, 2e-5],
            "t": (0.3, 0.6),
        },
    ),
    "two pkas": Family(
        "v/(1 + 10**(p - x) + 10**(x - q))",
        (2, 12),
        30,
        {"v": [1, 1e3], "p": (4, 6), "q": (7.5, 10)},
    ),
    "tight binding": Family(
        "c + d*(p + x + k - sqrt((p + x + k)**2 - 4*p*x))/(2*p)",
        (0, 1e-5),
        40,
        {"c": (50, 60), "d": (80, 150), "p": (2e-6, 4e-6), "k": [1e-7, 5e-7]},
    ),
    "hormesis": Family(
        "(d + f*x)/(1 + (x/g)**b)",
        [0.01, 300],
        45,
        {"d": (90, 110), "f": (15, 40), "g": [2, 6], "b": (1.8, 3)},
    ),
    "correlation with a triplet": Family(
        "g*(1 + f*exp(-x/t))/((1 + x/d)*sqrt(1 + x/(25*d)))",
        [1e-7, 1],
        140,
        {"g": [0.05, 1], "f": (0.2, 0.6), "t": [1e-6, 5e-6], "d": [2e-4, 3e-3]},
    ),
    "plateau then decay": Family(
        "c + a*exp(-k*max(x - u, 0))",
        (0, 60),
        60,
        {"c": LEVEL, "a": SIZE, "k": (0.1, 0.4), "u": (10, 35)},
    ),
}
