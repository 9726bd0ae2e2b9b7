"""The manual's examples run. Blocks marked `console` need a second terminal or an install."""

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


def blocks(page, *languages):
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize(
    "page",
    [each for each in PAGES if blocks(each, *RUNNERS)],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_examples(page, redis_server, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with Worker():
        for language, code in blocks(page, *RUNNERS):
            done = subprocess.run(
                [*RUNNERS[language], code],
                cwd=tmp_path,
                capture_output=True,
                text=True,
                timeout=120,
            )
            assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_sample_sql(client, database):
    client.run(ROD, fitmill.FitJob(formula=ROD_FORMULA), name="line", tags={"bench": 3})
    with database.reading() as connection:
        names = [
            connection.scalar(sa.text(query))
            for _, query in blocks(ROOT / "docs/history.md", "sql")
        ]
    assert names == ["line", "line"]


def test_the_readme_shows_the_real_report(cli):
    [(_, shown)] = blocks(ROOT / "README.md", "text")
    assert cli("fit", ROD, ROD_FORMULA).out.startswith(shown)


def test_links_lead_somewhere_and_the_language_is_listed_whole():
    for page in PAGES:
        assert all(
            (page.parent / each).exists() for each in re.findall(r"\]\(([^)#]+)", page.read_text())
        ), page
    listed = (ROOT / "docs/formulas.md").read_text()
    assert all(re.search(rf"\b{name}\b", listed) for name in FUNCTIONS)
    assert all(f"{name}({signature})" in listed for name, (signature, _) in SHAPES.items())
