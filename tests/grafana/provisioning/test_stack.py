"""A real Grafana, provisioned only from kpiloop's files by the steps of docker-compose.yml."""

import re

import pytest
from playwright.sync_api import expect

from kpiloop.domain.time import DAY, HOUR, MINUTE, now
from kpiloop.grafana.provisioning.credentials import KEPT, NO_LOGIN
from kpiloop.grafana.provisioning.stage import PLUGIN
from kpiloop.simulation.network import simulate_network
from tests.browser.driver import CHROMIUM, Reviewer, chromium
from tests.grafana.dashboard import MARKER, Chart
from tests.grafana.provisioning.stack import running, take_down
from tests.loop.publish.annotated import Person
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
    alert, *_ = eventually(lambda: stack.webhook.got("firing", alertname="KPI anomaly", group="S02"))
    assert alert["labels"]["monitor"] == "simulated-lte"
    assert " on S02-" in alert["annotations"]["summary"]
    assert ", expected " in alert["annotations"]["summary"]

    reviewer = Reviewer(page)
    page.goto(alert["annotations"]["review"])
    expect(reviewer.heading).to_contain_text("S02", timeout=60_000)
    page.goto(f"{stack.grafana.url}/d/kpiloop-simulated-lte?var-site=S02&from=now-10m&to=now")
    expect(reviewer.heading).to_contain_text("S02", timeout=60_000)

    def firing():
        """A rise in severity replaces an alert, so each severity's last word counts."""
        last = {x["fingerprint"]: x for x in stack.webhook.alerts if x["labels"].get("group") == "S02"}
        return [x["labels"]["incident"] for x in last.values() if x["status"] == "firing"]

    eventually(lambda: firing() == [alert["labels"]["incident"]], 30)
    reviewer.button("Dismiss").click()
    eventually(lambda: not firing(), 60)


def test_a_region_drawn_for_one_cell_shows_once_and_only_there_until_an_editor_takes_it_back(stack, page):
    person, reviewer = Person(stack.grafana), Reviewer(page)
    chart = Chart(page, stack.grafana.url, simulate_network(days=1).monitor)
    eventually(lambda: person.find("kpiloop"))
    start = next(
        x
        for x in range(now() - DAY, now(), HOUR)
        if not person.find(**{"from": x - HOUR, "to": x + 2 * HOUR})
    )

    def shows(cell, kpi, regions):
        with page.expect_response(lambda reply: "matchAny" in reply.url and cell in reply.url):
            chart.open(cell, kpi, start, start + HOUR)
        page.wait_for_timeout(1000)  # for any that should not be there
        expect(page.get_by_test_id(MARKER)).to_have_count(regions)

    shows("S01-A", "drop_rate", 0)
    typed = "kpiloop", "added", "cell:S01-A", "kpi:drop_rate"
    chart.draw(start + 20 * MINUTE, start + 40 * MINUTE, *typed, text="Missed")
    eventually(lambda: [x for x in person.find("status:added") if not x.get("dashboardUID")])
    shows("S01-A", "drop_rate", 1)
    shows("S01-B", "drop_rate", 0)
    shows("S01-A", "dl_traffic", 0)

    page.goto(f"{stack.grafana.url}/d/kpiloop-simulated-lte?var-cell=S01-A&from={start}&to={start + HOUR}")
    reviewer.go("Reviewed")
    reviewer.open("S01-A")
    reviewer.button("Undo").click()
    eventually(lambda: person.find("status:withdrawn", "kpi:drop_rate", "cell:S01-A"))
    shows("S01-A", "drop_rate", 0)


def test_the_generated_dashboard_ranks_the_worst_cells_and_sums_up_the_weeks(stack, page):
    page.goto(f"{stack.grafana.url}/d/kpiloop-simulated-lte?from=now-5d&to=now")
    page.set_viewport_size({"width": 1600, "height": 2200})  # Grafana draws only what is in view
    page.get_by_text("Worst cells and summary").click()
    summary = page.get_by_role("region", name="Summary")
    expect(summary).to_contain_text(re.compile(r"S0\d-[ABC].*Week", re.DOTALL))


def test_check_passes_and_names_a_dashboard_that_the_account_cannot_see(stack):
    folder = stack.grafana.api("POST", "/folders", {"title": "Core"})["uid"]
    stack.grafana.api("POST", f"/folders/{folder}/permissions", {"items": []})
    stack.grafana.api("POST", "/dashboards/db", {"dashboard": {"title": "Private"}, "folderUid": folder})
    report = stack.kpiloop("check", "--grafana-ini", stack.grafana.folder / "grafana.ini", "--admin", "admin")
    assert "the plugin reaches kpiloop" in report
    assert "the service account cannot see Core/Private" in report
    assert (NO_LOGIN in report) == (stack.influxdb.major == 1)
    assert report.endswith("0 problems, 2 warnings.\n" if NO_LOGIN in report else "0 problems, 1 warning.\n")


def test_a_second_bootstrap_changes_nothing_and_no_secret_is_logged(stack):
    secrets = [*(stack.folder / "shared/secrets").iterdir(), *(stack.folder / "data").glob("*token")]
    secrets += (stack.folder / "data").glob(KEPT)
    before = [path.read_text().strip() for path in secrets]
    logs = [path.read_text() for path in (*stack.folder.glob("*.log"), stack.grafana.log)]
    stack.run("setup")
    assert "Nothing was changed" in stack.run("account")
    assert [path.read_text().strip() for path in secrets] == before
    assert len(before) == 5 + (stack.influxdb.major == 2)
    assert not [secret for secret in before for log in logs if secret in log]
    assert {path.stat().st_mode & 0o077 for path in secrets} == {0}
