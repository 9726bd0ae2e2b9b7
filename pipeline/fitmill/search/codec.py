"""Stages and their outputs as bytes: a header, a line of JSON, then the arrays that it refers to.

Unlike pickle, decoding builds only registered dataclasses, so a database row can't run code.
Fields are stored by name. The header has a fingerprint of the classes used, so that state from
other code is refused rather than misread.
"""

import dataclasses
import hashlib
import io
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

import fitmill
from fitmill.errors import FitmillError
from fitmill.numerics.arrays import Array

_portable: dict[str, type] = {}


class StaleStateError(FitmillError):
    """Saved state means something only to the code that wrote it."""


def portable[T: type](cls: T) -> T:
    """Allow a dataclass in saved state."""
    if _portable.setdefault(cls.__name__, cls) is not cls:
        raise TypeError(f"Two portable classes are named {cls.__name__}.")
    return cls


def encode(value: Any) -> bytes:
    arrays: list[Array] = []
    classes: set[str] = set()

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            arrays.append(np.asarray(item))
            return {"array" if isinstance(item, np.ndarray) else "scalar": len(arrays) - 1}
        if isinstance(item, list):
            return [plain(element) for element in item]
        if isinstance(item, tuple):
            return {"tuple": plain(list(item))}
        if isinstance(item, dict):
            return {"dict": [[plain(key), plain(entry)] for key, entry in item.items()]}
        name = type(item).__name__
        if _portable.get(name) is type(item):
            classes.add(name)
            return {name: {field: plain(getattr(item, field)) for field in _field_names(name)}}
        return item

    tree = plain(value)
    header = {
        "fingerprint": _fingerprint(classes),
        "classes": sorted(classes),
        "arrays": len(arrays),
    }
    stream = io.BytesIO()
    stream.write(f"{json.dumps(header)}\n{json.dumps(tree)}\n".encode())
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def decode(content: bytes) -> Any:
    if is_stale(content):
        raise StaleStateError(
            "Its state was saved by other code than this fitmill's. Give every worker the same "
            "fitmill; `fitmill runs resume` then runs it from its start."
        )
    stream = io.BytesIO(content)
    header = json.loads(stream.readline())
    tree = json.loads(stream.readline())
    arrays = [np.load(stream, allow_pickle=False) for _ in range(header["arrays"])]

    def built(item: Any) -> Any:
        if isinstance(item, list):
            return [built(element) for element in item]
        if not isinstance(item, dict):
            return item
        [(tag, body)] = item.items()
        match tag:
            case "array":
                return arrays[body]
            case "scalar":
                return arrays[body][()]
            case "tuple":
                return tuple(built(body))
            case "dict":
                return dict(built(body))
        return _portable[tag](**{field: built(entry) for field, entry in body.items()})

    return built(tree)


def is_stale(content: bytes) -> bool:
    """Whether state is from other code. The modules that define its classes must be imported."""
    header = json.loads(io.BytesIO(content).readline())
    if not isinstance(header, dict) or not _portable.keys() >= set(header["classes"]):
        return True
    return bool(header["fingerprint"] != _fingerprint(header["classes"]))


def _fingerprint(classes: Iterable[str]) -> str:
    """Includes the version, since a new algorithm may give the same fields a new meaning."""
    shapes = [(name, _field_names(name)) for name in sorted(classes)]
    return hashlib.sha256(json.dumps([fitmill.__version__, shapes]).encode()).hexdigest()[:16]


def _field_names(name: str) -> list[str]:
    return sorted(field.name for field in dataclasses.fields(_portable[name]))
