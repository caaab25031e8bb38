"""The panel and the app's page, inside a real Grafana."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from kpiloop.api.app import PAGE
from kpiloop.domain.time import DAY
from tests.browser.driver import TOKEN
from tests.browser.scene import answer_again, break_c11, give_all_four, hand_over, teach_and_take_back
from tests.servers.grafana import MISSING, GrafanaServer, find_grafana

APP, PANEL = "kpiloop-review-app", "kpiloop-review-panel"
DASHBOARD = {
    "uid": "review",
    "title": "Review",
    "schemaVersion": 41,
    "timezone": "Asia/Tokyo",
    "panels": [{"id": 1, "type": PANEL, "gridPos": {"x": 0, "y": 0, "w": 24, "h": 18}}],
    "templating": {
        "list": [
            {
                "type": "custom",
                "name": "Cell",
                "query": "c3,c6,c9",
                "multi": True,
                "includeAll": True,
                "current": {"value": ["$__all"], "text": ["All"]},
            }
        ]
    },
}
QUARTER = DASHBOARD | {
    "uid": "quarter",
    "title": "Quarter",
    "panels": [{"id": 1, "type": PANEL, "title": "Review", "gridPos": {"x": 0, "y": 0, "w": 12, "h": 9}}],
    "templating": {"list": [{"type": "textbox", "name": name} for name in ("Cell", "KPI")]},
}


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    if not find_grafana():
        pytest.skip(MISSING)
    folder = tmp_path_factory.mktemp("grafana")
    shutil.copytree(PAGE.with_name("plugin"), folder / "plugins" / APP)
    with GrafanaServer(folder, ini={"plugins.allow_loading_unsigned_plugins": f"{APP},{PANEL}"}) as server:
        for dashboard in DASHBOARD, QUARTER:
            server.api("POST", "/dashboards/db", {"dashboard": dashboard})
        yield server


@pytest.fixture
def grafana(server, backend):
    settings = {"enabled": True, "jsonData": {"backendUrl": backend}, "secureJsonData": {"token": TOKEN}}
    server.api("POST", f"/plugins/{APP}/settings", settings)
    return server


def test_an_editor_gives_all_four_verdicts_in_a_panel_that_follows_its_dashboard(grafana, reviewer, cells):
    page = reviewer.page
    grafana.log_in(page.context, "Editor")
    page.goto(f"{grafana.url}/d/review?from={cells.now() - 3 * DAY}&to={cells.now()}&var-Cell=c3&var-Cell=c6")
    expect(reviewer.rows).to_have_count(2)
    expect(reviewer.rows.first).to_contain_text(re.compile(r"Jun 22.*, 21:00"))

    page.get_by_role("button", name="backward").click()
    expect(reviewer.view).to_contain_text("Nothing to review")
    page.get_by_role("button", name="forward").click()

    page.get_by_role("main").get_by_role("combobox").click()
    page.get_by_role("option", name="All", exact=True).click()
    page.keyboard.press("Escape")
    reviewer.heading.click()
    expect(reviewer.rows.filter(has_text="s0")).to_have_count(1)

    give_all_four(reviewer, cells, "editor")


def test_a_shift_is_handed_over_in_the_panel(grafana, reviewer, cells):
    break_c11(cells)
    grafana.log_in(reviewer.page.context, "Editor")
    reviewer.page.goto(f"{grafana.url}/d/review?from={cells.now() - 3 * DAY}&to={cells.now()}")
    hand_over(reviewer, cells, "editor")
    expect(reviewer.view).to_contain_text("Times: Asia/Tokyo")


def test_an_editor_answers_again_undoes_a_tag_verdict_and_takes_back_what_was_learnt(
    grafana, reviewer, cells
):
    grafana.log_in(reviewer.page.context, "Editor")
    url = f"{grafana.url}/d/review?from={cells.now() - 3 * DAY}&to={cells.now() + 5 * DAY}"
    answer_again(reviewer, url, cells, "editor")
    teach_and_take_back(reviewer, url, cells)


def test_add_starts_from_the_dashboards_cell_and_kpi_and_fits_a_quarter_of_a_laptop(grafana, reviewer, cells):
    page = reviewer.page
    page.set_viewport_size({"width": 1366, "height": 768})
    grafana.log_in(page.context, "Editor")
    times = f"from={cells.now() - 3 * DAY}&to={cells.now()}"
    page.goto(f"{grafana.url}/d/quarter?{times}&var-Cell=c1&var-KPI=users")
    expect(reviewer.heading).to_contain_text("s0")
    reviewer.press("4")
    expect(reviewer.view.get_by_placeholder("Entity")).to_have_value("c1")
    expect(reviewer.view.get_by_placeholder("KPI", exact=True)).to_have_value("users")
    chart = reviewer.view.get_by_test_id("window")
    expect(chart).to_be_in_viewport(ratio=1)
    assert chart.bounding_box()["height"] > 80
    reviewer.drag(chart, 0.2, 0.3)
    reviewer.button("Save anomaly").click()
    reviewer.saved("Added: c1 · users")


def test_a_viewer_who_follows_a_link_sees_that_incident_read_only(grafana, reviewer, cells):
    surge = next(one for one in cells.alerts() if one.entity == "c6")
    grafana.log_in(reviewer.page.context, "Viewer")
    reviewer.page.goto(f"{grafana.url}/a/{APP}?incident={surge.id}")
    expect(reviewer.heading).to_have_text("c6 · users")
    expect(reviewer.view).to_contain_text("Read-only")
    expect(reviewer.button("Confirm")).to_have_count(0)
