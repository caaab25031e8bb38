"""What `kpiloop check` asks of Grafana."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kpiloop.config import Config
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.words import some
from kpiloop.grafana.client import GrafanaClient, Refused
from kpiloop.grafana.provisioning import (
    APP,
    NAMES,
    PANEL,
    REGIONS,
    SOURCE,
    Json,
    Results,
    credentials,
    existing,
    layers,
    startup,
)
from kpiloop.grafana.provisioning.dashboard import uid_of
from kpiloop.grafana.provisioning.rules import ANOMALY, QUIET
from kpiloop.grafana.provisioning.stage import INFLUXDB_SECRET, TOKEN, backend_url, influx_facts

OLDEST_GRAFANA = 12
PAGE_SIZE = 1000
INSTALL = "copy the files from `kpiloop provision` and restart Grafana"
NO_REGIONS = (
    f"the data source {NAMES[REGIONS['uid']]} is missing, so no chart shows regions; "
    f"add {SOURCE} to allow_loading_unsigned_plugins, {INSTALL}"
)
UNSEEN = "so regions that people draw there will not work; give it Edit permission on the folder"


def files(config: Config, ini: Path | None) -> Results:
    if (found := credentials.existing(config, api_token="")) is None:
        yield "problem", "Grafana has no read-only InfluxDB credential; run `kpiloop provision` to make one"
        found = credentials.Credential()
    elif not found.secret:
        yield "warning", credentials.NO_LOGIN
    if ini:
        yield from startup.findings(config, influx_facts(config, found), ini, os.environ)
    else:
        yield "warning", "not checked; before restarting Grafana, run this on its machine with --grafana-ini"


def account(client: GrafanaClient) -> Results:
    # The library's health check needs a login, and there may be no token yet.
    grafana, version = client.settings, str(client.get("/health").get("version", ""))
    major = version.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_GRAFANA:
        yield "problem", f"version {version} is too old for the plugin; upgrade to {OLDEST_GRAFANA} or later"
    else:
        yield "ok", f"version {version or 'hidden'} at {grafana.url}"
    if grafana.token is None:
        yield "problem", "there is no token; run `kpiloop provision --service-account`, or set grafana.token"
    elif (found := client.api.organization.get_current_organization()["id"]) != grafana.org_id:
        yield "problem", f"the token belongs to organization {found}; set grafana.org_id to {found}"
    elif {"*", "annotations:*", "annotations:type:organization"} & set(
        client.get("/access-control/user/permissions").get("annotations:create", ())
    ):
        yield "ok", "the service account can write annotations"
    else:
        yield "problem", "the service account cannot write annotations; give it the Editor role"


def data_sources(client: GrafanaClient, config: Config) -> Results:
    # What a browser is told at log-in. The library's list needs an admin.
    listed = client.get("/frontend/settings")["datasources"]
    for uid, name in NAMES.items():
        named = listed.get(name, {}).get("uid")
        others = [title for title, one in listed.items() if one.get("uid") == uid and title != name]
        if named not in (None, uid):
            yield "problem", f"kpiloop's files would replace your data source {name}; rename yours"
        elif others:
            yield "problem", f"Grafana will not start: data source {others[0]} has the UID {uid}; delete it"
        elif named is None and uid == REGIONS["uid"]:
            yield "warning", NO_REGIONS
        elif named is None:
            yield "warning", f"the data source {name} is missing; {INSTALL}"
        elif uid != REGIONS["uid"]:
            yield from _influxdb_source(client, config, uid, listed[name])


def _influxdb_source(client: GrafanaClient, config: Config, uid: str, source: Json) -> Results:
    try:
        client.api.datasource.health(uid)
    except Refused as error:
        advice = "check grafana.influxdb_url, and the variables of grafana.env"
        yield "problem", f"the data source {NAMES[uid]} fails; {advice} ({error})"
        return
    try:  # a write of no points, as any Grafana user could send it
        client.request(
            "POST", f"/datasources/proxy/uid/{uid}/write", params={"db": source["jsonData"]["dbName"]}
        )
    except Refused as error:
        if error.status != 400 or "uthentication" in str(error):
            yield "ok", f"the data source {NAMES[uid]} works, and cannot write"
            return
    if credentials.needs_login(config.influxdb):
        advice = f"{INSTALL} with the new {INFLUXDB_SECRET}; then replace kpiloop's own InfluxDB secret"
        yield (
            "problem",
            f"every Grafana user can write to InfluxDB through the data source {NAMES[uid]}; {advice}",
        )
    else:  # which `files` has warned of
        yield "ok", f"the data source {NAMES[uid]} works"


def plugin(client: GrafanaClient, config: Config) -> Results:
    try:
        enabled = client.get(f"/plugins/{APP}/settings").get("enabled")
    except Refused as error:
        if error.status != 404:
            raise
        yield "warning", f"the plugin is not loaded; {INSTALL}"
        return
    if PANEL not in client.get("/frontend/settings")["panels"]:
        yield "problem", f"the panel is not loaded; add {PANEL} to allow_loading_unsigned_plugins"
    if not enabled:
        yield "problem", f"the plugin has no settings (provisioning/plugins/kpiloop.yaml); {INSTALL}"
        return
    try:
        status = client.get(f"/plugin-proxy/{APP}/v1/status")
    except Refused as error:
        if error.status in (401, 403):
            own = "server.token" if config.server.token else config.data_dir / "token"
            yield "problem", f"the plugin sends the wrong token; start Grafana with {TOKEN} equal to {own}"
        else:
            advice = "start `kpiloop serve`, or check grafana.backend_url and server.host"
            yield "problem", f"the plugin cannot reach kpiloop at {backend_url(config)}; {advice}"
        return
    yield "ok", "the plugin reaches kpiloop"
    for part in (*status["monitors"], *status["deliveries"]):
        if part["error"]:
            yield "problem", f"kpiloop reports for {part['name']}: {part['error']}"


def rules(client: GrafanaClient) -> Results:
    groups = client.get("/prometheus/grafana/api/v1/rules", {"rule_uid": [ANOMALY, QUIET]})["data"]["groups"]
    found = [rule for group in groups for rule in group["rules"] if rule.get("uid") in (ANOMALY, QUIET)]
    if len(found) < 2:
        yield "warning", f"the alert rules are missing; {INSTALL}"
    for rule in found:
        if rule.get("lastError"):
            yield "problem", f"the rule {rule['name']} fails: {rule['lastError']}"
        else:
            yield "ok", f"the rule {rule['name']} is {rule['state']}"


def dashboards(client: GrafanaClient, admin: GrafanaClient | None, config: Config) -> Results:
    """A drawn region belongs to its dashboard, and Grafana silently hides it from who cannot see that."""
    seen = _all_dashboards(client)
    every = _all_dashboards(admin) if admin else seen
    if admin is None:
        yield "ok", f"dashboards that the service account sees: {len(seen):,}; --admin checks any others"
    elif hidden := [title for uid, title in every.items() if uid not in seen]:
        yield "warning", f"the service account cannot see {some(hidden)}, {UNSEEN}"
    else:
        yield "ok", "the service account sees every dashboard"
    stored, generated = existing.Dashboards(admin or client), {uid_of(monitor) for monitor in config.monitors}
    for uid, title in every.items():
        with suppress(InvalidInput):  # it was deleted just now, or kpiloop cannot have changed it
            if uid not in generated:
                yield from _layers(stored.get(uid), uid, title, config)


def _layers(found: existing.Existing, uid: str, title: str, config: Config) -> Results:
    advice = f"run `kpiloop provision --dashboard {found.file or uid} --apply`"
    names = layers.layer_monitors(found.model)
    monitors = [monitor for monitor in config.monitors if monitor.name in names]
    if layers.has_filters(found.model):
        harm = "which can empty its charts and draw other cells' regions"
        yield "problem", f"the dashboard {title} has the filters of kpiloop 0.1, {harm}; {advice}"
    elif existing.with_monitors(found, monitors, panel=False).model != found.model:
        yield (
            "warning",
            f"the charts of the dashboard {title} have changed, so its regions may be wrong; {advice}",
        )


def obstacles(account: GrafanaClient, editor: GrafanaClient, uid: str) -> Iterator[str]:
    """What would keep regions on this dashboard from working."""
    if NAMES[REGIONS["uid"]] not in editor.get("/frontend/settings")["datasources"]:
        yield NO_REGIONS
    try:
        if not account.api.dashboard.get_dashboard(uid)["meta"].get("canEdit"):
            yield f"the service account cannot edit this dashboard, {UNSEEN}"
    except Refused:
        yield f"the service account cannot see this dashboard, {UNSEEN}"


def _all_dashboards(client: GrafanaClient) -> dict[str, str]:
    found: dict[str, str] = {}
    for number in range(1, 100):
        page = client.api.search.search_dashboards(type_="dash-db", limit=PAGE_SIZE, page=number)
        found |= {one["uid"]: "/".join(filter(None, [one.get("folderTitle"), one["title"]])) for one in page}
        if len(page) < PAGE_SIZE:
            break
    return found
