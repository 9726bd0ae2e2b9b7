"""A filter of runs, as SQL."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from fitmill.errors import InputError
from fitmill.kinds.registry import KINDS
from fitmill.store.filters import RunFilter
from fitmill.store.runs import storable
from fitmill.store.schema import run_tags, runs

_AGO = re.compile(r"(\d{1,4})([mhdw])")
_FEW_TAGGED = 15_000
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class _Plain(FunctionElement[str]):
    """Text that sorts as SQLite's does, whatever PostgreSQL's locale."""

    inherit_cache = True


class _Like(FunctionElement[bool]):
    """SQLite's LIKE, which ignores the case of ASCII letters alone."""

    inherit_cache = True


@compiles(_Plain)
def _plain(element: _Plain, compiler: SQLCompiler, **options: Any) -> str:
    text = compiler.process(element.clauses, **options)
    return text if compiler.dialect.name == "sqlite" else f'{text} COLLATE "C"'


@compiles(_Like)
def _like(element: _Like, compiler: SQLCompiler, **options: Any) -> str:
    text, pattern = (compiler.process(own, **options) for own in element.clauses)
    like = "LIKE" if compiler.dialect.name == "sqlite" else 'COLLATE "C" ILIKE'
    return f"{text} {like} {pattern} ESCAPE '!'"


def page_of_ids(
    connection: sa.Connection, wanted: RunFilter, lost: Sequence[str]
) -> sa.Select[Any]:
    """Select only ids, which the listing index supplies without reading any run's result.

    The runs that are `lost` count as failed, whatever their rows say.
    """
    status = _status(lost)
    newest = runs.c.created_at.desc()
    order: list[Any] = [runs.c.created_at if wanted.reverse else newest]
    if wanted.sort != "created":
        keys = {
            "score": _shortfall(),
            "status": status,
            "name": _Plain(runs.c.name),
            "kind": runs.c.kind,
        }
        key = keys[wanted.sort]
        order = [(key.desc() if wanted.reverse else key).nulls_last(), newest]
    query = sa.select(runs.c.id).where(*_conditions(connection, wanted, status)).order_by(*order)
    return query.limit(wanted.limit).offset((wanted.page - 1) * (wanted.limit or 0))


def count_of(connection: sa.Connection, wanted: RunFilter, lost: Sequence[str]) -> sa.Select[Any]:
    """On all pages."""
    conditions = _conditions(connection, wanted, _status(lost))
    return sa.select(sa.func.count()).select_from(runs).where(*conditions)


def _status(lost: Sequence[str]) -> sa.ColumnElement[str]:
    return sa.case((runs.c.id.in_(lost), "failed"), else_=runs.c.status) if lost else runs.c.status


def _shortfall() -> sa.ColumnElement[Any]:
    """The score, turned so that lower is better. An unfinished run's is another figure."""
    rising = [name for name, kind in KINDS.items() if kind.higher_score_is_better]
    return sa.case(
        (runs.c.status != "succeeded", sa.null()),
        (runs.c.kind.in_(rising), -runs.c.score),
        else_=runs.c.score,
    )


def _conditions(
    connection: sa.Connection, wanted: RunFilter, status: sa.ColumnElement[str]
) -> list[sa.ColumnElement[bool]]:
    pairs = ((status, wanted.status), (runs.c.kind, wanted.kind))
    found = [column == value for column, value in pairs if value]
    found += [_tagged(connection, tag) for tag in wanted.tag]
    found += map(_mentioning, (wanted.search or "").split())
    if user := wanted.user:
        by_user = runs.c.submitted_by
        found.append(_matching(by_user, user if "@" in user else f"{user}@*"))
    if wanted.name:
        found.append(_matching(runs.c.name, wanted.name))
    if wanted.since:
        found.append(runs.c.created_at >= moment_of(wanted.since, "--since"))
    if wanted.until:
        found.append(runs.c.created_at < moment_of(wanted.until, "--until"))
    if text := wanted.dataset:
        by_file = _matching(runs.c.source, text) | _matching(runs.c.source, f"*/{text}")
        found.append(
            _matching(runs.c.dataset, f"{text}*")
            if re.fullmatch("[0-9a-f]{6,64}", text)
            else by_file
        )
    return found


def _mentioning(word: str) -> sa.ColumnElement[bool]:
    pattern = f"*{word}*"
    tag = run_tags.c.key + "=" + run_tags.c.value
    is_tagged = runs.c.id.in_(
        sa.select(run_tags.c.run_id).where(_matching(tag.self_group(), pattern))
    )
    return _matching(runs.c.name, pattern) | _matching(runs.c.source, pattern) | is_tagged


def _tagged(connection: sa.Connection, tag: str) -> sa.ColumnElement[bool]:
    """SQLite won't choose for itself between starting from the tag and checking each run for it."""
    key, has_value, value = storable(tag).partition("=")
    tagged = sa.select(run_tags.c.run_id).where(run_tags.c.key == key)
    tagged = tagged.where(_matching(run_tags.c.value, value)) if has_value else tagged
    if connection.scalar(tagged.offset(_FEW_TAGGED).limit(1)):
        return tagged.where(run_tags.c.run_id == runs.c.id).exists()
    return runs.c.id.in_(tagged)


def _matching(column: sa.ColumnElement[Any], pattern: str) -> sa.ColumnElement[bool]:
    """Exact, unless the pattern has a *, which stands for any text. Then A to Z match a to z."""
    if "*" not in (pattern := storable(pattern)):
        return column == pattern
    return _Like(column, re.sub(r"[!%_]", r"!\g<0>", pattern).replace("*", "%")).as_comparison(1, 2)


def moment_of(text: str, option: str) -> datetime:
    """A time, a span ago such as 7d, or a local date, all of which --until includes."""
    if ago := _AGO.fullmatch(text):
        return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
    try:
        moment = datetime.fromisoformat(text)
        if option.endswith("until") and len(text) == len("2026-03-04"):
            moment += timedelta(days=1)
        return moment.astimezone()
    except ValueError, OverflowError:
        raise InputError(
            f"{option} takes a date such as 2026-03-04, or a span such as 7d, not '{text}'."
        ) from None
