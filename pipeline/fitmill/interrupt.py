"""How a driver stops a search in the middle of a round."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fitmill.errors import RunError

_should_stop: ContextVar[Callable[[], bool]] = ContextVar("should_stop", default=lambda: False)


class Interrupted(BaseException):
    """The work is no longer wanted. As no `Exception`, it can't be swallowed by a model."""


def check_interrupt() -> None:
    """Searches call this between pieces of work."""
    if _should_stop.get()():
        raise Interrupted


@contextmanager
def interrupting_when(should_stop: Callable[[], bool]) -> Iterator[None]:
    """Within another such block, either reason interrupts."""
    outer = _should_stop.get()
    with interrupting_only_when(lambda: outer() or should_stop()):
        yield


@contextmanager
def interrupting_only_when(should_stop: Callable[[], bool]) -> Iterator[None]:
    token = _should_stop.set(should_stop)
    try:
        yield
    finally:
        _should_stop.reset(token)


def after(seconds: float | None) -> Callable[[], bool]:
    """Whether so long has passed from now. None is for ever."""
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    return lambda: time.monotonic() > deadline


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raises `RunError` if the block is interrupted by running out of time."""
    is_late = after(seconds)
    try:
        with interrupting_when(is_late):
            yield
    except Interrupted:
        if not is_late():
            raise
        raise RunError(f"The run reached its timeout of {seconds:g} s.") from None
