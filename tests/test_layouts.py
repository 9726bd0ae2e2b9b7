"""The table is found among an instrument's settings, and only its data is fitted."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from compression import zstd

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fitmill
from fitmill import InputError
from tests.files import aligned, text, workbook

TIMES = [0.5 * step for step in range(1, 13)]
SIGNALS = (2 + 3 * np.array(TIMES) + np.random.default_rng(1).normal(0, 0.2, 12)).round(3).tolist()
DATA = {"time": TIMES, "signal": SIGNALS}
NAMES = list(DATA)
ROWS = [list(row) for row in zip(TIMES, SIGNALS, strict=True)]
FRAME = pd.DataFrame(DATA)
LINE = "signal = a + b*time"
MEAN = float(np.mean(SIGNALS).round(3))
DEVIATION = float(np.std(SIGNALS, ddof=1).round(3))


def numbered(rows):
    return [[str(number), *row] for number, row in enumerate(rows, 1)]


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def edited_workbook(edit, **sheets):
    book = openpyxl.load_workbook(io.BytesIO(workbook(**sheets)))
    edit(book)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


CLEAN = text([NAMES, *ROWS])
LAYOUTS = {
    "settings in sections": "[Setup]\nGain,10\nOffset,0.5\nRate,1000\n\n[Data]\n" + CLEAN,
    "more settings than rows": "".join(f"Key{n},{n}\n" for n in range(300)) + CLEAN,
    "a small table of settings": "channel,range,gain\n1,10,2\n2,5,4\n3,1,8\n\n" + CLEAN,
    "prose": "Run 4 of 7, at 21.5 degrees; see page 3.\nThe time is in s, the signal in V.\n\n"
    + aligned([NAMES, *ROWS]),
    "a logger's four lines": '"TOA5","Mast","CR300","1812","CPU:a.CR3"\n"time","signal"\n'
    + '"TS","mV"\n"","Avg"\n'
    + text(ROWS),
    "a tagged curve": "EXPLAIN\nTAG\tCV\nVINIT\tPOTEN\t0.1\tF\tInitial E\nCURVE\tTABLE\t12\n"
    + text([["", "Pt", *NAMES], ["", "#", "s", "V vs. Ref."]], "\t")
    + text([["", *row] for row in numbered(ROWS)], "\t"),
    "an oscilloscope": "Model,DS1054\nFirmware,4.04\n\nSample Interval,0.5\nProbe,10\n"
    + text([NAMES, ["Second", "Volt"], *ROWS]),
    "a heading over the header": text([["Channel A", "Channel B"], NAMES, *ROWS]),
    "a lead-in": "Certified 1 2\n\nData:  time   signal\n" + aligned(ROWS),
    "a ruled header": aligned([NAMES, ["------", "------"], *ROWS]),
    "comments in percent signs": "% Model: beam.mph\n% Nodes: 12\n% time signal\n"
    + text(ROWS, " "),
    "marked settings over a marked header": "#MASS /mg:;10,2\n\n##n;time;signal\n"
    + text(numbered(ROWS), ";").replace(".", ","),
    "settings beside the units": text([[*NAMES, "Start"], ["Sequence", "Level", -0.006], *ROWS]),
    "prose right below": aligned([NAMES, *ROWS]) + "Loop time of 0.5 on 4 procs\n",
    "aligned dates with times": "stamp                     time      signal\n"
    + aligned([["2026-01-01 10:00:00", *row] for row in ROWS]),
    "a rule below": CLEAN + "*****\n",
    "a few words below": aligned([["id", *NAMES], *numbered(ROWS)]) + "End of data\n",
    "a setting under the labels": text([["id", *NAMES], *(["a", *row] for row in ROWS)])
    + "\nTotal time,12\n",
    "an end mark": ">>>>>Begin<<<<<\n" + text([NAMES, *ROWS], "\t") + ">>>>>End<<<<<\n",
    "settings below": CLEAN + "\nWavelength,600\nOperator,Kim\n",
    "another table below": CLEAN + "\nPeaks\nnumber,height\n1,4.5\n2,7.5\n",
    "R's quoted row names": '"time" "signal"\n'
    + text([[f'"{name}"', *row] for name, *row in numbered(ROWS)], " "),
    "R's bare row names": text([NAMES, *numbered(ROWS)], " "),
    "R's row names, with tabs": text(
        [NAMES, *([f"s{n}", *row] for n, *row in numbered(ROWS))], "\t"
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "a zip from a Mac": zipped({"run/a.csv": CLEAN, "__MACOSX/run/._a.csv": "\0\5"}),
    "a zipped workbook": zipped({"a.xlsx": workbook(data=[NAMES, *ROWS])}),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "wrapped JSON": json.dumps({"device": "a", "result": {"points": FRAME.to_dict("records")}}),
    "JSON lists": json.dumps(DATA, indent=2),
    **{
        f"pandas' JSON by {orient}": FRAME.to_json(orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "a hidden sheet": edited_workbook(
        lambda book: setattr(book["old"], "sheet_state", "hidden"),
        old=[NAMES, *ROWS[:5]],
        data=[NAMES, *ROWS],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_table_is_found(layout, saved):
    fit = fitmill.fit(saved(LAYOUTS[layout]), LINE)
    assert fit.parameters == fitmill.fit(DATA, LINE).parameters


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_is_found_without_the_jobs_names_too(layout, saved):
    table = fitmill.read(saved(LAYOUTS[layout]))
    assert {name: table[name].cells() for name in NAMES} == DATA


def test_a_misjudged_header_is_named_and_can_be_chosen(saved):
    path = saved(text([["t", "v"], ["first", "second"], NAMES, *ROWS]))
    with pytest.raises(InputError, match=r"Line 3 was taken.*--header.*--columns"):
        fitmill.fit(path, "y = a*x")
    assert fitmill.read(path, header=1).to_dict() == {"t": TIMES, "v": SIGNALS}
    assert fitmill.read(path, columns="x,y").to_dict() == {"x": TIMES, "y": SIGNALS}


def test_years_as_names_beat_a_setting_above(saved):
    rows = [["Country", "1960", "1961"], ["Chad", 3.1, 3.2], ["Peru", 9.9, 9.5]]
    path = saved("Updated,2023-12-18\n\n" + text([[row[0], "code", *row[1:]] for row in rows]))
    assert fitmill.read(path)["1961"].cells() == [3.2, 9.5]


def test_two_tables_alike_must_be_told_apart(saved):
    path = saved("Plate 1\n" + text([NAMES, *ROWS[:6]]) + "\nPlate 2\n" + text([NAMES, *ROWS[6:]]))
    with pytest.raises(InputError, match=r"line 11.*--header"):
        fitmill.read(path)
    assert fitmill.read(path, header=2)["time"].cells() == TIMES[:6]
    assert fitmill.read(path, header=11)["time"].cells() == TIMES[6:]


@pytest.mark.parametrize("above", ["", "Scan of 3 May\nPoints: 12\n"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
def test_a_file_with_no_header_keeps_its_first_row(above, separator, saved):
    path = saved(above + text(ROWS, separator))
    with pytest.raises(InputError, match="--columns"):
        fitmill.fit(path, LINE)
    assert fitmill.read(path, columns=NAMES).to_dict() == DATA


def test_a_header_that_may_lack_either_end_is_refused(saved):
    with pytest.raises(InputError, match=r"2 names for 3 columns.*--columns"):
        fitmill.read(saved(text([NAMES, *([*row, 7.5] for row in ROWS)])))


SAMPLES = [["id", *NAMES], *([f"s{number}", *row] for number, *row in numbered(ROWS))]
SUMMARIES = {
    "one unknown label": [["Mean", 3.25, MEAN], ["Spread", 1.803, DEVIATION], ["n", 12.0, 12.0]],
    "another language": [["Mittelwert", 3.25, MEAN], ["Abweichung", 1.803, DEVIATION]],
    "a sum, after a blank": [[], ["All samples", 39.0, round(sum(SIGNALS), 3)]],
    "a deviation alone": [["SD", 1.803, DEVIATION]],
}


@pytest.mark.parametrize("summary", SUMMARIES)
def test_summaries_are_skipped_and_counted(summary, saved):
    fit = fitmill.fit(saved(text([*SAMPLES, *SUMMARIES[summary]])), LINE)
    [notice] = fit.warnings
    count = len(list(filter(None, SUMMARIES[summary])))
    assert (fit.rows, notice.code) == (12, "rows_skipped")
    assert notice.message.startswith(f"{count} row(s)")


def test_summaries_among_decimal_commas(saved):
    content = text([*SAMPLES, *SUMMARIES["another language"]], ";").replace(".", ",")
    assert fitmill.read(saved(content))["signal"].cells() == SIGNALS


def test_a_last_row_of_words_for_readings_is_refused(saved):
    with pytest.raises(InputError, match=r"'OVER'.*line 14"):
        fitmill.fit(saved(text([*SAMPLES, ["s13", "OVER", "OVER"]])), LINE)


@pytest.mark.parametrize("word", ["NA", "nan"])
def test_a_missing_last_cell_among_spaces(word, saved):
    path = saved(text([NAMES, *ROWS, [7.0, word]], " "))
    assert fitmill.read(path)["signal"].cells() == [*SIGNALS, None]


def test_settings_that_look_like_rows_stay_above_the_table(saved):
    path = saved("XUNITS\tSECONDS\nFIRSTX\t0.5\nNPOINTS\t12\nXYDATA\n" + text(ROWS, "\t"))
    assert fitmill.read(path, columns=NAMES).to_dict() == DATA


def test_subtotals_are_skipped(saved):
    first = ["Subtotal", 10.5, round(sum(SIGNALS[:6]), 3)]
    second = ["Subtotal", 28.5, round(sum(SIGNALS[6:]), 3)]
    path = saved(text([*SAMPLES[:7], first, *SAMPLES[7:], second]))
    assert fitmill.read(path)["signal"].cells() == SIGNALS


@pytest.mark.parametrize("label", ["SD", "Max", "N", "control"])
def test_a_last_row_that_sums_up_nothing_is_data(label, saved):
    assert fitmill.read(saved(text([*SAMPLES, [label, 6.5, 21.4]]))).rows == 13


@pytest.mark.parametrize("mark", ["#", "# ", "//"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_row_that_is_commented_out_is_counted(mark, first, saved):
    rows = [row[first:] for row in SAMPLES]
    path = saved(text(rows[:5]) + mark + text(rows[5:]))
    fit = fitmill.fit(path, LINE)
    assert fit.rows == 11
    assert "commented out (1)" in fit.warnings[0].message


@pytest.mark.parametrize("code", [-999.0, -9999.0, 9999.0, -99.99, 9.9e37])
def test_a_code_for_a_missing_value_is_refused_until_named(code, saved):
    path = saved(text([NAMES, *ROWS[:4], [2.25, code], *ROWS[4:]]))
    with pytest.raises(InputError, match=r"line 6.*--missing"):
        fitmill.fit(path, LINE)
    assert fitmill.fit(path, LINE, missing=code).parameters == fitmill.fit(DATA, LINE).parameters
    assert fitmill.fit(path, LINE, missing="NA").rows == 13


def test_nines_among_their_like_are_readings():
    assert fitmill.fit({"x": [1, 2, 3, 4, 5], "y": [210, 405, 590, 802, 999]}, "y = a*x").rows == 5


def test_stacking_wells(saved):
    wide = [["time", "T", "A1", "A2", "B1"], *([t, 37.0, s, 2 * s, 3 * s] for t, s in ROWS)]
    fits = fitmill.fit(saved(text(wide)), "od = a + b*time", stack="od=A*,B*", by="series")
    slope = fitmill.fit(DATA, LINE).parameters["b"].value
    slopes = {well: fit.parameters["b"].value / slope for well, fit in fits.items()}
    assert slopes == pytest.approx({"A1": 1, "A2": 2, "B1": 3})


def test_stacking_replicates_under_one_name(saved):
    path = saved(text([["time", "signal", "", ""], *([t, s, s + 0.1, s - 0.1] for t, s in ROWS)]))
    with pytest.raises(InputError, match="--stack 'signal=signal'"):
        fitmill.fit(path, LINE)
    assert fitmill.fit(path, LINE, stack="signal=signal").rows == 36


def test_json_records_need_not_be_alike(saved):
    records = [{"x": 1}, {"x": 2.5, "y": "3"}, {"x": None, "y": "NA", "ok": True}]
    for content in (json.dumps(records), "\n".join(map(json.dumps, records))):
        assert fitmill.read(saved(content)).to_dict() == {
            "x": [1, 2.5, None],
            "y": [None, 3, None],
            "ok": [None, None, 1],
        }
    nested = json.dumps([{"t": 1, "gps": {"height": 7}}, {"t": 2, "gps": {"height": 9}}])
    assert fitmill.read(saved(nested))["gps.height"].cells() == [7, 9]


def test_merged_cells_carry_their_label_down(saved):
    def merge(book):
        book["data"].merge_cells("B3:B8")
        book["data"].merge_cells("B9:B14")

    rows = [[None, "wet" if row[0] <= 3 else "dry", *row] for row in ROWS]
    path = saved(edited_workbook(merge, data=[[], [None, "soil", *NAMES], *rows]))
    assert fitmill.read(path)["soil"].cells() == ["wet"] * 6 + ["dry"] * 6


@pytest.mark.parametrize(
    ("content", "options", "complaint"),
    [
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), {}, "2 files.*a.csv, b.csv"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "Can't unpack"),
        (zstd.compress(CLEAN.encode())[:4] + b"damaged" * 9, {}, "Can't unpack"),
        ('[{"x": 1}, {"x": ', {}, "as JSON"),
        (json.dumps({"a": [{"x": 1}], "b": [{"x": 2}]}), {}, "several tables: a, b"),
        (CLEAN, {"columns": "a,b,c"}, "3 name.*2 columns"),
        (CLEAN, {"header": 40}, "no rows"),
        (CLEAN, {"stack": "od=Z*"}, "No column matches 'Z"),
        (CLEAN, {"stack": "od"}, "NAME=COLUMNS"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals(content, options, complaint, saved):
    with pytest.raises(InputError, match=complaint):
        fitmill.read(saved(content), **options)


def test_gzip_has_a_limit_of_size(saved, monkeypatch):
    monkeypatch.setattr("fitmill.tables.archives.MOST_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks"):
        fitmill.read(saved(gzip.compress(b"1,2\n" * 5000)))
