"""`fitmill runs`: look at stored runs."""

import sys
from typing import Annotated

from cyclopts import App, Parameter, validators

import fitmill
from fitmill.cli.options import AsJson, Placement, Placing, RunReference
from fitmill.cli.output import print_json, print_outcome, print_run, progress_bar
from fitmill.records import Status
from fitmill.report.runs import describe_history, describe_runs

app = App(name="runs", help="Look at stored runs.")


@app.command(name="list")
def list_runs(
    *,
    status: Annotated[Status | None, Parameter(help="Only the runs with this status.")] = None,
    limit: Annotated[
        int | None,
        Parameter(
            help="At most this many: 50, or all with --json.", validator=validators.Number(gte=1)
        ),
    ] = None,
    json: AsJson = False,
) -> None:
    """List runs, newest first."""
    with fitmill.Client() as client:
        if json:
            print_json(client.runs(status=status, limit=limit))
            return
        limit = limit or 50
        runs = client.runs(status=status, limit=limit + 1)
    print(describe_runs(runs[:limit]))
    if len(runs) > limit:
        print("There are older runs; raise --limit to see them.", file=sys.stderr)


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
        print(describe_history(rows))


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


@app.command
def cancel(run: RunReference, /, *, json: AsJson = False) -> None:
    """Stop a run. It can be resumed later."""
    with fitmill.Client() as client:
        print_run(client.cancel(run), json)


@app.command
def resume(run: RunReference, /, *, placing: Placing = None) -> int:
    """Continue a cancelled or interrupted run from its last saved round."""
    placing = placing or Placement()
    with fitmill.Client() as client, progress_bar() as watcher:
        resumed = client.resume(run, queue=placing.queue, threads=placing.threads, watcher=watcher)
        resumed = client.wait(resumed, watcher=watcher) if placing.wait else resumed
    return print_outcome(resumed, placing.json)
