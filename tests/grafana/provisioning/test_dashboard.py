"""The dashboard that `kpiloop provision` writes for a monitor."""

import re

from kpiloop.domain.monitor import Monitor
from kpiloop.grafana.provisioning.dashboard import dashboard, kpis_of, uid_of
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import line
from tests.grafana.provisioning.noc import CELLS, MONITOR


def charts(influxdb, **settings):
    """Each chart's values, and its layer's condition on the KPI."""
    monitor = Monitor.model_validate(CELLS | {"group": None} | settings)
    board, found = dashboard(monitor, kpis_of(monitor, influxdb), "", False), {}
    for layer in board["annotations"]["list"]:
        (panel,) = [one for one in board["panels"] if [one["id"]] == layer["filter"]["ids"]]
        query = re.sub(r"\$\{\w+:regex\}", "x", panel["targets"][0]["query"])
        query = query.replace("$timeFilter", "time >= 0 AND time < 1h").replace("$__interval", "1h")
        values = [series["values"][0][1] for series in InfluxClient(influxdb).query(query)]
        found[panel["title"]] = values, layer["target"]["series"][0][-1]["values"]
    return found


def test_every_monitor_gets_a_dashboard_uid_of_its_own_that_grafana_accepts():
    names = ["a.b", "a_b", "x" * 62 + "1", "x" * 62 + "2"]
    uids = {uid_of(MONITOR.model_copy(update={"name": name})) for name in names}
    assert len(uids) == len(names)
    assert all(re.fullmatch(r"[\w-]{1,40}", uid) for uid in uids)


def test_the_charts_run_and_get_their_own_kpis_regions_whatever_the_names(influxdb):
    name = 'a "b", c\\'
    InfluxClient(influxdb).write([line(name, {name: "x", "vendor": "o'k"}, {name: 1.0, "tries": 4.0}, 1000)])
    variables = {
        name: {},
        "share": {"numerator": name, "denominator": "tries"},
        "twice": {"formula": "2 * tries"},
    }
    found = charts(influxdb, measurement=name, entity=name, where={"vendor": "o'k"}, variables=variables)
    assert found == {name: ([1], [name]), "share": ([0.25], ["share"]), "twice": ([8], ["twice"])}


def test_kpis_that_the_config_does_not_name_are_found_in_influxdb(influxdb):
    assert charts(influxdb) == {"$field": ([], ["${field}"])}
    InfluxClient(influxdb).write(
        line("lte", {"cell": "x", "name": x}, {"value": 1.0 * len(x)}, 1) for x in ("a", "ab")
    )
    found = charts(influxdb, variable_tag="name")
    assert {title: values for title, (values, _) in found.items()} == {"a": [1], "ab": [2]}
    assert [title for title in found if re.search(found["a"][1][0], title)] == ["a"]


def test_on_influxdb_3_no_query_covers_more_files_than_core_allows():
    board = dashboard(Monitor.model_validate(CELLS | {"step": "5m"}), [], "", True)
    assert board["time"]["from"] == "now-1d"
    assert all("$timeFilter" in x["query"] for x in board["templating"]["list"] if "TAG" in x["query"])
