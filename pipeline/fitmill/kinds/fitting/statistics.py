"""From inferences to the figures that a user reads, for one fit or ten thousand."""

from typing import Any

import numpy as np

from fitmill.curvefit.inference.covariance import Inference
from fitmill.kinds.fitting.figures import FitFigures, ParameterFigures, RivalFigures
from fitmill.kinds.fitting.notices import fit_notices
from fitmill.kinds.fitting.prepare import Setup
from fitmill.numerics.arrays import Array


def figures_of(setup: Setup, found: Inference) -> list[FitFigures]:
    """Each figure is turned from an array to a list at once, far quicker than fit by fit."""
    parameters = _parameters(setup, found)
    roots = found.root * found.scale[:, None, None]
    has_root = np.isfinite(roots).all(axis=(1, 2)).tolist()
    listed_roots = roots.tolist()
    rss = found.rss.tolist()
    rows = found.rows.tolist()
    dof = found.dof.tolist()
    is_own_scatter = setup.noise.is_least_squares and not setup.job.shared
    residual_sd = _plain(np.sqrt(found.rss / found.dof) if is_own_scatter else found.scale)
    r2 = _plain(1 - found.rss / found.total_squares)
    aic, aicc, bic = map(_plain, _information_criteria(found, setup.noise.is_scale_known))
    rivals = _rivals(setup.free, found)
    warnings = fit_notices(setup.job, setup.noise, setup.free, found, rivals)
    return [
        {
            "parameters": {name: own[fit] for name, own in parameters.items()},
            "covariance_root": listed_roots[fit] if has_root[fit] else None,
            "rss": rss[fit],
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


def _estimated(values: Array, errors: Array, ends: Array) -> list[ParameterFigures]:
    has_interval = (~np.isnan(ends[:, 0])).tolist()
    every = zip(values.tolist(), _plain(errors), _plain(ends), has_interval, strict=True)
    return [
        {
            "value": value,
            "stderr": error,
            "interval": interval if is_there else None,
            "fixed": False,
        }
        for value, error, interval, is_there in every
    ]


def _information_criteria(found: Inference, is_scale_known: bool) -> tuple[Array, Array, Array]:
    """AIC, AICc and BIC. An estimated scale counts as a parameter."""
    counted = found.rows - found.dof + (0 if is_scale_known else 1)
    deviance = -2 * found.log_likelihood
    aic = deviance + 2 * counted
    small_sample = 2 * counted * (counted + 1) / np.maximum(found.rows - counted - 1, 0)
    return aic, aic + small_sample, deviance + np.log(found.rows) * counted


def _plain(values: Array) -> list[Any]:
    """As lists, with None for what is not finite."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        values = values.astype(object)
        values[~is_finite] = None
    return list(values.tolist())
