"""JSON and JSON Lines: a list of records, or an object of columns, perhaps within a wrapper."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fitmill.errors import InputError, listed
from fitmill.tables import frames

Columns = dict[str, list[Any]]


def json_frame(content: bytes, source: str) -> Any:
    """Polars reads a large list of flat records, and Python any other shape."""
    if len(content) >= frames.BULK_BYTES:
        pl = frames.import_polars()
        read = pl.read_json if content.lstrip().startswith(b"[") else pl.read_ndjson
        with suppress(pl.exceptions.PolarsError):
            frame = read(content, infer_schema_length=None)
            if not any(kind.is_nested() for kind in frame.dtypes):
                return frame
    return _columns(content, source)


def _columns(content: bytes, source: str) -> Columns:
    try:
        try:
            document = json.loads(content)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            lines = (line for line in content.splitlines() if line.strip())
            document = json.loads(b"[" + b",\n".join(lines).removeprefix(b"\xef\xbb\xbf") + b"]")
        tables = dict(_tables(document, ""))
    except (ValueError, RecursionError) as error:
        raise InputError(f"Can't read {source} as JSON: {error}.") from None
    if len(tables) > 1:
        raise InputError(f"{source} holds several tables: {listed(tables)}. Save one by itself.")
    if not tables:
        raise InputError(f"{source} holds neither a list of records nor an object of columns.")
    [columns] = tables.values()
    return columns


def _tables(value: Any, path: str) -> Iterator[tuple[str, Columns]]:
    if isinstance(value, list) and _all_are(dict, value):
        yield path, _from_records(value)
    elif isinstance(value, list) and _all_are(list, value):
        has_header = _all_are(str, value[0])
        names = value[0] if has_header else [f"column {n + 1}" for n in range(len(value[0]))]
        yield path, _from_rows(names, value[1:] if has_header else value)
    elif not isinstance(value, dict):
        return
    elif isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        yield path, _from_rows(value["columns"], value["data"])  # pandas' orient="split".
    elif columns := _from_columns(value):
        yield path, columns
    else:
        for key, inner in value.items():
            if key != "schema":  # Of pandas' orient="table".
                yield from _tables(inner, f"{path}.{key}".lstrip("."))


def _all_are(sort: Any, values: Any) -> bool:
    return bool(values) and all(isinstance(value, sort) for value in values)


def _is_flat(values: Any) -> bool:
    return not any(isinstance(value, list | dict) for value in values)


def _from_records(records: list[dict[str, Any]]) -> Columns:
    flat = [record if _is_flat(record.values()) else dict(_flattened(record)) for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    return {name: [record.get(name) for record in flat] for name in names}


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value) if isinstance(value, list) else value


def _from_rows(names: list[Any], rows: list[list[Any]]) -> Columns:
    return _from_records([dict(zip(map(str, names), row, strict=True)) for row in rows])


def _from_columns(value: dict[str, Any]) -> Columns | None:
    """Lists of one length; or objects by the index, as pandas writes by default."""
    lists = {name: own for name, own in value.items() if isinstance(own, list) and _is_flat(own)}
    if len(lists) > 1:
        return lists
    if not _all_are(dict, value.values()) or not all(
        _is_flat(own.values()) for own in value.values()
    ):
        return None
    if all(map(str.isdecimal, value)):  # Its orient="index".
        return _from_records(list(value.values()))
    index = list(dict.fromkeys(key for own in value.values() for key in own))
    columns = {name: [own.get(key) for key in index] for name, own in value.items()}
    return columns if all(map(str.isdecimal, index)) else {frames.UNNAMED_INDEX: index} | columns
