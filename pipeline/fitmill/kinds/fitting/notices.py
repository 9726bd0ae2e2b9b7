"""A fit's warnings, each of which says what to do."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import SupportsIndex

import numpy as np
from scipy.special import chdtr

from fitmill.curvefit.auto.canonical import SAME_OPTIMUM
from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.noise.counts import Counts
from fitmill.curvefit.noise.protocol import Noise
from fitmill.errors import listed
from fitmill.jobs.fit import FitJob
from fitmill.kinds.fitting.figures import NoticeFields, RivalFigures
from fitmill.kinds.result import Notice

_IMPLAUSIBLE = 1e-3  # The chance, in each tail, below which the scatter contradicts --sigma.

_AT_BOUND = (
    "{names} is at its bound, so it has no standard error. The best fit may lie beyond: widen the "
    "bound, unless it is a physical limit."
)
_CONFOUNDED = (
    "The data can't tell apart {names}: other values fit equally well. Hold one with --fix, or "
    "merge them into one parameter. If a column is far from zero, subtract its offset."
)
_FLAT = (
    "A small change in {names} leaves the fit as it is, so there is no standard error. That is "
    "expected of a step's position; otherwise, remove the parameter or hold it with --fix."
)
_NOT_CONVERGED = {
    "es": "The search ended where the RSS could still fall. Raise --generations, narrow the "
    "bounds, or use --method auto.",
    "auto": "The search ended where the RSS could still fall. A parameter may be drifting without "
    "limit: bound it, or simplify the formula. If a column is far from zero, subtract its offset.",
}
_UNCONFIRMED = (
    "No independent restart found this optimum again, so a better one may exist. Try another "
    "--seed, or guide the search with --start or --bound."
)
_POLE = (
    "The fitted curve has a pole between two rows of the data. Unless that is expected, bound the "
    "denominator's parameters, or use fewer terms."
)
_NEEDLE = (
    "A fitted peak is narrower than the spacing of the rows, so it may be following one stray "
    "reading. Bound its width, or try --loss cauchy."
)
_LACK_OF_FIT = (
    "The residuals follow a pattern, so the errors are too small and the estimates may be wrong. "
    "The formula may lack a term, the noise may drift, or the search may have missed the best fit: "
    "plot the residuals, and try --start."
)
_NOISIEST = (
    "This group scatters far more than the others. It may have bad readings or another shape, or "
    "the search may have missed its best fit: plot it, and try --start."
)
_UNEVEN = (
    "The scatter is not the same along the curve. The standard errors and bands ignore that{}. "
    "Try --noise poisson or proportional, or give each row's deviation with --sigma or --weights."
)
_WILD = (
    "{count:.0f} reading(s), such as {value:.6g}, lie far further from the curve than the rest, "
    "and pull it towards them. Check them, and leave any mistake out with --where{also}."
)
_INEXACT = (
    "Integrating more finely changes the fitted curve, so the estimates may be wrong. The solution "
    "is very sensitive, as a chaotic one is, or a rate is rough. Fit a shorter span of time."
)
_PASSED_OVER = " It was passed over for a pole, a needle, a higher frequency or a negative rate."
_OVERDISPERSED = (
    "The variance is {ratio:.3g} times that of --noise {noise}. Errors, intervals and bands have "
    "been widened to suit, but AIC has not. Look for a missing term, or a cause of the scatter."
)
_UNDERDISPERSED = (
    "The variance is only {ratio:.3g} times that of --noise {noise}, so the errors are too large. "
    "If the readings are averages or rates, give what they were divided by as --weights."
)
_NO_SPARE_ROWS = "With as many parameters as rows, nothing is left to check the fit. Add rows."
_SIGMA = (
    "The scatter is {ratio:.3g} times what --sigma states, and the standard errors trust --sigma. "
    "If it is only relative, use --weights 1/sigma**2."
)


def fit_notices(
    job: FitJob,
    noise: Noise,
    names: Sequence[str],
    found: Inference,
    rivals: Sequence[Sequence[RivalFigures]],
) -> list[list[NoticeFields]]:
    """The warnings of each fit. `names` are those of the free parameters."""
    notices: list[list[NoticeFields]] = [[] for _ in found.rss]

    def add(fit: SupportsIndex, code: str, message: str) -> None:
        notices[fit].append({"code": code, "message": message})

    also = ", or use --loss cauchy" if job.noise == "gaussian" else ""
    wild, worst = found.wild.T
    for fit in np.flatnonzero(wild):
        add(fit, "wild_values", _WILD.format(count=wild[fit], value=worst[fit], also=also))
    uneven = _UNEVEN.format(
        ", but the intervals allow for it" if job.interval == "auto" else ", as do these intervals"
    )
    for code, message, applies in (
        ("not_converged", _NOT_CONVERGED[job.method], ~found.converged),
        ("unconfirmed", _UNCONFIRMED, ~found.confirmed),
        ("pole_in_data", _POLE, found.pole),
        ("narrow_peak", _NEEDLE, found.needle),
        ("lack_of_fit", _LACK_OF_FIT, found.lacks_fit),
        ("lack_of_fit", _NOISIEST, found.is_noisiest & ~found.lacks_fit & (wild == 0)),
        ("integration_error", _INEXACT, found.is_inexact),
        ("uneven_scatter", uneven, found.is_uneven & (wild == 0)),
        ("no_spare_rows", _NO_SPARE_ROWS, found.dof <= 0),
    ):
        for fit in np.flatnonzero(applies):
            add(fit, code, message)
    for fit, index in np.argwhere(found.at_bound):
        estimate = f"{names[index]} = {found.values[fit, index]:.6g}"
        add(fit, "at_bound", _AT_BOUND.format(names=estimate))
    for message, masks in ((_CONFOUNDED, found.confounded), (_FLAT, found.flat)):
        for fit in np.flatnonzero(masks.any(axis=1)):
            add(fit, "not_identifiable", message.format(names=listed(compress(names, masks[fit]))))
    if isinstance(noise, Counts):
        dispersion, chance = noise.dispersion(found.scatter, found.dof)
        for code, message, applies in (
            ("overdispersion", _OVERDISPERSED, chance < _IMPLAUSIBLE),
            ("underdispersion", _UNDERDISPERSED, chance > 1 - _IMPLAUSIBLE),
        ):
            for fit in np.flatnonzero(applies):
                add(fit, code, message.format(ratio=dispersion[fit], noise=job.noise))
    if noise.is_absolute and noise.is_least_squares:
        rss = found.scatter[:, 0]
        for fit in np.flatnonzero(np.abs(chdtr(found.dof, rss) - 0.5) > 0.5 - _IMPLAUSIBLE):
            add(fit, "sigma_mismatch", _SIGMA.format(ratio=np.sqrt(rss[fit] / found.dof[fit])))
    for fit in np.flatnonzero(found.distinct_rivals.any(axis=1)):
        add(fit, "rival_optima", _about_rivals(rivals[int(fit)], found.rss[fit]))
    return notices


def _about_rivals(rivals: Sequence[RivalFigures], rss: float) -> str:
    closest = min(rivals, key=lambda rival: rival["rss"])
    values = listed(f"{name} = {value:.6g}" for name, value in closest["parameters"].items())
    reason = _PASSED_OVER if closest["rss"] < rss * (1 - SAME_OPTIMUM) else ""
    remedy = (
        "--start or --bound"
        if math.isclose(closest["rss"], rss, rel_tol=SAME_OPTIMUM)
        else "--bound"
    )
    return (
        f"{len(rivals)} other optimum(s) fit as well within the noise, such as "
        f"{values} with RSS {closest['rss']:.6g}.{reason} To choose one, use {remedy}."
    )


def biased_weights_notice(expression: str) -> Notice:
    return Notice(
        code="weights_from_response",
        message=f"The weights come from the response itself, through {expression}, so a reading "
        "that is low by chance counts for more, and the fit is biased. For counts use --noise "
        "poisson or binomial, and for a constant relative error, --noise proportional.",
    )
