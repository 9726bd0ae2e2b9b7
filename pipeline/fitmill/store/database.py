"""Connections and transactions, with the differences between the two databases hidden."""

import hashlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
lazy from alembic import command, config, util
lazy from sqlalchemy.dialects import postgresql

from fitmill.errors import InputError, StoreError
from fitmill.store import sqlite_file
from fitmill.store.clock import Now
from fitmill.store.schema import REVISION, installation, json_text, metadata

_CONNECT_SECONDS = 5
_MIGRATION_LOCK = 0x666974_6D696C6C
# What tells a database from a copy of it, on the same server or another.
_POSTGRESQL_PLACE = sa.text(
    "SELECT concat_ws(' ', system_identifier, current_setting('port'), oid) "
    "FROM pg_control_system(), pg_database WHERE datname = current_database()"
)


class SchemaError(StoreError):
    """The database belongs to another version of fitmill."""


class Database:
    """One that doesn't exist reads as empty, and is set up by the first write."""

    now = Now()

    def __init__(self, url: str) -> None:
        self.url = _parsed(url)
        self.is_read_only = False
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._path = Path(str(self.url.database))
        self._is_set_up = False
        self._identity = ""
        self._cleanup = ExitStack()

    @classmethod
    def opened(cls, url: str) -> Database:
        """Connect now, so that an error comes early."""
        database = cls(url)
        database.exists()
        return database

    def exists(self) -> bool:
        """Also upgrades SQLite, and refuses any other schema than this fitmill's."""
        if not self._is_set_up and (revision := self.revision()):
            if revision < REVISION and self.is_sqlite:
                if not sqlite_file.is_writable(self._path):
                    self._read_from_a_copy()
                self.migrate()
            self.check_revision()
            self._is_set_up = True
        return self._is_set_up

    def set_up(self) -> None:
        if self.is_read_only:
            raise InputError("This client is read-only.")
        if not self.exists():
            self.migrate()
            self.exists()

    def _read_from_a_copy(self) -> None:
        """For an old file, which can't be upgraded where it is."""
        original = self._path
        self._path = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()), "copy.db")
        sqlite_file.copy(original, self._path)
        vars(self).pop("_engine").dispose()
        self.is_read_only = True

    def check_revision(self) -> None:
        if (revision := self.revision()) != REVISION:
            raise SchemaError(
                f"The database {self} has schema {revision}, but this fitmill needs {REVISION}. "
                "Give all who share it the same fitmill, then run `fitmill migrate`."
            )

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    def close(self) -> None:
        if engine := vars(self).get("_engine"):
            engine.dispose()
        self._cleanup.close()

    @cached_property
    def _engine(self) -> sa.Engine:
        return sqlite_file.engine_for(self._path) if self.is_sqlite else _postgresql(self.url)

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StoreError(f"Can't use the database {self}: {cause}") from error

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._connection() as connection:
            if self.is_sqlite:  # Taking the lock later could fail at once, whatever the timeout.
                connection.begin()
                sqlite_file.execute_when_free(_raw(connection), "BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._connection() if self.exists() else _empty() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """For several reads that must agree."""
        with self.reading() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        self.set_up()
        with self._transaction() as connection:
            yield connection

    def give_space_back(self) -> None:
        """After deleting. PostgreSQL keeps what it can't cut from a file's end, for new runs."""
        with self._connection() as connection:
            if self.is_sqlite:
                sqlite_file.give_space_back(_raw(connection))
            else:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql(f"VACUUM {', '.join(metadata.tables)}")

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
        return postgresql.insert(table)

    @property
    def identity(self) -> str:
        """The same for all who share it, by whatever address, and another for a restored copy."""
        if not self._identity and self.exists():
            with self.reading() as connection:
                name = connection.scalar(sa.select(installation.c.id))
                place = (
                    self._path.stat().st_ino
                    if self.is_sqlite
                    else connection.scalar(_POSTGRESQL_PLACE)
                )
            self._identity = hashlib.sha256(f"{name} {place}".encode()).hexdigest()[:16]
        return self._identity

    def revision(self) -> str | None:
        if self.is_sqlite and not os.path.exists(self._path):  # noqa: PTH110 - It never raises.
            return None
        with self._connection() as connection:
            if not sa.inspect(connection).has_table("fitmill_revision"):
                return None
            return str(connection.scalar(sa.text("SELECT version_num FROM fitmill_revision")))

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        """Under a lock, since others may be doing the same."""
        if self.is_sqlite:
            sqlite_file.create(self._path)
        with self._transaction() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            yield connection

    def migrate(self, revision: str = "head") -> None:
        settings = config.Config()
        settings.set_main_option("script_location", "fitmill_migrations:.")
        with self.migrating() as connection:
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, revision)
            except util.CommandError as error:
                message = f"The database {self} was written by a newer fitmill; upgrade. ({error})"
                raise StoreError(message) from error


def _raw(connection: sa.Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


@contextmanager
def _empty() -> Iterator[sa.Connection]:
    with closing(sa.create_engine("sqlite://", poolclass=sa.NullPool).connect()) as connection:
        metadata.create_all(connection)
        yield connection


def _parsed(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:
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


def _postgresql(url: sa.URL) -> sa.Engine:
    arguments = {
        "connect_timeout": _CONNECT_SECONDS,
        "keepalives_idle": 30,
        "tcp_user_timeout": 60_000,
        "prepare_threshold": None,  # Prepared statements break behind PgBouncer.
    }
    # One lasting connection a process, so that a hundred workers fit a default server.
    engine = sa.create_engine(
        url,
        json_serializer=json_text,
        pool_size=1,
        pool_pre_ping=True,
        hide_parameters=True,
        connect_args=arguments,
    )
    sa.event.listen(engine, "connect", _configure_postgresql)
    return engine


def _configure_postgresql(connection: Any, _: object) -> None:
    """A worker that freezes while it has a run locked must not hold the others up for ever."""
    connection.execute("SET idle_in_transaction_session_timeout = '60s'")
    connection.commit()
