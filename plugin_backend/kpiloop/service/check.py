"""Diagnosing a set-up. Nothing is changed, and each finding says how to mend what it found."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpiloop import detectors
from kpiloop.config import Config
from kpiloop.domain.errors import KpiloopError, Unavailable
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import format_duration, iso, now
from kpiloop.grafana.client import GrafanaClient, Refused
from kpiloop.grafana.provisioning import APP, NAMES, PANEL, Level, startup
from kpiloop.grafana.provisioning.rules import ANOMALY, QUIET
from kpiloop.grafana.provisioning.stage import TOKEN, backend_url, grafana_of
from kpiloop.sources import open_source
from kpiloop.sources.influxdb.client import InfluxClient

Said = Iterator[tuple[Level, str]]
OLDEST_GRAFANA = 12
PAGE_SIZE, NAMED = 1000, 10


class Finding(NamedTuple):
    level: Level
    topic: str
    text: str


def findings(config: Config, grafana_ini: Path | None, admin: GrafanaClient | None) -> Iterator[Finding]:
    """With an admin's client, also what the service account cannot see."""
    yield from _run("config", partial(_config, config))
    influxdb = list(_run("InfluxDB", partial(_influxdb, config)))
    yield from influxdb
    if influxdb[0].level == "ok":
        for monitor in config.monitors:
            yield from _run(f"monitor {monitor.name}", partial(_monitor, config, monitor))
    if config.grafana is None:
        yield Finding("warning", "Grafana", "the config has no grafana section, so nothing is annotated")
        return
    if grafana_ini:
        yield from _run("Grafana's files", partial(startup.findings, config, grafana_ini, os.environ))
    else:
        advice = "not checked; before restarting Grafana, run this on its machine with --grafana-ini"
        yield Finding("warning", "Grafana's files", advice)
    with closing(GrafanaClient(config.grafana)) as client:
        grafana = list(_run("Grafana", partial(_account, config, client)))
        yield from grafana
        if all(finding.level != "problem" for finding in grafana):
            yield from _run("Grafana", partial(_data_sources, client))
            yield from _run("Grafana", partial(_app, config, client))
            yield from _run("Grafana", partial(_rules, client))
            yield from _run("Grafana", partial(_dashboards, client, admin))


def _run(topic: str, probe: Callable[[], Said]) -> Iterator[Finding]:
    try:
        yield from (Finding(level, topic, text) for level, text in probe())
    except KpiloopError as error:
        yield Finding("problem", topic, str(error))
    except OSError as error:
        yield Finding("problem", topic, f"cannot read {error.filename}: {error.strerror}")


def _config(config: Config) -> Said:
    for monitor in config.monitors:
        detectors.options_of(monitor)
    yield "ok", f"it watches {', '.join(monitor.name for monitor in config.monitors)}"
    folder = config.data_dir.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        yield "problem", f"data_dir: this user cannot write to {nearest}"
    if config.influxdb.alerts_database == config.influxdb.database:
        yield "warning", "influxdb.alerts_database is the KPI database; with its own, kpiloop only reads that"


def _influxdb(config: Config) -> Said:
    client, alerts = InfluxClient(config.influxdb), config.influxdb.alerts_database
    version = client.version()
    client.query("SHOW MEASUREMENTS LIMIT 1")
    yield "ok", f"version {version} at {config.influxdb.url}"
    try:
        beating = client.query("SHOW MEASUREMENTS LIMIT 1", alerts)
    except Unavailable as error:
        yield "warning", f"cannot read {alerts}; `kpiloop serve` creates it, if its rights allow ({error})"
        return
    if beating:
        yield "ok", f"alert state goes to {alerts}"
    else:
        yield "warning", f"{alerts} holds no alert state yet; `kpiloop serve` creates and writes it"
    if version.startswith("3"):
        yield "warning", f"InfluxDB 3 cannot delete points, so give {alerts} a retention period"


def _monitor(config: Config, monitor: Monitor) -> Said:
    source = open_source(monitor, config.influxdb)
    detector = detectors.build(monitor, source.variables())
    remarks = source.remarks()
    for remark in remarks:
        yield "problem" if remark.startswith("there is no") else "warning", remark
    closed = monitor.floor(now())
    recent = source.read(closed - monitor.gap, closed)
    if not recent.entities:
        silence = f"no sample in the last {format_duration(monitor.gap)}"
        if monitor.runs:
            yield "ok", f"{silence}, so no run is under way"
        else:
            yield "problem", f"{silence}; check what writes them, and measurement, where and late"
        return
    size = f"{len(recent.entities):,} x {len(recent.variables):,} series"
    yield "ok", f"{size}, with samples up to {iso(recent.times[recent.reported][-1])}"
    if monitor.runs:
        return
    past = source.read(monitor.floor(closed - detector.training) - monitor.gap, closed, recent.entities[0])
    times = past.times[past.reported]
    if len(times) > 2 and (spacing := int(np.median(np.diff(times)))) > monitor.step:
        yield "problem", f"samples come every {format_duration(spacing)}; set step to that"
    if len(times) and closed - times[0] < detector.training:
        needed = format_duration(detector.training)
        yield (
            "warning",
            f"{past.entities[0].name} starts at {iso(times[0])}; scoring needs {needed} of history",
        )


