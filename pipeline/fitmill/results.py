"""What results of every kind share."""

import math
from typing import Any

from pydantic import BaseModel, ConfigDict

from fitmill.errors import InputError
from fitmill.tables.table import Table


def finite(value: float) -> float | None:
    """JSON has no NaN or infinity, and the two databases disagree about them."""
    return float(value) if math.isfinite(value) else None


class Record(BaseModel):
    """A value that is stored and printed as strict JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Notice(Record):
    """A warning: a stable code for programs, and a message that says what to do."""

    code: str
    message: str


class Result(Record):
    """Holds nothing that varies between equal runs, such as times."""

    warnings: list[Notice]

    @property
    def score(self) -> float | None:
        """The figure that lists of runs show."""
        raise NotImplementedError

    def pick(self, number: int | None) -> "Result":
        """The same result with another of its models chosen."""
        if number is not None:
            raise InputError("Only discover has a table of models to --pick from.")
        return self

    def predictions(self, table: Table) -> dict[str, list[Any]]:
        """The columns that `fitmill predict` adds to a table."""
        raise NotImplementedError
