"""A discovered model at a glance: verdict, equation, inputs, and the other models met."""

from fitmill.discovery.result import Model
from fitmill.report.plain import aligned, figure, paragraphs, verdict

_LONGEST_EQUATION = 12  # Lines.
_SPLITS = {
    "random": "a random",
    "interleaved": "an evenly spread",
    "last_rows": "the last",
    "groups": "whole groups'",
}


def describe_discover(model: Model) -> str:
    lines = model.equation.splitlines()
    if len(lines) > _LONGEST_EQUATION:
        lines = [f"… {len(lines) - 1} lines of definitions, which --json includes …", lines[-1]]
    origins = [
        f"where {name} is days since {origin}" for name, origin in model.date_origins.items()
    ]
    inputs = [
        (name, f"{share:.1%}")
        for name, share in sorted(model.importance.items(), key=lambda each: -each[1])
    ]
    models = [
        (
            "*" * (number == model.chosen),
            str(number),
            each.form,
            str(each.size),
            figure(each.error, 4),
            figure(each.r2, 4),
        )
        for number, each in enumerate(model.models)
    ]
    return paragraphs(
        verdict(f"Found a {model.models[model.chosen].form}", model),
        "\n".join(f"  {line}" for line in [*lines, *origins]),
        aligned([("input", "importance"), *inputs], "<>") if inputs else "",
        aligned(statistics(model), "<<"),
        aligned([("", "model", "form", "size", "checking error", "R²"), *models], "<><>>>"),
    )


def statistics(model: Model) -> list[tuple[str, str]]:
    split = model.split
    held_out = f"{_SPLITS[split.name]} {split.held_out_rows:,} rows" + (
        f" by {split.by}" if split.by else ""
    )
    rows = [("R²", f"{figure(model.r2, 4)} on {held_out}, kept from fitting and selection")]
    if model.r2_last_rows is not None:
        rows.append(("", f"{figure(model.r2_last_rows, 4)} if the last rows are kept back instead"))
    return [
        *rows,
        ("rows", f"{model.rows:,}"),
        ("search", f"{model.method}, {model.candidates:,} candidates"),
    ]