def _account(config: Config, client: GrafanaClient) -> Said:
    grafana, version = grafana_of(config), str(client.get("/health").get("version", ""))
    major = version.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_GRAFANA:
        yield "problem", f"version {version} is too old for the plugin, which needs {OLDEST_GRAFANA}"
    else:
        yield "ok", f"version {version or 'hidden'} at {grafana.url}"
    if grafana.token is None:
        yield "problem", "there is no token; run `kpiloop provision --service-account`, or set grafana.token"
    elif (found := client.get("/org")["id"]) != grafana.org_id:
        yield "problem", f"the token belongs to the organization {found}; set grafana.org_id to that"
    elif "annotations:type:organization" in (
        scopes := client.get("/access-control/user/permissions").get("annotations:create", ())
    ) or {"*", "annotations:*"} & set(scopes):
        yield "ok", "the service account can write annotations"
    else:
        yield "problem", "the service account cannot write annotations; give it the Editor role"


def _data_sources(client: GrafanaClient) -> Said:
    # What a browser is told at log-in, which unlike /datasources needs no admin.
    listed = client.get("/frontend/settings")["datasources"]
    for uid, name in NAMES.items():
        named = listed.get(name, {}).get("uid")
        others = [title for title, one in listed.items() if one.get("uid") == uid and title != name]
        if named not in (None, uid):
            yield "problem", f"a data source is already called {name}, and would be replaced; rename it"
        elif others:
            yield (
                "problem",
                f"the data source {others[0]} has the UID {uid}, which would stop Grafana; delete it",
            )
        elif named is None:
            yield "warning", f"the data source {name} is not there yet; install the files and restart Grafana"
        else:
            try:
                client.get(f"/datasources/uid/{uid}/health")
                yield "ok", f"the data source {name} works"
            except Refused as error:
                advice = "check grafana.influxdb_url, and the variables of grafana.env"
                yield "problem", f"the data source {name} fails; {advice} ({error})"


def _app(config: Config, client: GrafanaClient) -> Said:
    try:
        enabled = client.get(f"/plugins/{APP}/settings").get("enabled")
    except Refused as error:
        if error.status != 404:
            raise
        yield "warning", "the plugin is not loaded yet; install the files and restart Grafana"
        return
    if PANEL not in client.get("/frontend/settings")["panels"]:
        yield "problem", f"the panel is not loaded; add {PANEL} to allow_loading_unsigned_plugins"
    if not enabled:
        yield (
            "problem",
            f"{APP} has no settings; install provisioning/plugins/kpiloop.yaml and restart Grafana",
        )
        return
    try:
        status = client.get(f"/plugin-proxy/{APP}/v1/status")
    except Refused as error:
        if error.status in (401, 403):
            own = "server.token" if config.server.token else config.data_dir / "token"
            yield "problem", f"kpiloop refuses the plugin; start Grafana with {TOKEN} equal to {own}"
        else:
            advice = "start `kpiloop serve`, or check grafana.backend_url and server.host"
            yield "problem", f"the plugin cannot reach kpiloop at {backend_url(config)}; {advice}"
        return
    yield "ok", "the plugin reaches kpiloop"
    for part in (*status["monitors"], *status["deliveries"]):
        if part["error"]:
            yield "problem", f"kpiloop reports for {part['name']}: {part['error']}"


def _rules(client: GrafanaClient) -> Said:
    groups = client.get("/prometheus/grafana/api/v1/rules", {"rule_uid": [ANOMALY, QUIET]})["data"]["groups"]
    found = [rule for group in groups for rule in group["rules"] if rule.get("uid") in (ANOMALY, QUIET)]
    if len(found) < 2:
        yield "warning", "the alert rules are not there yet; install the files and restart Grafana"
    for rule in found:
        if rule.get("lastError"):
            yield "problem", f"the rule {rule['name']} fails: {rule['lastError']}"
        else:
            yield "ok", f"the rule {rule['name']} is {rule['state']}"


def _dashboards(client: GrafanaClient, admin: GrafanaClient | None) -> Said:
    """Regions that people drag belong to their dashboard, and Grafana hides them with it without a word."""
    seen = _all_dashboards(client)
    if admin is None:
        yield "ok", f"dashboards that the service account sees: {len(seen):,}; --admin lists any others"
    elif hidden := [title for uid, title in _all_dashboards(admin).items() if uid not in seen]:
        names = ", ".join(hidden[:NAMED]) + (
            f" and {len(hidden) - NAMED:,} more" if len(hidden) > NAMED else ""
        )
        advice = "regions drawn there are not read until it may view their folders"
        yield "warning", f"the service account cannot see {names}; {advice}"
    else:
        yield "ok", "the service account sees every dashboard"


def _all_dashboards(client: GrafanaClient) -> dict[str, str]:
    found: dict[str, str] = {}
    for number in range(1, 100):
        page = client.get("/search", {"type": "dash-db", "limit": PAGE_SIZE, "page": number})
        found |= {one["uid"]: "/".join(filter(None, [one.get("folderTitle"), one["title"]])) for one in page}
        if len(page) < PAGE_SIZE:
            break
    return found
