"""Connections to a SQLite file, wherever it lies and whoever may write to it."""

import os
import sqlite3
import time
from pathlib import Path

import psutil
import sqlalchemy as sa

from fitmill.errors import StoreError
from fitmill.interrupt import check_interrupt
from fitmill.store.schema import json_text

_OLDEST_SQLITE = (3, 35)  # The first with RETURNING.
_BUSY_SECONDS = 600  # Storing a large data set holds SQLite's one write lock for a while.
_ATTEMPT_MILLISECONDS = 200
_NETWORK_SYSTEMS = ("nfs", "cifs", "smb", "afs", "afpfs", "webdav", "9p", "fuse.sshfs")
_CLUSTER_SYSTEMS = ("lustre", "gpfs", "ceph", "beegfs", "fuse.glusterfs", "panfs", "wekafs")


def is_writable(path: Path) -> bool:
    """SQLite needs the folder too, for its journal."""
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def is_on_network(path: Path) -> bool:
    path = path.resolve()
    mounts = [own for own in psutil.disk_partitions(True) if path.is_relative_to(own.mountpoint)]
    if not mounts:  # As for a share on Windows.
        return path.drive.startswith("\\\\")
    mount = max(reversed(mounts), key=lambda own: len(own.mountpoint))
    is_remote = "remote" in mount.opts.split(",")
    return is_remote or mount.fstype.startswith(_NETWORK_SYSTEMS + _CLUSTER_SYSTEMS)


def create(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # It will hold copies of the user's data.
    except OSError as error:
        raise StoreError(f"Can't create the database {path}: {error.strerror}.") from None


def engine_for(path: Path) -> sa.Engine:
    """The file must exist."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and fitmill needs 3.35. Use a newer "
            "Python, or PostgreSQL."
        )
    if not is_writable(path):  # Nothing is pooled, since a writer may come or go.
        return sa.create_engine("sqlite://", creator=lambda: _reader(path), poolclass=sa.NullPool)
    # A write-ahead log needs memory that every process shares, which a network doesn't give.
    journal = "DELETE" if is_on_network(path) else "WAL"
    return sa.create_engine(
        "sqlite://",
        creator=lambda: _writer(path, journal),
        poolclass=sa.QueuePool,
        hide_parameters=True,
        json_serializer=json_text,
    )


def _connected(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?{mode}",
        timeout=_BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )


def _reader(path: Path) -> sqlite3.Connection:
    """With no log beside it, the file is whole, and SQLite must be kept from making one."""
    has_log = any(Path(f"{path}-{log}").exists() for log in ("wal", "journal"))
    return _connected(path, "mode=ro" if has_log else "immutable=1")


def _writer(path: Path, journal: str) -> sqlite3.Connection:
    connection = _connected(path, "mode=rw")
    connection.execute("PRAGMA foreign_keys = ON")
    if not path.stat().st_size:  # Only a new file can be told this.
        execute_when_free(connection, "PRAGMA auto_vacuum = INCREMENTAL")
    execute_when_free(connection, f"PRAGMA journal_mode = {journal}")
    return connection


def execute_when_free(connection: sqlite3.Connection, statement: str) -> None:
    """Wait for the lock in short attempts, between which Ctrl-C or a timeout can act."""
    deadline = time.monotonic() + _BUSY_SECONDS
    connection.execute(f"PRAGMA busy_timeout = {_ATTEMPT_MILLISECONDS}")
    try:
        while True:
            try:
                connection.execute(statement)
                return
            except sqlite3.OperationalError as error:
                is_busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > deadline:
                    raise
            check_interrupt()
            time.sleep(0.01)  # Some statements don't wait at all.
    finally:
        connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")


def give_space_back(connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA auto_vacuum").fetchone()[0]:
        connection.executescript("PRAGMA incremental_vacuum")
    else:  # A file of 0.1.0 is rewritten, once.
        connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    execute_when_free(connection, "PRAGMA wal_checkpoint(TRUNCATE)")


def copy(source: Path, target: Path) -> None:
    theirs = _reader(source)
    ours = sqlite3.connect(target)
    theirs.backup(ours)
    theirs.close()
    ours.close()
