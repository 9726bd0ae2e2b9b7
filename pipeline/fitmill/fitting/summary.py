"""From an estimate to the statistics and warnings that a user reads."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtr, stdtrit

from fitmill.arrays import Array
from fitmill.errors import listed
from fitmill.es.assess import Estimate
from fitmill.es.inference import Inference, infer
from fitmill.es.problem import Problem
from fitmill.fitting.result import Fit, Parameter
from fitmill.formula.binding import BoundFormula, column_names
from fitmill.formula.nodes import number, parameter, replace
from fitmill.formula.printer import to_text
from fitmill.jobs import FitJob
from fitmill.results import Notice, finite
from fitmill.rows import Selection, date_origins

_IMPLAUSIBLE = 1e-3  # The chance, in each tail, below which the scatter contradicts --sigma.


def summarise(
    job: FitJob, formula: BoundFormula, selection: Selection, problem: Problem, estimate: Estimate
) -> Fit:
    inference = infer(problem, estimate)
    names = np.array([each.value for each in problem.model.parameters], object)
    rss, rows = estimate.rss, problem.rows
    dof = rows - inference.rank - int(inference.flat.sum())
    deviation = math.sqrt(rss / dof) if dof else math.nan
    absolute = job.sigma is not None
    errors = np.where(
        inference.determined, inference.errors * (1 if absolute else deviation), np.nan
    )
    reach = stdtrit(math.inf if absolute else dof, 0.975) * errors
    found = {name: Parameter(value=value, fixed=True) for name, value in job.fix.items()}
    for name, value, error, half in zip(names, estimate.values, errors, reach, strict=True):
        interval = (value - half, value + half) if math.isfinite(half) else None
        found[name] = Parameter(value=value, stderr=finite(error), interval=interval)
    response = to_text(formula.response)
    fitted = replace(formula.model, {parameter(name): number(found[name].value) for name in found})
    deviance, counted = _deviance(problem, rss, absolute), rows - dof + (not absolute)
    return Fit(
        response=response,
        expression=to_text(formula.model),
        equation=f"{response} = {to_text(fitted)}",
        columns=column_names(formula.response, formula.model),
        date_origins=date_origins(selection.table, column_names(formula.response, formula.model)),
        parameters={name: found[name] for name in formula.parameters},
        correlations=_correlations(names, inference),
        rss=rss,
        rows=rows,
        dof=dof,
        residual_sd=finite(deviation),
        r2=finite(1 - rss / _total_squares(problem)),
        aic=finite(deviance + 2 * counted),
        bic=finite(deviance + math.log(rows) * counted),
        warnings=[
            *_search_notices(job, estimate, inference),
            *_parameter_notices(names, estimate.values, inference),
            *_scatter_notices(rss, dof, absolute),
            *_lookalike_notices(formula),
            *selection.notices,
        ],
    )


def _total_squares(problem: Problem) -> np.float64:
    weights = np.ones(problem.rows) if problem.root_weights is None else problem.root_weights**2
    centred = problem.response - np.average(problem.response, weights=weights)
    return np.float64(np.sum(weights * centred**2))


def _deviance(problem: Problem, rss: float, absolute: bool) -> float:
    """Minus twice the Gaussian log-likelihood, with the variance known or estimated."""
    rows, weights = problem.rows, problem.root_weights
    misfit = rss if absolute else rows * (1 + np.log(rss / rows))
    scaling = 0 if weights is None else 2 * np.log(weights).sum()
    return float(misfit + rows * math.log(2 * math.pi) - scaling)


def _correlations(names: Array, inference: Inference) -> dict[str, dict[str, float]]:
    known = inference.determined
    matrix = inference.correlations[np.ix_(known, known)]
    return {
        name: dict(zip(names[known], row.tolist(), strict=True))
        for name, row in zip(names[known], matrix, strict=True)
    }


def _search_notices(job: FitJob, estimate: Estimate, inference: Inference) -> Iterator[Notice]:
    if not inference.converged:
        remedy = (
            "Raise --generations, narrow the bounds, or use --method auto."
            if job.method == "es"
            else "A parameter may be drifting without limit: bound it, or simplify the formula."
        )
        message = f"The search ended where the RSS could still fall. {remedy}"
        yield Notice(code="not_converged", message=message)
    if not estimate.confirmed:
        yield Notice(
            code="unconfirmed",
            message="No independent restart found this optimum again, so a better one may exist. "
            "Try another --seed, or guide the search with --start or --bound.",
        )


def _parameter_notices(names: Array, values: Array, inference: Inference) -> Iterator[Notice]:
    for name, value in zip(names[inference.at_bound], values[inference.at_bound], strict=True):
        yield Notice(
            code="at_bound",
            message=f"{name} = {value:.6g} is at its bound, so it has no standard error. "
            "The best fit may lie beyond: widen the bound, unless it is a physical limit.",
        )
    if inference.confounded.any():
        yield Notice(
            code="not_identifiable",
            message=f"The data can't tell apart {listed(names[inference.confounded])}: other "
            "values fit equally well. Hold one with --fix, or merge them into one parameter.",
        )
    if inference.flat.any():
        yield Notice(
            code="not_identifiable",
            message=f"A small change in {listed(names[inference.flat])} leaves the fit as it is, "
            "so there is no standard error. That is expected of a step's position; "
            "otherwise, remove the parameter or hold it with --fix.",
        )


def _scatter_notices(rss: float, dof: int, absolute: bool) -> Iterator[Notice]:
    if not dof:
        message = "With as many parameters as rows, nothing is left to check the fit. Add rows."
        yield Notice(code="no_spare_rows", message=message)
    elif absolute and not _IMPLAUSIBLE < chdtr(dof, rss) < 1 - _IMPLAUSIBLE:
        yield Notice(
            code="sigma_mismatch",
            message=f"The scatter is {math.sqrt(rss / dof):.3g} times what --sigma states, and the "
            "standard errors trust --sigma. If it is only relative, use --weights 1/sigma**2.",
        )


def _lookalike_notices(formula: BoundFormula) -> Iterator[Notice]:
    for name, column in formula.lookalikes.items():
        yield Notice(
            code="misspelt_column",
            message=f"'{name}' was fitted as a parameter, but looks like the column '{column}'. "
            f"Correct it, or confirm it with --param {name}.",
        )
