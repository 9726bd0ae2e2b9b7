"""Which of some fits the data favour: by AICc, and by a test if they are nested."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from scipy.special import chdtrc, fdtrc

from fitmill.curvefit.noise.counts import Counts
from fitmill.errors import InputError
from fitmill.kinds.fitting.nesting import is_nested
from fitmill.kinds.fitting.result import Fitted
from fitmill.kinds.result import Record
lazy from fitmill.report.runs import verdict_parts
lazy from fitmill.report.text import paragraphs


class Rank(Record):
    run: str
    model: str
    aicc: float
    behind: float  # The best run's AICc; beyond about 10, the data hardly support this model.


class FTest(Record):
    """Whether the fuller of two nested models fits better than chance would have it."""

    simpler: str
    fuller: str
    method: Literal["F", "likelihood ratio"]  # The latter where the noise's size is known.
    statistic: float  # F, or χ².
    dof: int  # The parameters that the fuller adds.
    residual_dof: int
    p: float


class Verdict(Record):
    ranking: list[Rank]  # Best first.
    why_unranked: str | None
    f_test: FTest | None = None

    def __str__(self) -> str:
        return paragraphs(*verdict_parts(self))


def compare(*fits: Fitted) -> Verdict:
    """Rank fits of the same readings, single or grouped. Two that are nested also get `f_test`.

    Each is known by its position, from "1".
    """
    if len(fits) < 2 or not all(isinstance(fit, Fitted) for fit in fits):
        raise InputError("compare takes two or more results of fit.")
    verdict = verdict_on({str(number): fit for number, fit in enumerate(fits, 1)})
    if verdict.why_unranked and not verdict.f_test:
        raise InputError(f"The fits can't be compared: {verdict.why_unranked}.")
    return verdict


def verdict_on(fits: Mapping[str, Fitted]) -> Verdict:
    if objection := _why_incomparable(fits):
        return Verdict(ranking=[], why_unranked=objection)
    f_test = _f_test(fits) if len(fits) == 2 else None
    for name, fit in fits.items():
        if fit.aicc is None:
            objection = f"run {name} fits exactly, or has too few spare rows"
            return Verdict(ranking=[], why_unranked=objection, f_test=f_test)
    return Verdict(ranking=_ranking(fits), why_unranked=None, f_test=f_test)


def _why_incomparable(fits: Mapping[str, Fitted]) -> str | None:
    """Likelihoods compare only if they are of the same readings, weighted alike."""
    for name, fit in fits.items():
        if fit.dof is None:
            return f"run {name} is from before groups had a likelihood, and must be rerun"
    every = fits.values()
    for reason, values in (
        ("their responses differ", {_responses(fit) for fit in every}),
        ("their noise models differ", {fit.noise for fit in every}),
        ("their losses differ", {fit.loss for fit in every}),
        ("they use different numbers of rows", {fit.rows for fit in every}),
        ("they use different rows", {fit.digests and fit.digests.response for fit in every}),
        ("their weights differ", {(_weighted(fit), fit.digests) for fit in every}),
    ):
        if len(values) > 1:
            return reason
    return "a robust loss has no likelihood" if any(fit.loss != "linear" for fit in every) else None


def _responses(fit: Fitted) -> frozenset[str]:
    return frozenset(own.response.casefold() for own in fit.each_response)


def _weighted(fit: Fitted) -> frozenset[tuple[str, bool, bool]]:
    """How each response's deviation is found."""
    return frozenset(
        (own.name.casefold(), own.sigma is None, bool(fit.response_models and own.weights))
        for own in fit.each_response
    )


def _deviance(fit: Fitted) -> float:
    return fit.rss if fit.deviance is None else fit.deviance


def _ranking(fits: Mapping[str, Fitted]) -> list[Rank]:
    """Overdispersed counts are ranked by QAICc, at the least dispersion that any fit has."""
    excess = 0.0
    if isinstance(next(iter(fits.values())).noise_model, Counts):
        excess = 1 - min(fit.residual_sd or 1 for fit in fits.values()) ** -2
    scores = {name: (fit.aicc or 0) - excess * _deviance(fit) for name, fit in fits.items()}
    best = min(scores.values())
    return [
        Rank(run=name, model=fits[name].description, aicc=aicc, behind=aicc - best)
        for name, aicc in sorted(scores.items(), key=lambda entry: entry[1])
    ]


def _f_test(fits: Mapping[str, Fitted]) -> FTest | None:
    fuller_name, simpler_name = sorted(fits, key=lambda name: fits[name].dof or 0)
    simpler = fits[simpler_name]
    fuller = fits[fuller_name]
    residual_dof = fuller.dof or 0
    added = (simpler.dof or 0) - residual_dof
    noise = fuller.noise_model
    scale = 1.0 if noise.is_absolute else fuller.residual_sd
    if not added or not scale or not is_nested(simpler, fuller):
        return None
    chi_square = max(_deviance(simpler) - _deviance(fuller), 0) / scale**2
    is_known = np.isinf(noise.scale_dof(np.array(residual_dof), np.array(scale)))
    return FTest(
        simpler=simpler_name,
        fuller=fuller_name,
        method="likelihood ratio" if is_known else "F",
        statistic=chi_square if is_known else chi_square / added,
        dof=added,
        residual_dof=residual_dof,
        p=chdtrc(added, chi_square) if is_known else fdtrc(added, residual_dof, chi_square / added),
    )
