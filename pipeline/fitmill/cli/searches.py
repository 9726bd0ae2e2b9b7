"""The commands that start a run."""

from collections.abc import Callable
from typing import Annotated, Any

from cyclopts import Parameter
from pydantic import create_model

from fitmill.cli.options import (
    File,
    Reading,
    Running,
    RunOptions,
    bounds,
    flags,
    given,
    names,
    pairs,
)
from fitmill.cli.startup import defer_numpy_tools, load_chardet_meanwhile
from fitmill.jobs.base import Job, Options
from fitmill.jobs.fit import FitJob, FitOptions, StrategyOptions
from fitmill.kinds.registry import KINDS
from fitmill.tables.options import ReadOptions
lazy from fitmill.cli.output import print_outcome, progress_bar
lazy from fitmill.client import Client
lazy from fitmill.store.submitting import check_priority
lazy from fitmill.tables.sources import as_table


def _repeatable(summary: str) -> Parameter:
    return Parameter(help=summary, group="The fit")


def fit(
    file: File,
    formula: Annotated[
        str | None, Parameter(help="Such as 'y = a*exp(-k*x) + c', or @FILE.")
    ] = None,
    /,
    *,
    bound: Annotated[list[str] | None, _repeatable("Limit a parameter, as NAME=LOW:HIGH.")] = None,
    start: Annotated[list[str] | None, _repeatable("Suggest a value, as NAME=VALUE.")] = None,
    fix: Annotated[list[str] | None, _repeatable("Hold a parameter, as NAME=VALUE.")] = None,
    sigma: Annotated[
        list[str] | None,
        _repeatable("Each row's standard deviation, as EXPR, or RESPONSE=EXPR for one of several."),
    ] = None,
    weights: Annotated[
        list[str] | None, _repeatable("Each row's relative weight, likewise.")
    ] = None,
    by: Annotated[list[str] | None, _repeatable("Fit each group of these columns, as A,B.")] = None,
    shared: Annotated[
        list[str] | None, _repeatable("With --by, parameters common to all groups.")
    ] = None,
    options: Annotated[FitOptions | None, flags("The fit")] = None,
    strategy: Annotated[StrategyOptions | None, flags("With --method es")] = None,
    reading: Reading = None,
    running: Running = None,
) -> int:
    named: dict[str, Any] = {
        "bounds": bounds(bound),
        "start": pairs("--start", start),
        "fix": pairs("--fix", fix),
        "sigma": sigma[0] if sigma and len(sigma) == 1 else sigma,
        "weights": weights[0] if weights and len(weights) == 1 else weights,
    }
    return _launch(
        FitJob(
            formula=formula, by=names(by), shared=names(shared), **named | given(options, strategy)
        ),
        file,
        reading,
        running,
    )


def __getattr__(name: str) -> Callable[..., int]:
    """The command of any other kind, which has a flag for each field of its job."""
    if name not in KINDS:
        raise AttributeError(name)
    job_type = KINDS[name].job

    def command(
        file: File, /, *, options: Options, reading: Reading = None, running: Running = None
    ) -> int:
        values = {key: names(value) if isinstance(value, list) else value for key, value in options}
        return _launch(job_type(**values), file, reading, running)

    fields: dict[str, Any] = {
        key: (field.annotation, field)
        for key, field in job_type.model_fields.items()
        if key not in job_type.unlisted
    }
    settable = create_model("Settable", __base__=Options, **fields)
    command.__annotations__["options"] = Annotated[settable, flags("The job")]
    return command


def _launch(job: Job, file: str, reading: ReadOptions | None, running: RunOptions | None) -> int:
    load_chardet_meanwhile()
    defer_numpy_tools()
    running = running or RunOptions()
    check_priority(running.priority, running.queue)
    tags = pairs("--tag", running.tag, "KEY=VALUE")
    table = as_table(file, reading, job.mentions)
    with Client() as client, progress_bar() as watcher:
        if not running.queue:
            run = client.run(
                table, job, name=running.name, tags=tags, threads=running.threads, watcher=watcher
            )
        else:
            run = client.submit(
                table, job, name=running.name, tags=tags, priority=running.priority or 0
            )
            if running.wait:
                run = client.wait(run, watcher=watcher)
    return print_outcome(run, running.json)
