import pytest

from kpiloop.api.app import PAGE
from tests.browser.driver import CHROMIUM, Reviewer, chromium, serving
from tests.browser.scene import with_incidents


@pytest.fixture(scope="module")
def browser():
    if not PAGE.is_dir():
        pytest.skip("needs the UI: run `npm ci && npm run build` in grafana_panel")
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def cells(network):
    return with_incidents(network)


@pytest.fixture
def backend(cells):
    with serving(cells.loop) as url:
        yield url


@pytest.fixture(scope="module")
def context(browser):
    """Shared, so that Grafana's scripts are fetched and compiled once."""
    with browser.new_context(viewport={"width": 1280, "height": 900}, timezone_id="Europe/Madrid") as context:
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.set_default_navigation_timeout(90_000)
        yield context


@pytest.fixture
def reviewer(context):
    context.clear_cookies()
    with context.new_page() as page:
        yield Reviewer(page)
