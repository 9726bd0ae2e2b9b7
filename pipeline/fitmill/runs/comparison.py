"""What differs between runs."""

from collections.abc import Iterator, Sequence
from typing import Any

from fitmill.kinds.fitting.comparison import Verdict, verdict_on
from fitmill.kinds.fitting.result import Fitted
from fitmill.runs.run import Run


class Comparison(Verdict):
    runs: list[str]
    differences: list[dict[str, Any]]  # Each has a `field`, and a value under each run's id.
    same_results: bool


def compare(runs: Sequence[Run]) -> Comparison:
    fields = {run.id: dict(_fields(run)) for run in runs}
    differences = []
    for name in dict.fromkeys(name for own in fields.values() for name in own):
        values = {run_id: own.get(name) for run_id, own in fields.items()}
        if any(value != values[runs[0].id] for value in values.values()):
            differences.append({"field": name, **values})
    results = [None if run.result is None else run.result.to_json() for run in runs]
    fits = {run.id: run.result for run in runs if isinstance(run.result, Fitted)}
    objection = _not_a_fit(runs)
    verdict = Verdict(ranking=[], why_unranked=objection) if objection else verdict_on(fits)
    return Comparison(
        runs=list(fields),
        differences=differences,
        same_results=all(result and result == results[0] for result in results),
        **dict(verdict),
    )


def _fields(run: Run) -> Iterator[tuple[str, Any]]:
    yield "name", run.name
    yield "status", run.status
    yield "file", run.source
    yield "data set", run.dataset[:12]
    yield from ((name, value) for name, value in run.job.items() if value not in ([], {}))
    yield from ((f"tag {key}", value) for key, value in run.tags.items())
    yield from ((f"version of {name}", value) for name, value in run.versions.items())
    warnings = []
    if run.result is not None:
        yield from ((f"result {name}", getattr(run.result, name)) for name in run.result.compared)
        yield from ((f"estimate of {label}", value) for label, value in run.result.estimates())
        warnings = run.result.warnings
    yield "warnings", sorted({notice.code for notice in warnings})


def _not_a_fit(runs: Sequence[Run]) -> str | None:
    for run in runs:
        if run.result is None:
            return f"run {run.id} has no result"
        if not isinstance(run.result, Fitted):
            return f"run {run.id} is not a fit"
    return None
