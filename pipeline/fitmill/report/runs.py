"""Stored runs, their lists and their comparisons, as people read them."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from fitmill.kinds.registry import KINDS, kind_named
from fitmill.kinds.result import Result
from fitmill.kinds.stored import chosen_options
from fitmill.report.text import Grid, Summary, facts, figure, inert, paragraphs
from fitmill.runs.run import Run

if TYPE_CHECKING:
    from fitmill.kinds.accuracy import Accuracy
    from fitmill.kinds.fitting.comparison import Verdict
    from fitmill.runs.comparison import Comparison

_MOST_DIFFERENCES = 60
_WIDEST_CELL = 60


def summary_of(result: Result) -> Summary:
    return kind_named(result.kind).summarise(result)


def describe_run(run: Run, in_full: bool) -> str:
    title = f"Run {run.id}" + (f" ({run.name})" if run.name else "")
    rest = details(run) if in_full else ""
    if run.result is not None:
        return paragraphs(summary_of(run.result), f"{title} is stored.", rest)
    if run.error:
        return paragraphs(f"{title} {run.status}: {run.error}", rest)
    if run.stalled:
        return paragraphs(f"{title} is waiting. {run.stalled}", rest)
    return paragraphs(f"{title} is {run.status}. Follow it with: fitmill runs wait {run.id}", rest)


def describe_accuracy(accuracy: Accuracy) -> str:
    covered = "" if accuracy.covered is None else f", {accuracy.covered:.0%} in the prediction band"
    return inert(
        f"On {accuracy.rows:,} row(s) that have {accuracy.response}: "
        f"RMSE {figure(accuracy.rmse, 4)}, bias {figure(accuracy.bias, 3)}, "
        f"R² {figure(accuracy.r2, 4)}{covered}."
    )


def details(run: Run) -> Grid:
    workers = run.workers if run.on_queue else []
    return facts(
        [
            ("data", f"{run.source or 'given in Python'} (data set {run.dataset[:12]})"),
            (run.kind, settings(chosen_options(run.job))),
            *([("tags", settings(run.tags))] if run.tags else []),
            ("submitted by", run.submitted_by),
            *([("priority", str(run.priority))] if run.priority else []),
            *((event.status, local_time(event.at)) for event in run.events),
            *(("worker", f"{worker.worker}, {worker.shards} shard(s)") for worker in workers),
            ("versions", settings(run.versions)),
        ]
    )


def subject(job: dict[str, Any]) -> str:
    """Empty for a kind that only a newer fitmill has."""
    return KINDS[job["kind"]].subject(job) if job["kind"] in KINDS else ""


def history_table(history: list[dict[str, Any]]) -> Grid:
    rows = [
        (
            str(row["step"]),
            figure(row["best"], 9),
            figure(row["median"]),
            f"{row['evaluations']:,}",
            f"{row['seconds']:.2f}",
        )
        for row in history
    ]
    return Grid([("step", "best", "median", "evaluations", "seconds"), *rows], ">>>>>")


def comparison_parts(comparison: Comparison, ranked: bool = True) -> list[str | Grid]:
    ids = comparison.runs
    differences = comparison.differences
    parts: list[str | Grid] = [
        "The results are the same, bit for bit."
        if comparison.same_results
        else "The results differ."
    ]
    if differences:
        rows = [
            (row["field"], *_cells([row[run_id] for run_id in ids]))
            for row in differences[:_MOST_DIFFERENCES]
        ]
        parts.append(Grid([("differs", *ids), *rows], "<" * (len(ids) + 1)))
    if len(differences) > _MOST_DIFFERENCES:
        parts.append(f"… and {len(differences) - _MOST_DIFFERENCES:,} more, which --json lists.")
    return parts + (verdict_parts(comparison) if ranked else [])


def verdict_parts(verdict: Verdict) -> list[str | Grid]:
    parts: list[str | Grid] = []
    if test := verdict.f_test:
        name = f"F({test.dof}, {test.residual_dof})" if test.method == "F" else f"χ²({test.dof})"
        parts.append(
            f"{test.simpler} is a special case of {test.fuller}. "
            f"{name} = {figure(test.statistic, 4)}, p = {figure(test.p, 3)}: "
            "the smaller p is, the more the data call for the fuller model."
        )
    ranks = [
        (rank.run, figure(rank.aicc), figure(rank.behind, 3), _cell(rank.model))
        for rank in verdict.ranking
    ]
    if ranks:
        return [*parts, Grid([("best first", "AICc", "behind", "model"), *ranks], "<>><")]
    return [*parts, f"They can't be ranked by AICc: {verdict.why_unranked}."]


def status_table(state: dict[str, Any]) -> Grid:
    database, broker, workers, oldest = (
        state[key] for key in ("database", "broker", "workers", "oldest_waiting")
    )
    versions = ", ".join(sorted({worker["versions"]["fitmill"] for worker in workers}))
    busy = sum(worker["run"] is not None for worker in workers)
    return facts(
        [
            ("database", f"{database['address']}, schema {database['schema']}"),
            ("broker", broker["error"] or broker["address"]),
            (
                "workers",
                f"{len(workers)} live process(es) of fitmill {versions}, {busy} busy"
                if workers
                else "none",
            ),
            *(("unhealthy", f"{own['id']} {own['problem']}") for own in workers if own["problem"]),
            *(
                ("stalled", f"{own['why']} Run {own['run']} waits for one.")
                for own in state["stalled"]
            ),
            ("queue length", figure(broker["queue_length"])),
            ("runs", f"{state['running']:,} running, {state['queued']:,} waiting"),
            (
                "oldest waiting",
                f"{oldest['id']}, since {local_time(oldest['created_at'])}" if oldest else "none",
            ),
        ]
    )


def _cells(values: list[Any]) -> list[str]:
    """With as many digits as it takes to show that they differ."""
    short = [_cell(value) for value in values]
    return short if len(set(short)) > 1 else [_cell(value, 17) for value in values]


def _cell(value: Any, digits: int = 7) -> str:
    if isinstance(value, list):
        text = ", ".join(_cell(item, digits) for item in value)
    else:
        text = figure(value, digits) if value is None or isinstance(value, float) else str(value)
    return (text or "–") if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"


def settings(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in values.items())


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
