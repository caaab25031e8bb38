"""What a real Grafana draws on a NOC's dashboard, with its new dashboard layouts off and on."""

import json
import re
from functools import partial
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from kpiloop.config import Config
from kpiloop.domain.time import HOUR
from kpiloop.grafana import check, tags
from kpiloop.grafana.client import GrafanaClient
from kpiloop.grafana.provisioning import PANEL
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import line
from tests.browser.driver import chromium
from tests.grafana.provisioning.noc import CELLS, NOC, RELEASED
from tests.grafana.provisioning.stack import kpiloop, provisioned
from tests.network import MONDAY
from tests.waiting import eventually

LONG = "SubNetwork=Nórd," * 7 + "Cell="
NAMES = {"A1": "A", "A10": "A", "N2 (old)": "N", 'a:"b"+': "X", f"{LONG}1": "X", f"{LONG}2": "X"}
HOURS = 40
V2 = "s/dashboard.grafana.app/v2beta1/namespaces/default/dashboards"
# Each region by the hour at which it starts: its cell, its KPI, and the statuses that it had in turn.
REGIONS = {
    2: ("A1", "drops", "unreviewed", "confirmed", "unreviewed"),
    5: ("A1", "drops", "unreviewed", "confirmed"),
    8: ("A1", "drops", "unreviewed", "confirmed", "unclear"),
    11: ("A1", "drops", "added", "withdrawn"),
    14: ("A1", "traffic", "unreviewed", "confirmed", "dismissed"),
    17: ("A10", "drops", "unreviewed"),
    20: ("N2 (old)", "drops", "unreviewed"),
    23: ("N2 (old)", None, "unreviewed"),
    26: ('a:"b"+', "drops", "unreviewed"),
    29: (f"{LONG}1", "drops", "unreviewed"),
    32: (f"{LONG}2", "drops", "unreviewed"),
}
A1 = {2: "orange", 5: "red", 8: "yellow"}
N2 = {20: "orange", 23: "orange"}
COLOURS = {(255, 152, 48): "orange", (242, 73, 92): "red", (250, 222, 42): "yellow", (128, 128, 128): "grey"}
DRAWN = """() => [...document.querySelectorAll('section:has(.u-over)')].map((panel) => {
    const plot = panel.querySelector('.u-over').getBoundingClientRect();
    const markers = [...panel.querySelectorAll('[data-testid="data-testid annotation-marker"]')];
    return [
        panel.querySelector('h2').textContent,
        [...panel.querySelectorAll('[data-testid*="VizLegend series"]')].map((x) => x.textContent),
        markers.map((x) => [parseFloat(x.style.left) / plot.width, x.style.backgroundColor]),
    ];
})"""


