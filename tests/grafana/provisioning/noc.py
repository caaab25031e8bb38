"""A NOC's own dashboard, with charts written in the ways that people write them."""

import json
from pathlib import Path

from kpiloop.domain.monitor import Monitor
from kpiloop.grafana.provisioning import KPIS

CELLS = {"name": "cells", "measurement": "lte", "step": "1h", "entity": "cell", "group": "site"}
MONITOR = Monitor.model_validate(CELLS)


def raw(field, where, by="time(1h), cell"):
    query = f'SELECT mean("{field}") FROM "lte" WHERE {where} AND $timeFilter GROUP BY {by}'
    return {
        "refId": "A",
        "rawQuery": True,
        "resultFormat": "time_series",
        "query": query,
        "alias": "$tag_cell",
    }


def built(field, value):
    return {
        "refId": "A",
        "measurement": "lte",
        "resultFormat": "time_series",
        "select": [[{"type": "field", "params": [field]}, {"type": "mean", "params": []}]],
        "tags": [{"key": "cell::tag", "operator": "=~", "value": f"/^{value}$/"}],
        "groupBy": [{"type": "time", "params": ["1h"]}, {"type": "tag", "params": ["cell::tag"]}],
        "alias": "$tag_cell",
    }


def chart(number, title, target, **others):
    row, column = divmod(number - 1, 4)
    place = {"x": 6 * column, "y": 7 * row, "w": 6, "h": 7}
    own = {"id": number, "type": "timeseries", "title": title, "gridPos": place}
    return own | {"datasource": KPIS, "targets": [target]} | others


def variable(name, current, **others):
    own = {"name": name, "type": "query", "datasource": KPIS, "refresh": 1}
    query = 'SHOW TAG VALUES FROM "lte" WITH KEY = "cell"'
    return own | {"query": query, "current": {"text": current, "value": current}} | others


RENAME = {"id": "organize", "options": {"renameByName": {"Time": "When"}}}
NOC = {
    "title": "NOC",
    "schemaVersion": 41,
    "templating": {
        "list": [
            variable("cell_a", "A1"),
            variable("cell_b", "N2 (old)"),
            variable("Cell", ["A1"], multi=True, includeAll=True),
            {"name": "kpiloop_site", "type": "constant", "query": "theirs", "hide": 2},
        ]
    },
    "panels": [
        chart(1, "First", raw("drops", "cell = '$cell_a'"), transformations=[RENAME]),
        chart(2, "Second", built("drops", "$cell_b")),
        chart(3, "Fixed", raw("drops", "cell = 'A10'")),
        chart(4, "Traffic", raw("traffic", "cell = '$cell_a'")),
        chart(5, "Several", built("drops", "$Cell")),
        chart(6, "Site", raw("drops", "site = 'N'")),
        chart(7, "Network", raw("drops", "time > 0", by="time(1h)") | {"alias": "all"}),
        chart(9, "Copy $Cell", built("drops", "$Cell"), repeat="Cell", repeatDirection="h"),
    ],
}
# The same, as `kpiloop provision --dashboard --apply` of version 0.1.0 saved it.
RELEASED = json.loads(Path(__file__).with_name("noc-0.1.0.json").read_text())
