"""A real Grafana, provisioned only from kpiloop's files by the steps of docker-compose.yml."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from kpiloop.domain.time import HOUR, MINUTE, now
from kpiloop.grafana import tags
from kpiloop.grafana.provisioning import KPIS
from kpiloop.grafana.provisioning.stage import PLUGIN
from kpiloop.sources.influxdb.line_protocol import line
from tests.browser.driver import CHROMIUM, Reviewer, chromium
from tests.grafana.provisioning.stack import running, take_down
from tests.servers.grafana import MISSING, find_grafana
from tests.servers.influxdb import find_influxd
from tests.waiting import eventually

ODD = 'x (north) "1"\\+'


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    if not find_grafana():
        pytest.skip(MISSING)
    if not (PLUGIN.is_dir() and CHROMIUM and (find_influxd(1) or find_influxd(2))):
        pytest.skip("needs the built plugin, Chromium and InfluxDB")
    with running(tmp_path_factory.mktemp("stack"), "1m", "--days", 5, "--cells", 6) as stack:
        yield stack


@pytest.fixture
def page(stack):
    with chromium() as browser, browser.new_context(viewport={"width": 1600, "height": 1200}) as context:
        stack.grafana.log_in(context, "Editor")
        yield context.new_page()


def test_an_outage_reaches_a_webhook_and_dismissing_it_in_the_panel_resolves_it(stack, page):
    take_down(stack, "S02", MINUTE)
    (alert,) = eventually(lambda: stack.webhook.got("firing", alertname="KPI anomaly", group="S02"))
    assert alert["labels"]["monitor"] == "simulated-lte"
    assert " on S02-" in alert["annotations"]["summary"]
    assert ", expected " in alert["annotations"]["summary"]

    reviewer = Reviewer(page)
    page.goto(alert["annotations"]["review"])
    expect(reviewer.heading).to_contain_text("S02")
    page.goto(f"{stack.grafana.url}/d/kpiloop-simulated-lte?var-site=S02&from=now-10m&to=now")
    expect(reviewer.heading).to_contain_text("S02")
    assert not stack.webhook.got("resolved", **alert["labels"])
    reviewer.button("Dismiss").click()

    eventually(lambda: stack.webhook.got("resolved", **alert["labels"]), 60)
    assert stack.webhook.got("firing", group="S02") == [alert]


def test_check_passes_and_names_a_dashboard_that_the_account_cannot_see(stack):
    folder = stack.grafana.api("POST", "/folders", {"title": "Core"})["uid"]
    stack.grafana.api("POST", f"/folders/{folder}/permissions", {"items": []})
    stack.grafana.api("POST", "/dashboards/db", {"dashboard": {"title": "Private"}, "folderUid": folder})
    report = stack.kpiloop("check", "--grafana-ini", stack.grafana.folder / "grafana.ini", "--admin", "admin")
    assert "the plugin reaches kpiloop" in report
    assert "the service account cannot see Core/Private" in report
    assert report.endswith("0 problems, 1 warning.\n")


def test_a_second_bootstrap_changes_nothing_and_no_secret_is_logged(stack):
    secrets = [*(stack.folder / "shared/secrets").iterdir(), *(stack.folder / "data").glob("*token")]
    before = [path.read_text().strip() for path in secrets]
    logs = [path.read_text() for path in (*stack.folder.glob("*.log"), stack.grafana.log)]
    stack.run("setup")
    assert "Nothing was changed" in stack.run("account")
    assert [path.read_text().strip() for path in secrets] == before
    assert len(before) == 5
    assert not [secret for secret in before for log in logs if secret in log]
    assert {path.stat().st_mode & 0o077 for path in secrets} == {0}


def test_layers_on_an_existing_dashboard_follow_one_several_or_all_cells(stack, page):
    start, cells = now() - 30 * 24 * HOUR, ["t.1", "t.10", "t2", ODD]
    for index, cell in enumerate(cells):
        at = start + index * HOUR
        stack.client.write([line("simulated_lte", {"cell": cell, "site": "old"}, {"drop_rate": 1.0}, at)])
        marks = ["kpiloop", "monitor:simulated-lte", tags.entity_tag("cell", cell), "status:unreviewed"]
        made = stack.grafana.api("POST", "/annotations", {"time": at, "text": "ours", "tags": marks})
        if index % 2 == 0:
            stack.grafana.api(
                "PATCH", f"/annotations/{made['id']}", {"tags": [*marks[:3], "status:confirmed"]}
            )
    query = 'SELECT "drop_rate" FROM "simulated_lte" WHERE "cell" =~ /^${sector:regex}$/ AND $timeFilter'
    variable = {"name": "sector", "type": "query", "datasource": KPIS, "multi": True, "includeAll": True}
    chart = {"id": 1, "type": "timeseries", "datasource": KPIS, "gridPos": {"w": 24, "h": 8}}
    board = {
        "uid": "noc",
        "title": "NOC",
        "schemaVersion": 41,
        "panels": [chart | {"targets": [{"refId": "A", "rawQuery": True, "query": query}]}],
        "templating": {"list": [variable | {"query": 'SHOW TAG VALUES WITH KEY = "cell"', "refresh": 1}]},
    }
    # Where the account has rights already: Grafana takes a minute to notice new ones.
    folder = stack.grafana.api("GET", "/dashboards/uid/kpiloop-simulated-lte")["meta"]["folderUid"]
    stack.grafana.api("POST", "/dashboards/db", {"dashboard": board, "folderUid": folder})
    stack.grafana.api(
        "POST", "/annotations", {"dashboardUID": "noc", "time": start + 4 * HOUR, "text": "theirs"}
    )

    assert "Nothing was saved" in stack.kpiloop("provision", "--dashboard", "noc")
    assert stack.grafana.api("GET", "/dashboards/uid/noc")["meta"]["version"] == 1
    assert "to follow $sector" in stack.kpiloop("provision", "--dashboard", "noc", "--apply")
    assert "needs no change" in stack.kpiloop("provision", "--dashboard", "noc", "--apply")
    assert stack.grafana.api("GET", "/dashboards/uid/noc")["meta"]["folderUid"] == folder

    for chosen, ours in (["t.1"], 1), (["t.1", "t2", ODD], 3), (["$__all"], 4):
        times = [("from", start - HOUR), ("to", start + 5 * HOUR)]
        page.goto(f"{stack.grafana.url}/d/noc?{urlencode([*times, *(('var-sector', x) for x in chosen)])}")
        expect(page.get_by_test_id("data-testid annotation-marker")).to_have_count(ours + 1)