class Site:
    def __init__(self, server, config, page):
        self.server, self.page, self.api = server, page, server.api
        self.provision = partial(kpiloop, "provision", "--config", config, "--dashboard")
        # Where the account has rights already: Grafana takes a minute to notice new ones.
        self.folder = self.api("GET", "/dashboards/uid/kpiloop-cells")["meta"]["folderUid"]

    def save(self, uid, board):
        self.api("POST", "/dashboards/db", {"dashboard": board | {"uid": uid}, "folderUid": self.folder})

    def save_with_tabs(self, uid, board):
        """As Grafana converts it, in the first of two tabs."""
        self.save(f"{uid}-classic", board)
        model = self.model(f"{uid}-classic")
        self.api("DELETE", f"/dashboards/uid/{uid}-classic")
        tabs = {"Radio": model["layout"], "Core": {"kind": "GridLayout", "spec": {"items": []}}}
        tabs = [{"kind": "TabsLayoutTab", "spec": {"title": x, "layout": tab}} for x, tab in tabs.items()]
        model["layout"] = {"kind": "TabsLayout", "spec": {"tabs": tabs}}
        metadata = {"name": uid, "annotations": {"grafana.app/folder": self.folder}}
        self.api("POST", V2, {"metadata": metadata, "spec": model})

    def model(self, uid):
        return self.api("GET", f"{V2}/{uid}")["spec"]

    def open(self, uid, **variables):
        query = {"from": MONDAY, "to": MONDAY + HOURS * HOUR} | {f"var-{k}": x for k, x in variables.items()}
        self.page.goto(f"{self.server.url}/d/{uid}?{urlencode(query, doseq=True)}")

    def drawn(self):
        """Each chart's lines, and its regions' colours by hour. A region that is drawn twice has two."""
        charts = {}
        for title, lines, markers in self.page.evaluate(DRAWN):
            regions = {}
            for place, colour in markers:
                name = COLOURS.get(tuple(map(int, re.findall(r"\d+", colour))), colour)
                regions[round(place * HOURS)] = regions.get(round(place * HOURS), "") + name
            charts[title] = sorted(lines), regions
        return charts

    def shows(self, wanted):
        try:
            eventually(lambda: wanted.items() <= self.drawn().items(), 60)
        finally:
            self.page.wait_for_load_state("networkidle")
            assert {title: self.drawn().get(title) for title in wanted} == wanted

    def save_in_the_browser(self):
        self.page.get_by_test_id("data-testid Edit dashboard button").click()
        self.page.keyboard.press("Control+s")
        self.page.get_by_text("Update default time range").click()
        self.page.get_by_test_id("data-testid Save dashboard drawer button").click()
        expect(self.page.get_by_text("Dashboard saved")).to_be_visible()

    def findings(self):
        config = Config(influxdb={"url": self.server.url, "database": "-"}, monitors=[CELLS])
        found = check.dashboards(GrafanaClient(self.server.settings()), None, config)
        return [text for level, text in found if level != "ok"]


@pytest.fixture(scope="module", params=["classic", "new layouts"])
def site(request, tmp_path_factory, grafana, influxdb1):
    folder, influxdb = tmp_path_factory.mktemp("regions"), influxdb1.database()
    InfluxClient(influxdb).write(
        line(
            "lte", {"cell": cell, "site": at}, {"drops": 1.0 + hour % 5, "traffic": 9.0}, MONDAY + hour * HOUR
        )
        for cell, at in NAMES.items()
        for hour in range(HOURS)
    )
    toggles = {"feature_toggles.dashboardNewLayouts": str(request.param == "new layouts").lower()}
    with provisioned(folder, influxdb, CELLS, grafana, toggles) as (server, _), chromium() as browser:
        for hour, (cell, kpi, *statuses) in REGIONS.items():
            own = ["kpiloop", "monitor:cells", tags.tag("cell", cell), f"site:{NAMES[cell]}"]
            own += [f"kpi:{kpi}"] if kpi else []
            times = {"time": MONDAY + hour * HOUR, "timeEnd": MONDAY + (hour + 2) * HOUR}
            number = server.api("POST", "/annotations", times | {"text": f"{kpi} on {cell}"})["id"]
            for status in statuses:
                server.api("PATCH", f"/annotations/{number}", {"tags": [*own, f"status:{status}"]})
        page = browser.new_page(viewport={"width": 1600, "height": 1300})
        server.log_in(page.context, "Admin")
        site = Site(server, folder / "kpiloop.yaml", page)
        site.has_tabs = request.param == "new layouts"
        yield site


EXPECTED = {
    "First": (["A1"], A1),
    "Second": (["N2 (old)"], N2),
    "Fixed": (["A10"], {17: "orange"}),
    "Traffic": (["A1"], {14: "grey"}),
    "Several": (["A1"], A1),
    "Site": (["N2 (old)"], N2),
    "Network": (["all"], {}),
    "Copy A1": (["A1"], A1),
}


