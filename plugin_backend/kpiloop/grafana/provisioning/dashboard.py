"""A NOC dashboard for one monitor: the review panel, over its KPIs with their anomalies."""

import re
from hashlib import sha256

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, MINUTE, WEEK, format_duration
from kpiloop.grafana import tags
from kpiloop.grafana.provisioning import KPIS, Json, influxql, layers
from kpiloop.sources.influxdb.client import identifier
from kpiloop.sources.influxdb.line_protocol import stored

LONGEST_UID = 40
CHARTED = 20  # values of each tag, so that All does not ask for a whole network
ACROSS, HEIGHT = 3, 8


def uid_of(monitor: Monitor) -> str:
    plain = f"kpiloop-{monitor.name}"
    if len(plain) <= LONGEST_UID and "." not in plain:
        return plain
    return f"{plain.replace('.', '_')[: LONGEST_UID - 9]}-{sha256(plain.encode()).hexdigest()[:8]}"


def dashboard(monitor: Monitor, policy: str) -> Json:
    review = layers.review_panel(monitor, 1, 0)
    span = max(min(2016 * monitor.step, WEEK), 30 * monitor.step, 60 * MINUTE)
    board: Json = {
        "uid": uid_of(monitor),
        "title": f"Anomalies: {monitor.name}",
        "tags": ["kpiloop"],
        "schemaVersion": 41,
        "graphTooltip": 1,
        "time": {
            "from": f"now-{format_duration(span - span % (DAY if span > DAY else MINUTE))}",
            "to": "now",
        },
        "refresh": "1m",
        "templating": {"list": []},
        "panels": [review],
    }
    if monitor.measurement:  # a Flux query of the admin's own cannot be charted for them
        board["templating"]["list"], charted = _variables(monitor)
        top = review["gridPos"]["h"]
        place = {"x": 0, "y": top, "w": 24, "h": 1}
        title = f"KPIs by {' and '.join(monitor.entity)} (at most {CHARTED})" if charted else "KPIs"
        board["panels"].append({"id": 2, "type": "row", "title": title, "gridPos": place, "panels": []})
        for index, name in enumerate(monitor.variables or ["${kpi:raw}"]):
            row, column = divmod(index, ACROSS)
            place = {"x": column * 24 // ACROSS, "y": top + 1 + row * HEIGHT, "w": 24 // ACROSS, "h": HEIGHT}
            board["panels"].append(
                {"id": index + 3, "gridPos": place} | _chart(monitor, name, charted, policy)
            )
    board = layers.with_kpiloop(board, monitor, panel=False)[0]
    if monitor.kind == "kpi":
        for name, chart in zip(monitor.variables, board["panels"][2:], strict=False):
            own = re.escape(tags.split(tags.tag("kpi", name))[1])
            chart["transformations"].append(layers.only("kpi", own))
    return board


def _variables(monitor: Monitor) -> tuple[list[Json], dict[str, str]]:
    """Each tag's variable narrows the next one's. Hidden ones hold the few values that are charted."""
    variables, chosen, charted = [], dict[str, str](), dict[str, str]()
    for key in dict.fromkeys(filter(None, [monitor.group, *monitor.entity])):
        name = re.sub(r"\W", "_", key, flags=re.ASCII)
        variables.append(
            layers.tag_values(monitor, name, key, chosen) | {"label": key, "allValue": ".*", "sort": 7}
        )
        chosen[name] = key
    for name, key in chosen.items():
        if key in monitor.entity:
            few = layers.tag_values(monitor, f"charted_{name}", key, chosen | charted, f" LIMIT {CHARTED}")
            variables.append(few | {"hide": 2, "skipUrlSync": True})
            charted[few["name"]] = key
    if not monitor.variables:
        variables.append(layers.query_variable("kpi", f"SHOW FIELD KEYS FROM {layers.measurement(monitor)}"))
    return variables, charted


def _chart(monitor: Monitor, name: str, charted: dict[str, str], policy: str) -> Json:
    variable = monitor.variable(name)
    if variable.numerator and variable.denominator:
        value = " / ".join(
            f"sum({identifier(stored(x))})" for x in (variable.numerator, variable.denominator)
        )
    else:
        value = f"mean({identifier(stored(name))})"
    conditions = " AND ".join([*layers.matching(monitor, charted), "$timeFilter"])
    by = ", ".join(["time($__interval)", *(identifier(stored(key)) for key in monitor.entity)])
    query = f"SELECT {value} FROM {layers.measurement(monitor)} WHERE {conditions} GROUP BY {by}"
    alias = "/".join(f"[[tag_{key}]]" for key in monitor.entity) or name
    unit = {"": "none", "%": "percent"}.get(variable.unit, f"suffix:{variable.unit}")
    return {
        "type": "timeseries",
        "title": name,
        "datasource": KPIS,
        "interval": format_duration(monitor.step),
        "targets": [influxql("A", query, policy) | {"alias": alias}],
        "fieldConfig": {"defaults": {"unit": unit, "custom": {"showPoints": "never"}}, "overrides": []},
        "options": {"legend": {"showLegend": False}, "tooltip": {"mode": "single"}},
    } | ({} if monitor.variables else {"repeat": "kpi", "repeatDirection": "h", "maxPerRow": ACROSS})
