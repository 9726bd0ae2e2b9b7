"""Flags that several commands share, and the reading of NAME=VALUE pairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from fitmill.errors import InputError
from fitmill.jobs.base import split_names
from fitmill.tables.options import ReadOptions


def flags(group: str) -> Parameter:
    """Offer each field of a class as a flag of its own."""
    return Parameter(name="*", group=group)


File = Annotated[
    str, Parameter(help="The table, or - for standard input.", allow_leading_hyphen=True)
]
RunReference = Annotated[str, Parameter(help="A run's id, the start of it, or its name.")]
AsJson = Annotated[bool, Parameter(name="--json", help="Print strict JSON.")]
Output = Annotated[
    Path | None, Parameter(name=["--output", "-o"], help="A file, in place of standard output.")
]
Pick = Annotated[int | None, Parameter(help="Use this row of discover's table of models.")]
Reading = Annotated[ReadOptions | None, flags("Reading the file")]


@dataclass(frozen=True)
class Placement:
    json: AsJson = False
    queue: Annotated[bool, Parameter(help="Give the job to the workers.")] = False
    wait: Annotated[bool, Parameter(help="With --queue, wait for the result.")] = False
    priority: Annotated[
        int | None, Parameter(help="With --queue, from -100 to 100; higher goes first.")
    ] = None
    threads: Annotated[
        int | None, Parameter(help="Threads for a local run; by default, one a core.")
    ] = None


@dataclass(frozen=True)
class RunOptions(Placement):
    name: Annotated[str | None, Parameter(help="A name to find the run by.")] = None
    tag: Annotated[list[str] | None, Parameter(help="A label, as KEY=VALUE.")] = None


Placing = Annotated[Placement | None, flags("Running")]
Running = Annotated[RunOptions | None, flags("Running")]


def given(*groups: Any) -> dict[str, Any]:
    """Merge groups of options. A group of which no flag was given is None."""
    return {name: value for group in groups if group for name, value in group}


def names(texts: Iterable[str] | None) -> list[str]:
    return [name for text in texts or () for name in split_names(text)]


def pairs(flag: str, texts: Iterable[str] | None, form: str = "NAME=VALUE") -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InputError(f"{flag} takes {form}, not '{text}'.")
        if found.setdefault(name, value) != value:
            raise InputError(f"{flag} gives {name} twice.")
    return found


def bounds(texts: Iterable[str] | None) -> dict[str, tuple[str | None, str | None]]:
    found = {}
    for name, text in pairs("--bound", texts, "NAME=LOW:HIGH").items():
        low, colon, high = text.partition(":")
        if not colon:
            raise InputError(
                f"--bound takes NAME=LOW:HIGH, not '{name}={text}'. Either end may be empty."
            )
        found[name] = (low.strip() or None, high.strip() or None)
    return found
