"""A file as people save it gives the same result as a clean one."""

import io
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fitmill
from fitmill import InputError
from fitmill.tables import sources
from tests.files import aligned, text, workbook

FORMULA = 'yield = a*exp(-k*time) + b*(site == "Zürich") + c*load'
rng = np.random.default_rng(0)
TIME, LOAD = np.arange(40) / 4, rng.uniform(500, 3000, 40).round(2)
SITE = rng.choice(["Zürich", "Oslo"], 40)
YIELD = (3 * np.exp(-TIME / 2) + (SITE == "Zürich") - LOAD / 1000 + rng.normal(0, 0.05, 40)).round(
    3
)
DATA = {
    "time": TIME.tolist(),
    "site": SITE.tolist(),
    "load": LOAD.tolist(),
    "yield": YIELD.tolist(),
}
ROWS = [list(DATA), *map(list, zip(*DATA.values(), strict=True))]
UNITS = ["s", "", "kN", "mg/L"]


def german(value):
    return f"{value:,}".translate(str.maketrans(".,", ",."))


def parquet():
    pl.DataFrame(DATA).write_parquet(stream := io.BytesIO())
    return stream.getvalue()


FORMS = {
    "clean": text(ROWS),
    "tabs": text(ROWS, delimiter="\t"),
    "bars": text(ROWS, delimiter=" | "),
    "spaces": text(ROWS, delimiter=" "),
    "aligned": aligned([["Trial 7, morning"], [], *ROWS]),
    "aligned, with gaps": aligned(
        [[*row, "the note" if n == 0 else "ok" * (n % 3 == 0)] for n, row in enumerate(ROWS)], "<"
    ),
    "as NumPy saves": "# " + text(ROWS, delimiter=" "),
    "semicolons and decimal commas": text(ROWS, delimiter=";", number=german),
    "tabs and decimal commas": text(ROWS, delimiter="\t", number=german),
    "quoted thousands": text(ROWS, number='"{:,}"'.format),
    "exponents and true minus signs": text(
        ROWS, number=lambda value: f"{value:.6E}".replace("-", "−")
    ),
    "all quoted": text([[f'"{each}"' for each in row] for row in ROWS]),
    "title": "Trial 7,,,\nOperator,Kim,,\nSamples,40,,\n,,,\n" + text(ROWS),
    "comments": "# made by, a logger\n#v2\n" + text(ROWS[:9]) + "# paused\n" + text(ROWS[9:]),
    "units": text([ROWS[0], UNITS, *ROWS[1:]]),
    "title and bracketed units": "sep=;\nTrial\n"
    + text([ROWS[0], [f"[{each}]" for each in UNITS], *ROWS[1:]], ";"),
    "blank rows": "\n" + text(ROWS[:5]) + "\n,,,\n   \n" + text(ROWS[5:]) + ",,,\n\n",
    "units of pure numbers": text([ROWS[0], ["-", "", "-", "-"], *ROWS[1:]]),
    "totals": text([*ROWS, ["", "Total", 9e4, 12.0], ["Mean:", "", 2e3, 0.3]]),
    "notes below": text(ROWS) + "\nSource: bench 3\n",
    "repeated header": text(ROWS[:20]) + text([ROWS[0], *ROWS[20:]]),
    "empty last column": text(ROWS, end=",\n"),
    "empty last column but for the header": text(ROWS[:1]) + text(ROWS[1:], end=",\n"),
    "an index column": text([[str(n - 1) * (n > 0), *row] for n, row in enumerate(ROWS)]),
    "padded": text(ROWS, delimiter=" , ", end=" \n"),
    "windows line ends": text(ROWS, end="\r\n"),
    "old Mac line ends": text(ROWS, end="\r"),
    "no last line end": text(ROWS).rstrip(),
    "BOM": text(ROWS).encode("utf-8-sig"),
    "UTF-16": text(ROWS, delimiter="\t", end="\r\n").encode("utf-16"),
    "UTF-16 with no BOM": text(ROWS).encode("utf-16-le"),
    "Windows encoding": text(ROWS).encode("cp1252"),
    "workbook": workbook(
        notes=[["About this file"]], data=[["Trial 7"], [], ROWS[0], UNITS, *ROWS[1:]]
    ),
    "workbook from column B": workbook(data=[[], *([None, *row] for row in ROWS)]),
    "Parquet": parquet(),
}


