"""A fit at a glance: verdict, equation, estimates, statistics."""

import math
from itertools import combinations, islice

from fitmill.fitting.result import Fit, GroupFits, Parameter
from fitmill.report.plain import aligned, figure, paragraphs, verdict

_NOTABLE_CORRELATION = 0.9
_MOST_CORRELATIONS = 6
_MOST_GROUPS = 400


def describe_fit(fit: Fit | GroupFits) -> str:
    origins = (
        f"  where {name} is days since {origin}" for name, origin in fit.date_origins.items()
    )
    equation = "\n".join([f"  {fit.response} = {fit.expression}", *origins])
    if isinstance(fit, GroupFits):
        table = group_table(fit, _MOST_GROUPS)
        more = (
            f"… and {len(fit.groups) - _MOST_GROUPS:,} more; `fitmill runs export` writes them all."
        )
        sides = "<" + ">" * (len(table[0]) - 2) + "<"
        outcome = f"Fitted {len(fit):,} of {len(fit.groups):,} groups"
        return paragraphs(
            verdict(outcome, fit),
            equation,
            aligned(table, sides),
            more * (len(fit.groups) > _MOST_GROUPS),
        )
    return paragraphs(
        verdict("Fitted", fit),
        equation,
        aligned(estimates(fit), "<>><"),
        aligned(statistics(fit), "<<"),
    )


def group_table(fits: GroupFits, most: int) -> list[tuple[str, ...]]:
    names = list(fits[next(iter(fits))].parameters)
    rows = [
        (
            ", ".join(fits.by),
            *(name + " (shared)" * (name in fits.shared) for name in names),
            "rows",
            "R²",
            "warnings",
        )
    ]
    for label, entry in islice(fits.groups.items(), most):
        if entry["error"]:
            rows.append((label, *[""] * (len(names) + 2), entry["error"]))
        else:
            cells = (
                f"{figure(each['value'], 5)} ± {figure(each['stderr'], 2)}"
                for each in entry["parameters"].values()
            )
            codes = ", ".join(notice["code"] for notice in entry["warnings"])
            rows.append((label, *cells, str(entry["rows"]), figure(entry["r2"], 4), codes))
    return rows


def estimates(fit: Fit) -> list[tuple[str, ...]]:
    header = ("parameter", "estimate", "std. error", f"95% {fit.interval_method} interval")
    return [header, *(_estimate(name, each) for name, each in fit.parameters.items())]


def statistics(fit: Fit) -> list[tuple[str, str]]:
    return [
        ("columns", ", ".join(fit.columns)),
        ("rows", f"{fit.rows:,}, leaving {fit.dof:,} degrees of freedom"),
        ("RSS", figure(fit.rss, 9)),
        ("residual SD", figure(fit.residual_sd)),
        ("R²", figure(fit.r2)),
        ("AIC, BIC", f"{figure(fit.aic)}, {figure(fit.bic)}"),
        *_correlations(fit),
    ]


def _estimate(name: str, parameter: Parameter) -> tuple[str, ...]:
    """Show at least enough digits for the standard error to matter."""
    value, error = parameter.value, parameter.stderr
    significant = math.ceil(math.log10(abs(value)) - math.log10(error)) if value and error else 0
    digits = min(max(significant + 2, 7), 15)
    ends = " to ".join(
        "no limit" if end is None else figure(end, digits - 1) for end in parameter.interval or ()
    )
    return name, figure(value, digits), "fixed" if parameter.fixed else figure(error, 3), ends


def _correlations(fit: Fit) -> list[tuple[str, str]]:
    every = [(fit.correlations[a][b], a, b) for a, b in combinations(fit.correlations, 2)]
    strongest = sorted(every, key=lambda each: -abs(each[0]))[:_MOST_CORRELATIONS]
    return [
        ("correlation", f"{value:+.4f} between {a} and {b}")
        for value, a, b in strongest
        if abs(value) >= _NOTABLE_CORRELATION
    ]
