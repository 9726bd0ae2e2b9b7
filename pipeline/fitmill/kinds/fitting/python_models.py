"""Python functions as models: finding a registered one, and binding its arguments."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points

from fitmill.errors import InputError, listed, suggestion
from fitmill.formula.binding import find_column

ENTRY_POINTS = "fitmill.models"


def registered(name: str) -> Callable[..., object]:
    """Only an installed package can offer a model, so no code comes from the queue or database."""
    offered = entry_points(group=ENTRY_POINTS)
    if name not in offered.names:
        hint = suggestion(name, sorted(offered.names), "models") if offered else ""
        raise InputError(
            f"No installed package registers a model '{name}' under {ENTRY_POINTS}. {hint}".strip()
        )
    function: Callable[..., object] = offered[name].load()
    return function


@dataclass(frozen=True)
class Arguments:
    columns: dict[str, str]  # Each argument that takes a column, and that column.
    parameters: list[str]
    defaults: dict[str, float]


def bind_arguments(
    function: Callable[..., object], header: Sequence[str], declared: Collection[str]
) -> Arguments:
    """The first argument and any named after a column take data. The rest are parameters,
    except for options: those whose default is not a number.
    """
    # Its annotations may name things that only a type checker imports.
    every = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    if (
        any(
            argument.kind in (argument.VAR_POSITIONAL, argument.POSITIONAL_ONLY)
            for argument in every
        )
        or not every
    ):
        raise InputError("A model must name its arguments, as in def model(t, k1, k2).")
    defaults = {
        argument.name: float(argument.default)
        for argument in every
        if type(argument.default) in (int, float)
    }
    first, *names = (
        argument.name
        for argument in every
        if argument.kind != argument.VAR_KEYWORD
        and (argument.default is argument.empty or argument.name in {*defaults, *declared})
    )
    if unknown := [name for name in declared if name not in names]:
        raise InputError(f"The model has no parameter '{unknown[0]}'. It takes: {listed(names)}.")
    columns = {first: find_column(first, header, "the model's first argument")}
    columns |= {name: name for name in names if name in header and name not in declared}
    return Arguments(columns, [name for name in names if name not in columns], defaults)


def response_column(target: str | None, header: Sequence[str], used: Collection[str]) -> str:
    if target is not None:
        return find_column(target, header, "in --target")
    unused = [name for name in header if name and name not in used]
    likely = unused if len(unused) == 1 else [name for name in unused if name.lower() == "y"]
    if len(likely) != 1:
        raise InputError(f"Say which column the model predicts, with --target: {listed(unused)}.")
    return likely[0]
