"""The Flask app: the API, the review page, and the two routes that monitoring reads."""

import logging
from functools import partial
from pathlib import Path

from flask import Flask, Response, jsonify, request, send_from_directory
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import HTTPException

from kpiloop.api.access import Access
from kpiloop.api.metrics import Metrics
from kpiloop.api.routes import ROUTES
from kpiloop.api.routing import Call, Route
from kpiloop.api.spec import spec
from kpiloop.domain.errors import InvalidInput, NotFound, Unavailable, cause_of
from kpiloop.loop.watch import Loop
from kpiloop.simulation.demo import Sandbox

log = logging.getLogger(__name__)
PAGE = Path(__file__).parents[1] / "ui" / "page"
NO_PAGE = "This kpiloop was built without Node, so it has no review page. Install it again with Node 20+."
LARGEST_REQUEST = 4_000_000
STATUSES = {NotFound: 404, InvalidInput: 400, Unavailable: 503}
HEADERS = {
    # Emotion, which styles Grafana's components, writes inline styles.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(loop: Loop, access: Access, sandbox: Sandbox | None = None) -> Flask:
    """No cookie is ever set, so another site's page has nothing to ride on."""
    app, metrics = Flask(__name__, static_folder=None), Metrics(loop)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST

    def answer(route: Route, **arguments: int) -> Response:
        caller = access.admit(request.headers, route.right)
        reply = route.answer(Call(loop, caller, sandbox), **arguments)
        return Response(
            reply.model_dump_json(), mimetype="application/json", headers={"Cache-Control": "no-store"}
        )

    for route in ROUTES:
        rule = route.path.replace("{number}", "<int:number>")
        app.add_url_rule(rule, route.handler.__name__, partial(answer, route), methods=[route.method])

    @app.get("/v1/openapi.json")
    def openapi() -> Response:
        return jsonify(spec())

    @app.get("/healthz")
    def healthz() -> Response:
        """Up, and the store answers. InfluxDB and Grafana are left out: a restart would not mend them."""
        loop.store.recall("identity", 0)
        return jsonify(status="ok")

    @app.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.text(), content_type=CONTENT_TYPE_LATEST)

    @app.get("/")
    def page() -> Response:
        return asset("index.html") if PAGE.is_dir() else Response(NO_PAGE, 503, mimetype="text/plain")

    def asset(name: str, folder: str = "") -> Response:
        return send_from_directory(PAGE / folder, name)

    for entry in PAGE.glob("*"):
        view = partial(asset, folder=entry.name) if entry.is_dir() else partial(asset, entry.name)
        app.add_url_rule(
            f"/{entry.name}/<path:name>" if entry.is_dir() else f"/{entry.name}", f"page:{entry.name}", view
        )

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> tuple[Response, int]:
        if isinstance(error, HTTPException):
            reply = jsonify(message=error.description)
            reply.headers.extend((name, value) for name, value in error.get_headers() if name == "Allow")
            return reply, error.code or 500
        status = next((code for kind, code in STATUSES.items() if isinstance(error, kind)), 500)
        if status >= 500:
            log.error("%s %r failed: %s", request.method, request.path, error, exc_info=status == 500)
        return jsonify(message=cause_of(error)), status

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    return app
