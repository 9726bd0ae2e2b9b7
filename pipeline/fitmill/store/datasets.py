"""Data sets, each stored once under the hash of its content."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from fitmill.errors import InputError
from fitmill.store.database import Database
from fitmill.store.schema import dataset_chunks, datasets, runs
from fitmill.tables.table import Column, Table

_CHUNK_VALUES = 1 << 20  # PostgreSQL can't read back a very large value.
_FLOAT = "<f8"


class Dataset:
    """The columns that a job uses, and the whole header, on which its names' meanings depend."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        columns = {name: table[name] for name in sorted(names)}
        self._arrays = [np.array(column.values, _FLOAT) for column in columns.values()]
        self._description = {
            "row_count": table.rows,
            "header": table.header,
            "columns": [
                {"name": name, "kind": column.kind, "labels": column.labels}
                for name, column in columns.items()
            ],
        }
        digest = hashlib.sha256(json.dumps(self._description).encode())
        for array in self._arrays:
            digest.update(array.data)
        self.hash = digest.hexdigest()

    def save(self, database: Database, connection: sa.Connection) -> None:
        # The lock keeps a deletion from taking the data set before the run that uses it is saved.
        stored = sa.select(datasets.c.hash).where(datasets.c.hash == self.hash)
        if connection.scalar(stored.with_for_update(read=True, key_share=True)):
            return
        insert = database.upsert(datasets).on_conflict_do_nothing().returning(datasets.c.hash)
        if not connection.scalar(insert, {"hash": self.hash, **self._description}):
            return
        chunks = (
            array[start : start + _CHUNK_VALUES].tobytes()
            for array in self._arrays
            for start in range(0, len(array), _CHUNK_VALUES)
        )
        for position, content in enumerate(chunks):
            row = {"dataset": self.hash, "position": position, "content": content}
            connection.execute(dataset_chunks.insert(), row)


def load_dataset(database: Database, digest: str, source: str | None = None) -> Table:
    chunks = dataset_chunks.c
    query = sa.select(chunks.content).where(chunks.dataset == digest).order_by(chunks.position)
    with database.reading() as connection:
        stored = connection.execute(sa.select(datasets).where(datasets.c.hash == digest)).one()
        values = np.empty(len(stored.columns) * stored.row_count)
        filled = 0
        for content in database.blobs(connection, query):
            chunk = np.frombuffer(content, _FLOAT)
            values[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
    columns = {
        column["name"]: Column(column["kind"], array, tuple(column["labels"]))
        for column, array in zip(stored.columns, values.reshape(-1, stored.row_count), strict=True)
    }

    def load(position: int) -> Column:
        if (name := stored.header[position]) not in columns:
            raise InputError(f"The column '{name}' was not stored, since the run didn't use it.")
        return columns[name]

    return Table(stored.header, stored.row_count, load, source)


def delete_if_unused(connection: sa.Connection, digest: str) -> None:
    """The lock waits for any submission that is about to use the data set."""
    this = datasets.c.hash == digest
    connection.execute(sa.select(datasets.c.hash).where(this).with_for_update())
    connection.execute(datasets.delete().where(this, ~sa.exists().where(runs.c.dataset == digest)))
