"""Saved state is read as it was written, or not at all."""

from dataclasses import make_dataclass

import pytest

from fitmill.search import codec
from fitmill.search.codec import StaleStateError, decode, encode, is_stale


@pytest.fixture
def define(monkeypatch):
    """Define a portable class, in place of any that had its name."""

    def defined(name, *fields):
        monkeypatch.setattr(codec, "_portable", {})
        return codec.portable(make_dataclass(name, fields))

    return defined


def test_fields_may_be_reordered(define):
    saved = encode(define("Rates", "own", "shared")(own=0.3, shared=0.9))
    reordered = define("Rates", "shared", "own")
    assert decode(saved) == reordered(own=0.3, shared=0.9)


@pytest.mark.parametrize(
    "changed", [("Steps", "own", "shared"), ("Rates", "own", "common"), ("Rates", "own")], ids=str
)
def test_state_of_a_changed_class_is_stale(define, changed):
    saved = encode([define("Rates", "own", "shared")(0.3, 0.9)])
    assert not is_stale(saved)
    define(*changed)
    with pytest.raises(StaleStateError):
        decode(saved)


def test_state_of_another_version_is_stale(monkeypatch):
    saved = encode(1)
    monkeypatch.setattr("fitmill.__version__", "99.0.0")
    assert is_stale(saved)


def test_saved_state_builds_only_known_classes():
    header = encode(None).splitlines()[0]
    with pytest.raises(KeyError):
        decode(header + b'\n{"Popen": {"args": "true"}}\n')
