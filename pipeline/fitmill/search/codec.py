"""Stages and their outputs as bytes: a line of JSON, then the arrays that it refers to.

Unlike pickle, decoding builds only registered dataclasses, so a database row can't run code.
"""

import dataclasses
import io
import json
from typing import Any, TypeVar

import numpy as np

from fitmill.arrays import Array

T = TypeVar("T", bound=type)

_portable: dict[str, type] = {}


def portable(cls: T) -> T:
    """Allow a dataclass in saved state."""
    if _portable.setdefault(cls.__name__, cls) is not cls:
        raise TypeError(f"Two portable classes are named {cls.__name__}.")
    return cls


def encode(value: Any) -> bytes:
    arrays: list[Array] = []

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            arrays.append(np.asarray(item))
            return {"array" if isinstance(item, np.ndarray) else "scalar": len(arrays) - 1}
        if isinstance(item, list):
            return [plain(each) for each in item]
        if isinstance(item, tuple):
            return {"tuple": plain(list(item))}
        if isinstance(item, dict):
            return {"dict": [[plain(key), plain(each)] for key, each in item.items()]}
        name = type(item).__name__
        if dataclasses.is_dataclass(item) and name in _portable:
            return {name: [plain(getattr(item, field.name)) for field in dataclasses.fields(item)]}
        return item

    stream = io.BytesIO()
    stream.write(json.dumps([plain(value), len(arrays)]).encode() + b"\n")
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def decode(content: bytes) -> Any:
    stream = io.BytesIO(content)
    tree, count = json.loads(stream.readline())
    arrays = [np.load(stream, allow_pickle=False) for _ in range(count)]

    def built(item: Any) -> Any:
        if isinstance(item, list):
            return [built(each) for each in item]
        if not isinstance(item, dict):
            return item
        [(tag, body)] = item.items()
        if tag in ("array", "scalar"):
            return arrays[body] if tag == "array" else arrays[body][()]
        if tag in ("tuple", "dict"):
            return tuple(built(body)) if tag == "tuple" else dict(built(body))
        return _portable[tag](*built(body))

    return built(tree)
