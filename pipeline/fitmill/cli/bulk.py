"""The commands of `fitmill runs` that take any number of runs, by name or by filter."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

from cyclopts import Parameter

import fitmill
from fitmill.cli.options import AsJson, RunReference, flags, given
from fitmill.cli.output import print_json, print_run, warn_if_absent
from fitmill.errors import FitmillError, InputError, listed
from fitmill.report.text import inert
from fitmill.store.filters import RunFilter
from fitmill.store.runs import ACTIVE

Filters = Annotated[RunFilter | None, flags("Which runs")]
Yes = Annotated[bool, Parameter(name=["--yes", "-y"], help="Don't ask.")]
Row = dict[str, Any]

_ORDERING = ("sort", "reverse", "page")


def cancel(
    *runs: RunReference, wanted: Filters = None, yes: Yes = False, json: AsJson = False
) -> None:
    """Stop runs, by name or by filter. They can be resumed later."""
    with fitmill.Client() as client:
        if len(runs) == 1 and not wanted:
            print_run(client.cancel(runs[0]), json)
            return
        found = [row for row in _chosen(client, runs, wanted, "cancel") if row["status"] in ACTIVE]
        if found and wanted and not yes:
            _ask("Cancel", found, "", "cancelled")
        # The newest go first, since workers take the oldest.
        for row in found:
            client.cancel(row["id"])
    if json:
        print_json([row["id"] for row in found])
    print(f"Cancelled {len(found):,} run(s).", file=sys.stderr)


def delete(*runs: RunReference, wanted: Filters = None, yes: Yes = False) -> None:
    """Remove runs, by name or by filter, with any data that no other run uses."""
    with fitmill.Client() as client:
        found = _chosen(client, runs, wanted, "delete")
        if found and not yes:
            _ask("Delete", found, " for good", "deleted")
        client.delete(*(row["id"] for row in found))
    print(f"Deleted {len(found):,} run(s).", file=sys.stderr)


def copy(
    *runs: RunReference,
    to: Annotated[str, Parameter(help="The other database's URL, such as sqlite:///backup.db.")],
    wanted: Filters = None,
) -> None:
    """Copy runs whole to another database: all, or by name or filter. It is safe to repeat."""
    with fitmill.Client() as client:
        if address := client.absent_database:
            raise InputError(f"There is no database at {address} to copy from.")
        found = _chosen(client, runs, wanted, "copy") if runs or wanted else client.runs()
        copied = client.copy(*(row["id"] for row in found), to=to)
    print(f"Copied {copied:,} run(s); {len(found) - copied:,} were there already.", file=sys.stderr)


def _chosen(
    client: fitmill.Client, runs: Sequence[str], wanted: RunFilter | None, verb: str
) -> list[Row]:
    if bool(runs) == bool(wanted and _narrows(wanted)):
        raise InputError(f"Name the runs to {verb}, or else give a filter, such as --tag.")
    if runs or not wanted:
        return list({row["id"]: row for row in map(client.row, runs)}.values())
    # As from an unset variable in a script. A list would take that for no filter.
    for name in (name for name, value in wanted if value == ""):
        raise InputError(f"--{name} is empty.")
    if wanted.page > 1 and not wanted.limit:
        raise InputError("--page needs --limit here.")
    warn_if_absent(client)
    return client.runs(**given(wanted))


def _narrows(wanted: RunFilter) -> bool:
    """An order alone would choose every run."""
    return any(value not in (None, []) for name, value in wanted if name not in _ORDERING)


def _ask(verb: str, found: list[Row], how: str, done: str) -> None:
    names = listed(f"{row['id']} ({row['name'] or row['kind']}, {row['status']})" for row in found)
    question = f"{verb} {len(found):,} run(s){how}: {inert(names)}? [y/N] "
    print(question, end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise FitmillError(f"Nothing was {done}. To {verb.lower()} without asking, give --yes.")
