import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.data import DECAY, ROD, ROD_FORMULA, decay, write_csv
from tests.servers import FITMILL


def test_a_fit_is_reported_stored_and_found_again(cli):
    printed = cli("fit", ROD, ROD_FORMULA, "--name", "rod", "--tag", "lab=A", "--json").json
    assert printed["status"] == "succeeded"
    assert printed["result"]["rss"] == pytest.approx(0.010507)
    assert printed["result"]["parameters"]["a"]["stderr"] == pytest.approx(8.88e-7, rel=1e-3)
    assert cli("runs", "show", "rod", "--json").json == printed
    assert cli("runs", "wait", printed["id"][:6], "--json").json == printed
    [listed] = cli("runs", "list", "--json").json
    assert (listed["id"], listed["tags"]) == (printed["id"], {"lab": "A"})
    assert cli("runs", "history", "rod", "--json").json[-1]["best"] == pytest.approx(0.010507)
    report = cli("runs", "show", "rod").out
    assert report.startswith("Fitted, with no warnings.")
    assert "1.827028e-05" in report
    assert "0.010507" in cli("runs", "list").out
    assert "0.010507" in cli("runs", "history", "rod").out


def test_the_strategy_is_settable_and_has_a_history_row_a_generation(cli):
    settings = "--parents 5 --children 20 --own-rate 0.5 --shared-rate 0.4 --initial-step 1"
    common = ["fit", ROD, ROD_FORMULA, "--method", "es", *settings.split(), "--json"]
    run = cli(*common, "--generations", 12, "--mutation", "gaussian").json
    history = cli("runs", "history", run["id"], "--json").json
    assert [row["step"] for row in history] == list(range(13))
    assert [row["evaluations"] for row in history] == [5] + [20] * 12
    best = [row["best"] for row in history]
    assert best == sorted(best, reverse=True)
    assert all(row["median"] >= row["best"] for row in history)
    stopped = cli(*common, "--target-rss", 0.02).json
    best = [row["best"] for row in cli("runs", "history", stopped["id"], "--json").json]
    assert best[-1] <= 0.02 < best[-2]


def test_warnings_go_to_standard_error(cli):
    outcome = cli(
        "fit", ROD, ROD_FORMULA, "--bound", "a=-1:1e-5", "--start", "a=0", "--fix", "y0=2000"
    )
    assert outcome.status == 0
    assert outcome.err.startswith("Warning (at_bound): a = 1e-05")


def test_predict_keeps_every_row_and_keeps_text_inert(cli, tmp_path):
    run = cli("fit", ROD, ROD_FORMULA, "--json").json
    new = write_csv(tmp_path / "new.csv", {"note": ["=1+1", "b"], "t": [0, ""]})
    y0 = run["result"]["parameters"]["y0"]["value"]
    lines = [line.split(",")[:3] for line in cli("predict", run["id"], new).out.splitlines()]
    assert lines == [["note", "t", "predicted"], ["'=1+1", "0", str(y0)], ["b", "", ""]]
    assert [row["predicted"] for row in cli("predict", run["id"], new, "--json").json] == [y0, None]


def test_a_name_cannot_command_the_terminal(cli):
    cli("fit", ROD, ROD_FORMULA, "--name", "[red]\x1b[2J")
    assert r"[red]\x1b[2J" in cli("runs", "list").out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([ROD, "length = y0*(1 + "], "expected a number"),
        ([ROD, "lenght = a*t"], "Did you mean 'length'"),
        ([ROD, "length = a*foo(t)"], "Unknown function 'foo'"),
        ([ROD, "length = a*t", "--bound", "a=2:1"], "crossed"),
        ([ROD, "length = a*t", "--bound", "a=1"], "NAME=LOW:HIGH"),
        ([ROD, "length = a*t", "--start", "a=fast"], "'fast' for start a"),
        ([ROD, "length = a*t", "--seed", "-1"], "seed"),
        ([ROD, "length = a*t", "--metod", "es"], "--metod"),
        ([ROD, "length = a+b*t+c*t^2+d*t^3+e*t^4+f*t^5+g*t^6"], "fewer usable rows"),
        (["absent.csv", "y = a*x"], "absent.csv: No such file"),
    ],
)
def test_bad_input_gets_one_message_before_anything_is_queued(cli, arguments, complaint):
    outcome = cli("fit", *arguments, "--queue")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert complaint in outcome.err
    assert cli("runs", "list", "--json").json == []


def test_an_unknown_run_is_bad_input(cli):
    assert cli("runs", "show", "%").status == 2


def test_a_terminal_gets_a_progress_bar(tmp_path):
    data = write_csv(tmp_path / "data.csv", decay(5_000))
    screen, terminal = pty.openpty()
    command = [*FITMILL, "fit", data, DECAY, "--method", "es"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert process.stdout.read().startswith(b"Fitted")
    os.close(screen)
    assert b"best so far" in shown
    assert b"100%" in shown


def test_predictions_go_to_a_file_as_they_would_to_the_screen(cli, tmp_path):
    cli("fit", ROD, ROD_FORMULA, "--name", "rod")
    assert cli("predict", "rod", ROD, "-o", tmp_path / "out.csv").out == ""
    assert (tmp_path / "out.csv").read_text() == cli("predict", "rod", ROD).out
