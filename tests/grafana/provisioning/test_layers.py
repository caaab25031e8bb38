"""Adding kpiloop to a dashboard that the NOC already has."""

import json
import re
import sys

import pytest

from kpiloop.cli import main
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.grafana.provisioning import PANEL
from kpiloop.grafana.provisioning.dashboard import dashboard, uid_of
from kpiloop.grafana.provisioning.layers import BUILT_IN, only, with_kpiloop, without_kpiloop
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import line

CELLS = {"name": "cells", "measurement": "lte", "step": "1h", "entity": "cell", "group": "site"}
MONITOR = Monitor.model_validate(CELLS)


def chart(number, query, **others):
    place = {"y": 8 * number, "h": 8}
    return {"id": number, "type": "timeseries", "gridPos": place, "targets": [{"query": query}], **others}


NOC = {
    "title": "NOC",
    "annotations": {"list": [BUILT_IN, {"name": "Deploys"}]},
    "templating": {"list": [{"name": "Site"}, {"name": "cell", "multi": True}, {"name": "vendor"}]},
    "panels": [
        chart(1, "SELECT x FROM lte WHERE cell =~ /^$cell$/", transformations=[{"id": "organize"}]),
        chart(2, "SELECT x FROM lte WHERE vendor = '$cellar'"),
        {"id": 3, "type": "row", "collapsed": True, "panels": [chart(4, "${cell:regex}", repeat="cell")]},
    ],
}


def test_one_value_goes_into_the_layers_and_several_filter_the_panels_that_use_them():
    board = with_kpiloop(NOC, MONITOR, panel=False)[0]
    layers = {layer["name"]: layer.get("target", {}).get("tags") for layer in board["annotations"]["list"]}
    assert layers["kpiloop: confirmed"] == ["kpiloop", "monitor:cells", "status:confirmed", "site:${Site}"]
    assert layers["kpiloop: dead feeds"] == ["kpiloop", "monitor:cells", "entity:(all)"]
    chosen, other, row = board["panels"]
    (always,) = other["transformations"]
    assert chosen["transformations"] == [{"id": "organize"}, always, only("cell", "${kpiloop_cell:pipe}")]
    assert row["panels"][0]["transformations"] == [always, only("cell", "${cell:pipe}")]


@pytest.mark.parametrize(
    ("marks", "shown"),
    [("kpiloop,cell:A1,kpi:x", True), ("cell:B", True), ("kpiloop,cell:A10", False), ("entity:(all)", True)],
)
def test_a_filter_keeps_the_chosen_cells_and_what_names_no_cell(marks, shown):
    pattern = only("cell", "A1|B")["options"]["filters"][1]["config"]["options"]["value"]
    assert bool(re.search(pattern, marks)) == shown


def test_adding_twice_is_adding_once_and_removing_gives_the_original():
    once = with_kpiloop(NOC, MONITOR, panel=True)[0]
    assert [(x["type"], x["gridPos"]["y"]) for x in once["panels"][3:]] == [("row", 40), (PANEL, 41)]
    assert with_kpiloop(once, MONITOR, panel=True)[0] == with_kpiloop(once, MONITOR, panel=False)[0] == once
    assert without_kpiloop(once) == NOC


def test_a_dashboard_in_another_schema_is_refused():
    with pytest.raises(InvalidInput, match="classic"):
        with_kpiloop({"kind": "Dashboard", "spec": {"elements": {}}}, MONITOR, panel=False)


def test_a_file_is_previewed_then_saved_with_a_backup_for_the_monitor_that_it_queries(
    tmp_path, monkeypatch, capsys
):
    monitors = [CELLS | {"name": "core", "measurement": "epc"}, CELLS]
    config = {"influxdb": {"url": "http://127.0.0.1:1", "database": "kpis"}, "monitors": monitors}
    (tmp_path / "kpiloop.yaml").write_text(json.dumps(config))
    (file := tmp_path / "noc.json").write_text(original := json.dumps({"dashboard": NOC, "meta": {}}))
    monkeypatch.chdir(tmp_path)

    def provision(*options):
        monkeypatch.setattr(sys, "argv", ["kpiloop", "provision", "--dashboard", "noc.json", *options])
        with pytest.raises(SystemExit, match="0"):
            main()
        return capsys.readouterr().out

    assert "each status of the monitor cells" in provision()
    assert file.read_text() == original
    provision("--apply", "--panel")
    assert json.loads(file.read_text())["dashboard"] == with_kpiloop(NOC, MONITOR, panel=True)[0]
    provision("--apply", "--remove")
    assert json.loads(file.read_text()) == json.loads(original)
    assert (tmp_path / "noc.json.before-kpiloop").read_text() == original


def test_every_monitor_gets_a_dashboard_uid_of_its_own_that_grafana_accepts():
    names = ["a.b", "a_b", "x" * 62 + "1", "x" * 62 + "2"]
    uids = {uid_of(MONITOR.model_copy(update={"name": name})) for name in names}
    assert len(uids) == len(names)
    assert all(re.fullmatch(r"[\w-]{1,40}", uid) for uid in uids)


def test_the_charts_of_a_generated_dashboard_run_whatever_the_names(influxdb):
    name, client = 'a "b", c\\', InfluxClient(influxdb)
    client.write([line(name, {name: "x", "vendor": "o'k"}, {name: 1.0, "tries": 4.0}, 1000)])
    variables = {name: {}, "share": {"numerator": name, "denominator": "tries"}}
    monitor = CELLS | {"measurement": name, "entity": name, "group": None, "where": {"vendor": "o'k"}}
    found = []
    for panel in dashboard(Monitor.model_validate(monitor | {"variables": variables}), "")["panels"][2:]:
        query = re.sub(r"\$\{\w+:regex\}", "x", panel["targets"][0]["query"])
        query = query.replace("$timeFilter", "time >= 0 AND time < 1h").replace("$__interval", "1h")
        found += [series["values"] for series in client.query(query)]
    assert found == [[[0, 1]], [[0, 0.25]]]
