"""A real Grafana, provisioned only from kpiloop's files by the steps of docker-compose.yml."""

import pytest
from playwright.sync_api import expect

from kpiloop.domain.time import MINUTE
from kpiloop.grafana.provisioning.stage import PLUGIN
from tests.browser.driver import CHROMIUM, Reviewer, chromium
from tests.grafana.provisioning.stack import running, take_down
from tests.servers.grafana import MISSING, find_grafana
from tests.servers.influxdb import find_influxd
from tests.waiting import eventually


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
    secrets.append(stack.folder / "data/influxdb-reader.json")
    before = [path.read_text().strip() for path in secrets]
    logs = [path.read_text() for path in (*stack.folder.glob("*.log"), stack.grafana.log)]
    stack.run("setup")
    assert "Nothing was changed" in stack.run("account")
    assert [path.read_text().strip() for path in secrets] == before
    assert len(before) == 6
    assert not [secret for secret in before for log in logs if secret in log]
    assert {path.stat().st_mode & 0o077 for path in secrets} == {0}
