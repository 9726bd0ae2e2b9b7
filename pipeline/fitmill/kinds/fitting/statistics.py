"""From inferences to the figures that a user reads, for one fit or ten thousand."""

from typing import Any

import numpy as np

from fitmill.curvefit.inference.covariance import Inference
from fitmill.kinds.fitting.notices import fit_notices
from fitmill.kinds.fitting.prepare import Setup
from fitmill.numerics.arrays import Array


def summarise(setup: Setup, found: Inference, intervals: Array | None) -> list[dict[str, Any]]:
    """Return each fit's own fields of a `Fit`, as plain JSON."""
    job = setup.job
    noise, errors = setup.noise, found.errors
    if intervals is None:
        reach = noise.critical_value(found.dof)[:, None] * errors
        ends = np.stack([found.values - reach, found.values + reach], axis=2)
    else:
        ends = intervals[None]
    parameters = {
        name: [{"value": value, "stderr": None, "interval": None, "fixed": True}] * len(errors)
        for name, value in job.fix.items()
    }
    for index, name in enumerate(setup.free):
        spans = zip(_plain(ends[:, index]), np.isnan(ends[:, index, 0]).tolist(), strict=True)
        own = zip(found.values[:, index].tolist(), _plain(errors[:, index]), spans, strict=True)
        parameters[name] = [
            {"value": value, "stderr": error, "interval": None if lacking else span, "fixed": False}
            for value, error, (span, lacking) in own
        ]
    roots = found.root * found.scale[:, None, None]
    has_root = np.isfinite(roots).all(axis=(1, 2)).tolist()
    fields = {
        "parameters": [
            dict(zip(setup.bound.parameters, each, strict=True))
            for each in zip(*map(parameters.get, setup.bound.parameters), strict=True)
        ],
        "covariance_root": [
            root if has else None for root, has in zip(roots.tolist(), has_root, strict=True)
        ],
        "rss": found.rss.tolist(),
        "rows": found.rows.tolist(),
        "dof": found.dof.tolist(),
        "residual_sd": _plain(
            found.scale
            if not noise.is_least_squares or job.shared
            else np.sqrt(found.rss / found.dof)
        ),
        "r2": _plain(1 - found.rss / found.total_squares),
        **_information(found, noise.is_scale_known),
        "warnings": fit_notices(job, noise, setup.free, found),
    }
    return [dict(zip(fields, each, strict=True)) for each in zip(*fields.values(), strict=True)]


def _information(found: Inference, is_known: bool) -> dict[str, list[Any]]:
    """AIC and BIC from the Gaussian likelihood. An estimated variance counts as a parameter."""
    rows, counted = found.rows, found.rows - found.dof + (not is_known)
    deviance = -2 * found.log_likelihood
    aic, crowding = (
        deviance + 2 * counted,
        2 * counted * (counted + 1) / np.maximum(rows - counted - 1, 0),
    )
    return {
        "aic": _plain(aic),
        "aicc": _plain(aic + crowding),
        "bic": _plain(deviance + np.log(rows) * counted),
    }


def _plain(values: Array) -> list[Any]:
    """As lists, with None for what is not finite."""
    is_finite = np.isfinite(values)
    return list((values if is_finite.all() else np.where(is_finite, values, None)).tolist())  # type: ignore[call-overload]
