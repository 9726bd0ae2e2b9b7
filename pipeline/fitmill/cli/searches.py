"""The commands that start a run."""

from typing import Annotated, Any

from cyclopts import Parameter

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
from fitmill.jobs.base import Job
from fitmill.jobs.discover import DiscoverJob, DiscoverOptions
from fitmill.jobs.fit import FitJob, FitOptions, StrategyOptions
from fitmill.jobs.forecast import ForecastJob, ForecastOptions
from fitmill.tables.options import ReadOptions


def _repeatable(summary: str) -> Parameter:
    return Parameter(help=summary, group="The fit")


def fit(
    file: File,
    formula: Annotated[str | None, Parameter(help="Such as 'y = a*exp(-k*x) + c'.")] = None,
    /,
    *,
    bound: Annotated[list[str] | None, _repeatable("Limit a parameter, as NAME=LOW:HIGH.")] = None,
    start: Annotated[list[str] | None, _repeatable("Suggest a value, as NAME=VALUE.")] = None,
    fix: Annotated[list[str] | None, _repeatable("Hold a parameter, as NAME=VALUE.")] = None,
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
    }
    return _launch(
        FitJob(
            formula=formula, by=names(by), shared=names(shared), **named | given(options, strategy)
        ),
        file,
        reading,
        running,
    )


def discover(
    file: File,
    /,
    *,
    options: Annotated[DiscoverOptions, flags("The search")],
    inputs: Annotated[
        list[str] | None,
        Parameter(help="The inputs, as A,B; by default, all that suit.", group="The search"),
    ] = None,
    exclude: Annotated[
        list[str] | None, Parameter(help="Columns not to use, as A,B.", group="The search")
    ] = None,
    reading: Reading = None,
    running: Running = None,
) -> int:
    job = DiscoverJob(inputs=names(inputs), exclude=names(exclude), **given(options))
    return _launch(job, file, reading, running)


def forecast(
    file: File,
    /,
    *,
    options: Annotated[ForecastOptions, flags("The forecast")],
    reading: Reading = None,
    running: Running = None,
) -> int:
    return _launch(ForecastJob(**given(options)), file, reading, running)


def _launch(job: Job, file: str, reading: ReadOptions | None, running: RunOptions | None) -> int:
    from fitmill.cli.output import print_outcome, progress_bar
    from fitmill.client import Client
    from fitmill.tables.sources import read

    running = running or RunOptions()
    tags = pairs("--tag", running.tag, "KEY=VALUE")
    table = read(file, **given(reading))
    with Client() as client, progress_bar() as watcher:
        if not running.queue:
            run = client.run(
                table, job, name=running.name, tags=tags, threads=running.threads, watcher=watcher
            )
        else:
            run = client.submit(table, job, name=running.name, tags=tags)
            if running.wait:
                run = client.wait(run, watcher=watcher)
    return print_outcome(run, running.json)
