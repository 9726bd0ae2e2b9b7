"""From inferences to the figures that a user reads, for one fit or ten thousand."""

from typing import Any

import numpy as np

from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.noise.by_response import ByResponse
from fitmill.curvefit.problem import Problem
from fitmill.kinds.fitting.figures import (
    FitFigures,
    ParameterFigures,
    ResponseFigures,
    RivalFigures,
)
from fitmill.kinds.fitting.notices import fit_notices
from fitmill.kinds.fitting.prepare import Setup
from fitmill.kinds.fitting.records import Digests
from fitmill.numerics.arrays import Array, digest


def figures_of(setup: Setup, found: Inference) -> list[FitFigures]:
    """Each figure is turned from an array to a list at once, far quicker than fit by fit."""
    parameters = _parameters(setup, found)
    derived = _derived(setup, found)
    responses = _responses(setup, found)
    roots = found.root[:, : len(setup.free)] * found.scale[:, None, None]
    has_root = np.isfinite(roots).all(axis=(1, 2)).tolist()
    listed_roots = roots.tolist()
    rss = found.rss.tolist()
    deviance = _plain(found.deviance if setup.noise.has_likelihood else np.nan * found.rss)
    rows = found.rows.tolist()
    dof = found.dof.tolist()
    is_own_scatter = setup.noise.is_least_squares and not setup.job.shared
    residual_sd = _plain(np.sqrt(found.rss / found.dof) if is_own_scatter else found.scale)
    r2 = _plain((np.nan if responses else 1) - found.rss / found.total_squares)
    # Groups that share parameters have one likelihood between them.
    likelihood = np.nan * found.rss if setup.job.shared else found.log_likelihood
    counted = found.rows - found.dof + setup.noise.estimated_scales
    aic, aicc, bic = map(_plain, _information_criteria(likelihood, found.rows, counted))
    rivals = _rivals(setup.free, found)
    warnings = fit_notices(setup.job, setup.noise, setup.free, found, rivals)
    return [
        {
            "parameters": {name: own[fit] for name, own in parameters.items()},
            "derived": {name: own[fit] for name, own in derived.items()},
            "responses": {name: own[fit] for name, own in responses.items()},
            "covariance_root": listed_roots[fit] if has_root[fit] else None,
            "rss": rss[fit],
            "deviance": deviance[fit],
            "rows": rows[fit],
            "dof": dof[fit],
            "residual_sd": residual_sd[fit],
            "r2": r2[fit],
            "aic": aic[fit],
            "aicc": aicc[fit],
            "bic": bic[fit],
            "rivals": rivals[fit],
            "warnings": warnings[fit],
        }
        for fit in range(len(rss))
    ]


def overall_figures(setup: Setup, whole: Problem, found: Inference) -> dict[str, Any]:
    """Of all groups as one model. `whole` has the rows of those that were fitted."""
    noise = setup.noise
    pooled = slice(1 if setup.job.shared else None)  # Then each group has the sums of all.
    dof = found.dof[pooled].sum(keepdims=True)
    rows = found.rows.sum(keepdims=True)
    rss = found.rss.sum(keepdims=True)
    deviance = found.deviance.sum(keepdims=True) if noise.has_likelihood else np.nan * rss
    scales = noise.estimated_scales * (len(found.rss) if isinstance(noise, ByResponse) else 1)
    likelihood = noise.log_likelihood(whole, deviance)
    aic, aicc, bic = _information_criteria(likelihood, rows, rows - dof + scales)
    scale = noise.scale(found.scatter[pooled].sum(axis=0, keepdims=True), dof)
    scale = np.sqrt(rss / dof) if noise.is_least_squares else scale
    figures = {"rss": rss, "rows": rows, "dof": dof, "deviance": deviance, "aic": aic}
    figures |= {"aicc": aicc, "bic": bic, "residual_sd": scale + 0 * deviance}
    return {name: _plain(own)[0] for name, own in figures.items()} | {"digests": digests_of(whole)}


def digests_of(problem: Problem) -> Digests:
    roots = problem.root_weights
    weighted = problem.response if roots is None else problem.response * roots
    return Digests(response=digest(problem.response), weights=digest(weighted))


def _derived(setup: Setup, found: Inference) -> dict[str, list[ParameterFigures]]:
    errors = found.errors
    return {
        name: _estimated(
            found.quantities[:, index],
            errors[:, index],
            found.ends[:, index],
            not node.has_parameters,
        )
        for index, (name, node) in enumerate(setup.bound.derived.items(), len(setup.free))
    }


def _responses(setup: Setup, found: Inference) -> dict[str, list[ResponseFigures]]:
    figures: dict[str, list[ResponseFigures]] = {}
    for name, (rows, rss, total, deviation) in zip(
        setup.responses, found.by_response.T, strict=False
    ):
        columns = rows.astype(int), rss, deviation * found.scale, 1 - rss / total
        figures[name] = [
            {"rows": own[0], "rss": own[1], "residual_sd": own[2], "r2": own[3]}
            for own in zip(*map(_plain, columns), strict=True)
        ]
    return figures


def _rivals(names: list[str], found: Inference) -> list[list[RivalFigures]]:
    rivals: list[list[RivalFigures]] = [[] for _ in found.rss]
    for fit, place in np.argwhere(found.distinct_rivals):
        values = dict(zip(names, found.rivals[fit, place].tolist(), strict=True))
        rivals[fit].append({"rss": float(found.rival_rss[fit, place]), "parameters": values})
    return rivals


def _parameters(setup: Setup, found: Inference) -> dict[str, list[ParameterFigures]]:
    """Each parameter's figures in every fit, in the order of the formula."""
    errors = found.errors
    ends = found.ends
    figures: dict[str, list[ParameterFigures]] = {}
    for name in setup.bound.parameters:
        if name in setup.job.fix:
            held = ParameterFigures(
                value=setup.job.fix[name], stderr=None, interval=None, fixed=True
            )
            figures[name] = [held] * len(errors)
        else:
            index = setup.free.index(name)
            figures[name] = _estimated(found.values[:, index], errors[:, index], ends[:, index])
    return figures


def _estimated(
    values: Array, errors: Array, ends: Array, is_fixed: bool = False
) -> list[ParameterFigures]:
    has_interval = (~np.isnan(ends[:, 0])).tolist()
    every = zip(_plain(values), _plain(errors), _plain(ends), has_interval, strict=True)
    return [
        {
            "value": value,
            "stderr": error,
            "interval": interval if is_there else None,
            "fixed": is_fixed,
        }
        for value, error, interval, is_there in every
    ]


def _information_criteria(likelihood: Array, rows: Array, counted: Array) -> tuple[Array, ...]:
    """AIC, AICc and BIC, from the log-likelihood and the number of parameters and scales."""
    aic = 2 * (counted - likelihood)
    small_sample = 2 * counted * (counted + 1) / np.maximum(rows - counted - 1, 0)
    return aic, aic + small_sample, np.log(rows) * counted - 2 * likelihood


def _plain(values: Array) -> list[Any]:
    """As lists, with None for what is not finite."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        values = values.astype(object)
        values[~is_finite] = None
    return list(values.tolist())
