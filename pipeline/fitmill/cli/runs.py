"""`fitmill runs`: look at stored runs, and act on them."""

import sys
from typing import Annotated, Any

from cyclopts import App, Parameter

import fitmill
from fitmill.cli import bulk
from fitmill.cli.options import (
    AsJson,
    Output,
    Pick,
    Placement,
    Placing,
    Reading,
    Running,
    RunOptions,
    RunReference,
    flags,
    given,
    pairs,
)
from fitmill.cli.output import (
    print_json,
    print_outcome,
    print_run,
    progress_bar,
    warn_if_absent,
    write_out,
)
from fitmill.report.export import Content, Format, exported
from fitmill.report.listing import PAGE_ROWS, listing
from fitmill.report.runs import comparison_parts, history_table
from fitmill.report.text import paragraphs
from fitmill.store.filters import RunFilter
lazy from fitmill.tables.sources import as_table

_FORMATS: dict[str, Format] = {".csv": "csv", ".json": "json", ".py": "python"}

app = App(name="runs", help="Look at stored runs, and act on them.")


@app.command(name="list")
def list_runs(
    *, wanted: Annotated[RunFilter | None, flags("Which runs")] = None, json: AsJson = False
) -> None:
    """List runs, newest first."""
    options = given(wanted or RunFilter())
    if options["page"] > 1 or not json:
        options["limit"] = options["limit"] or PAGE_ROWS
    with fitmill.Client() as client:
        runs = client.runs(**options)
        warn_if_absent(client)
        if json:
            print_json(runs)
        elif runs:
            print(listing(runs, options["sort"]))
            before = (options["page"] - 1) * options["limit"]
            if (total := client.count(**options)) > before + len(runs):
                more = f"There are {total:,} in all. More are on --page {options['page'] + 1}."
                print(more, file=sys.stderr)
        else:
            print(_why_none(client, options))


def _why_none(client: fitmill.Client, options: dict[str, Any]) -> str:
    if matching := client.count(**options):
        return f"No runs on that page; there are {matching:,} in all."
    if stored := client.count():
        return f"No runs match, of {stored:,}. --search finds parts of names, files and tags."
    return "No runs."


@app.command
def show(run: RunReference, /, *, json: AsJson = False) -> None:
    """Show a run's result, and how it came about."""
    with fitmill.Client() as client:
        print_run(client.get(run), json, in_full=True)


@app.command
def history(run: RunReference, /, *, json: AsJson = False) -> None:
    """Show a run's progress, a row for each generation or layer."""
    with fitmill.Client() as client:
        rows = client.history(run)
    if json:
        print_json(rows)
    else:
        print(history_table(rows))


@app.command
def compare(*runs: RunReference, json: AsJson = False) -> None:
    """Show what differs between runs, rank fits by AICc, and test two that are nested."""
    with fitmill.Client() as client:
        comparison = client.compare(*runs)
    if json:
        print_json(comparison.to_json())
    else:
        print(paragraphs(*comparison_parts(comparison)))


@app.command
def export(
    run: RunReference,
    /,
    *,
    what: Annotated[
        Content | None, Parameter(help="By default the model, or as CSV the result.")
    ] = None,
    form: Annotated[
        Format | None, Parameter(name="--format", help="By default, from the file's name.")
    ] = None,
    output: Output = None,
    pick: Pick = None,
) -> None:
    """Write a run's model, result, history, groups or data."""
    form = (
        form
        or _FORMATS.get(output.suffix.lower() if output else "")
        or ("json" if what in (None, "model") else "csv")
    )
    with fitmill.Client() as client:
        pieces = exported(client, run, what or ("result" if form == "csv" else "model"), form, pick)
    write_out(output, pieces)


@app.command
def wait(
    run: RunReference,
    /,
    *,
    timeout: Annotated[
        float | None, Parameter(help="Stop waiting after this many seconds.")
    ] = None,
    json: AsJson = False,
) -> int:
    """Wait for a run to end, and show its result."""
    with fitmill.Client() as client, progress_bar() as watcher:
        ended = client.wait(run, timeout, watcher)
    return print_outcome(ended, json)


app.command(bulk.cancel)


@app.command
def resume(run: RunReference, /, *, placing: Placing = None) -> int:
    """Continue a cancelled or interrupted run from where it was last saved."""
    placing = placing or Placement()
    with fitmill.Client() as client, progress_bar() as watcher:
        resumed = client.resume(
            run,
            queue=placing.queue,
            priority=placing.priority,
            threads=placing.threads,
            watcher=watcher,
        )
        resumed = client.wait(resumed, watcher=watcher) if placing.wait else resumed
    return print_outcome(resumed, placing.json)


@app.command
def rerun(
    run: RunReference,
    /,
    *,
    data: Annotated[
        str | None,
        Parameter(help="A file to use in place of the stored data.", allow_leading_hyphen=True),
    ] = None,
    reading: Reading = None,
    running: Running = None,
) -> int:
    """Run a stored job again, and say what came out differently."""
    running = running or RunOptions()
    with fitmill.Client() as client, progress_bar() as watcher:
        first = client.get(run)
        tags = pairs("--tag", running.tag, "KEY=VALUE")
        table = None if data is None else as_table(data, reading, client.job(first).mentions)
        second = client.rerun(
            first,
            table,
            name=running.name,
            tags=tags,
            queue=running.queue,
            priority=running.priority,
            threads=running.threads,
            watcher=watcher,
        )
        second = client.wait(second, watcher=watcher) if running.wait else second
        changes = comparison_parts(client.compare(first, second), ranked=False)
    status = print_outcome(second, running.json)
    if second.result is not None:
        print("\n" + paragraphs(*changes), file=sys.stderr if running.json else sys.stdout)
    return status


app.command(bulk.delete)
app.command(bulk.copy)
