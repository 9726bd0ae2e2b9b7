"""The dashboard: a read-only view of the stored runs."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fitmill.client import Client
from fitmill.errors import FitmillError, InputError
from fitmill.report.pages import render, run_page
from fitmill.report.runs import comparison_parts, status_table, worker_table

_PAGE_ROWS = 50
_FILTERS = ("status", "kind", "name", "tag", "dataset", "since", "until", "sort", "page")
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; frame-ancestors 'none'"
)


def create_app(client: Client, hosts: list[str]) -> Starlette:
    """It answers only to `hosts`, so that no web page can reach it by pointing a name here."""

    def list_runs(request: Request) -> str:
        query: dict[str, Any] = {
            name: value for name in _FILTERS if (value := request.query_params.get(name))
        }
        rows = client.runs(**query, limit=_PAGE_ROWS)
        page = int(query.get("page", 1))
        pages = {"Previous page": page - 1, "Next page": page + 1 if len(rows) == _PAGE_ROWS else 0}
        links = {
            label: urlencode(query | {"page": number}) for label, number in pages.items() if number
        }
        return render("list.html", rows=rows, query=query, links=links, is_live=True)

    @lru_cache(maxsize=16)
    def succeeded_page(run_id: str) -> str:
        return run_page(client, client.get(run_id), is_live=True)

    def show_run(request: Request) -> str:
        run = client.get(request.path_params["run"])
        return (
            succeeded_page(run.id)
            if run.status == "succeeded"
            else run_page(client, run, is_live=True)
        )

    def compare(request: Request) -> str:
        return _tables(
            "Comparison", comparison_parts(client.compare(*request.query_params.getlist("run")))
        )

    def workers(_: Request) -> str:
        state = client.status()
        listed = [worker_table(state["workers"])] if state["workers"] else []
        return _tables("Workers", [status_table(state), *listed], is_changing=True)

    views = {"/": list_runs, "/runs/{run}": show_run, "/compare": compare, "/workers": workers}
    routes = [Route(path, _endpoint(view)) for path, view in views.items()]
    routes.append(Route("/live.js", _endpoint(lambda _: render("live.js"), "text/javascript")))
    return Starlette(
        routes=routes, middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)]
    )


def _tables(title: str, parts: list[Any], is_changing: bool = False) -> str:
    return render("tables.html", title=title, parts=parts, is_changing=is_changing, is_live=True)


def _endpoint(
    view: Callable[[Request], str], media_type: str = "text/html"
) -> Callable[[Request], Response]:
    def respond(request: Request) -> Response:
        try:
            content = view(request)
            status = 200
        except FitmillError as error:
            content = _tables("Can't show that", [str(error)])
            status = 400 if isinstance(error, InputError) else 503
        return Response(content, status, {"Content-Security-Policy": _POLICY}, media_type)

    return respond
