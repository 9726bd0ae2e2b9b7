"""Connections and transactions, with the differences between the two databases hidden."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from fitmill.errors import FitmillError, InputError
from fitmill.store.schema import REVISION, installation

_BUSY_SECONDS = 600  # Storing a large data set holds SQLite's one write lock for a while.
_CONNECT_SECONDS = 5
_MIGRATION_LOCK = 0x666974_6D696C6C


class StoreError(FitmillError):
    """The database can't be reached or used."""


class SchemaError(StoreError):
    """The database belongs to another version of fitmill."""


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parsed(url)
        self.is_read_only = False
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self._engine = _sqlite_engine(self.url)
        else:
            self._engine = _postgresql_engine(self.url)

    @classmethod
    def opened(cls, url: str) -> "Database":
        """Connect, setting up a new database or upgrading SQLite as needed."""
        database = cls(url)
        revision = database.revision()
        if revision is None or (revision != REVISION and database.is_sqlite):
            database.migrate()
        database.check_revision()
        return database

    def check_revision(self) -> None:
        if (revision := self.revision()) != REVISION:
            raise SchemaError(
                f"The database {self} has schema {revision}, but this fitmill needs {REVISION}. "
                "Give all who share it the same fitmill, then run `fitmill migrate`."
            )

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise StoreError(f"Can't use the database {self}: {cause}") from error

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        if self.is_read_only:
            raise InputError("This client is read-only.")
        with self.reading() as connection:
            if self.is_sqlite:  # Taking the lock later could fail at once, whatever the timeout.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @cached_property
    def now(self) -> sa.ColumnElement[float]:
        """Seconds since 1970 on the database's clock, the only one that all workers share."""
        if self.is_sqlite:
            return sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Double)
        return sa.literal_column("date_part('epoch', clock_timestamp())", sa.Double)

    def blobs(self, connection: sa.Connection, query: sa.Select[Any]) -> Iterator[bytes]:
        """Stream a column of large values. PostgreSQL would otherwise send them as hex text."""
        if self.is_sqlite:
            yield from connection.scalars(query)
            return
        compiled = query.compile(connection)
        driver = connection.connection.driver_connection
        assert driver
        connection.execute(sa.select(1))  # Lets SQLAlchemy know that a transaction is open.
        try:
            yield from (
                row[0] for row in driver.cursor(binary=True).stream(str(compiled), compiled.params)
            )
        except connection.dialect.loaded_dbapi.Error as error:
            connection.invalidate()
            raise sa.exc.OperationalError(None, None, error) from error

    def upsert(self, table: sa.Table) -> Any:
        """An INSERT that offers ON CONFLICT."""
        if self.is_sqlite:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql  # Slow to import.

        return postgresql.insert(table)

    @cached_property
    def identity(self) -> str:
        with self.reading() as connection:
            return str(connection.scalar(sa.select(installation.c.id)))

    def revision(self) -> str | None:
        with self.reading() as connection:
            if not sa.inspect(connection).has_table("fitmill_revision"):
                return None
            return str(connection.scalar(sa.text("SELECT version_num FROM fitmill_revision")))

    def migrate(self) -> None:
        """Bring the schema up to date, under a lock, since others may be doing the same."""
        from alembic import command, config, util  # Slow to import.

        settings = config.Config()
        settings.set_main_option("script_location", "fitmill_migrations:.")
        with self.writing() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                message = f"The database {self} was written by a newer fitmill; upgrade. ({error})"
                raise StoreError(message) from error


def _parsed(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    # An @ in the password would be misread, and the rest of it shown as the host.
    if (
        url.get_backend_name() in ("postgres", "postgresql")
        and "@" not in f"{url.host}{url.database}"
    ):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(database=str(Path(str(url.database)).expanduser().absolute()))
    raise InputError(
        "The database URL must look like sqlite:///runs.db or postgresql://user@host/name. "
        "Check FITMILL_DATABASE_URL, and percent-encode any punctuation in its password."
    )


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    arguments = {
        "connect_timeout": _CONNECT_SECONDS,
        "keepalives_idle": 30,
        "tcp_user_timeout": 60_000,
    }
    # One lasting connection a process, so that a hundred workers fit a default server.
    engine = sa.create_engine(
        url, pool_size=1, pool_pre_ping=True, hide_parameters=True, connect_args=arguments
    )
    sa.event.listen(engine, "connect", _configure_postgresql)
    return engine


def _configure_postgresql(connection: Any, _: object) -> None:
    """A worker that freezes while it has a run locked must not hold the others up for ever."""
    connection.execute("SET idle_in_transaction_session_timeout = '60s'")
    connection.commit()


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    path = Path(str(url.database))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # It will hold copies of the user's data.
    except OSError as error:
        raise StoreError(f"Can't create the database {path}: {error.strerror}.") from None
    arguments = {"timeout": _BUSY_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, hide_parameters=True, connect_args=arguments)
    sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:  # The switch to WAL ignores the busy timeout.
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
