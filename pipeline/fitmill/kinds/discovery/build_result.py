"""From a search's verdict to the model that a user reads."""

from collections.abc import Iterator

import numpy as np

from fitmill.errors import listed
from fitmill.gmdh.equation import Writer, positions
from fitmill.gmdh.holdout import Verdict
from fitmill.gmdh.problem import Problem
from fitmill.kinds.discovery.inputs import Encoding
from fitmill.kinds.discovery.result import Alternative, Model, SplitSummary, chosen_fields
from fitmill.kinds.result import Notice, finite
from fitmill.numerics.arrays import Array

_LEAKING_LINE, _LEAKING_ORDER = 0.995, 0.9995  # Correlations of values, and of ranks.


def summarise(
    problem: Problem,
    verdict: Verdict,
    target: str,
    encoding: Encoding,
    split: tuple[str, str | None],
    notices: list[Notice],
) -> Model:
    findings = verdict.findings
    writer = Writer(encoding.spellings, {target, *encoding.names})
    written = [each for family in findings.families for each in family.write(problem, writer)]
    errors = [error for family in findings.families for error in family.errors]
    owners = problem.features.owners.tolist()
    models = []
    for each, error, r2, changes in zip(
        written, errors, verdict.r2.tolist(), verdict.importance.tolist(), strict=True
    ):
        used = sorted({owners[index] for index in positions(each.expression.features)})
        total = sum(changes[index] for index in used) or 1
        models.append(
            Alternative(
                form=each.form,
                size=each.size,
                error=finite(error * problem.scale**2),
                r2=finite(r2),
                importance={encoding.names[index]: changes[index] / total for index in used},
                expression=each.expression.text,
                lines=positions(each.expression.lines),
            )
        )
    read = {name for each in models for name in each.importance}
    rows = problem.split
    return Model(
        **chosen_fields(target, writer.lines, models, findings.chosen),
        target=target,
        method=problem.settings.method,
        r2_last_rows=None if verdict.r2_last_rows is None else finite(verdict.r2_last_rows),
        split=SplitSummary(
            name=split[0],
            by=split[1],
            searched_rows=rows.searched_rows,
            held_out_rows=len(rows.held_out),
        ),
        rows=len(problem.target),
        candidates=findings.candidates,
        left_out=encoding.left_out,
        models=models,
        definitions=writer.lines,
        ranges={name: each for name, each in encoding.ranges.items() if name in read},
        categories={name: each for name, each in encoding.categories.items() if name in read},
        date_origins={name: each for name, each in encoding.origins.items() if name in read},
        warnings=[*_verdict_notices(verdict), *_input_notices(problem, target, encoding), *notices],
    )


def _verdict_notices(verdict: Verdict) -> Iterator[Notice]:
    r2 = verdict.r2[verdict.findings.chosen]
    if verdict.r2_last_rows is not None:
        yield Notice(
            code="serial_correlation",
            message="Neighbouring rows have similar residuals (correlation "
            f"{verdict.serial_correlation:.2f}). If the rows are in time order, expect the last "
            f"rows' R² of {verdict.r2_last_rows:.3g} on later rows, and give --time. If they are a "
            f"sorted experiment, the R² of {r2:.3g} holds for new settings within its range.",
        )
    if r2 <= 0:
        yield Notice(
            code="no_skill",
            message="On the held-out rows, the model does no better than their mean. "
            "Look for other inputs, or gather more rows.",
        )


def _input_notices(problem: Problem, target: str, encoding: Encoding) -> Iterator[Notice]:
    if leaks := [
        encoding.names[each] for each in np.unique(problem.features.owners[_leaking(problem)])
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
    sample, target = problem.features.sample, problem.target[problem.features.sample_rows]
    strength = _correlations(sample, target)
    for index in np.flatnonzero((strength > 0.7) & (strength < _LEAKING_LINE)):
        if _correlations(_ranks(sample[index])[None], _ranks(target))[0] > _LEAKING_ORDER:
            strength[index] = 1
    return np.flatnonzero(strength >= _LEAKING_LINE)


def _correlations(rows: Array, target: Array) -> Array:
    rows, target = rows - rows.mean(axis=1, keepdims=True), target - target.mean()
    return np.asarray(np.abs(rows @ target) / np.sqrt(np.vecdot(rows, rows) * (target @ target)))


def _ranks(values: Array) -> Array:
    return np.searchsorted(np.sort(values), values)
