"""A NOC dashboard for one monitor: the review panel, over its KPIs with their anomalies."""

import re
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from kpiloop.config import InfluxDB
from kpiloop.domain.errors import Unavailable
from kpiloop.domain.formula import Formula
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, MINUTE, WEEK, format_duration
from kpiloop.grafana.provisioning import KPIS, Json, influxql, layers
from kpiloop.sources import open_source
from kpiloop.sources.influxdb.client import source_name, stored_name, string
from kpiloop.sources.influxdb.line_protocol import stored
from kpiloop.sources.influxdb.schema import Location

LONGEST_UID = 40
CHARTED = 20  # values of each tag, so that All does not ask for a whole network
MOST_CHARTS, ACROSS, HEIGHT = 24, 3, 8
# InfluxDB 3 Core keeps a file for each ten minutes with data, and refuses a query over 432 of them.
FILE_SPAN, MOST_FILES = 10 * MINUTE, 200


class Kpi(NamedTuple):
    name: str
    fields: Mapping[str, Location]  # that it is worked out from


def kpis_of(monitor: Monitor, influxdb: InfluxDB) -> list[Kpi]:
    """Those that one InfluxQL query can chart. Before there is data, those that the config names."""
    names, known = [name for name in monitor.variables if name not in monitor.patterns], {}
    if not monitor.measurements:
        return []  # a Flux query of the admin's own cannot be charted for them
    with suppress(Unavailable):
        source = open_source(monitor, influxdb)
        names, schema = list(source.variables()), source.catalog.schema()
        known = {name: place for name, place in schema.locations.items() if schema.states[name] is None}
    found = []
    for name in names:
        fields = _formula(monitor, name).fields
        places = known or {x: Location(monitor.measurements[0], "", x) for x in fields if _is_plain(monitor)}
        if places.keys() >= set(fields) and len({places[x][:2] for x in fields}) == 1:
            found.append(Kpi(name, {x: places[x] for x in fields}))
    return found


def uid_of(monitor: Monitor) -> str:
    plain = f"kpiloop-{monitor.name}"
    if len(plain) <= LONGEST_UID and "." not in plain:
        return plain
    return f"{plain.replace('.', '_')[: LONGEST_UID - 9]}-{sha256(plain.encode()).hexdigest()[:8]}"


def dashboard(monitor: Monitor, kpis: list[Kpi], policy: str, version_3: bool) -> Json:
    span = max(min(2016 * monitor.step, WEEK), 30 * monitor.step, 60 * MINUTE)
    if version_3:
        span = min(span, MOST_FILES * max(monitor.step, FILE_SPAN))
    variables, charted = _variables(monitor, version_3) if monitor.measurements else ([], {})
    charts = kpis[:MOST_CHARTS]
    if _is_plain(monitor) and not 0 < len(kpis) <= MOST_CHARTS:
        # One chart for any field. A repeated chart could not show each copy's own regions.
        chooser = _query_variable("field", f"SHOW FIELD KEYS FROM {source_name(monitor.measurements[0])}")
        variables.append(chooser | {"multi": False, "includeAll": False, "current": {}})
        charts.insert(0, Kpi("$field", {"$field": Location(monitor.measurements[0], "", "${field:raw}")}))

    panels = [layers.review_panel(1, {"monitor": monitor.name})]
    top = panels[0]["gridPos"]["h"]
    if charts:
        title = f"KPIs by {' and '.join(monitor.entity)} (at most {CHARTED})" if charted else "KPIs"
        panels.append(_row(2, title, top))
    width = 24 // min(ACROSS, len(charts) or 1)
    for index, kpi in enumerate(charts):
        row, column = divmod(index, ACROSS)
        place = {"x": column * width, "y": top + 1 + row * HEIGHT, "w": width, "h": HEIGHT}
        panels.append({"id": index + 3, "gridPos": place} | _chart(monitor, kpi, charted, policy))
    bottom, number = panels[-1]["gridPos"]["y"] + panels[-1]["gridPos"]["h"], len(panels) + 1
    summary = layers.review_panel(number + 1, {"monitor": monitor.name, "view": "summary"})
    summary |= {"title": "Summary", "gridPos": {"x": 0, "y": bottom + 1, "w": 24, "h": 14}}
    panels.append(_row(number, "Worst cells and summary", bottom) | {"collapsed": True, "panels": [summary]})

    start = format_duration(span - span % (DAY if span > DAY else MINUTE))
    board: Json = {
        "uid": uid_of(monitor),
        "title": f"Anomalies: {monitor.name}",
        "tags": ["kpiloop"],
        "schemaVersion": 41,
        "graphTooltip": 1,
        "time": {"from": f"now-{start}", "to": "now"},
        "refresh": "1m",
        "templating": {"list": variables},
        "panels": panels,
    }
    return layers.with_kpiloop(board, monitor, panel=False).model


