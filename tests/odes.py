"""Differential equations whose solutions are known."""

import numpy as np
from scipy.integrate import solve_ivp

ORAL = """
gut' = -ka*gut
body' = ka*gut - ke*body
gut(0) = dose
body(0) = 0
conc = body/V
"""
ORAL_CLOSED = "conc = dose/V*ka/(ka - ke)*(exp(-ke*t) - exp(-ka*t))"
FAST_ABSORPTION = {"ka": (0.5, 5), "ke": (0.01, 0.4)}  # The two rates can change places.
SAMPLES = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 24])


def concentration(t, dose, ka=1.2, ke=0.15, V=30):
    return dose / V * ka / (ka - ke) * (np.exp(-ke * t) - np.exp(-ka * t))


def doses(amounts=(100, 200, 400), seed=0, noise=0.1, **parameters):
    t = np.tile(SAMPLES, len(amounts))
    dose = np.repeat(amounts, len(SAMPLES)).astype(float)
    errors = np.random.default_rng(seed).normal(0, noise, len(t))
    return {"t": t, "dose": dose, "conc": concentration(t, dose, **parameters) + errors}


def radau(rates, initials, times, breaks=(), start=0):
    """(states, times). It starts again at each break, so that no jump is stepped over."""
    found = np.empty((len(initials), len(times)))
    for end in [*breaks, times.max()]:
        middle = (start + end) / 2
        piece = solve_ivp(
            rates,
            (start, end),
            initials,
            "Radau",
            dense_output=True,
            args=(middle,),
            rtol=1e-10,
            atol=1e-15,
        )
        is_within = (times >= start) & (times <= end)
        found[:, is_within] = piece.sol(times[is_within])
        start, initials = end, piece.y[:, -1]
    return found
