"""Adding kpiloop to any dashboard: an annotation layer for each status, and the review panel.

A tag query can ask for all of its tags or for any, but not for a status and one of several cells. So a
variable with one value goes into the query, and one with several filters each panel in the browser.
"""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy

import orjson

from kpiloop.domain.anomalies import FEED
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.grafana import tags
from kpiloop.grafana.provisioning import KPIS, PANEL, Json
from kpiloop.sources.influxdb.client import identifier, string
from kpiloop.sources.influxdb.line_protocol import stored, stored_measurement

LAYER, HELPER, ROW = "kpiloop: ", "kpiloop_", "Anomaly review"  # how the names of our parts start
COLOURS = {
    "unreviewed": "orange",
    "confirmed": "red",
    "modified": "purple",
    "added": "blue",
    "dismissed": "#8e8e8e",
}
LIMIT = 1000  # regions in a layer
DRAWING = ("timeseries", "state-timeline", "status-history", "candlestick", "heatmap")
GRAFANA = {"type": "grafana", "uid": "-- Grafana --"}
BUILT_IN = {
    "builtIn": 1,
    "name": "Annotations & Alerts",
    "type": "dashboard",
    "datasource": GRAFANA,
    "enable": True,
    "hide": True,
    "iconColor": "rgba(0, 211, 255, 1)",
}
# Grafana pastes values into a filter unescaped. Names are therefore compared up to the first character that
# would break it, or that tags encode.
SPECIAL = r'"\\()\[\]{}*+?|^$:%\x00-\x1f'


def with_kpiloop(dashboard: Json, monitor: Monitor, panel: bool) -> tuple[Json, list[str]]:
    """The dashboard with our layers in place of any earlier ones, and what was added, in words."""
    board = without_kpiloop(dashboard, panel=False)
    followed = list(_followed(board, monitor))
    single = {variable["name"]: key for variable, key in followed if not _several(variable)}
    several = {variable["name"]: key for variable, key in followed if _several(variable)}

    layers = board["annotations"]["list"]
    notes = [f"an annotation layer for each status of the monitor {monitor.name}"]
    if not any(layer.get("builtIn") for layer in layers):
        layers.insert(0, BUILT_IN)  # Ctrl-drag needs it
    chosen = [f"{_tag_key(key)}:${{{name}}}" for name, key in single.items()]
    layers += [_layer(name, colour, monitor, f"status:{name}", *chosen) for name, colour in COLOURS.items()]
    layers.append(_layer("storms", "yellow", monitor, tags.SUMMARY) | {"hide": True})
    if single:  # which would hide it
        layers.append(_layer("dead feeds", "yellow", monitor, tags.tag("entity", FEED)) | {"hide": True})
    notes += [f"the layers follow ${name}" for name in single]

    drawing = [one for one in _panels(board) if one.get("type") in DRAWING]
    for chart in drawing:  # Grafana 12.4 still finds an annotation by a tag that was taken off it
        chart.setdefault("transformations", []).append(_filter("unreviewed", "status:unreviewed"))
    if drawing:
        notes.append(f"a filter on annotations in {len(drawing)} of its panels, to draw reviewed ones once")
    for name, key in several.items():
        charts = [one for one in drawing if _uses(one, name)]
        helped = key is not None and monitor.measurement is not None
        if charts and helped:
            board["templating"]["list"].append(_helper(monitor, name, key or ""))
        for chart in charts:
            own = name in (chart.get("repeat"), _row_repeat(board, chart))  # it sees one value of its own
            values = f"${{{HELPER if helped and not own else ''}{name}:pipe}}"
            chart["transformations"].append(only(_tag_key(key), values))
        if charts:
            notes.append(f"a filter on annotations in {len(charts)} of its panels, to follow ${name}")
    if not followed:
        keys = " or ".join(_keys(monitor)) or "kpi"
        notes.append(f"no variable is named {keys}, so the layers show every anomaly of the monitor")
    if panel and not any(one.get("type") == PANEL for one in _panels(board)):
        _append_panel(board, monitor)
        notes.append("the review panel, at the bottom")
    return board, notes


def without_kpiloop(dashboard: Json, panel: bool = True) -> Json:
    if not isinstance(dashboard.get("panels"), list):
        raise InvalidInput("this is not a dashboard in Grafana's classic JSON model; export it as Classic")
    board = deepcopy(dashboard)
    for section, start in (("annotations", LAYER), ("templating", HELPER)):
        listed = (board.get(section) or {}).get("list") or []
        kept = [one for one in listed if not str(one.get("name")).startswith(start)]
        board[section] = (board.get(section) or {}) | {"list": kept}
    for one in _panels(board):
        if any(map(_is_our_filter, one.get("transformations") or ())):
            one["transformations"] = [x for x in one["transformations"] if not _is_our_filter(x)]
            if not one["transformations"]:
                del one["transformations"]
    if panel:
        for holder in (*(one for one in board["panels"] if one.get("panels")), board):
            holder["panels"] = [one for one in holder["panels"] if one.get("type") != PANEL]
        if (last := (board["panels"] or [{}])[-1]).get("title") == ROW and last.get("panels") == []:
            board["panels"].pop()
    return board


def only(key: str, values: str) -> Json:
    """A panel's filter. It keeps other people's annotations, and ours with no such tag or a matching one."""
    tagged = f"(^|,){re.escape(key)}:"
    return _filter("", f"^(?!.*{tagged})|{tagged}({values})($|[,{SPECIAL}])")


