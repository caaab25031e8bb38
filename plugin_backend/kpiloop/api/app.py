"""The Flask app: the API, the review page, and the two routes that monitoring reads."""

import logging
from functools import partial
from pathlib import Path

from flask import Flask, Response, g, jsonify, request, send_from_directory
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import HTTPException, PreconditionFailed

from kpiloop.api.access import Access
from kpiloop.api.metrics import Metrics
from kpiloop.api.routes import v1
from kpiloop.api.routing import App, Call
from kpiloop.domain.errors import Conflict, InvalidInput, NotFound, Unavailable, cause_of
from kpiloop.loop.monitors import Loop
from kpiloop.service.sandbox import Sandbox

log = logging.getLogger(__name__)
PAGE = Path(__file__).parents[1] / "ui" / "page"
NO_PAGE = "This kpiloop was built without Node, so it has no review page. Install it again with Node 20+."
LARGEST_REQUEST = 4_000_000
ICONS_KEPT = 86_400  # seconds, in the browser's cache
STATUSES = {NotFound: 404, Conflict: 409, InvalidInput: 400, Unavailable: 503}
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
    app, metrics = App(), Metrics(loop)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST

    @app.before_request
    def admit() -> None:
        if request.blueprint == v1.name and request.method != "OPTIONS":
            g.call = Call(loop, access.identify(request.headers), sandbox)
            g.call.caller.require("review" if request.method == "POST" else "read")
            if request.headers.get("X-Kpiloop-Store", loop.store.identity) != loop.store.identity:
                raise PreconditionFailed("this request is for other data than kpiloop serves here now")

    @app.route("/v1/openapi.json")
    def openapi() -> Response:
        return jsonify(app.api_doc)

    @app.route("/healthz")
    def healthz() -> Response:
        """Up, and the store answers. InfluxDB and Grafana are left out: a restart would not fix them."""
        loop.store.recall("identity", 0)
        return jsonify(status="ok")

    @app.route("/metrics")
    def prometheus() -> Response:
        return Response(metrics.text(), content_type=CONTENT_TYPE_LATEST)

    @app.route("/")
    def page() -> Response:
        return asset("index.html") if PAGE.is_dir() else Response(NO_PAGE, 503, mimetype="text/plain")

    def asset(name: str, folder: str = "") -> Response:
        # Grafana's icons and fonts are many, and an old one does no harm after an upgrade.
        lasting = name.endswith((".svg", ".woff2"))
        return send_from_directory(PAGE / folder, name, max_age=ICONS_KEPT if lasting else None)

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
