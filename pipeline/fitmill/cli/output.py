"""Results go to standard output; progress and warnings go to standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

lazy from rich import console, progress

from fitmill.errors import InputError
from fitmill.report.export import json_text
from fitmill.report.runs import describe_run
from fitmill.report.text import inert
from fitmill.runs.run import Run

if TYPE_CHECKING:
    from fitmill.drivers.recorded import Watcher
    from fitmill.runs.archive import Archive


def print_json(value: Any) -> None:
    print(json_text(value))


def write_out(path: Path | None, pieces: Iterable[str]) -> None:
    if path is None:
        sys.stdout.writelines(pieces)
        return
    try:
        with path.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from None


def print_run(run: Run, as_json: bool, in_full: bool = False) -> None:
    if as_json:
        print_json(run.to_json())
    else:
        print(describe_run(run, in_full), flush=True)
    for notice in [*(run.result.warnings if run.result else ()), *run.warnings]:
        print(f"Warning ({notice.code}): {inert(notice.message)}", file=sys.stderr)


def print_outcome(run: Run, as_json: bool) -> int:
    """Print a run, and return the exit status that it calls for."""
    print_run(run, as_json)
    return int(run.status in ("failed", "cancelled"))


@contextmanager
def progress_bar() -> Iterator[Watcher | None]:
    if not sys.stderr.isatty():
        yield None
        return
    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        "{task.description}",
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        line = bar.add_task("starting", total=None)

        def show(fraction: float | None, best: float | None) -> None:
            summary = "working" if best is None else f"best so far {best:.6g}"
            bar.update(
                line, description=summary, completed=fraction, total=None if fraction is None else 1
            )

        yield show


def warn_if_absent(client: Archive) -> None:
    if address := client.absent_database:
        print(f"Warning: There is no database at {inert(address)} yet.", file=sys.stderr)
