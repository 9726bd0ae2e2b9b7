"""Data sets, each stored once under the hash of its content."""

import hashlib
import json
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, BinaryIO

import numpy as np
import sqlalchemy as sa

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.store.database import Database
from fitmill.store.schema import dataset_chunks, datasets, runs
from fitmill.tables.table import Column, Table

_CHUNK_VALUES = 1 << 20  # PostgreSQL can't read back a very large value.
_FLOAT = "<f8"


class Dataset:
    """The columns that a job uses, and the whole header, on which its names' meanings depend.

    A column that was used as labels is stored again as such, if its values don't give them.
    """

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        described = [entry for name in sorted(names) for entry in _entries(table, name)]
        self._arrays = [np.array(column.values, _FLOAT) for _, column in described]
        self._description = {
            "row_count": table.rows,
            "header": table.header,
            "columns": [description for description, _ in described],
            **({"skipped": table.skipped} if table.skipped else {}),
        }
        digest = hashlib.sha256(json.dumps(self._description).encode())
        for array in self._arrays:
            digest.update(array.data)
        self.hash = digest.hexdigest()

    def save(self, database: Database, connection: sa.Connection) -> None:
        chunks = (
            array[start : start + _CHUNK_VALUES].tobytes()
            for array in self._arrays
            for start in range(0, len(array), _CHUNK_VALUES)
        )
        save_dataset(database, connection, {"hash": self.hash, **self._description}, chunks)


def save_dataset(
    database: Database, connection: sa.Connection, row: dict[str, Any], chunks: Iterable[bytes]
) -> None:
    """The chunks are not read if the data set is already there."""
    # The lock keeps a deletion from taking the data set before the run that uses it is saved.
    stored = sa.select(datasets.c.hash).where(datasets.c.hash == row["hash"])
    if connection.scalar(stored.with_for_update(read=True, key_share=True)):
        return
    insert = database.upsert(datasets).on_conflict_do_nothing().returning(datasets.c.hash)
    if not connection.scalar(insert, row):
        return
    for position, content in enumerate(chunks):
        chunk = {"dataset": row["hash"], "position": position, "content": content}
        connection.execute(dataset_chunks.insert(), chunk)


def _entries(table: Table, name: str) -> Iterator[tuple[dict[str, Any], Column]]:
    if table.is_readable(name):
        column = table[name]
        unit = {"unit": column.unit} if column.unit else {}
        yield {"name": name, "kind": column.kind, "labels": column.labels, **unit}, column
    if labels := table.spelling(table.position(name)):
        yield {"name": name, "kind": "spelling", "labels": labels.labels}, labels


def described(database: Database, digest: str) -> sa.Row[Any]:
    with database.reading() as connection:
        return connection.execute(sa.select(datasets).where(datasets.c.hash == digest)).one()


def chunks_of(digest: str) -> sa.Select[Any]:
    chunks = dataset_chunks.c
    return sa.select(chunks.content).where(chunks.dataset == digest).order_by(chunks.position)


def _chunks(database: Database, digest: str) -> Generator[bytes]:
    with database.reading() as connection:
        yield from database.blobs(connection, chunks_of(digest))


def write_values(database: Database, digest: str, file: BinaryIO) -> None:
    """Each column in turn, as little-endian doubles."""
    with closing(_chunks(database, digest)) as chunks:
        file.writelines(chunks)


def load_dataset(database: Database, digest: str, source: str | None = None) -> Table:
    stored = described(database, digest)
    return as_stored_table(stored, read_values(database, stored), source)


def read_values(database: Database, stored: sa.Row[Any]) -> Array:
    values = np.empty(len(stored.columns) * stored.row_count)
    filled = 0
    for content in _chunks(database, stored.hash):
        chunk = np.frombuffer(content, _FLOAT)
        values[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    return values


def as_stored_table(stored: sa.Row[Any], values: Array, source: str | None = None) -> Table:
    columns: dict[str, Column] = {}
    spellings: dict[str, Column] = {}
    for entry, array in zip(stored.columns, values.reshape(-1, stored.row_count), strict=True):
        name = entry["name"]
        labels = tuple(entry["labels"])
        if entry["kind"] == "spelling":
            spellings[name] = Column("text", array, labels)
            columns.setdefault(name, spellings[name])
        else:
            columns[name] = Column(entry["kind"], array, labels, unit=entry.get("unit"))

    def load(position: int) -> Column:
        if (name := stored.header[position]) not in columns:
            raise InputError(f"The column '{name}' was not stored, since the run didn't use it.")
        return columns[name]

    table = Table(
        stored.header,
        stored.row_count,
        load,
        source,
        spell=lambda position: spellings.get(stored.header[position]),
        skipped=stored.skipped or {},
        has_named_codes=True,  # It was checked when it was submitted.
    )
    for name in spellings:  # So that they are stored again by a rerun, and shown as written.
        table.labels(name)
    return table


def delete_if_unused(connection: sa.Connection, digest: str) -> None:
    """The lock waits for any submission that is about to use the data set."""
    this = datasets.c.hash == digest
    connection.execute(sa.select(datasets.c.hash).where(this).with_for_update())
    connection.execute(datasets.delete().where(this, ~sa.exists().where(runs.c.dataset == digest)))
