"""From inferences to the figures that a user reads, for one fit or ten thousand."""

from typing import Any

import numpy as np

from fitmill.curvefit.inference.covariance import Inference
from fitmill.kinds.fitting.figures import FitFigures, ParameterFigures
from fitmill.kinds.fitting.notices import fit_notices
from fitmill.kinds.fitting.prepare import Setup
from fitmill.numerics.arrays import Array


def figures_of(setup: Setup, found: Inference, intervals: Array | None = None) -> list[FitFigures]:
    """`intervals`, (parameters, 2), take the place of a single fit's t intervals.

    Each figure is turned from an array to a list at once, which is far quicker than fit by fit.
    """
    parameters = _parameters(setup, found, intervals)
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
    warnings = fit_notices(setup.job, setup.noise, setup.free, found)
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
            "warnings": warnings[fit],
        }
        for fit in range(len(rss))
    ]


def _parameters(
    setup: Setup, found: Inference, intervals: Array | None
) -> dict[str, list[ParameterFigures]]:
    """Each parameter's figures in every fit, in the order of the formula."""
    errors = found.errors
    if intervals is None:
        reach = setup.noise.critical_value(found.dof)[:, None] * errors
        ends = np.stack([found.values - reach, found.values + reach], axis=2)
    else:
        ends = intervals[np.newaxis]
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