def _filter(layer: str, pattern: str) -> Json:
    """Of our layers whose names start so, keep the annotations whose tags match."""
    conditions = [
        ("type", {"id": "regex", "options": {"value": f"^(?!{LAYER}{layer})"}}),  # the layer's name
        ("tags", {"id": "regex", "options": {"value": pattern}}),
        ("Time", {"id": "isNotNull", "options": {}}),  # exemplars
    ]
    filters = [{"fieldName": field, "config": config} for field, config in conditions]
    options = {"type": "include", "match": "any", "filters": filters}
    return {"id": "filterByValue", "topic": "annotations", "options": options}


def tag_values(monitor: Monitor, name: str, key: str, chosen: Mapping[str, str], suffix: str = "") -> Json:
    """A variable with the values of a tag, among the series that other variables have chosen."""
    query = f"SHOW TAG VALUES FROM {measurement(monitor)} WITH KEY = {identifier(stored(key))}"
    if conditions := matching(monitor, chosen):
        query += f" WHERE {' AND '.join(conditions)}"
    return query_variable(name, query + suffix)


def query_variable(name: str, query: str) -> Json:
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


def measurement(monitor: Monitor) -> str:
    return ", ".join(identifier(stored_measurement(one)) for one in monitor.measurements)


def matching(monitor: Monitor, chosen: Mapping[str, str]) -> list[str]:
    """InfluxQL conditions for the monitor's own series, and for the tags that variables choose."""
    return [
        *(f"{identifier(stored(key))}::tag = {string(stored(x))}" for key, x in monitor.where.items()),
        *(f"{identifier(stored(key))}::tag =~ /^${{{name}:regex}}$/" for name, key in chosen.items()),
    ]


def review_panel(monitor: Monitor, number: int, top: int) -> Json:
    return {
        "id": number,
        "type": PANEL,
        "title": "Anomaly review",
        "gridPos": {"x": 0, "y": top, "w": 24, "h": 18},
        "options": {"monitor": monitor.name},
    }


def _layer(name: str, colour: str, monitor: Monitor, *wanted: str) -> Json:
    every = [tags.MARKER, tags.tag("monitor", monitor.name), *wanted]
    return {
        "name": LAYER + name,
        "datasource": GRAFANA,
        "enable": True,
        "iconColor": colour,
        "placement": "inControlsMenu",
        "target": {"type": "tags", "tags": every, "matchAny": False, "limit": LIMIT},
    }


def _helper(monitor: Monitor, name: str, key: str) -> Json:
    values = tag_values(monitor, HELPER + name, key, {name: key})
    return values | {"hide": 2, "skipUrlSync": True, "regex": f"/^([^{SPECIAL}]+)/"}


def _append_panel(board: Json, monitor: Monitor) -> None:
    number = max((one.get("id") or 0 for one in _panels(board)), default=0) + 1
    places = [one.get("gridPos") or {} for one in _panels(board)]
    top = max((place.get("y", 0) + place.get("h", 0) for place in places), default=0)
    if any(one.get("type") == "row" for one in board["panels"]):  # or it would fall into the last one
        place = {"x": 0, "y": top, "w": 24, "h": 1}
        board["panels"].append(
            {"id": number + 1, "type": "row", "title": ROW, "gridPos": place, "panels": []}
        )
        top += 1
    board["panels"].append(review_panel(monitor, number, top))


def _keys(monitor: Monitor) -> list[str]:
    return list(dict.fromkeys(filter(None, [monitor.group, *monitor.entity])))


def _followed(board: Json, monitor: Monitor) -> Iterator[tuple[Json, str | None]]:
    """The variables that choose series, each with the tag that it lists, or None if it lists KPIs."""
    for variable in board["templating"]["list"]:
        name, query = str(variable.get("name")), variable.get("query")
        query = str(query.get("query") if isinstance(query, dict) else query)
        listed = re.search(r'(?i)\b(?:with\s+key\s*=|tag\s*:)\s*"?([^"\s,]+)', query)
        wanted = listed[1] if listed else name
        if variable.get("type") in ("adhoc", "datasource", "interval"):
            continue
        if key := next((key for key in _keys(monitor) if key.lower() == wanted.lower()), None):
            yield variable, key
        elif name.lower() == "kpi" and monitor.kind == "kpi":
            yield variable, None


def _tag_key(key: str | None) -> str:
    return "kpi" if key is None else tags.entity_key(key)


def _several(variable: Json) -> bool:
    return bool(variable.get("multi") or variable.get("includeAll"))


def _panels(board: Json) -> list[Json]:
    return [one for outer in board["panels"] for one in (outer, *(outer.get("panels") or ()))]


def _row_repeat(board: Json, chart: Json) -> str | None:
    repeat = None
    for one in _panels(board):
        if one is chart:
            break
        if one.get("type") == "row":
            repeat = one.get("repeat")
    return repeat


def _uses(panel: Json, name: str) -> bool:
    return bool(re.search(rf"(\$\{{?|\[\[){re.escape(name)}\b", orjson.dumps(panel.get("targets")).decode()))


def _is_our_filter(transformation: Json) -> bool:
    return f"^(?!{LAYER}" in orjson.dumps(transformation).decode()
