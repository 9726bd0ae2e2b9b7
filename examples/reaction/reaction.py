"""A model with no closed form: A decays to B, and two molecules of B combine."""

import numpy as np
from scipy.integrate import solve_ivp


def intermediate(t, a0, k1, k2):
    """The concentration of B at the times `t`, which may repeat and come in any order."""

    def rates(_, amounts):
        a, b = amounts
        return [-k1 * a, k1 * a - 2 * k2 * b**2]

    times, positions = np.unique(t, return_inverse=True)
    solution = solve_ivp(rates, (0, times[-1]), [a0, 0], "LSODA", times, rtol=1e-9, atol=1e-12)
    if not solution.success:
        raise RuntimeError(solution.message)  # This candidate just loses.
    return solution.y[1, positions]