def _is_plain(monitor: Monitor) -> bool:
    """Whether its variables are named by their fields alone."""
    return len(monitor.measurements) == 1 and not monitor.variable_tag


def _formula(monitor: Monitor, name: str) -> Formula:
    return monitor.variable(name).expression or Formula(name)


def _row(number: int, title: str, top: int) -> Json:
    place = {"x": 0, "y": top, "w": 24, "h": 1}
    return {"id": number, "type": "row", "title": title, "gridPos": place, "panels": []}


def _variables(monitor: Monitor, version_3: bool) -> tuple[list[Json], dict[str, str]]:
    """Each tag's variable narrows the next one's. Hidden ones hold the few values that are charted."""

    def tag_values(name: str, key: str, chosen: Mapping[str, str], suffix: str = "") -> Json:
        # InfluxDB 3 lists only the last day's values, unless it is given a range.
        conditions = " AND ".join(_matching(monitor.where, chosen) + ["$timeFilter"] * version_3)
        sources = ", ".join(map(source_name, monitor.measurements))
        query = f"SHOW TAG VALUES FROM {sources} WITH KEY = {stored_name(key)}"
        query += f" WHERE {conditions}" if conditions else ""
        return _query_variable(name, query + suffix) | {"refresh": 2 if version_3 else 1}

    variables, chosen, charted = [], dict[str, str](), dict[str, str]()
    for key in dict.fromkeys(filter(None, [monitor.group, *monitor.entity])):
        name = re.sub(r"\W", "_", key, flags=re.ASCII)
        variables.append(tag_values(name, key, chosen) | {"label": key, "allValue": ".*", "sort": 7})
        chosen[name] = key
    for name, key in chosen.items():
        if key in monitor.entity:
            few = tag_values(f"charted_{name}", key, chosen | charted, f" LIMIT {CHARTED}")
            variables.append(few | {"hide": 2, "skipUrlSync": True})
            charted[few["name"]] = key
    # Cells of two sites may share a name.
    return variables, {name: key for name, key in chosen.items() if key not in monitor.entity} | charted


def _query_variable(name: str, query: str) -> Json:
    return {
        "name": name,
        "type": "query",
        "datasource": KPIS,
        "query": query,
        "refresh": 1,
        "multi": True,
        "includeAll": True,
        "current": {"text": "All", "value": "$__all"},
    }


def _matching(fixed: Mapping[str, str], chosen: Mapping[str, str]) -> list[str]:
    """InfluxQL conditions for tags with a fixed value, and for those that variables choose."""
    return [
        *(f"{stored_name(key)}::tag = {string(stored(value))}" for key, value in fixed.items()),
        *(f"{stored_name(key)}::tag =~ /^${{{name}:regex}}$/" for name, key in chosen.items()),
    ]


def _chart(monitor: Monitor, kpi: Kpi, charted: dict[str, str], policy: str) -> Json:
    variable, formula = monitor.variable(kpi.name), _formula(monitor, kpi.name)
    function = variable.aggregate or ("sum" if formula.is_ratio else "mean")
    value = formula.render(lambda field: f"{function}({stored_name(kpi.fields[field].key)})")
    measurement, tagged, _ = next(iter(kpi.fields.values()))
    fixed = monitor.where | ({monitor.variable_tag: tagged} if monitor.variable_tag else {})
    conditions = " AND ".join([*_matching(fixed, charted), "$timeFilter"])
    by = ", ".join(["time($__interval)", *map(stored_name, monitor.entity)])
    query = f"SELECT {value} FROM {source_name(measurement)} WHERE {conditions} GROUP BY {by}"
    alias = "/".join(f"[[tag_{key}]]" for key in monitor.entity) or kpi.name
    unit = {"": "none", "%": "percent"}.get(variable.unit, f"suffix:{variable.unit}")
    return {
        "type": "timeseries",
        "title": kpi.name,
        "datasource": KPIS,
        "interval": format_duration(monitor.step),
        "targets": [influxql("A", query, policy) | {"alias": alias}],
        "fieldConfig": {"defaults": {"unit": unit, "custom": {"showPoints": "never"}}, "overrides": []},
        "options": {"legend": {"showLegend": False}, "tooltip": {"mode": "single"}},
    }
