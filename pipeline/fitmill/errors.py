"""The errors that fitmill raises on purpose."""

import difflib
from collections.abc import Iterable

_MOST_NAMES_LISTED = 12


class FitmillError(Exception):
    """An error whose message is complete, and is shown without a traceback."""


class InputError(FitmillError, ValueError):
    """The data, formula or options can't be used as given."""


class ColumnError(InputError):
    """A column that the job needs is not in the table, perhaps because of a misjudged header."""


class NoSuchRunError(InputError):
    """No stored run has the id or name."""


class RunError(FitmillError):
    """A run failed or was cancelled."""


class StoreError(FitmillError):
    """The database can't be reached or used."""


class BrokerError(FitmillError):
    """Redis can't be reached."""


def listed(names: Iterable[str]) -> str:
    """Join names for a message, cutting a long list short."""
    every = list(names)
    shown = ", ".join(every[:_MOST_NAMES_LISTED])
    hidden = len(every) - _MOST_NAMES_LISTED
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def suggestion(name: str, choices: Iterable[str], plural: str) -> str:
    """Offer the nearest of the choices to a mistyped name, or else list them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.65):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"The {plural} are: {listed(by_folded.values())}."


def out_of_memory(error: MemoryError) -> str:
    detail = f" ({error})" if str(error) else ""
    return f"There isn't enough memory{detail}. Use fewer rows, columns or threads."
