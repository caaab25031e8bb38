"""The InfluxDB credential that Grafana gets, on real servers."""

import json

import pytest
import yaml

from kpiloop.config import InfluxDB, load
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.grafana import check
from kpiloop.grafana.client import GrafanaClient
from kpiloop.grafana.provisioning import stage
from kpiloop.grafana.provisioning.credentials import Credential
from kpiloop.grafana.provisioning.stage import INFLUXDB_SECRET
from kpiloop.sources.influxdb.client import InfluxClient
from tests.grafana.provisioning.noc import CELLS
from tests.grafana.provisioning.stack import kpiloop, variables_in
from tests.servers.influxdb import InfluxServer, find_influxd
from tests.waiting import eventually

pytestmark = pytest.mark.usefixtures("small_plugin")


@pytest.fixture(scope="module", params=[1, 2])
def server(request, tmp_path_factory):
    if not find_influxd(request.param):
        pytest.skip(f"needs InfluxDB {request.param}")
    with InfluxServer(tmp_path_factory.mktemp("influxdb"), request.param, auth=True) as server:
        yield server


def login(server, secret, user):
    return {"token": secret} if server.major == 2 else {"username": user, "password": secret}


def provision(folder, settings, own, for_grafana=None):
    """Gives what it printed, and the user and secret that Grafana would get."""
    grafana = {"url": "http://127.0.0.1:1"} | {f"influxdb_{k}": x for k, x in (for_grafana or {}).items()}
    influxdb = settings.model_dump(include={"url", "database", "alerts_database"}) | own
    (folder / "k.yaml").write_text(
        json.dumps({"influxdb": influxdb, "grafana": grafana, "monitors": [CELLS]})
    )
    said = kpiloop("provision", "--config", folder / "k.yaml", "--out", folder / "out")
    sources = (folder / "out/provisioning/datasources/kpiloop.yaml").read_text()
    user = sources.partition("basicAuthUser: ")[2].partition("\n")[0]
    return said, variables_in(folder / "out/grafana.env")[INFLUXDB_SECRET], user


def test_grafana_gets_a_new_credential_that_only_reads_and_a_second_run_keeps_it(server, tmp_path):
    settings, admin = server.database(), login(server, server.secret, "admin")
    said, secret, user = provision(tmp_path, settings, admin)
    assert "Created a read-only InfluxDB" in said
    assert secret not in said
    assert not [x for x in tmp_path.glob("out/**/*.*") if server.secret.encode() in x.read_bytes()]
    client = InfluxClient(InfluxDB(url=server.url, database=settings.database, **login(server, secret, user)))
    for database in settings.database, settings.alerts_database:
        InfluxClient(settings).write(["lte x=1 1"], database)
        assert client.query("SELECT x FROM lte", database)
        with pytest.raises(Unavailable):
            client.write(["lte x=2 2"], database)
        with pytest.raises(Unavailable):
            client.query("DROP MEASUREMENT lte", database)
    assert provision(tmp_path, settings, admin)[1:] == (secret, user)


def test_a_credential_in_the_config_is_taken_only_if_it_cannot_write(server, tmp_path):
    settings, admin = server.database(), login(server, server.secret, "admin")
    with pytest.raises(InvalidInput, match="can write to InfluxDB"):
        provision(tmp_path, settings, admin, admin)
    with pytest.raises(InvalidInput, match="cannot read"):
        provision(tmp_path, settings, admin, login(server, "wrong", "nobody"))
    assert not (tmp_path / "out").exists()
    made = provision(tmp_path, settings, admin)[1:]
    (tmp_path / "kpiloop-data/influxdb-reader.json").unlink()
    said, *taken = provision(tmp_path, settings, admin, login(server, *made))
    assert (tuple(taken), "Created" in said) == (made, False)


def test_without_the_right_to_create_one_it_stops_and_says_how(server, tmp_path):
    settings = server.database()
    weak = login(server, *provision(tmp_path, settings, login(server, server.secret, "admin"))[1:])
    (other := tmp_path / "other").mkdir()
    with pytest.raises(InvalidInput, match=r"GRANT READ|--read-bucket"):
        provision(other, settings, weak)
    assert not (other / "out").exists()


def test_check_finds_a_data_source_that_can_write_as_those_of_0_1_could(server, grafana, tmp_path):
    settings = server.database()
    _, *reading = provision(tmp_path, settings, login(server, server.secret, "admin"))
    config, client = load(tmp_path / "k.yaml"), GrafanaClient(grafana.settings())
    for (secret, user), said in (reading, "and cannot write"), ((server.secret, "admin"), "user can write"):
        found = stage.InfluxFacts(Credential(user * (server.major == 1), secret), False, {"cells": []})
        text = stage.provisioning_files(config, found)["datasources/kpiloop.yaml"].decode()
        source = yaml.safe_load(text.replace(f"${INFLUXDB_SECRET}", secret))["datasources"][0]
        grafana.api("POST", "/datasources", source)
        try:
            # Grafana remembers a UID's former settings for some seconds.
            assert eventually(lambda said=said: said in next(check.data_sources(client, config))[1], 30)
        finally:
            grafana.api("DELETE", f"/datasources/uid/{source['uid']}")
