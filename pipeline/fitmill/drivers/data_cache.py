"""A worker's data sets. The large ones are files that all of a host's processes map."""

import logging
import platform
import shutil
import time
from contextlib import suppress
from pathlib import Path

import filelock
import numpy as np
import platformdirs
import psutil
from cachetools import LRUCache

from fitmill.store.database import Database
from fitmill.store.datasets import as_stored_table, described, read_values, write_values
from fitmill.store.liveness import still_active
from fitmill.tables.table import Table

_SMALL_BYTES = 1 << 22  # Each process keeps the last few such sets for itself.
_SMALL_SETS = 8
_MOST_BYTES = 1 << 33  # Of files, and at most half of the disk that is free.
_WAIT_SECONDS = 120  # For another process to fetch a set.
_KEPT_SECONDS = 60  # After its last use, in case a like run follows.

log = logging.getLogger("fitmill")


class DataCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._small: LRUCache[str, Table] = LRUCache(_SMALL_SETS)
        self._root = platformdirs.user_cache_path("fitmill", appauthor=False) / "data"

    @property
    def _folder(self) -> Path:
        """A home folder may be shared by hosts, and a host by databases."""
        return self._root / f"{platform.node()}-{self._database.identity}"

    def table(self, digest: str) -> Table:
        if digest in self._small:
            return self._small[digest]
        stored = described(self._database, digest)
        size = 8 * len(stored.columns) * stored.row_count
        if size <= _SMALL_BYTES:
            self._small[digest] = as_stored_table(stored, read_values(self._database, stored))
            return self._small[digest]
        try:
            values = np.asarray(np.memmap(self._file(digest, size), "<f8", "c"))
        except OSError as error:
            log.warning("This process holds its own copy of a data set: %s", error)
            values = read_values(self._database, stored)
        return as_stored_table(stored, values)

    def _file(self, digest: str, size: int) -> Path:
        self._root.mkdir(0o700, parents=True, exist_ok=True)  # It holds users' data.
        self._folder.mkdir(exist_ok=True)
        path = self._folder / f"{digest}.values"
        with filelock.FileLock(self._folder / "lock", _WAIT_SECONDS):
            # What was written before a restart may never have reached the disk.
            if not path.exists() or path.stat().st_mtime < psutil.boot_time():
                self._make_room(size)
                unfinished = self._folder / "unfinished"
                with unfinished.open("wb") as file:
                    write_values(self._database, digest, file)
                unfinished.replace(path)
            path.touch()
        return path

    def _make_room(self, size: int) -> None:
        """A process that has mapped a file keeps it, even if it is removed."""
        files = sorted(self._folder.glob("*.values"), key=lambda path: path.stat().st_mtime)
        held = sum(path.stat().st_size for path in files)
        room = min(_MOST_BYTES, (held + shutil.disk_usage(self._folder).free) // 2)
        while files and held + size > room:
            held -= files[0].stat().st_size
            files.pop(0).unlink()

    def tidy(self, kept_seconds: float = _KEPT_SECONDS) -> None:
        """Remove the files that no unfinished run needs."""
        with suppress(OSError):  # Another process may be doing the same.
            old = time.time() - kept_seconds
            files = {
                own.stem: own for own in self._folder.glob("*.values") if own.stat().st_mtime < old
            }
            if files:
                for digest in files.keys() - still_active(self._database, "dataset", files):
                    files[digest].unlink()
