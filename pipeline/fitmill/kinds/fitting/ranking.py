"""Which of some fits the data favour, by AICc. Each fit is given under the id of its run."""

from collections.abc import Mapping

from fitmill.kinds.fitting.result import Fit
from fitmill.kinds.result import Record


class Rank(Record):
    run: str
    model: str
    aicc: float
    behind: float  # The best run's AICc; beyond about 10, the data hardly support this model.


def why_unranked(fits: Mapping[str, Fit]) -> str | None:
    """Likelihoods compare only if they are of the same readings, weighted alike."""
    for reason, values in (
        ("their responses differ", {fit.response.casefold() for fit in fits.values()}),
        ("their noise models differ", {fit.noise for fit in fits.values()}),
        ("their losses differ", {fit.loss for fit in fits.values()}),
        ("they use different numbers of rows", {fit.rows for fit in fits.values()}),
        (
            "they use different rows",
            {fit.digests and fit.digests.response for fit in fits.values()},
        ),
        ("their weights differ", {(fit.sigma is None, fit.digests) for fit in fits.values()}),
    ):
        if len(values) > 1:
            return reason
    for run_id, fit in fits.items():
        if fit.loss != "linear":
            return "a robust loss has no likelihood"
        if fit.aicc is None:
            return f"run {run_id} fits exactly, or has too few spare rows"
    return None


def ranking(fits: Mapping[str, Fit]) -> list[Rank]:
    scores = {run_id: fit.aicc for run_id, fit in fits.items() if fit.aicc is not None}
    best = min(scores.values())
    return [
        Rank(run=run_id, model=fits[run_id].formula, aicc=aicc, behind=aicc - best)
        for run_id, aicc in sorted(scores.items(), key=lambda entry: entry[1])
    ]
