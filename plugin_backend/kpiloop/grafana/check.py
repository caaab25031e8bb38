"""What `kpiloop check` asks a running Grafana."""

from kpiloop.config import Config
from kpiloop.grafana.client import GrafanaClient, Refused
from kpiloop.grafana.provisioning import APP, NAMES, PANEL, Results
from kpiloop.grafana.provisioning.rules import ANOMALY, QUIET
from kpiloop.grafana.provisioning.stage import TOKEN, backend_url

OLDEST_GRAFANA = 12
PAGE_SIZE, NAMED = 1000, 10
INSTALL = "copy the files from `kpiloop provision` and restart Grafana"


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


def data_sources(client: GrafanaClient) -> Results:
    # What a browser is told at log-in. The library's list needs an admin.
    listed = client.get("/frontend/settings")["datasources"]
    for uid, name in NAMES.items():
        named = listed.get(name, {}).get("uid")
        others = [title for title, one in listed.items() if one.get("uid") == uid and title != name]
        if named not in (None, uid):
            yield "problem", f"kpiloop's files would replace your data source {name}; rename yours"
        elif others:
            yield "problem", f"Grafana will not start: data source {others[0]} has the UID {uid}; delete it"
        elif named is None:
            yield "warning", f"the data source {name} is missing; {INSTALL}"
        else:
            try:
                client.api.datasource.health(uid)
                yield "ok", f"the data source {name} works"
            except Refused as error:
                advice = "check grafana.influxdb_url, and the variables of grafana.env"
                yield "problem", f"the data source {name} fails; {advice} ({error})"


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


def dashboards(client: GrafanaClient, admin: GrafanaClient | None) -> Results:
    """A drawn region belongs to its dashboard, and Grafana silently hides it from who cannot see that."""
    seen = _all_dashboards(client)
    if admin is None:
        yield "ok", f"dashboards that the service account sees: {len(seen):,}; --admin lists any others"
    elif hidden := [title for uid, title in _all_dashboards(admin).items() if uid not in seen]:
        more = f" and {len(hidden) - NAMED:,} more" if len(hidden) > NAMED else ""
        advice = "so kpiloop does not read regions drawn there; give it Edit permission on their folders"
        yield "warning", f"the service account cannot see {', '.join(hidden[:NAMED])}{more}, {advice}"
    else:
        yield "ok", "the service account sees every dashboard"


def _all_dashboards(client: GrafanaClient) -> dict[str, str]:
    found: dict[str, str] = {}
    for number in range(1, 100):
        page = client.api.search.search_dashboards(type_="dash-db", limit=PAGE_SIZE, page=number)
        found |= {one["uid"]: "/".join(filter(None, [one.get("folderTitle"), one["title"]])) for one in page}
        if len(page) < PAGE_SIZE:
            break
    return found
