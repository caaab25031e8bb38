"""What Grafana needs to show kpiloop, made from kpiloop.yaml."""

from collections.abc import Iterator
from typing import Any, Literal

Json = dict[str, Any]
Level = Literal["ok", "warning", "problem"]
Results = Iterator[tuple[Level, str]]  # of a check

PLUGINS = APP, PANEL, SOURCE = "kpiloop-review-app", "kpiloop-review-panel", "kpiloop-regions-datasource"
FOLDER = "kpiloop"
# Data sources, as queries refer to them.
KPIS = {"type": "influxdb", "uid": "kpiloop-kpis"}
ALERTS = {"type": "influxdb", "uid": "kpiloop-alerts"}
REGIONS = {"type": SOURCE, "uid": "kpiloop-regions"}
NAMES = {KPIS["uid"]: "kpiloop KPIs", ALERTS["uid"]: "kpiloop alerts", REGIONS["uid"]: "kpiloop regions"}


def influxql(name: str, query: str, policy: str) -> Json:
    """A query on one of those, in a retention policy or, if that is empty, the default one."""
    model = {"refId": name, "rawQuery": True, "resultFormat": "time_series", "query": query}
    return model | ({"policy": policy} if policy else {})
