"""Evaluates a round's units in pieces, sharing the long ones among threads."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

lazy from loky import cpu_count

from fitmill.drivers.packing import Pace, shards
from fitmill.interrupt import Interrupted, after, check_interrupt, interrupting_when
from fitmill.search.protocol import Stage

# In seconds.
_SHORTEST_PIECE = 0.001  # Less is not worth waking a thread for.
_LONGEST_PIECE = 0.25  # Keeps threads evenly loaded, and a stop prompt.
_OVERRUN = 1.0  # A piece that takes this long, and four times its estimate, is cut smaller.


@cache
def usable_cores() -> int:
    """The cores that this process may use, within any container's limit."""
    return int(cpu_count())


class Piece(NamedTuple):
    units: range
    outputs: Sequence[Any]
    seconds: float


class _OverrunError(Exception):
    """The estimate was far too low."""


class Evaluator:
    """Needs `steady_numerics`."""

    def __init__(self, threads: int | None, pace: Pace) -> None:
        self._threads = threads
        self._pace = pace

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._threads or usable_cores())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if "_pool" in vars(self):
            self._pool.shutdown(wait=error is None, cancel_futures=True)

    def __call__(self, stage: Stage[Any, Any], problem: Any) -> list[Any]:
        """Every unit's output, for a caller that has nothing to do meanwhile."""
        pieces = self._timed(stage, problem, range(stage.plan(problem).units), may_overrun=False)
        return [output for piece in pieces for output in piece.outputs]

    def pieces(self, stage: Stage[Any, Any], problem: Any, units: range) -> Iterator[Piece]:
        """In order, and each within about a second unless it is one unit, whatever the estimate.

        After an overrun it starts again from one unit, and doubles.
        """
        most = len(units)
        while units:
            try:
                for piece in self._timed(stage, problem, units[:most], may_overrun=True):
                    units = units[len(piece.units) :]
                    yield piece
                most *= 2
            except _OverrunError:
                most = 1

    def _timed(
        self, stage: Stage[Any, Any], problem: Any, units: range, may_overrun: bool
    ) -> Iterator[Piece]:
        plan = stage.plan(problem)
        work = plan.work / plan.units
        expected = self._pace.estimate(stage.label, work * len(units))
        threads = max(1, min(len(units), int(expected / _SHORTEST_PIECE)))
        threads = threads if threads == 1 else min(threads, self._threads or usable_cores())
        packed = shards(units, threads * (1 + int(expected / threads / _LONGEST_PIECE)))
        limit = max(_OVERRUN, 4 * expected / len(packed)) if may_overrun else None
        done = 0
        seconds = 0.0
        for piece in self._mapped(lambda own: _piece(stage, problem, own, limit), packed, threads):
            done += len(piece.units)
            seconds += piece.seconds
            self._pace.record(stage.label, work * done, seconds)
            yield piece

    def _mapped(
        self, evaluate: Callable[[range], Piece], packed: list[range], threads: int
    ) -> Iterator[Piece]:
        if threads == 1:
            yield from map(evaluate, packed)
            return
        is_abandoned = threading.Event()
        with interrupting_when(is_abandoned.is_set):
            # The context carries NumPy's settings, and the means to stop.
            futures = [self._pool.submit(copy_context().run, evaluate, own) for own in packed]
        try:
            for future in futures:
                yield future.result()
        finally:
            is_abandoned.set()


def _piece(stage: Stage[Any, Any], problem: Any, units: range, limit: float | None) -> Piece:
    check_interrupt()
    started = time.perf_counter()
    try:
        with interrupting_when(after(limit if len(units) > 1 else None)):
            outputs = stage.evaluate(problem, units)
    except Interrupted:
        check_interrupt()  # For any other reason.
        raise _OverrunError from None
    return Piece(units, outputs, time.perf_counter() - started)
