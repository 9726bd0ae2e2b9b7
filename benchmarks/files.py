"""Reading each format into arrays, against the fastest library reading it directly."""

import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl

import fitmill
from benchmarks.measure import in_fresh_process, report, seconds


def frame(rows):
    rng = np.random.default_rng(0)
    return pl.DataFrame({f"x{index}": rng.normal(size=rows).round(6) for index in range(10)})


def messy(rows):
    rng = np.random.default_rng(0)
    return frame(rows).with_columns(
        pl.when(pl.col("x0") < 2).then(pl.col("x0")),
        site=pl.Series(rng.choice(["north", "south", "east"], rows)),
        when=pl.Series(
            np.datetime64("2020-01-01", "ms") + np.arange(rows) * np.timedelta64(1, "m")
        ),
    )


def write_workbook(path):
    book = openpyxl.Workbook(write_only=True)
    sheet, table = book.create_sheet(), frame(50_000)
    for row in [table.columns, *table.rows()]:
        sheet.append(row)
    book.save(path)


def write_with_notes(path):
    rows = frame(1_000_000).write_csv()
    path.write_text(f"Logger,7\nRate,1000\n\n{rows}\nStopped by the operator\n")


TARGETS = {"clean CSV, 1 GB": 1.5} | dict.fromkeys(
    [
        "semicolons and decimal commas, 95 MB",
        "notes above and below, 95 MB",
        "aligned with spaces, 24 MB",
    ],
    2,
)
FORMATS = {
    "clean CSV, 1 GB": (lambda path: frame(10_700_000).write_csv(path), pl.read_csv),
    "clean CSV, 1 MB": (lambda path: frame(10_000).write_csv(path), pl.read_csv),
    "CSV with NA, text and dates, 130 MB": (
        lambda path: messy(1_000_000).write_csv(path, null_value="NA"),
        lambda path: pl.read_csv(path, null_values="NA", try_parse_dates=True),
    ),
    "semicolons and decimal commas, 95 MB": (
        lambda path: frame(1_000_000).write_csv(path, separator=";", decimal_comma=True),
        lambda path: pl.read_csv(path, separator=";", decimal_comma=True),
    ),
    "notes above and below, 95 MB": (
        write_with_notes,
        lambda path: pl.read_csv(path, skip_lines=3, comment_prefix="Stopped"),
    ),
    "aligned with spaces, 24 MB": (
        lambda path: np.savetxt(
            path, frame(200_000), "%11.6f", header=" ".join(frame(1).columns), comments=""
        ),
        lambda path: pd.read_csv(path, sep=r"\s+"),
    ),
    "Parquet, 10,000,000 values": (
        lambda path: frame(1_000_000).write_parquet(path),
        pl.read_parquet,
    ),
    "xlsx, 500,000 cells": (write_workbook, lambda path: pd.read_excel(path, engine="calamine")),
}


def load_all(path):
    table = fitmill.read(path)
    return [table[name] for name in table.header]


def reading(name, path, ours):
    return seconds(lambda: (load_all if ours else FORMATS[name][1])(path), 3)


def run():
    for name, (write, _) in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder) / "table")
            ours, peer = (in_fresh_process(reading, name, path, each) for each in (True, False))
        report(name, ours / peer, "x", at_most=TARGETS.get(name), note=f"{ours:.3f} s")
