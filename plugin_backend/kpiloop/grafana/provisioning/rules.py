"""The two alert rules. They name no contact point, so the admin's notification policies route them."""

from kpiloop.config import Grafana
from kpiloop.domain.time import HOUR, SECOND
from kpiloop.grafana.alert_state import HEARTBEATS, KEPT, LOOKBACK, PAGES, Labels
from kpiloop.grafana.provisioning import ALERTS, APP, FOLDER, Json, influxql

ANOMALY, QUIET = "kpiloop-anomaly", "kpiloop-quiet"
SETTLED = 2  # seconds by which queries lag, so that two of them see the same writes


def rules(grafana: Grafana, policy: str, version_3: bool) -> Json:
    root = f"{grafana.public_url}/" if grafana.public_url else "{{ externalURL }}"
    review = f"{root}a/{APP}?orgId={grafana.org_id}"
    # InfluxDB 3 Core refuses a query over 432 files, and ten minutes of heartbeats can take four.
    silence = 6 * HOUR if version_3 else KEPT[HEARTBEATS]
    group = {"orgId": grafana.org_id, "name": "kpiloop", "folder": FOLDER, "interval": "10s"}
    return {"groups": [group | {"rules": [_anomaly(review, policy), _quiet(review, policy, silence)]}]}


def _anomaly(review: str, policy: str) -> Json:
    labels = ", ".join(f'"{name}"' for name in Labels._fields)
    state = f'SELECT last("firing") FROM "{PAGES}" WHERE $timeFilter GROUP BY {labels}'
    # Outside the condition, so its tags are no labels. Grafana still offers them to the templates.
    words = (
        f'SELECT last("current") FROM (SELECT last("current") AS "current" FROM "{PAGES}" '
        'WHERE $timeFilter GROUP BY *) WHERE "current" = 1 GROUP BY *'
    )
    item = '{{ if match "^[0-9]+$" (index $labels "incident") }}&incident={{ $labels.incident }}{{ end }}'
    return {
        "uid": ANOMALY,
        "title": "KPI anomaly",
        "condition": "Firing",
        "for": "0s",
        "noDataState": "OK",
        "execErrState": "KeepLast",  # the other rule reports a failure, and this one must not page again
        "annotations": {
            "summary": "{{ $values.Words.Labels.summary }}",
            "description": "{{ $values.Words.Labels.description }}",
            "similar": "{{ with $values.Words.Labels.similar }}{{ . }}{{ end }}",
            "review": review + item,
        },
        "data": [*_latest("Firing", state, LOOKBACK, policy), *_latest("Words", words, LOOKBACK, policy)],
    }


def _quiet(review: str, policy: str, lookback: int) -> Json:
    state = f'SELECT last("quiet") FROM "{HEARTBEATS}" WHERE $timeFilter GROUP BY "monitor"'
    monitor = '{{ with index $labels "monitor" }}the monitor {{ . }}{{ else }}any monitor{{ end }}'
    return {
        "uid": QUIET,
        "title": "kpiloop is quiet",
        "condition": "Quiet",
        "for": "1m",
        "noDataState": "Alerting",
        "execErrState": "Alerting",
        "labels": {"severity": "high"},
        "annotations": {
            "summary": f"kpiloop is not reporting on {monitor}, so anomalies are not paged.",
            "description": "It has stopped, its cycles fail, or InfluxDB is down. Run `kpiloop check`.",
            "review": review,
        },
        "data": _latest("Quiet", state, lookback, policy),
    }


def _latest(name: str, query: str, lookback: int, policy: str) -> list[Json]:
    """A query and its last value. As a condition, that fires unless it is zero."""
    source = f"{name}Query"
    return [
        {
            "refId": source,
            "datasourceUid": ALERTS["uid"],
            "relativeTimeRange": {"from": lookback // SECOND, "to": SETTLED},
            "model": influxql(source, query, policy),
        },
        {
            "refId": name,
            "datasourceUid": "__expr__",
            "model": {"refId": name, "type": "reduce", "reducer": "last", "expression": source},
        },
    ]
