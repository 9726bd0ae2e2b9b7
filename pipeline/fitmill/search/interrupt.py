"""How a driver stops a search in the middle of a round."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_should_stop: ContextVar[Callable[[], bool]] = ContextVar("should_stop", default=lambda: False)


class Interrupted(BaseException):
    """The work is no longer wanted. As no `Exception`, it can't be swallowed by a model."""


def check_interrupt() -> None:
    """Searches call this between pieces of work."""
    if _should_stop.get()():
        raise Interrupted


@contextmanager
def interrupting_when(should_stop: Callable[[], bool]) -> Iterator[None]:
    token = _should_stop.set(should_stop)
    try:
        yield
    finally:
        _should_stop.reset(token)
