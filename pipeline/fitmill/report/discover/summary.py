"""A discovered model at a glance: verdict, equation, inputs, and the other models met."""

from operator import itemgetter

from fitmill.kinds.discovery.result import Model
from fitmill.report.text import Grid, Summary, facts, figure, verdict, with_time_units

_LONGEST_EQUATION = 12  # Lines.
_SPLITS = {
    "random": "a random {:,} rows",
    "interleaved": "{:,} evenly spread rows",
    "last_rows": "the last {:,} rows",
    "groups": "{:,} rows of whole groups",
}


def summarise(model: Model) -> Summary:
    definitions = ""
    equation = model.equation
    if equation.count("\n") >= _LONGEST_EQUATION:
        definitions, _, equation = equation.rpartition("\n")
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
            figure(other.r2, 4),
        )
        for number, other in enumerate(model.models)
    ]
    tables = [
        _statistics(model),
        Grid([("input", "importance"), *inputs], "<>"),
        Grid([("", "model", "form", "size", "checking error", "R²"), *models], "<><>>>"),
    ]
    outcome = f"Found a {model.models[model.chosen].form}"
    return Summary(
        verdict(outcome, model),
        with_time_units(equation, model.date_origins, model.time_units),
        tables,
        definitions,
    )


def _statistics(model: Model) -> Grid:
    split = model.split
    held_out = _SPLITS[split.name].format(split.held_out_rows) + (
        f" by {split.by}" if split.by else ""
    )
    rows = [("R²", f"{figure(model.r2, 4)} on {held_out}, kept from fitting and selection")]
    if model.r2_last_rows is not None:
        rows.append(("", f"{figure(model.r2_last_rows, 4)} if the last rows are kept back instead"))
    return facts(
        [
            *rows,
            ("rows", f"{model.rows:,}"),
            ("search", f"{model.method}, {model.candidates:,} candidates"),
        ]
    )
