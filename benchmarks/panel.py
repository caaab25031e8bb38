"""The review page under load: python -m benchmarks.panel

On simulated cells with over 10,000 incidents queued, it times a verdict's keystroke until the next
incident is painted with its chart and two neighbours'. Then it charts 100,000 samples, and looks for two
one-sample spikes. It needs the built UI, and Chromium on PATH.
"""

import argparse
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import expect

from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, MINUTE, now, to_datetime
from kpiloop.loop.review.queue import queue
from kpiloop.service.sandbox import Sandbox
from kpiloop.store.database import Store
from kpiloop.store.filters import Filter
from tests.browser.driver import TOKEN, Reviewer, chromium, serving

CELLS, DAYS, SURGES = 3000, 20, 4
SAMPLES, SPIKES = 100_000, {31_337: 900.0, 77_777: -700.0}
END = now() // DAY * DAY

# Milliseconds from the next keystroke to the end of the first frame with another incident and its charts.
STOPWATCH = """() => {
  const plot = () => document.querySelector('.uplot');
  const before = plot();
  window.shown = new Promise((resolve) => addEventListener('keydown', ({ timeStamp }) => {
    const check = () => plot() !== before && document.querySelectorAll('.uplot').length === 3
      ? setTimeout(() => resolve(performance.now() - timeStamp))
      : requestAnimationFrame(check);
    requestAnimationFrame(check);
  }, { once: true, capture: true }));
}"""


def simulated(name: str, step: int, entities: int, length: int) -> tuple[Monitor, Grid]:
    monitor = Monitor.model_validate({"name": name, "step": f"{step}ms", "entity": "cell", "group": "site"})
    usual = 100 - 50 * np.cos(np.arange(length) * step * 2 * np.pi / DAY)
    values = usual[:, None] * np.random.default_rng(0).uniform(0.96, 1.04, (entities, length, 1))
    cells = [
        monitor.entity_of({"cell": f"{name}-{number}", "site": f"s{number // 3}"})
        for number in range(entities)
    ]
    return monitor, Grid(cells, ("traffic",), END - length * step, step, values.astype(np.float32))


def recordings() -> list[tuple[Monitor, list[Grid]]]:
    many, hourly = simulated("many", HOUR, CELLS, DAYS * 24)
    random = np.random.default_rng(1)
    for surge in range(SURGES):
        hours = (DAYS - 2 * surge - 2) * 24 + random.integers(0, 24, CELLS)
        for later in range(3):
            hourly.values[np.arange(CELLS), hours + later] *= 4
    long, minutely = simulated("long", MINUTE, 1, SAMPLES)
    minutely.values[0, list(SPIKES), 0] = list(SPIKES.values())
    return [(many, [hourly]), (long, [minutely])]


def next_item(reviewer: Reviewer, verdicts: int, pause: int) -> None:
    page, waits, work = reviewer.page, [], []
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu() -> float:
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(float(one["value"]) for one in metrics if one["name"] == "ThreadTime")

    for number in range(verdicts):
        expect(page.locator(".uplot")).to_have_count(3)
        page.wait_for_timeout(pause)
        page.evaluate(STOPWATCH)
        before = cpu()
        page.keyboard.press("12"[number % 2])
        waits.append(page.evaluate("() => window.shown"))
        work.append(cpu() - before)
    print(f"Next item, over {verdicts} verdicts {pause} ms apart (target: under 100 ms)")
    for name, times in ("keystroke to paint", waits), ("the page's CPU time", work):
        median, p95, longest = np.percentile(times, [50, 95, 100])
        print(f"  {name}: median {median:.0f} ms, p95 {p95:.0f} ms, longest {longest:.0f} ms")


def long_chart(reviewer: Reviewer) -> None:
    reviewer.button("Add").click()
    reviewer.choose("Monitor", "long")
    reviewer.choose("Entity", "long-0")
    reviewer.choose("KPI", "traffic")
    expect(reviewer.page.locator(".uplot")).to_have_count(2)
    start = END - SAMPLES * MINUTE
    reviewer.field("End").fill(f"{to_datetime(END):%F %R}")
    began = time.perf_counter()
    with reviewer.page.expect_response(lambda reply: f"start={start}" in reply.url) as expected:
        reviewer.field("Start").fill(f"{to_datetime(start):%F %R}")
    observed = expected.value.json()["observed"]
    kept = sum(spike in observed for spike in SPIKES.values())
    print(
        f"Chart of {SAMPLES:,} samples: fetched in {1000 * (time.perf_counter() - began):.0f} ms as "
        f"{len(observed):,} points, with {kept} of {len(SPIKES)} one-sample spikes"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, default=40)
    parser.add_argument("--pause", type=int, default=1000, help="milliseconds spent on each incident")
    given = parser.parse_args()
    with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        sandbox = Sandbox(store, recordings(), 0, simulated=True)
        sandbox.catch_up()
        print(f"Queued: {queue(sandbox.loop, Filter()).total:,} incidents, on simulated cells")
        with serving(sandbox.loop, sandbox) as url, chromium() as browser:
            reviewer = Reviewer(browser.new_page(viewport={"width": 1440, "height": 900}, timezone_id="UTC"))
            reviewer.page.goto(f"{url}/?view=queue&monitor=many#token={TOKEN}")
            next_item(reviewer, given.verdicts, given.pause)
            long_chart(reviewer)


if __name__ == "__main__":
    main()
