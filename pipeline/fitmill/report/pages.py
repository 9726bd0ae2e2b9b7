"""HTML, for the report, the dashboard and notebooks alike. Everything from users is escaped."""

from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from fitmill.kinds.registry import KINDS
from fitmill.numerics.garbage import without_collections
from fitmill.report import listing, markup, runs
from fitmill.report.charts import Chart
from fitmill.report.text import figure, shortened
from fitmill.runs.run import Run
lazy from fitmill.report import figures
lazy from fitmill.report.gallery import Gallery, packed

if TYPE_CHECKING:
    from fitmill.report.group_table import GroupTable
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
    templates.filters |= {"unbroken": markup.unbroken, "rows": markup.rows, "layout": markup.layout}
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@without_collections()
def run_page(client: Archive, run: Run, is_served: bool = False) -> str:
    """One file that works offline; or if `is_served`, the dashboard's page."""
    drawn = [] if run.result is None else figures.result_figures(run, client.data(run))
    drawn += figures.history_charts(run, client.history(run))
    summary = None if run.result is None else runs.summary_of(run.result)
    gallery = next((own for own in drawn if isinstance(own, Gallery)), None)
    return render(
        "run.html",
        run=run,
        summary=summary,
        groups=summary and summary.groups and _groups(summary.groups, gallery),
        gallery=gallery,
        charts=[own for own in drawn if isinstance(own, Chart)],
        notes=[own for own in drawn if isinstance(own, str)],
        is_served=is_served,
    )


def _groups(table: GroupTable, gallery: Gallery | None) -> dict[str, Any]:
    """The whole table, and what `scripts/groups.js` reads."""
    remarks = table.remarks(gallery.outliers.tolist() if gallery else ())
    order = table.order(remarks)
    content = {
        "positions": packed(np.array(order)),
        "ranks": packed(np.argsort(table.natural)[order]),
        "views": gallery.views if gallery else [],
    }
    return {"grid": table.grid(order, remarks), "content": content}
