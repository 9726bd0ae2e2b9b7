"""From a search's verdict to the model that a user reads."""

from collections.abc import Iterator

import numpy as np

from fitmill.errors import listed
from fitmill.formula.nodes import Node
from fitmill.formula.printer import quoted, to_text
from fitmill.gmdh.bounds import written_bounded
from fitmill.gmdh.equation import Definitions
from fitmill.gmdh.family import Named, Written
from fitmill.gmdh.method import Verdict
from fitmill.gmdh.problem import Problem
from fitmill.kinds.discovery.inputs import Encoding
from fitmill.kinds.discovery.result import Alternative, Law, Model, SplitSummary, chosen_fields
from fitmill.kinds.fitting.records import Parameter
from fitmill.kinds.result import Notice, finite
from fitmill.numerics.arrays import Array

# An input leaks the target if their values, or else their ranks, correlate as closely as this.
_LEAKING_LINE = 0.995
_LEAKING_ORDER = 0.9995
_WORTH_RANKING = 0.7  # A curve that only rises has values that correlate at least this well.


def build_model(
    problem: Problem,
    verdict: Verdict,
    target: str,
    encoding: Encoding,
    split: SplitSummary,
    notices: list[Notice],
) -> Model:
    definitions = Definitions(_leaves(problem, encoding), {target, *encoding.names})
    families = verdict.findings.families
    written = [model for family in families for model in family.write(problem, definitions)]
    models = _alternatives(problem, verdict, written, target, encoding, definitions)
    lines = definitions.as_text()
    read = {name for model in models for name in model.importance}
    return Model(
        **chosen_fields(target, lines, models, verdict.findings.chosen),
        target=target,
        tried=encoding.names,
        method=problem.settings.method,
        r2_last_rows=None if verdict.r2_last_rows is None else finite(verdict.r2_last_rows),
        split=split,
        rows=len(problem.target),
        candidates=verdict.findings.candidates,
        left_out=encoding.left_out,
        models=models,
        definitions=lines,
        ranges={name: ends for name, ends in _ranges(problem, encoding).items() if name in read},
        categories={name: labels for name, labels in encoding.categories.items() if name in read},
        date_origins={name: origin for name, origin in encoding.origins.items() if name in read},
        time_units={name: unit for name, unit in encoding.units.items() if name in {*read, target}},
        warnings=[
            *_verdict_notices(verdict),
            *_law_notices(written[verdict.findings.chosen]),
            *_input_notices(problem, target, encoding),
            *notices,
        ],
    )


def _leaves(problem: Problem, encoding: Encoding) -> list[Node]:
    """A column needs no stand-in if its blanks' rows were dropped."""
    blanks = problem.features.blanks
    return [
        leaf.args[0] if leaf.op == "ifblank" and not blanks[owner].any() else leaf
        for leaf, owner in zip(encoding.leaves, problem.features.owners.tolist(), strict=True)
    ]


def _ranges(problem: Problem, encoding: Encoding) -> dict[str, tuple[float, float]]:
    """Of the rows that the models were fitted to. A column's first feature is its value."""
    features = problem.features
    owners, firsts = np.unique(features.owners, return_index=True)
    return {
        name: (float(features.lowest[first]), float(features.highest[first]))
        for owner, first in zip(owners, firsts, strict=True)
        if (name := encoding.names[owner]) not in encoding.categories
    }


def _law(target: str, named: Named) -> Law:
    return Law(
        formula=f"{quoted(target)} = {to_text(named.expression)}",
        parameters={
            name: Parameter(value=value, stderr=finite(error))
            for name, (value, error) in named.parameters.items()
        },
        noise="proportional" if named.is_relative else "gaussian",
    )


def _alternatives(
    problem: Problem,
    verdict: Verdict,
    written: list[Written],
    target: str,
    encoding: Encoding,
    definitions: Definitions,
) -> list[Alternative]:
    reviewed = verdict.reviewed
    has_floor = np.isfinite(problem.natural_bounds[0])
    alternatives = []
    for number, model in enumerate(written):
        expression = model.expression
        if verdict.is_bounded[number] or (has_floor and model.form in ("network", "piecewise")):
            expression = written_bounded(problem, expression)
        needs = definitions.needs(expression)
        used = sorted(set(problem.features.owners[needs.features].tolist()))
        changes = reviewed.importance[number].tolist()
        lower, upper = reviewed.r2_intervals[number].tolist()
        total = sum(changes[index] for index in used) or 1
        alternatives.append(
            Alternative(
                form=model.form,
                size=model.size,
                error=finite(verdict.errors[number]),
                r2=finite(reviewed.r2[number]),
                r2_interval=(lower, upper) if np.isfinite(lower) else None,
                law=model.named and _law(target, model.named),
                importance={encoding.names[index]: changes[index] / total for index in used},
                expression=to_text(expression),
                lines=needs.definitions,
            )
        )
    return alternatives


def _verdict_notices(verdict: Verdict) -> Iterator[Notice]:
    r2 = verdict.reviewed.r2[verdict.findings.chosen]
    if verdict.r2_last_rows is not None:
        yield Notice(
            code="serial_correlation",
            message="Neighbouring rows have similar residuals (correlation "
            f"{verdict.reviewed.serial_correlation:.2f}). If the rows are in time order, "
            f"expect the last rows' R² of {verdict.r2_last_rows:.3g} on later rows, and give "
            f"--time. If they are a sorted experiment, the R² of {r2:.3g} holds for new settings "
            "within its range.",
        )
    if r2 <= 0:
        yield Notice(
            code="no_skill",
            message="On the held-out rows, the model does no better than their mean. "
            "Look for other inputs, or gather more rows.",
        )


def _law_notices(chosen: Written) -> Iterator[Notice]:
    if chosen.named and not chosen.named.leaves_noise:
        yield Notice(
            code="lack_of_fit",
            message="The residuals have a pattern, so this equation only approximates the data. "
            "Don't read its form as the true one, or use it outside the inputs' ranges.",
        )


def _input_notices(problem: Problem, target: str, encoding: Encoding) -> Iterator[Notice]:
    if leaks := [
        encoding.names[owner] for owner in np.unique(problem.features.owners[_leaking(problem)])
    ]:
        yield Notice(
            code="possible_leak",
            message=f"{listed(leaks)} alone nearly reproduces {target}. If it is derived from "
            f"{target}, or isn't known in advance, leave it out with --exclude.",
        )
    if encoding.left_out:
        reasons = listed(f"{name} ({reason})" for name, reason in encoding.left_out.items())
        yield Notice(
            code="columns_left_out",
            message=f"Not used as inputs: {reasons}. To choose them yourself, give --inputs.",
        )


def _leaking(problem: Problem) -> Array:
    sample = problem.features.sample
    target = problem.target[problem.features.sample_rows]
    strength = _correlations(sample, target)
    for index in np.flatnonzero((strength > _WORTH_RANKING) & (strength < _LEAKING_LINE)):
        if _correlations(_ranks(sample[index])[None], _ranks(target))[0] > _LEAKING_ORDER:
            strength[index] = 1
    return np.flatnonzero(strength >= _LEAKING_LINE)


def _correlations(rows: Array, target: Array) -> Array:
    rows = rows - rows.mean(axis=1, keepdims=True)
    target = target - target.mean()
    return np.asarray(np.abs(rows @ target) / np.sqrt(np.vecdot(rows, rows) * (target @ target)))


def _ranks(values: Array) -> Array:
    return np.searchsorted(np.sort(values), values)