def discover(data):
    return fitmill.discover(data, "yield", method="combi")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form, saved):
    path = saved(FORMS[form])
    fit = fitmill.fit(path, FORMULA)
    assert [notice.code for notice in fit.warnings] == ["rows_skipped"] * (form == "totals")
    assert fit.model_copy(update={"warnings": []}) == fitmill.fit(DATA, FORMULA)
    assert discover(path).equation == discover(DATA).equation


def test_headers_in_another_case(saved):
    path = saved(text([[f" {each.upper()} " for each in ROWS[0]], *ROWS[1:]]))
    assert fitmill.fit(path, FORMULA).parameters == fitmill.fit(DATA, FORMULA).parameters
    assert discover(path).predict(DATA).tolist() == discover(DATA).predict(DATA).tolist()


def test_the_functions_take_the_readers_options(saved):
    path = saved(workbook(first=ROWS[:9], second=ROWS))
    assert fitmill.fit(path, FORMULA, sheet="second") == fitmill.fit(DATA, FORMULA)


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FORMS["workbook"])))
    assert cli("fit", "-", FORMULA, "--json").json["result"] == fitmill.fit(DATA, FORMULA).to_json()


@pytest.mark.parametrize(
    "blank", ["", " ", "NA", "N/A", "nan", "NULL", "-", "?", "#N/A", "None", "n.d."]
)
def test_missing_values(blank, saved):
    path = saved(text([*ROWS, [1.0, "Oslo", blank, 2.0]]))
    assert (fitmill.fit(path, FORMULA).parameters, discover(path).rows) == (
        fitmill.fit(DATA, FORMULA).parameters,
        40,
    )


@pytest.mark.parametrize("line", [2, 30])
def test_a_stray_word_names_its_line(line, saved):
    path = saved(text([*ROWS[: line - 1], [1.0, "Oslo", "12 kg", 2.0], *ROWS[line - 1 :]]))
    for job in (lambda: fitmill.fit(path, FORMULA), lambda: discover(path)):
        with pytest.raises(InputError, match=f"'12 kg' in column 'load', line {line} of"):
            job()


