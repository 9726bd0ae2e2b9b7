"""Stored runs as text."""

from datetime import datetime
from pkgutil import resolve_name
from typing import Any

from fitmill.records import Run
from fitmill.report.plain import aligned, figure, paragraphs


def describe_run(run: Run, in_full: bool) -> str:
    title = f"Run {run.id}" + (f" ({run.name})" if run.name else "")
    details = _details(run) if in_full else ""
    if run.result:
        report = resolve_name(f"fitmill.report.{run.kind}:describe_{run.kind}")(run.result)
        return paragraphs(report, f"{title} is stored.", details)
    if run.error:
        return paragraphs(f"{title} {run.status}: {run.error}", details)
    return paragraphs(
        f"{title} is {run.status}. Follow it with: fitmill runs wait {run.id}", details
    )


def _details(run: Run) -> str:
    rows = [
        ("data", f"{run.source or 'given in Python'} (data set {run.dataset[:12]})"),
        (
            "job",
            _settings(
                {name: value for name, value in run.job.items() if value not in (None, [], {})}
            ),
        ),
        *([("tags", _settings(run.tags))] if run.tags else []),
        ("submitted by", run.submitted_by),
        *((event.status, _local(event.at)) for event in run.events),
        *(
            ("worker", f"{each.worker}, {each.shards} shard(s)")
            for each in run.workers
            if run.on_queue
        ),
        ("versions", _settings(run.versions)),
    ]
    return aligned(rows, "<<")


def describe_runs(runs: list[dict[str, Any]]) -> str:
    rows = [
        (
            run["id"],
            _local(run["created_at"]),
            run["kind"],
            run["status"],
            figure(run["score"]),
            run["name"] or "",
            run["job"].get("formula") or run["job"].get("target") or "",
        )
        for run in runs
    ]
    header = ("run", "created", "kind", "status", "score", "name", "model")
    return aligned([header, *rows], "<<<<><<") if rows else "No runs."


def describe_history(history: list[dict[str, Any]]) -> str:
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
    return aligned([("step", "best", "median", "evaluations", "seconds"), *rows], ">>>>>")


def _settings(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in values.items())


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def describe_status(state: dict[str, Any]) -> str:
    database, broker, workers, oldest = (
        state[key] for key in ("database", "broker", "workers", "oldest_waiting")
    )
    versions = ", ".join(sorted({each["versions"]["fitmill"] for each in workers}))
    busy = sum(each["run"] is not None for each in workers)
    rows = [
        ("database", f"{database['address']}, schema {database['schema']}"),
        ("broker", broker["error"] or broker["address"]),
        (
            "workers",
            f"{len(workers)} live process(es) of fitmill {versions}, {busy} busy"
            if workers
            else "none",
        ),
        ("queue length", figure(broker["queue_length"])),
        ("runs", f"{state['running']:,} running, {state['queued']:,} waiting"),
        (
            "oldest waiting",
            f"{oldest['id']}, since {_local(oldest['created_at'])}" if oldest else "none",
        ),
    ]
    return aligned(rows, "<<")
