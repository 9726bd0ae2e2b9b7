"""How a worker's main process tells its pool that it listens to Redis, or is stopping.

They share a temporary folder, which works alike whether the pool is forked or spawned.
"""

import os
import time
from dataclasses import dataclass
from pathlib import Path

_SETTING = "FITMILL_WORKER_FOLDER"


@dataclass(frozen=True)
class Pulse:
    folder: Path

    @classmethod
    def begun(cls, folder: str) -> Pulse:
        os.environ[_SETTING] = folder
        pulse = cls(Path(folder))
        pulse.beat()
        return pulse

    @classmethod
    def inherited(cls) -> Pulse:
        return cls(Path(os.environ[_SETTING]))

    @property
    def own_queue(self) -> str:
        """By which the pool wakes itself, with no risk that another worker takes the message."""
        return self.folder.name

    def beat(self) -> None:
        self.folder.mkdir(exist_ok=True)  # In case temporary files were cleared.
        (self.folder / "listening").touch()

    def silent_seconds(self) -> float:
        return time.time() - (self.folder / "listening").stat().st_mtime

    def stop(self) -> None:
        (self.folder / "stopping").touch()

    @property
    def is_stopping(self) -> bool:
        return (self.folder / "stopping").exists()
