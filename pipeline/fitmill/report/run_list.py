"""The dashboard's list of runs: from the form as it was typed to what the page shows."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from fitmill.errors import InputError
from fitmill.report.listing import PAGE_ROWS, Section, sections
from fitmill.store.filters import RunFilter
from fitmill.store.listing import moment_of

if TYPE_CHECKING:
    from fitmill.client import Client

_FIELDS = ("search", "status", "kind", "name", "tag", "dataset", "since", "until", "sort", "page")
# A comma, or a space before KEY=, since a value may have spaces of its own.
_NEXT_TAG = re.compile(r",|\s+(?=[^\s,=]+=)")


@dataclass(frozen=True)
class RunList:
    typed: dict[str, str]
    mistakes: dict[str, str]  # By field. If there are any, no runs are listed.
    sections: list[Section]
    matching: int
    stored: int
    page: int
    pages: int

    @classmethod
    def of(cls, client: Client, query: Mapping[str, str]) -> RunList:
        typed = {name: text for name in _FIELDS if (text := query.get(name, "").strip())}
        filters: dict[str, Any] = {}
        mistakes = {}
        for name, text in typed.items():
            try:
                filters[name] = _meaning(name, text)
            except InputError as error:
                mistakes[name] = str(error)
        if mistakes:
            return cls(typed, mistakes, [], 0, 0, 1, 1)
        matching = client.count(**filters)
        pages = max(1, math.ceil(matching / PAGE_ROWS))
        page = filters["page"] = min(filters.get("page", 1), pages)
        rows = client.runs(**filters, limit=PAGE_ROWS)
        ranked = sections(rows, typed.get("sort", "created"))
        return cls(typed, {}, ranked, matching, matching or client.count(), page, pages)

    def link(self, page: int) -> str:
        return "?" + urlencode(self.typed | {"page": page})


def _meaning(name: str, text: str) -> Any:
    """Someone who types into a box expects to find parts of names, in either case."""
    if name in ("since", "until"):
        moment_of(text, name)
    if name == "tag":
        tags = _NEXT_TAG.split(text) if "=" in text else text.replace(",", " ").split()
        return list(filter(None, map(str.strip, tags)))
    is_hash = name == "dataset" and re.fullmatch("[0-9a-f]{12,64}", text)
    if name in ("name", "dataset") and "*" not in text and not is_hash:
        return f"*{text}*"
    options: dict[str, Any] = {name: text}
    return getattr(RunFilter(**options), name)
