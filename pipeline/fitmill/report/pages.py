"""HTML, for the report, the dashboard and notebooks alike. Everything from users is escaped."""

from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from fitmill.errors import InputError
from fitmill.kinds.registry import KINDS
from fitmill.report import listing, runs
from fitmill.report.text import figure, shortened
from fitmill.runs.run import Run

if TYPE_CHECKING:
    from fitmill.runs.archive import Archive


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("fitmill.report")
    templates = jinja2.Environment(
        loader=loader,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.globals |= {
        "details": runs.details,
        "listing": listing,
        "local_time": runs.local_time,
        "shortened": shortened,
        "status_table": runs.status_table,
        "settings": runs.settings,
        "subject": runs.subject,
        "figure": figure,
        "summary_of": runs.summary_of,
        "kinds": list(KINDS),
    }
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def run_page(client: "Archive", run: Run, is_served: bool = False) -> str:
    """One file that works offline; or if `is_served`, the dashboard's page."""
    from fitmill.report.figures import charts_of  # Matplotlib is slow to import.

    history = client.history(run)
    problem = None
    try:
        charts = charts_of(run, history, client.data(run) if run.result else None)
    except InputError as error:  # As when a model's function isn't installed here.
        charts = charts_of(run, history, None)
        problem = str(error)
    return render("run.html", run=run, charts=charts, problem=problem, is_served=is_served)
