"""What the results of jobs with --by share."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from pydantic import GetPydanticSchema

from fitmill.errors import listed
from fitmill.kinds.columns import matched_by_name
from fitmill.kinds.group_keys import grouping, respelt
from fitmill.kinds.result import Notice
from fitmill.kinds.selection import Selection
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table

# Checking every figure of every group would take a good part of the time of finding them.
AS_PLAIN_JSON = GetPydanticSchema(lambda _, schema_of: schema_of(dict[str, dict[str, Any]]))

# As a type parameter, it would put `Generic` before `BaseModel`, of which pydantic warns.
Member = TypeVar("Member")


class GroupMapping(Mapping[Any, Member]):
    """A mapping from each group to its own result. Groups that have none are in `failures`.

    A group's key is its cell, or a tuple of them if it is grouped by several columns. Cells are
    numbers if the whole column is plainly written ones, and otherwise text, as it is spelt.
    """

    by: list[str]
    groups: Mapping[str, Any]  # By label. Each has a `key`, and an `error` or else its figures.

    @abstractmethod
    def _member(self, group: Any) -> Member: ...

    @cached_property
    def _by_key(self) -> dict[Any, Any]:
        if len(self.by) == 1:
            return {group["key"][0]: group for group in self.groups.values()}
        return {tuple(group["key"]): group for group in self.groups.values()}

    @cached_property
    def succeeded(self) -> dict[str, Any]:
        """The figures of the groups that have them, by label."""
        return {label: group for label, group in self.groups.items() if group["error"] is None}

    @property
    def failures(self) -> dict[Any, str]:
        every = self._by_key.items()
        return {key: group["error"] for key, group in every if group["error"] is not None}

    def positions(self, table: Table) -> Array:
        """The position of each row's group among `groups`, or −1 if it is none of them."""
        known = {tuple(group["key"]): place for place, group in enumerate(self.groups.values())}
        found = grouping(matched_by_name(table, self.by), self.by, np.arange(table.rows))
        return np.array([known.get(key, -1) for key in respelt(found.keys, known)], int)[
            found.groups
        ]

    def __getitem__(self, key: Any) -> Member:
        if key not in self._by_key:
            key = self._respelt(key)
        group = self._by_key[key]
        if group["error"] is not None:
            raise KeyError(f"{key}: {group['error']}")
        return self._member(group)

    def _respelt(self, key: Any) -> Any:
        cells = key if isinstance(key, tuple) else (key,)
        if len(cells) != len(self.by):
            raise KeyError(key)
        [cells] = respelt([cells], [tuple(group["key"]) for group in self.groups.values()])
        return cells if len(cells) > 1 else cells[0]

    def __iter__(self) -> Iterator[Any]:
        return (key for key, group in self._by_key.items() if group["error"] is None)

    def __eq__(self, other: object) -> bool:
        """As records, whose failures and warnings count too."""
        return super(Mapping, self).__eq__(other)

    def __len__(self) -> int:
        return len(self.succeeded)


def faulty_groups(selection: Selection, rows: Array, groups: Array) -> dict[int, str]:
    """The error of each group that has a row which can't be used. `groups` is that of each row."""
    errors = {}
    for is_faulty, problem in selection.faults:
        own = is_faulty[rows]
        spoilt, firsts = np.unique(groups[own], return_index=True)
        for group, row in zip(spoilt.tolist(), rows[own][firsts], strict=True):
            errors[group] = f"{problem} on {selection.table.place(row)}."
    return errors


def group_notices(groups: Mapping[str, Any], done: str) -> Iterator[Notice]:
    """One warning of each kind, naming the groups that have it."""
    failures: dict[str, str] = {}
    by_code: dict[str, dict[str, str]] = defaultdict(dict)
    for label, group in groups.items():
        if group["error"] is not None:
            failures[label] = group["error"]
            continue
        for notice in group["warnings"]:
            by_code[notice["code"]].setdefault(label, notice["message"])
    if failures:
        message = f"{len(failures):,} group(s) could not be {done}: {_with_example(failures)}"
        yield Notice(code="groups_failed", message=message)
    for code, messages in by_code.items():
        yield Notice(code=code, message=f"In {len(messages):,} group(s): {_with_example(messages)}")


def _with_example(messages: Mapping[str, str]) -> str:
    first, *others = messages
    example = f"{first}: {messages[first]}"
    return f"{listed(messages)}. {example}" if others else example
