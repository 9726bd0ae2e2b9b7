"""A fit at a glance: verdict, equation, estimates, statistics."""

import math
from itertools import combinations

from fitmill.kinds.fitting.figures import FittedGroup
from fitmill.kinds.fitting.group_result import GroupFits
from fitmill.kinds.fitting.records import Parameter
from fitmill.kinds.fitting.result import Fit
from fitmill.report.group_table import GroupTable
from fitmill.report.text import Grid, Summary, facts, figure, verdict, with_time_units

_NOTABLE_CORRELATION = 0.9
_MOST_CORRELATIONS = 6


def summarise(fit: Fit | GroupFits) -> Summary:
    equation = with_time_units(fit.formula, fit.date_origins, fit.time_units)
    if isinstance(fit, GroupFits):
        outcome = f"Fitted {len(fit):,} of {len(fit.groups):,} groups"
        return Summary(verdict(outcome, fit), equation, [], groups=_groups(fit))
    method = "" if fit.interval_method == "auto" else f" {fit.interval_method}"
    header = ("estimate", "std. error", f"95%{method} interval")
    tables = [
        Grid([(title, *header), *(_estimate(*own) for own in estimates.items())], "<>><")
        for title, estimates in (("parameter", fit.parameters), ("derived", fit.derived))
        if estimates
    ]
    if fit.responses:
        tables.append(_responses(fit))
    tables.append(_statistics(fit))
    return Summary(verdict("Fitted", fit), equation, tables, usable_equation=fit.equation)


def _responses(fit: Fit) -> Grid:
    rows = [
        (name, f"{own.rows:,}", figure(own.rss), figure(own.residual_sd), figure(own.r2))
        for name, own in fit.responses.items()
    ]
    return Grid([("response", "rows", "RSS", _scale_name(fit), "R²"), *rows], "<>>>>")


def _scale_name(fit: Fit) -> str:
    names = {"gaussian": "residual SD", "proportional": "relative SD"}
    return names.get(fit.noise, "SD over the model's")


def _groups(fits: GroupFits) -> GroupTable:
    first = next(iter(fits.succeeded.values()))
    names = [f"{name} (shared)" if name in fits.shared else name for name in first["parameters"]]
    header = [*names, *first["derived"], "rows", "R²"]
    return GroupTable(fits.by, fits.groups, header, ">" * len(header), _group_figures)


def _group_figures(group: FittedGroup) -> list[str]:
    cells = [
        f"{figure(own['value'], 5)} ± {figure(own['stderr'], 2)}"
        for own in (group["parameters"] | group["derived"]).values()
    ]
    return [*cells, str(group["rows"]), figure(group["r2"], 4)]


def _estimate(name: str, parameter: Parameter) -> tuple[str, ...]:
    """Show at least enough digits for the standard error to matter."""
    value = parameter.value
    error = parameter.stderr
    significant = math.ceil(math.log10(abs(value)) - math.log10(error)) if value and error else 0
    digits = min(max(significant + 2, 7), 15)
    ends = " to ".join(
        "no limit" if end is None else figure(end, digits - 1) for end in parameter.interval or ()
    )
    return name, figure(value, digits), "fixed" if parameter.fixed else figure(error, 3), ends


def _statistics(fit: Fit) -> Grid:
    every = [(fit.correlations[a][b], a, b) for a, b in combinations(fit.correlations, 2)]
    strongest = sorted(every, key=lambda pair: -abs(pair[0]))[:_MOST_CORRELATIONS]
    noise = f"{fit.noise}, with a deviance of {figure(fit.deviance)}"
    misfit = [(_scale_name(fit), figure(fit.residual_sd)), ("R²", figure(fit.r2))]
    return facts(
        [
            ("columns", ", ".join(fit.columns)),
            ("rows", f"{fit.rows:,}, leaving {fit.dof:,} degrees of freedom"),
            *([] if fit.noise == "gaussian" else [("noise", noise)]),
            ("RSS", figure(fit.rss, 9)),
            *([] if fit.responses else misfit),
            ("AIC, BIC", f"{figure(fit.aic)}, {figure(fit.bic)}")
            if fit.loss == "linear"
            else ("loss", fit.loss),
            *(
                ("correlation", f"{value:+.4f} between {a} and {b}")
                for value, a, b in strongest
                if abs(value) >= _NOTABLE_CORRELATION
            ),
        ]
    )
