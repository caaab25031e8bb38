"""Grafana's way to InfluxDB 3, which lends it no InfluxDB token."""

import json
from contextlib import nullcontext
from io import BytesIO

import pytest
from flask import Flask

from kpiloop.api.relay import relay
from kpiloop.grafana.provisioning.credentials import relay_token
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.transport import Transport

TOKEN = "kpiloop's own token"
GRAFANAS = relay_token(TOKEN)


def asking(settings):
    app = Flask(__name__)
    app.register_blueprint(relay(settings, TOKEN))

    def ask(statement, db=settings.database, token=GRAFANAS, path="query"):
        return app.test_client().post(
            f"/influxdb/{path}",
            query_string={"db": db, "epoch": "ms"},
            data={"q": statement},
            headers={"Authorization": f"Token {token}"},
        )

    return ask


def test_it_refuses_other_tokens_databases_and_paths_and_servers_on_which_influxql_writes(influxdb):
    ask = asking(influxdb)
    InfluxClient(influxdb).write(["lte x=1 1"])
    assert "refuses this token" in ask("SELECT x FROM lte", token=TOKEN).json["error"]
    assert "own two databases" in ask("SELECT x FROM lte", db="other").json["error"]
    assert "only to InfluxDB 3" in ask("DROP MEASUREMENT lte").json["error"]
    assert ask("", path="write").status_code == 404
    assert InfluxClient(influxdb).query("SELECT x FROM lte")


def test_it_passes_on_a_query_and_its_answer(influxdb, monkeypatch):
    InfluxClient(influxdb).write(["lte x=1 1000"])
    monkeypatch.setattr(InfluxClient, "major", 3)  # InfluxDB 1 answers InfluxQL in the same form
    assert asking(influxdb)("SELECT x FROM lte").json["results"][0]["series"][0]["values"] == [[1000, 1]]


def test_a_query_cannot_name_another_database(influxdb, monkeypatch):
    InfluxClient(influxdb).write(["lte,host=10.0.0.1 x=1 1000"])
    names = "_internal", "billing", "hr-2", f"{influxdb.database}/secret", influxdb.database
    send = Transport.request

    def request(self, path, parameters, *rest):
        if (path, parameters) == ("/api/v3/configure/database", {"format": "json"}):
            return nullcontext(BytesIO(json.dumps([{"iox::database": x} for x in names]).encode()))
        return send(self, path, parameters, *rest)

    monkeypatch.setattr(Transport, "request", request)
    monkeypatch.setattr(InfluxClient, "major", 3)
    ask, own = asking(influxdb), f'"{influxdb.database}"'
    for source in "billing..t", "billing.autogen.t", '"hr-2"..t', f"{own}./**/secret.t", "lte,_internal..t":
        assert ask(f"SELECT x FROM (SELECT x FROM {source})").status_code == 403
    assert ask("SHOW MEASUREMENTS; show tag keys oN /**/ billing").status_code == 403
    assert "series" in ask(f"SELECT x AS billing FROM {own}..lte WHERE host = '10.0.0.1'").json["results"][0]


@pytest.mark.parametrize(
    "statement",
    ["DELETE FROM lte", "DROP MEASUREMENT lte", "DROP DATABASE {db}", "SELECT 2 * x AS x INTO lte FROM lte"],
)
def test_on_influxdb_3_it_reads_and_changes_nothing(influxdb_v3, statement):
    ask = asking(influxdb_v3)
    InfluxClient(influxdb_v3).write(["lte x=1 1000"])
    assert "error" in ask(statement.format(db=influxdb_v3.database)).text
    assert ask("SELECT x FROM lte").json["results"][0]["series"][0]["values"] == [[1000, 1]]
    assert "series" not in ask("SELECT x FROM lte WHERE x > 1").json["results"][0]
