"""The service as a real process, when it is killed and when what it depends on fails."""

import signal

from kpiloop.domain.time import now
from tests.servers.grafana_stand_in import StandIn
from tests.servers.influxdb import InfluxServer
from tests.service.drill import drill
from tests.service.process import Service
from tests.waiting import eventually


def test_kill_9_loses_and_doubles_nothing(tmp_path, influxdb):
    outcome = drill(tmp_path, influxdb, kills=3, cells=13)
    assert min(outcome.panel_verdicts, outcome.tag_verdicts) > 0
    assert (outcome.lost, outcome.doubled, outcome.doubled_annotations, outcome.missing_annotations) == (
        0,
        0,
        0,
        0,
    )


def test_it_names_what_is_down_catches_up_and_stops_cleanly(tmp_path, influxdb1):
    broken = [{"name": "misspelt", "measurement": "ltee"}]
    with (
        InfluxServer(tmp_path / "influxdb", auth=True) as influxdb,
        StandIn() as grafana,
        Service(tmp_path, influxdb.database(), grafana, others=broken) as service,
    ):
        influxdb.stop()
        grafana.fault = lambda method, path: 401
        service.start()
        assert "InfluxDB" in eventually(lambda: service.status()["cells"]["error"])
        assert "401" in eventually(lambda: service.status().get("annotations", {}).get("error"))

        mended = now()
        influxdb.start()
        grafana.fault = lambda method, path: None
        eventually(lambda: service.delivered_since(mended))
        assert "ltee" in eventually(
            lambda: "ltee" in (error := service.status()["misspelt"]["error"]) and error
        )
        assert {item["cause"] for item in service.call("/queue")["items"]} == {"deviation", "chronic"}
        assert grafana.rows

        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(60) == 0
        assert service.log.endswith("stopped\n")
        assert "Traceback" not in service.log
        assert not [name for name, secret in service.secrets.items() if secret in service.log]
