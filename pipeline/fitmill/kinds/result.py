"""What results of every kind share."""

import json
import math
import os
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from fitmill.errors import InputError
from fitmill.jobs.formats import RESULT_FORMAT, Json
from fitmill.kinds.registry import kind_named
from fitmill.numerics.garbage import without_collections
lazy from fitmill.kinds.accuracy import Accuracy
lazy from fitmill.report.pages import render
lazy from fitmill.tables.table import Column, Table

MODEL_FORMAT = "fitmill-model"
MODEL_VERSION = 1  # Of the file around the result, which has a version of its own.


def finite(value: float) -> float | None:
    """JSON has no NaN or infinity, and the two databases disagree about them."""
    return float(value) if math.isfinite(value) else None


class Record(BaseModel):
    """A value that is stored and printed as strict JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @without_collections()
    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Notice(Record):
    """A warning: a stable code for programs, and a message that says what to do."""

    code: str
    message: str


class Result(Record):
    """Holds nothing that varies between equal runs, such as times."""

    kind: ClassVar[str]
    stored_type: ClassVar[str]  # Tells apart the results of one kind.
    compared: ClassVar[tuple[str, ...]] = ()  # The fields that `runs compare` shows.
    warnings: list[Notice]

    @property
    @abstractmethod
    def score(self) -> float | None:
        """The figure that lists of runs show."""

    @abstractmethod
    def table(self) -> list[dict[str, Any]]:
        """The main figures as flat rows, as `pandas.DataFrame` takes them."""

    @abstractmethod
    def predictions(self, table: Table) -> dict[str, Column]:
        """The columns that `fitmill predict` adds to a table."""

    def solutions(self, table: Table, column: str) -> dict[str, Column]:
        """The columns that `fitmill predict --solve` adds."""
        raise InputError("Only a fit can --solve for an input.")

    def accuracy(self, data: Any) -> list[Accuracy]:
        """How well it predicts each response of which `data` has readings."""
        return []

    def pick(self, number: int | None) -> Result:
        """The same result with another of its models chosen."""
        if number is not None:
            raise InputError("Only discover has a table of models to --pick from.")
        return self

    def to_python(self) -> str:
        raise InputError("Only a model from discover can be exported as Python.")

    def to_stored(self) -> Json:
        return RESULT_FORMAT.tagged(self.stored_type, self.to_json())

    def to_model(self) -> dict[str, Any]:
        return {
            "format": MODEL_FORMAT,
            "version": MODEL_VERSION,
            "kind": self.kind,
            "result": self.to_stored(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `fitmill.load` and `fitmill predict` read."""
        Path(path).write_text(json.dumps(self.to_model(), allow_nan=False), encoding="utf-8")

    @property
    def mentions(self) -> str:
        """The columns that it predicts from, as evidence of a new file's header."""
        return ""

    def estimates(self) -> Iterator[tuple[str, float | None]]:
        """The fitted values that `runs compare` shows, each with its label."""
        return iter(())

    def __str__(self) -> str:
        warnings = (f"\nWarning ({notice.code}): {notice.message}" for notice in self.warnings)
        return f"{kind_named(self.kind).summarise(self)}{''.join(warnings)}"

    def _repr_html_(self) -> str:
        return rendered_for_notebook(None, self)


def rendered_for_notebook(run: Record | None, result: Result | None) -> str:
    return render("notebook.html", run=run, result=result)
