"""Which runs a user wants listed."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BeforeValidator, Field, field_validator

from fitmill.errors import listed, suggestion
from fitmill.jobs.base import Options
from fitmill.kinds.registry import KINDS


def _tags(tags: Any) -> Any:
    if isinstance(tags, Mapping):
        return [f"{key}={value}" for key, value in tags.items()]
    return [tags] if isinstance(tags, str) else tags


Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class RunFilter(Options):
    search: str | None = Field(
        default=None, description="Only runs with each of these words in a name, file or tag."
    )
    status: Status | None = Field(default=None, description="Only runs with this status.")
    kind: str | None = Field(default=None, description=f"Only this kind: {listed(KINDS)}.")
    name: str | None = Field(default=None, description="Only this name; * stands for any text.")
    user: str | None = Field(default=None, description="Only this user's, as NAME or NAME@HOST.")
    tag: Annotated[list[str], BeforeValidator(_tags)] = Field(
        default=[], description="Only runs with this KEY or KEY=VALUE."
    )
    since: str | None = Field(
        default=None, description="From a date or time, or a span ago such as 7d."
    )
    until: str | None = Field(
        default=None, description="Up to and including a date, or a time or span."
    )
    dataset: str | None = Field(
        default=None, description="Only this file's name, or data set's hash."
    )
    sort: Literal["created", "score", "name", "status", "kind"] = Field(
        default="created", description="Newest or best first, or alphabetical."
    )
    reverse: bool = Field(default=False, description="Turn the order round.")
    limit: int | None = Field(
        default=None, ge=1, le=10**9, description="Runs a page: 50, or all with --json."
    )
    page: int = Field(default=1, ge=1, le=10**9, description="Which page.")

    @field_validator("kind")
    @classmethod
    def _known(cls, kind: str | None) -> str | None:
        if kind is not None and kind not in KINDS:
            raise ValueError(f"There is no kind '{kind}'. {suggestion(kind, KINDS, 'kinds')}")
        return kind

    @field_validator("since", "until", mode="before")
    @classmethod
    def _spelt(cls, moment: Any) -> Any:
        return moment.isoformat() if isinstance(moment, date) else moment


class FilterKeywords(TypedDict, total=False):
    search: str | None
    status: Status | None
    kind: str | None
    name: str | None
    user: str | None
    tag: str | Sequence[str] | Mapping[str, object]
    since: str | date | None
    until: str | date | None
    dataset: str | None
    sort: Literal["created", "score", "name", "status", "kind"]
    reverse: bool
    limit: int | None
    page: int
