"""The baseline for differential equations: what pyPESTO's users run.

Starts are log-uniform in the box. SciPy's `least_squares` descends on the logs, with CVODES and its
forward sensitivities through CasADi. It is told the best RSS, and stops as soon as it is near.
"""

import contextlib
import operator
import os
import time

import casadi
import numpy as np
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from benchmarks.measure import SHARED
from fitmill import FitJob
from fitmill.curvefit.observations import EXPERIMENT_NUMBER, RESPONSE_NUMBER
from fitmill.formula.nodes import fold
from fitmill.kinds.fitting.prepare import Setup
from fitmill.tables.sources import as_table

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
OPERATIONS |= {"**": operator.pow, "neg": operator.neg, "exp": casadi.exp}
OPTIONS = {"reltol": 1e-7, "abstol": 1e-10, "disable_internal_warnings": True}
FAILED = 1e6  # Each residual of a failed integration.


class Stop(Exception):
    pass


def translated(root, symbols):
    def step(node, args):
        return OPERATIONS[node.op](*args) if args else symbols.get(node, node.value)

    return fold(root, step)


def residual_function(problem):
    """Of the parameters' logs. Only the parsing is fitmill's. Drivers must be constant."""
    job = FitJob(formula=problem["formula"], **problem["options"])
    setup = Setup(job, as_table(SHARED / "odes" / problem["file"]))
    rows = setup.readings.observations
    model = setup.bound.build(True, setup.experiments)
    dynamics = model.dynamics
    states = casadi.SX.sym("states", len(dynamics.states))
    given = casadi.SX.sym("given", len(model.parameters) + len(dynamics.drivers))
    clock = casadi.SX.sym("time")
    leaves = [*dynamics.states, *model.parameters, *dynamics.drivers, dynamics.time]
    symbols = dict(zip(leaves, [*states.elements(), *given.elements(), clock], strict=True))
    rates, initials, responses = (
        casadi.vertcat(*(translated(root, symbols) for root in roots))
        for roots in (dynamics.rates, dynamics.initials, model.responses)
    )
    times, places = np.unique(rows.inputs[dynamics.time], return_inverse=True)
    system = {"x": states, "p": given, "t": clock, "ode": rates}
    integrate = casadi.integrator("solve", "cvodes", system, dynamics.start, times, OPTIONS)
    respond = casadi.Function("respond", [states, given], [responses])
    logs = casadi.MX.sym("logs", len(model.parameters))
    curves = []
    for drivers in setup.experiments.at_start:
        own = casadi.vertcat(casadi.exp(logs), drivers)
        curves.append(casadi.vec(respond(integrate(x0=initials, p=own)["xf"], own)))
    places = rows.inputs[EXPERIMENT_NUMBER] * len(times) + places
    places = places * len(model.responses) + rows.inputs.get(RESPONSE_NUMBER, 0)
    fitted = casadi.vertcat(*curves)[places.astype(int).tolist()]
    weights = 1 if rows.root_weights is None else rows.root_weights
    residuals = (fitted - rows.response) * weights
    forward = {"allow_reverse": False}
    jacobian = casadi.Function("slopes", [logs], [casadi.jacobian(residuals, logs, forward)])
    return casadi.Function("residuals", [logs], [residuals]), jacobian, setup.free


def multistart(problem, seed, near, cap):
    """Whether it came within a factor `near` of the best RSS, in `cap` seconds."""
    deadline = time.perf_counter() + cap
    residuals, jacobian, names = residual_function(problem)
    box = np.log([problem["box"][name] for name in names]).T

    def evaluated(function, logs, failure):
        if time.perf_counter() > deadline:
            raise Stop(False)
        try:
            return np.nan_to_num(function(logs).full(), nan=failure)
        except RuntimeError:
            return np.full(function.size_out(0), failure)

    def misfit(logs):
        found = evaluated(residuals, logs, FAILED).ravel()
        if found @ found <= near * problem["best_rss"]:
            raise Stop(True)
        return found

    rng = np.random.default_rng(seed)
    with (
        threadpool_limits(1),
        np.errstate(all="ignore"),
        open(os.devnull, "w") as nowhere,  # noqa: PTH123
        contextlib.redirect_stderr(nowhere),
        contextlib.redirect_stdout(nowhere),
    ):
        try:
            while True:
                least_squares(misfit, rng.uniform(*box), lambda x: evaluated(jacobian, x, 0.0), box)
        except Stop as stop:
            return stop.args[0]
