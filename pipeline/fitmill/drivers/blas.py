"""The settings under which every search computes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

# NumPy copies broadcast operands whose rows are shorter than its buffer, which at the default size
# makes (candidates, 1) × (candidates, rows) up to four times slower.
_BUFFER_VALUES = 128

_lock = threading.Lock()
_holders: list[Any] = []  # The first is the limit that is in force.


@contextmanager
def steady_numerics() -> Iterator[None]:
    """Hold BLAS to one thread, since its thread count changes the bits, and let overflow pass.

    The limit is the whole process's, so it is lifted only when its last holder leaves.
    """
    with _lock:
        _holders.append(None if _holders else _controller().limit(limits=1, user_api="blas"))
    try:
        with np.errstate(all="ignore"):  # Leaving it restores the buffer size too.
            np.setbufsize(_BUFFER_VALUES)
            yield
    finally:
        with _lock:
            if limit := _holders.pop():
                limit.restore_original_limits()


@cache
def _controller() -> Any:
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then, every
    # temporary array is mapped afresh, which makes NumPy up to four times slower.
    np.empty(30_000_000, np.uint8)
    return ThreadpoolController()
