"""Grafana's InfluxQL queries, passed on to InfluxDB 3. Its Core edition has no read-only token to give
Grafana, but its /query endpoint cannot change anything."""

import re
from hmac import compare_digest
from urllib.parse import urlencode

import orjson
from flask import Blueprint, Response, jsonify, request

from kpiloop.config import InfluxDB
from kpiloop.grafana.provisioning.credentials import RELAY, relay_token
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.transport import FORM, Failure

# Recent versions of InfluxDB 3 prefer a database that the query names to the one in `db`.
QUALIFIED = re.compile(r'[\w"]\.|\bon\b', re.IGNORECASE | re.ASCII)


def relay(settings: InfluxDB, api_token: str) -> Blueprint:
    routes, client = Blueprint("relay", __name__), InfluxClient(settings)
    expected = f"Token {relay_token(api_token)}".encode()
    own = settings.database, settings.alerts_database

    def refusal(message: str, status: int) -> tuple[Response, int]:
        return jsonify(error=message), status  # as InfluxDB words one, for Grafana to show

    @routes.route(f"{RELAY}/query", methods=["GET", "POST"])
    def query() -> Response | tuple[Response, int]:
        if not compare_digest(request.headers.get("Authorization", "").encode(), expected):
            return refusal("kpiloop refuses this token; run `kpiloop check`", 403)
        if (database := request.values.get("db", "")) not in own:
            return refusal("kpiloop passes on queries only for its own two databases", 403)
        target = {"db": database} | {key: request.values[key] for key in ["epoch"] if key in request.values}
        form = urlencode({"q": (text := request.values.get("q", ""))}).encode()
        try:
            if client.major != 3:
                return refusal("kpiloop passes on queries only to InfluxDB 3; run `kpiloop provision`", 403)
            if QUALIFIED.search(text) and any(_names(text, x) for x in _databases(client) if x not in own):
                return refusal("this query may name a database other than kpiloop's own two", 403)
            with client.transport.request("/query", target, form, FORM) as reply:
                body = b"".join(client.transport.body(reply))
        except Failure as failure:
            return refusal(str(failure), 502)
        return Response(body or b'{"results":[{"statement_id":0}]}', mimetype="application/json")

    return routes


def _databases(client: InfluxClient) -> list[str]:
    with client.transport.request("/api/v3/configure/database", {"format": "json"}) as reply:
        return [one["iox::database"] for one in orjson.loads(b"".join(client.transport.body(reply)))]


def _names(query: str, database: str) -> bool:
    """Whether it may hold `database..table` or `ON database`, where `a/b` is also written `a.b`.

    Strings and comments are searched too, so that no difference from InfluxDB's parser can hide a name.
    """
    words = set(re.findall(r"\w+", query, re.ASCII))
    ending = re.escape(database.rpartition("/")[2])
    placed = "on" in map(str.lower, words) or re.search(rf'{ending}"?\.', query)
    return bool(placed) and words >= set(re.findall(r"\w+", database, re.ASCII))
