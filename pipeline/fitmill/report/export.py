"""A run's contents as text for other programs."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import pydantic_core

from fitmill.errors import InputError
from fitmill.report.spreadsheet import Columns, as_columns, as_records, csv_pieces, joined

if TYPE_CHECKING:
    from fitmill.client import Client

Content = Literal["model", "result", "history", "groups", "data"]
Format = Literal["json", "csv", "python"]


def json_text(value: Any) -> str:
    return pydantic_core.to_json(value, indent=2, ensure_ascii=True, inf_nan_mode="null").decode()


def table_pieces(columns: Columns, as_json: bool) -> Iterable[str]:
    return [json_text(as_records(columns)), "\n"] if as_json else csv_pieces(columns)


def exported(
    client: Client, run: str, content: Content, form: Format, pick: int | None
) -> Iterable[str]:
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
            return [result.to_python()]
        if form == "json" and content != "groups":
            return [json_text(result.to_model() if content == "model" else result.to_json()), "\n"]
        if content == "model":
            raise InputError("A model is JSON or Python. For a table, give --what result.")
        columns = as_columns(result.table())
    return table_pieces(columns, as_json=form == "json")
