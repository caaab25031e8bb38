"""A backend on loopback, a browser, and a reviewer's hands. The panel's benchmark uses them too."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright
from werkzeug.serving import make_server

from kpiloop.api.access import Access
from kpiloop.api.app import create_app
from kpiloop.loop.monitors import Loop
from kpiloop.service.sandbox import Sandbox

TOKEN = "a-token-for-browser-tests"
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# For one tab. It keeps its compiled scripts from page to page, and lives too briefly to gain by optimising.
THRIFTY = [
    "--single-process",
    "--disable-software-rasterizer",
    "--js-flags=--no-turbofan --no-maglev --no-flush-bytecode --min-semi-space-size=32",
]

expect.set_options(timeout=30_000)


@contextmanager
def chromium(*args: str) -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, *args])
        yield browser
        browser.close()


@contextmanager
def serving(loop: Loop, sandbox: Sandbox | None = None, port: int = 0) -> Iterator[str]:
    """The backend's address."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", port, create_app(loop, Access(TOKEN), sandbox), threaded=True)
    Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        server.server_close()


class Reviewer:
    def __init__(self, page: Page) -> None:
        self.page, self.view = page, page.locator("[data-kpiloop]")
        self.heading = self.view.get_by_role("heading", level=2)
        self.alert = self.view.get_by_role("alert")
        self.rows = self.view.get_by_role("list", name="Incidents").get_by_role("listitem")

    def button(self, name: str) -> Locator:
        return self.view.get_by_role("button", name=name, exact=True)

    def field(self, name: str) -> Locator:
        return self.view.get_by_role("textbox", name=name, exact=True)

    def tab(self, name: str) -> Locator:
        return self.view.get_by_role("tab", name=name)

    def go(self, view: str) -> None:
        if view in ("Open now", "Queue"):
            self.tab(view).click()
        else:
            self.button("More").click()
            self.page.get_by_role("menuitem", name=view).click()

    def tick(self, *names: str) -> None:
        for name in names:
            self.rows.filter(has_text=name).locator("label").click()

    def choose(self, placeholder: str, option: str) -> None:
        self.view.get_by_placeholder(placeholder, exact=True).click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def open(self, name: str) -> None:
        self.rows.get_by_role("button", name=name).click()
        expect(self.heading).to_contain_text(name)

    def press(self, key: str) -> None:
        self.heading.hover()
        self.page.keyboard.press(key)

    def drag(self, grabbed: Locator, start: float, end: float) -> None:
        """From one share of the element's width to another."""
        grabbed.hover()
        box = grabbed.bounding_box()
        assert box
        self.page.mouse.move(box["x"] + start * box["width"], box["y"] + box["height"] / 2)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] / 2, steps=2)
        self.page.mouse.up()

    def saved(self, label: str) -> None:
        expect(
            self.view.get_by_role("status").filter(has_text=label).get_by_label("Saved", exact=True)
        ).to_be_visible()