def test_unused_columns_cost_nothing(saved):
    extras = [
        ['"1,250"', "03/04/2026", "inf", "fine"],
        ['"2,500"', "", "oops", "well, mostly"],
        ['"3,000"'],
    ]
    rows = [
        [*ROWS[0], "n", "day", "day", "note"],
        *([*row, *extras[n % 3]] for n, row in enumerate(ROWS[1:])),
    ]
    assert fitmill.fit(saved(text(rows)), FORMULA) == fitmill.fit(DATA, FORMULA)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('x\n"1,250"\n"2,500"\n', {"decimal": ","}, [1.25, 2.5]),
        ('x\n"1,250"\n"2,500"\n', {"decimal": "."}, [1250, 2500]),
        ("x;y\n1,250;0,5\n2,500;3\n", {}, [1.25, 2.5]),
        ("x;y\n1.250;0,5\n2.500;3\n", {}, [1250, 2500]),
        ("x,y\n−0.5,1\n0.5-,2\n１２,3\n", {}, [-0.5, -0.5, 12]),  # noqa: RUF001
        ("x;y\n" + "0,5;1\n" * 30 + "1.250;1\n", {}, [0.5] * 30 + [1250]),
        ("x,y\n1,2\nNA,NA\n\n3,4\n", {}, [1, None, 3]),
        ("x\n0,5\n1,25\n", {}, [0.5, 1.25]),
        ("x,y\n1.250,1\n2.500,2\n", {}, [1.25, 2.5]),
        ("x,y\n12.5%,1\n($3.50),2\n1D2,3\nTRUE,4\n", {}, [0.125, -3.5, 100, 1]),
        ("x,y\n03/04/2026,1\n13/04/2026,2\n", {}, ["2026-04-03", "2026-04-13"]),
        ("x,y\n03/04/2026,1\n3/14/26 1:05 PM,2\n", {}, ["2026-03-04", "2026-03-14T13:05:00"]),
        ("x,y\n03/04/2026,25/12/2026\n", {}, ["2026-04-03"]),
        ("x,y\n03/04/2026,1\n", {"dates": "mdy"}, ["2026-03-04"]),
        (
            'x,y\n03.04.2026,1\n"Mar 5, 2026",2\n6-Jul-26,3\n2026/1/2,4\n',
            {},
            ["2026-04-03", "2026-03-05", "2026-07-06", "2026-01-02"],
        ),
        ("x,y\n2026-03,1\n2026-03-04T10:00+02:00,2\n", {}, ["2026-03-01", "2026-03-04T08:00:00"]),
        ("x,400,410\nA1,0.5,0.6\nA2,0.7,0.8\n", {}, ["A1", "A2"]),
        ('x,y\n#1,1\n"two\nlines",2\n', {}, ["#1", "two\nlines"]),
        ("x,y\nШишли,1\n".encode("cp1251"), {"encoding": "cp1251"}, ["Шишли"]),
        (workbook(a=ROWS, b=[["x"], [datetime(2026, 3, 4)]]), {"sheet": "B"}, ["2026-03-04"]),
    ],
    ids=lambda each: repr(each)[:30],
)
def test_cells(content, options, expected, saved):
    assert fitmill.read(saved(content), **options)["x"].cells() == expected


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('x,y\n7,1\n"1,250",2\n', "'1,250' in column 'x', line 3 .*--decimal"),
        ("x;y\n1.250;1\n2.500;2\n", "--decimal"),
        ("x,y\n03/04/2026,1\n05/04/2026,2\n", "'03/04/2026' in column 'x', line 2 .*--dates"),
        ("x,y\n2026-01-01,1\n2026-02-30,2\n2026-03-01,3\n", "line 3 .* is not a date"),
        ("x,y\n1,2\n3,4\n1,5,6\n7,8\n", "3 cells on line 4"),
        ("x,y\n1,2\n\n3,4\n1,5,6\n7,8\n", "3 cells on line 5"),
        ('x,y,note\n1,2,a\n3,4,"b\n5,6,c\n', "line 3 .* never closed"),
        ("x y z\n1 2 3\n40 50\n7 8 9\n1 2 3\n", "line 3"),
        ("1,2\n3,4\n", "no header"),
        ("x,y\n", "no rows"),
        ("", "no rows"),
        ("x,x,y\n1,2,3\n", "More than one column"),
        (bytes(range(256)) * 9, "not text"),
        (b"PK\x03\x04 torn", "workbook"),
        (b"PAR1 torn PAR1", "Parquet"),
        (workbook(a=ROWS, b=ROWS), "--sheet: a, b"),
    ],
    ids=lambda each: repr(each)[:30],
)
def test_refusals(content, complaint, saved):
    with pytest.raises(InputError, match=complaint):
        fitmill.fit(saved(content), "y = a*x")


def test_limits_of_size(tmp_path, monkeypatch):
    with (path := tmp_path / "sparse").open("wb") as stream:
        stream.truncate(sources.MOST_BYTES + 1)
    with pytest.raises(InputError, match="limit of 32 GiB"):
        fitmill.read(path)
    path.write_text(",".join(["1"] * 100_001))
    with pytest.raises(InputError, match="limit is 100,000"):
        fitmill.read(path)
    monkeypatch.setattr("fitmill.tables.archives.MOST_UNPACKED_BYTES", 10_000)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", " " * 20_000)
    with pytest.raises(InputError, match="unpacks"):
        fitmill.read(path)


def test_a_large_file_is_read_exactly(tmp_path):
    values = np.random.default_rng(0).normal(size=300_000) * 10.0 ** (np.arange(300_000) % 40 - 20)
    frame = pd.DataFrame({"x": values, "n": np.arange(300_000) % 2, "site": "a"})
    frame.loc[250_000, "site"] = "é"
    frame.to_csv(path := tmp_path / "large.csv", index=False, encoding="cp1252")
    table = fitmill.read(path)
    assert (table["x"].values.tobytes(), table["site"].labels) == (values.tobytes(), ("a", "é"))
    assert table.place(250_000) == f"line 250002 of {path}"
