"""Lists of runs, for the terminal and the dashboard alike."""

from collections import defaultdict
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from fitmill.kinds.registry import KINDS
from fitmill.report.runs import local_time, subject
from fitmill.report.text import Grid, figure, paragraphs, shortened

Row = dict[str, Any]

PAGE_ROWS = 50
_WIDEST_NAME = 40
_WIDEST_MODEL = 60


class Section(NamedTuple):
    heading: str
    rows: list[Row]


def sections(rows: list[Row], sort: str) -> list[Section]:
    """Runs that are sorted by score are ranked only among those whose scores compare."""
    if sort != "score":
        return [Section("", rows)]
    by_heading = defaultdict(list)
    for row in rows:
        heading = f"{_score_name(row)} of {row['basis']}" if score(row) else "No score"
        by_heading[heading].append(row)
    return [Section(*own) for own in by_heading.items()]


def score(row: Row) -> str:
    """With its name. Until a run has succeeded, what it stores is another figure."""
    has_score = row["status"] == "succeeded" and row["score"] is not None
    return f"{_score_name(row)} {figure(row['score'])}" if has_score else ""


def _score_name(row: Row) -> str:
    return KINDS[row["kind"]].score_name if row["kind"] in KINDS else "score"


def data_name(row: Row) -> str:
    """The file's name, whichever system's path it had, or else the start of the data's hash."""
    return PureWindowsPath(row["source"]).name if row["source"] else str(row["dataset"][:12])


def shown_status(status: str, stalled: str | None) -> str:
    return "waiting" if stalled and status == "running" else status


def listing(rows: list[Row], sort: str) -> str:
    tables = (
        "\n".join(filter(None, [heading, str(_table(own))]))
        for heading, own in sections(rows, sort)
    )
    reasons = dict.fromkeys(row["stalled"] for row in rows if row["stalled"])
    return paragraphs(*tables, *(f"Some of these wait. {reason}" for reason in reasons))


def _table(rows: list[Row]) -> Grid:
    cells = [
        (
            row["id"],
            local_time(row["created_at"]),
            row["kind"],
            shown_status(row["status"], row["stalled"]),
            score(row),
            shortened(row["name"] or "", _WIDEST_NAME),
            shortened(data_name(row), _WIDEST_NAME),
            shortened(subject(row["job"]), _WIDEST_MODEL),
        )
        for row in rows
    ]
    header = ("run", "created", "kind", "status", "score", "name", "data", "model")
    return Grid([header, *cells], "<" * len(header))
