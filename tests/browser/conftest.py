import pytest

from kpiloop.api.app import PAGE
from tests.browser.driver import CHROMIUM, THRIFTY, Reviewer, chromium, serving
from tests.browser.scene import with_incidents
from tests.servers.influxdb import free_port


@pytest.fixture(scope="module")
def browser():
    if not PAGE.is_dir():
        pytest.skip("needs the UI: run `npm ci && npm run build` in grafana_panel")
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with chromium(*THRIFTY) as browser:
        yield browser


@pytest.fixture
def cells(network):
    return with_incidents(network)


@pytest.fixture(scope="module")
def port():
    """One for all tests, since the browser caches by address."""
    return free_port()


@pytest.fixture
def backend(cells, port):
    with serving(cells.loop, port=port) as url:
        yield url


@pytest.fixture(scope="module")
def tab(browser):
    """Shared, so that scripts are fetched and compiled once."""
    little_to_paint = {"reduced_motion": "reduce", "device_scale_factor": 0.5}
    with browser.new_context(timezone_id="Europe/Madrid", **little_to_paint) as context:
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.set_default_navigation_timeout(90_000)
        yield context.new_page()


@pytest.fixture
def reviewer(tab):
    tab.set_viewport_size({"width": 1280, "height": 900})
    yield Reviewer(tab)
    tab.unroute_all(behavior="ignoreErrors")
    tab.context.clear_cookies()
    if tab.url.startswith("http"):
        tab.evaluate("localStorage.clear(), sessionStorage.clear()")
        tab.goto("about:blank")
