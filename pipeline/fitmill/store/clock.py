"""The database's clock, the only one that all workers share."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class Now(FunctionElement[float]):
    """Seconds since 1970, spelt for whichever connection runs the statement."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _on_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _on_postgresql(*_: Any, **__: Any) -> str:
    # Unlike clock_timestamp, this is fixed for a statement, so that an index can be used.
    return "date_part('epoch', statement_timestamp())"
