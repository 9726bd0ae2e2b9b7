"""A run's contents as text for other programs."""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from fitmill.errors import InputError
from fitmill.report.spreadsheet import as_columns, as_records, csv_text, joined

if TYPE_CHECKING:
    from fitmill.client import Client

Content = Literal["model", "result", "history", "groups", "data"]
Format = Literal["json", "csv", "python"]


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False, default=datetime.isoformat)


def exported(client: "Client", run: str, content: Content, form: Format, pick: int | None) -> str:
    if form == "python" and content != "model":
        raise InputError("Only a model can be exported as Python.")
    if content in ("history", "data"):
        columns = (
            as_columns(client.history(run))
            if content == "history"
            else joined(client.data(run), {})
        )
    else:
        result = client.get(run).model().pick(pick)
        if content == "groups" and not hasattr(result, "groups"):
            raise InputError("This run has no groups, since it was run without --by.")
        if form == "python":
            return result.to_python()
        if form == "json" and content != "groups":
            return json_text(result.to_model() if content == "model" else result.to_json()) + "\n"
        if content == "model":
            raise InputError("A model is JSON or Python. For a table, give --what result.")
        columns = as_columns(result.table())
    if form == "json":
        return json_text(as_records(columns)) + "\n"
    return csv_text(columns)