def test_each_chart_keeps_its_data_and_shows_its_own_regions_in_their_present_colour(site):
    site.save("noc", NOC)
    before = site.model("noc")
    assert "Nothing was saved" in site.provision("noc")
    assert site.model("noc") == before
    assert '"Network" shows no regions' in site.provision("noc", "--apply")
    assert "needs no change" in site.provision("noc", "--apply")
    assert site.model("noc") | {"annotations": []} == before | {"annotations": []}
    site.open("noc")
    site.shows(EXPECTED)

    site.save_in_the_browser()
    assert "needs no change" in site.provision("noc", "--apply")
    several = sorted(["A10", 'a:"b"+', f"{LONG}1"])
    site.open("noc", cell_a="A10", cell_b=f"{LONG}2", Cell=several)
    site.shows(
        {
            "First": (["A10"], {17: "orange"}),
            "Second": ([f"{LONG}2"], {32: "orange"}),
            "Traffic": (["A10"], {}),
            "Several": (several, dict.fromkeys([17, 26, 29], "orange")),
            "Copy A10": (["A10"], {}),
        }
    )


def test_the_generated_dashboard_shows_each_kpis_regions_for_the_chosen_cells(site):
    site.open("kpiloop-cells", cell="A1")
    site.shows({"drops": ([], A1), "traffic": ([], {14: "grey"})})
    site.open("kpiloop-cells", site="N")
    site.shows({"drops": ([], N2), "traffic": ([], {23: "orange"})})


def test_tabs_stay_and_removing_gives_the_dashboard_back(site):
    site.save_with_tabs("tabs", NOC | {"title": "Tabs"})
    before = site.model("tabs")
    site.provision("tabs", "--apply", "--panel")
    tabs = site.model("tabs")["layout"]["spec"]["tabs"]
    assert (tabs[:2], tabs[2]["spec"]["title"]) == (before["layout"]["spec"]["tabs"], "Anomaly review")
    assert site.api("GET", "/dashboards/uid/tabs")["meta"]["folderUid"] == site.folder
    site.open("tabs")
    site.shows(EXPECTED)
    if site.has_tabs:  # without the new layouts, Grafana shows them as rows
        expect(site.page.get_by_role("tab")).to_have_text(["Radio", "Core", "Anomaly review"])
    site.provision("tabs", "--apply", "--remove")
    assert site.model("tabs") == before


def test_removing_after_a_save_takes_our_panel_and_leaves_one_placed_by_hand(site):
    theirs = {"id": 20, "type": PANEL, "title": "Ours", "gridPos": {"x": 0, "y": 40, "w": 24, "h": 9}}
    site.save("added", NOC | {"title": "Added"})
    site.save("placed", NOC | {"title": "Placed", "panels": [*NOC["panels"], theirs]})
    for uid, left in ("added", 0), ("placed", 1):
        site.provision(uid, "--apply", "--panel")
        site.open(uid)
        site.save_in_the_browser()
        site.provision(uid, "--apply", "--remove")
        saved = json.dumps(site.model(uid))
        assert (saved.count(PANEL), "kpiloop-regions" in saved, "kpiloop_site" in saved) == (
            left,
            False,
            True,
        )


def test_check_finds_a_dashboard_that_0_1_changed_or_whose_charts_changed_and_apply_mends_it(site):
    (site.save_with_tabs if site.has_tabs else site.save)("old", RELEASED | {"title": "Old"})
    (finding,) = site.findings()
    assert "Old has the filters of kpiloop 0.1" in finding
    site.provision("old", "--apply")
    assert site.findings() == []
    site.open("old")
    site.shows(EXPECTED)

    site.save("changed", NOC | {"title": "Changed"})
    site.provision("changed", "--apply")
    board = site.api("GET", "/dashboards/uid/changed")["dashboard"]
    site.save("changed", board | {"panels": json.loads(json.dumps(board["panels"]).replace("A10", "A1"))})
    (finding,) = site.findings()
    assert "--dashboard changed --apply" in finding


def test_apply_says_when_the_service_account_cannot_see_the_dashboard(site, monkeypatch):
    folder = site.api("POST", "/folders", {"title": "Core"})["uid"]
    site.api("POST", f"/folders/{folder}/permissions", {"items": []})
    site.api("POST", "/dashboards/db", {"dashboard": NOC | {"uid": "private"}, "folderUid": folder})
    monkeypatch.setenv("GRAFANA_ADMIN_PASSWORD", site.server.password)
    assert "cannot see this dashboard" in site.provision("private", "--apply", "--admin", "admin")
