"""The manual's examples run, and print what it shows.

Blocks marked `console` need a second terminal or an install.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa

import fitmill
from fitmill.formula.operations import FUNCTIONS
from fitmill.formula.shapes import SHAPES
from tests.data import EXAMPLES, ROD, ROD_FORMULA, ROOT
from tests.servers import Worker

PAGES = [ROOT / "README.md", EXAMPLES / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}
QUEUEING = ("cluster.md", "python.md")
NUMBER = re.compile(r"(\d+\.\d+(?:e[-+]\d+)?)")


def blocks(page, *languages):
    """Each block's language and code, and the output that is shown right below it, if any."""
    body = r"((?:(?!```).*\n)*)```\n"
    pattern = rf"^```({'|'.join(languages)})\n{body}(?:\n```text\n{body})?"
    return re.findall(pattern, page.read_text(), re.M)


def assert_shows(printed, shown):
    """`shown` may be wrapped, have numbers rounded, and leave parts out at an ellipsis."""
    printed = " ".join(printed.split())
    for part in shown.split("…"):
        pieces = NUMBER.split(" ".join(part.split()))
        pattern = NUMBER.pattern.join(map(re.escape, pieces[::2]))
        numbers = pytest.approx(list(map(float, pieces[1::2])), rel=1e-3)
        matches = re.finditer(f"(?={pattern})", printed)
        assert any(list(map(float, own.groups())) == numbers for own in matches), (part, printed)


@pytest.mark.parametrize(
    "page",
    [each for each in PAGES if blocks(each, *RUNNERS)],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_examples(page, tmp_path, monkeypatch, request):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if page.name in QUEUEING:
        request.getfixturevalue("redis_server")
        request.addfinalizer(Worker().kill)
    for language, code, shown in blocks(page, *RUNNERS):
        done = subprocess.run(
            [*RUNNERS[language], code], cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        assert_shows(done.stdout + done.stderr, shown)


def test_sample_sql(client, database):
    client.run(ROD, fitmill.FitJob(formula=ROD_FORMULA), name="line", tags={"bench": 3})
    with database.reading() as connection:
        names = [
            connection.scalar(sa.text(query))
            for _, query, _ in blocks(ROOT / "docs/history.md", "sql")
        ]
    assert names == ["line", "line"]


def test_links_lead_somewhere_and_the_language_is_listed_whole():
    for page in PAGES:
        assert all(
            (page.parent / each).exists() for each in re.findall(r"\]\(([^)#]+)", page.read_text())
        ), page
    listed = (ROOT / "docs/formulas.md").read_text()
    assert all(re.search(rf"\b{name}\b", listed) for name in FUNCTIONS)
    assert all(f"{name}({signature})" in listed for name, (signature, _) in SHAPES.items())
