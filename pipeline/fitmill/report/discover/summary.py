"""A discovered model at a glance: verdict, equation, inputs, and the other models met."""

import math
import re
from operator import itemgetter

from fitmill.errors import listed
from fitmill.kinds.discovery.result import Law, Model
from fitmill.report.text import Grid, Summary, facts, figure, verdict, with_time_units

_LONGEST_EQUATION = 12  # Lines.
_WIDEST = 100
_LEAST_SHOWN = 1e-8
# Quoted text, which is left alone, or the sign before a coefficient.
_NEXT_TERM = re.compile(r"""(`[^`]*`|"[^"]*")| [+-] (?=[\d.e+-]+\*)""")
_OUTCOMES = {"piecewise": "a piecewise equation"}
_SPLITS = {
    "random": "a random {:,} rows",
    "interleaved": "{:,} evenly spread rows",
    "last_rows": "the last {:,} rows",
    "groups": "{:,} rows of whole groups",
}


def summarise(model: Model) -> Summary:
    equation, whole, note = _shown(model)
    inputs = [
        (name, f"{share:.1%}")
        for name, share in sorted(model.importance.items(), key=itemgetter(1), reverse=True)
    ]
    models = [
        (
            "*" if number == model.chosen else "",
            str(number),
            other.form,
            str(other.size),
            figure(other.error, 4),
            _r2(other.r2),
        )
        for number, other in enumerate(model.models)
    ]
    tables = [
        *([_parameters(model.law)] if model.law else []),
        _statistics(model),
        Grid([("input", "importance"), *inputs], "<>"),
        Grid([("", "model", "form", "size", "checking error", "R²"), *models], "<><>>>"),
    ]
    form = model.models[model.chosen].form
    outcome = f"Found {_OUTCOMES.get(form, f'a {form}')}" if model.inputs else "Found no relation"
    return Summary(
        verdict(outcome, model) + note,
        with_time_units(equation, model.date_origins, model.time_units),
        tables,
        whole,
        usable_equation=model.equation,
    )


def _shown(model: Model) -> tuple[str, str, str]:
    """The equation to show, the whole one if that is too long, and what to say of it."""
    if model.equation.count("\n") < _LONGEST_EQUATION:
        return _wrapped(model.equation), "", ""
    whole = model.models[model.chosen]
    note = f" Its {whole.size:,} neurons are too many to read: --json or `runs export` gives them."
    if (number := model.best_short) is None:
        return "", model.equation, note
    short = model.pick(number)
    note += f" The best short equation is model {number}, with an R² of {_r2(short.r2)}:"
    return _wrapped(short.equation), model.equation, note


def _wrapped(equation: str) -> str:
    """A long sum gets a line for each term. A sign at its start continues the statement."""
    if len(equation) <= _WIDEST or "\n" in equation:
        return equation
    return _NEXT_TERM.sub(
        lambda found: found[0] if found[1] else f"\n    {found[0].lstrip()}", equation
    )


def _r2(value: float | None) -> str:
    """Near 1, with enough digits to show how near."""
    nines = -math.floor(math.log10(max(1 - (value or 0), _LEAST_SHOWN)))
    return figure(value, max(4, nines + 1))


def _parameters(law: Law) -> Grid:
    rows = [
        (name, figure(own.value, 7), figure(own.stderr, 3)) for name, own in law.parameters.items()
    ]
    return Grid([(law.formula, "estimate", "std. error"), *rows], "<>>")


def _statistics(model: Model) -> Grid:
    split = model.split
    held_out = _SPLITS[split.name].format(split.held_out_rows) + (
        f" by {split.by}" if split.by else ""
    )
    rows = [("R²", f"{_r2(model.r2)} on {held_out}, which the search never saw")]
    if model.r2_interval:
        rows.append(("95% interval", " to ".join(_r2(end) for end in model.r2_interval)))
    if model.r2_last_rows is not None:
        rows.append(("", f"{_r2(model.r2_last_rows)} if the last rows are kept back instead"))
    return facts(
        [
            *rows,
            ("rows", f"{model.rows:,}"),
            *([("tried, not used", listed(model.unused))] if model.unused else []),
            ("search", f"{model.method}, {model.candidates:,} candidates"),
        ]
    )
