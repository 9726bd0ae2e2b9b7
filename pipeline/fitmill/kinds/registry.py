"""The kinds of job. Each needs only its line here: no task, table, driver or command code."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitmill.errors import ColumnError, FitmillError
from fitmill.kinds.discovery.kind import Discovery
from fitmill.kinds.fitting.kind import Fitting
from fitmill.kinds.forecasting.kind import Forecasting
from fitmill.kinds.kind import AnyTask, Kind

if TYPE_CHECKING:
    from fitmill.jobs.base import Job
    from fitmill.tables.table import Table

KINDS: dict[str, Kind[Any, Any]] = {
    "fit": Fitting(),
    "discover": Discovery(),
    "forecast": Forecasting(),
}


def kind_named(name: str) -> Kind[Any, Any]:
    if name not in KINDS:
        raise FitmillError(f"This fitmill has no kind of job '{name}'. Upgrade.")
    return KINDS[name]


def prepare(job: Job, table: Table) -> AnyTask:
    try:
        return kind_named(job.kind).prepare(job, table)
    except ColumnError as error:
        if table.header_line is None:
            raise
        raise ColumnError(
            f"{error} Line {table.header_line} was taken for the header. If that is wrong, give "
            "--header LINE, or name the columns with --columns."
        ) from None


def installed() -> dict[str, Callable[[], object]]:
    """What jobs may require and this machine has, each with a call that loads it."""
    return {name: load for kind in KINDS.values() for name, load in kind.installed().items()}


def load_all() -> None:
    """Import every kind's stages now, as a worker does before it forks."""
    for kind in KINDS.values():
        _ = kind.prepare
    # A fit imports these only for differential equations. Numba still waits until they are run.
    import_module("fitmill.curvefit.ode.search")
    import_module("fitmill.curvefit.ode.strategy")
