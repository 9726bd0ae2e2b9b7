"""`fitmill predict`: apply a stored or exported model to new rows."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import fitmill
from fitmill.cli.options import AsJson, File, Output, Pick, Reading
lazy from fitmill.cli.output import write_out
lazy from fitmill.report.export import table_pieces
lazy from fitmill.report.runs import describe_accuracy
lazy from fitmill.report.spreadsheet import joined
lazy from fitmill.tables.sources import as_table


def predict(
    model: Annotated[str, Parameter(help="A run, or a .json file from `runs export`.")],
    file: File,
    /,
    *,
    solve: Annotated[
        str | None, Parameter(help="Find this input from each row's reading of the response.")
    ] = None,
    pick: Pick = None,
    output: Output = None,
    reading: Reading = None,
    json: AsJson = False,
) -> None:
    if model.lower().endswith(".json") or (Path(model).is_file() and model != file):
        result = fitmill.load(model)
    else:
        with fitmill.Client() as client:
            result = client.get(model).model()
    table = as_table(file, reading, result.mentions)
    result = result.pick(pick)
    columns = joined(table, result.solutions(table, solve) if solve else result.predictions(table))
    write_out(output, table_pieces(columns, json))
    for accuracy in [] if solve else result.accuracy(table):
        print(describe_accuracy(accuracy), file=sys.stderr)
