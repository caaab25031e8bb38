"""A starter config loads, and reads the data that it was made from."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from kpiloop.config import load
from kpiloop.domain.time import DAY, HOUR, MINUTE, iso, now
from kpiloop.sources import open_source
from kpiloop.sources.influxdb.client import InfluxClient

START = now() // DAY * DAY - 6 * DAY
ODD = 'x: "${HOME}" #é'


def export():
    rng, times = np.random.default_rng(0), START + np.arange(5 * 24) * HOUR
    cells = [
        pl.DataFrame({"time": times, "site": site, "cell": cell, "RRC.ConnEstabAtt": 900}).with_columns(
            pl.Series("RRC.ConnEstabSucc", rng.integers(895, 900, len(times))), pl.lit(1).alias(ODD), users=5
        )
        for site in "ew"
        for cell in (1, 2)
    ]
    pl.concat(cells).write_csv("export.csv")


def test_a_config_from_files_has_marked_proposals_and_runs(kpiloop):
    export()
    kpiloop("init", "export.csv")
    (monitor,) = load(Path("kpiloop.yaml")).monitors
    assert (set(monitor.entity), monitor.group, monitor.step) == ({"site", "cell"}, "site", HOUR)
    assert {name: (one.bad, one.denominator) for name, one in monitor.variables.items()} == {
        "rrc_conn_estab_success_rate": ("down", "RRC.ConnEstabAtt"),
        ODD: ("both", None),
        "users": ("down", None),
    }
    assert "users: {bad: down}  # proposal" in Path("kpiloop.yaml").read_text("utf-8")
    assert "12 scored series" in kpiloop("detect", "export.csv", "--config", "kpiloop.yaml")
    with pytest.raises(SystemExit, match="exists already"):
        kpiloop("init", "export.csv")


@pytest.fixture
def server(influxdb, monkeypatch):
    if influxdb.token:
        monkeypatch.setenv("INFLUXDB_TOKEN", influxdb.token.get_secret_value())
    return "--url", influxdb.url, "--database", influxdb.database


def grids_of_config():
    config = load(Path("kpiloop.yaml"))
    return {x.name: open_source(x, config.influxdb).read(START, START + DAY) for x in config.monitors}


def test_a_config_from_files_ingests_them_for_its_monitor(kpiloop, server):
    export()
    kpiloop("init", "export.csv", *server)
    kpiloop("ingest", "export.csv")
    grid = grids_of_config()["kpis"]
    assert {(one.tags["site"], one.tags["cell"]) for one in grid.entities} == {
        (s, c) for s in "ew" for c in "12"
    }
    assert np.isfinite(grid.values).all()


def test_a_config_from_influxdb_reads_each_kind_of_schema(kpiloop, influxdb, server):
    client, rng = InfluxClient(influxdb), np.random.default_rng(0)
    client.ensure_database(influxdb.database)
    shapes = ("lte,cell={},site=s drops=1,calls=50", "pm,cell={},kpi=a value=1", "pm,cell={},kpi=b value=2")
    shapes += ("users,cell={} value=1", "bytes,cell={} value=1")
    times = START + np.arange(96) * 15 * MINUTE
    client.write(f"{shape.format(cell)} {at}" for shape in shapes for cell in "xy" for at in times)
    client.write(
        f"call,cell={cell} seconds=3 {START + at}" for cell in "xy" for at in rng.integers(0, DAY, 300)
    )
    kpiloop("init", *server)
    found = {name: (x.step, x.variables, len(x.entities)) for name, x in grids_of_config().items()}
    assert found == {
        "kpis": (15 * MINUTE, ("bytes", "users"), 2),
        "call": (HOUR, ("events", "seconds"), 2),
        "lte": (15 * MINUTE, ("drop_rate", "calls"), 2),
        "pm": (15 * MINUTE, ("a", "b"), 2),
    }


def test_ingest_reads_files_as_their_monitor_does(kpiloop, influxdb):
    """In its zone and units, with its states, and with every event of one second."""
    variables = "{rtt: {unit: s, aggregate: max}, calls: {formula: rtt, aggregate: count}, cause: {}}"
    Path("kpiloop.yaml").write_text(
        f"influxdb: {{url: '{influxdb.url}', database: {influxdb.database}}}\nmonitors:\n"
        f"- {{name: m, measurement: call, entity: cell, step: 1h, timezone: Etc/GMT-2,"
        f" variables: {variables}}}"
    )
    minutes = [5, 5, 5, 6, 19, 50]
    rows = "".join(f'{iso(START + (120 + x) * MINUTE)[:-1]},a,{x}00 ms,"a ""b\\"\n' for x in minutes)
    Path("calls.csv").write_text("time,cell,rtt,cause\n" + rows)
    assert kpiloop("ingest", "calls.csv") == kpiloop("ingest", "calls.csv")
    (monitor,) = (config := load(Path("kpiloop.yaml"))).monitors
    grid = open_source(monitor, config.influxdb).read(START, START + 60 * MINUTE)
    assert (grid.variables, grid.values.tolist()) == (("rtt", "calls", 'cause=a "b\\'), [[[5, 6, 1]]])
