"""The dashboard: a read-only view of the stored runs."""

from functools import lru_cache, partial
from typing import Any

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fitmill.client import Client
from fitmill.errors import FitmillError, InputError, NoSuchRunError
from fitmill.report.pages import render, run_page
from fitmill.report.run_list import RunList
from fitmill.report.runs import comparison_parts

_SCRIPTS = ("live", "list", "groups", "equation")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # After Back, a stored page would tell of an earlier queue.
}


def create_app(client: Client, hosts: list[str]) -> Starlette:
    """It answers only to `hosts`, so that no web page can reach it by pointing a name here."""

    def list_runs(request: Request) -> Response:
        found = RunList.of(client, request.query_params)
        status = 400 if found.mistakes else 200
        return _page("list.html", status, found=found, database=client.database_address)

    @lru_cache(maxsize=16)
    def succeeded_page(run_id: str) -> str:
        return run_page(client, client.get(run_id), is_served=True)

    def show_run(request: Request) -> Response:
        row = client.row(request.path_params["run"])
        if row["status"] == "succeeded":
            return _html(succeeded_page(row["id"]))
        return _html(run_page(client, client.get(row["id"]), is_served=True))

    def compare(request: Request) -> Response:
        comparison = client.compare(*request.query_params.getlist("run"))
        return _page("comparison.html", runs=comparison.runs, parts=comparison_parts(comparison))

    def workers(_: Request) -> Response:
        return _page("workers.html", state=client.status())

    views = {"/": list_runs, "/runs/{run:path}": show_run, "/compare": compare, "/workers": workers}
    views |= {f"/scripts/{name}.js": partial(_script, name) for name in _SCRIPTS}
    return Starlette(
        routes=[Route(path, view) for path, view in views.items()],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)],
        exception_handlers={FitmillError: _refusal, 404: _refusal},
    )


def _script(name: str, _: Request) -> Response:
    return Response(render(f"scripts/{name}.js"), media_type="text/javascript")


def _refusal(_: Request, error: Exception) -> Response:
    if not isinstance(error, FitmillError):
        return _page("error.html", 404, title="Not found", message="There is no such page.")
    if isinstance(error, NoSuchRunError):
        return _page("error.html", 404, title="No such run", message=str(error))
    status = 400 if isinstance(error, InputError) else 503
    return _page("error.html", status, title="Can't show that", message=str(error))


def _page(template: str, code: int = 200, **values: Any) -> Response:
    return _html(render(template, is_served=True, code=code, **values), code)


def _html(content: str, code: int = 200) -> Response:
    return Response(content, code, _HEADERS, "text/html")
