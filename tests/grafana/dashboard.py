"""A person at a time series panel in Grafana's own pages."""

from urllib.parse import urlencode

from playwright.sync_api import expect

MARKER = "data-testid annotation-marker"


class Chart:
    def __init__(self, page, url, monitor):
        self.page, self.url, self.monitor = page, url, monitor
        page.set_default_timeout(120_000)

    def open(self, cell, kpi, start, end, **others):
        """One KPI of one cell, on the dashboard that `kpiloop provision` writes."""
        self.start, self.end, panel = start, end, 3 + list(self.monitor.variables).index(kpi)
        query = {"from": start, "to": end, "var-cell": cell, "viewPanel": f"panel-{panel}", "refresh": "1d"}
        self.page.goto(f"{self.url}/d/kpiloop-{self.monitor.name}?{urlencode(query | others)}")
        self.page.locator(".u-over").wait_for()

    def hover(self, row):
        """Finds an annotation's region by its place under the chart, and gives its tooltip."""
        self.page.get_by_test_id(MARKER).first.wait_for()
        marker = self.page.get_by_test_id(MARKER).first.bounding_box()
        x, _ = self._point((row["time"] + row["timeEnd"]) / 2)
        self.page.mouse.move(x, marker["y"] + marker["height"] / 2)
        return self.page.get_by_test_id("annotation-marker")

    def tag(self, row, *tags, adding=""):
        self.hover(row).get_by_role("button", name="Edit").click()
        self._save(tags, adding)

    def draw(self, start, end, *tags, text):
        self.page.mouse.move(*self._point(start))
        self.page.keyboard.down("Control")
        self.page.mouse.down()
        self.page.mouse.move(*self._point(end), steps=5)
        self.page.mouse.up()
        self.page.keyboard.up("Control")
        self._save(tags, text)

    def _save(self, tags, text):
        editor = self.page.get_by_test_id("annotation-marker")
        editor.locator("textarea").press("Control+End")
        self.page.keyboard.insert_text(text)
        for tag in tags:
            editor.get_by_role("combobox").fill(tag)
            self.page.get_by_label("Tag option").first.wait_for()
            self.page.keyboard.press("Enter")
        editor.get_by_role("button", name="Save").click()
        expect(editor.locator("textarea")).to_have_count(0, timeout=60_000)

    def _point(self, moment):
        box = self.page.locator(".u-over").bounding_box()
        share = (moment - self.start) / (self.end - self.start)
        return box["x"] + share * box["width"], box["y"] + box["height"] / 2
