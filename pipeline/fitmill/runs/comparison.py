"""What differs between runs, and which of some fits the data favour."""

from collections.abc import Iterator, Sequence
from typing import Any

from fitmill.kinds.result import Record
from fitmill.runs.run import Run

_SCALARS = (
    "rss",
    "rows",
    "r2",
    "r2_last_rows",
    "aic",
    "bic",
    "inputs",
    "candidates",
    "season",
    "values",
)


class Rank(Record):
    run: str
    model: str
    aicc: float
    behind: float  # The best run's AICc; beyond about 10, the data hardly support this model.


class Comparison(Record):
    runs: list[str]
    differences: list[dict[str, Any]]  # Each has a `field`, and a value under each run's id.
    same_results: bool
    ranking: list[Rank]
    why_unranked: str | None


def compare(runs: Sequence[Run]) -> Comparison:
    ids, fields = [run.id for run in runs], [dict(_fields(run)) for run in runs]
    differences = []
    for name in dict.fromkeys(name for each in fields for name in each):
        values = [each.get(name) for each in fields]
        if any(value != values[0] for value in values):
            differences.append({"field": name, **dict(zip(ids, values, strict=True))})
    results = [run.result is not None and run.result.to_json() for run in runs]
    objection = _objection(runs)
    return Comparison(
        runs=ids,
        differences=differences,
        same_results=all(each and each == results[0] for each in results),
        ranking=[] if objection else _ranking(runs),
        why_unranked=objection,
    )


def _fields(run: Run) -> Iterator[tuple[str, Any]]:
    yield from {
        "name": run.name,
        "status": run.status,
        "file": run.source,
        "data set": run.dataset[:12],
    }.items()
    yield from ((name, value) for name, value in run.job.items() if value not in ([], {}))
    yield from ((f"tag {key}", value) for key, value in run.tags.items())
    yield from ((f"version of {name}", value) for name, value in run.versions.items())
    result = run.result.to_json() if run.result else {}
    yield from ((f"result {name}", result[name]) for name in _SCALARS if name in result)
    for label, fit in (result.get("groups") or {"": result}).items():
        for name, each in fit.get("parameters", {}).items():
            yield f"estimate of {name}" + f" in {label}" * bool(label), each["value"]
    yield "warnings", sorted({each["code"] for each in result.get("warnings", ())})


def _objection(runs: Sequence[Run]) -> str | None:
    for run in runs:
        if run.result is None:
            return f"run {run.id} has no result"
        if run.kind != "fit" or run.job["by"]:
            return f"run {run.id} is not a single fit"
    fits: list[Any] = [run.result for run in runs]
    for reason, values in (
        ("their responses differ", [fit.response.casefold() for fit in fits]),
        ("their losses differ", [fit.loss for fit in fits]),
        ("they use different numbers of rows", [fit.rows for fit in fits]),
        ("they use different rows", [fit.digests.response for fit in fits]),
        ("their weights differ", [(fit.sigma is None, fit.digests.weights) for fit in fits]),
    ):
        if len(set(values)) > 1:
            return reason
    if fits[0].loss != "linear":
        return "a robust loss has no likelihood"
    lacking = [run.id for run, fit in zip(runs, fits, strict=True) if fit.aicc is None]
    return f"run {lacking[0]} fits exactly, or has too few spare rows" if lacking else None


def _ranking(runs: Sequence[Run]) -> list[Rank]:
    fits: list[tuple[str, Any]] = [(run.id, run.result) for run in runs]
    fits.sort(key=lambda each: each[1].aicc)
    best = fits[0][1].aicc
    return [
        Rank(run=run_id, model=fit.formula, aicc=fit.aicc, behind=fit.aicc - best)
        for run_id, fit in fits
    ]
