"""Grafana's InfluxQL queries, passed on to InfluxDB 3. Its Core edition has no read-only token to give
Grafana, but its /query endpoint cannot change anything."""

from hmac import compare_digest
from urllib.parse import urlencode

from flask import Blueprint, Response, jsonify, request

from kpiloop.config import InfluxDB
from kpiloop.grafana.provisioning.reader import RELAY, relay_token
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.transport import Failure


def relay(settings: InfluxDB, api_token: str) -> Blueprint:
    routes, client = Blueprint("relay", __name__), InfluxClient(settings)
    expected = f"Token {relay_token(api_token)}".encode()

    def refusal(message: str, status: int) -> tuple[Response, int]:
        return jsonify(error=message), status  # as InfluxDB words one, for Grafana to show

    @routes.route(f"{RELAY}/query", methods=["GET", "POST"])
    def query() -> Response | tuple[Response, int]:
        if not compare_digest(request.headers.get("Authorization", "").encode(), expected):
            return refusal("kpiloop refuses this token; run `kpiloop check`", 403)
        if (database := request.values.get("db", "")) not in (settings.database, settings.alerts_database):
            return refusal("kpiloop passes on queries only for its own two databases", 403)
        target = {"db": database} | {key: request.values[key] for key in ["epoch"] if key in request.values}
        form = urlencode({"q": request.values.get("q", "")}).encode()
        try:
            if client.major != 3:
                return refusal("kpiloop passes on queries only to InfluxDB 3; run `kpiloop provision`", 403)
            with client.transport.request(
                "/query", target, form, "application/x-www-form-urlencoded"
            ) as reply:
                body = b"".join(client.transport.body(reply))
        except Failure as failure:
            return refusal(str(failure), 502)
        return Response(body or b'{"results":[{"statement_id":0}]}', mimetype="application/json")

    return routes
