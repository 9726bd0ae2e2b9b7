"""`fitmill predict`: apply a stored model to new rows."""

import sys

import fitmill
from fitmill.cli.options import AsJson, File, Pick, Reading, RunReference, given
from fitmill.errors import InputError


def predict(
    run: RunReference,
    file: File,
    /,
    *,
    pick: Pick = None,
    reading: Reading = None,
    json: AsJson = False,
) -> None:
    from fitmill.cli.output import print_json
    from fitmill.report.spreadsheet import joined, write_csv

    with fitmill.Client() as client:
        stored = client.get(run)
    if stored.result is None:
        raise InputError(f"Run {stored.id} has no model: its status is {stored.status}.")
    table = fitmill.read(file, **given(reading))
    columns = joined(table, stored.result.pick(pick).predictions(table))
    if json:
        print_json(
            [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        )
    else:
        write_csv(sys.stdout, columns)
