"""Each command and request of a user's day, on simulated data of two sizes.

python -m benchmarks.growth [--cells N ...]
"""

import argparse
import csv
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

from benchmarks.measure import kpiloop, report
from kpiloop.domain.time import DAY
from tests.cli.test_review import started
from tests.servers.influxdb import InfluxServer

CELLS_A_FLIGHT, JUDGED, TICKETS = 5, 20, 0.1  # the last is a share of the incidents
CELLS, FLIGHTS = ("cells", "--config", "kpiloop.yaml"), ("flights", "--nominal-runs", "nominal-*")


class Day:
    def __init__(self, folder: Path) -> None:
        self.folder, self.times = folder, defaultdict[str, list[float]](list)

    def timed(self, name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        began = time.perf_counter()
        result = work(*arguments)
        self.times[name].append(time.perf_counter() - began)
        return result

    def kpiloop(self, *arguments: object) -> str:
        return kpiloop(*arguments, folder=self.folder)

    def commands(self, cells: int, server: InfluxServer) -> None:
        self.kpiloop("simulate", "cells", "--cells", cells, "--seed", 11)
        self.kpiloop("simulate", "flights", "--kind", "telemetry", "--entities", cells // CELLS_A_FLIGHT)
        self.timed("init", self.kpiloop, "init", "cells")
        config, database = self.folder / "kpiloop.yaml", server.database().database
        text = config.read_text().replace("http://localhost:8086", server.url)
        config.write_text(text.replace("database: kpis", f"database: {database}"))
        self.timed("detect --config", self.kpiloop, "detect", *CELLS)
        self.timed("detect, flights", self.kpiloop, "detect", *FLIGHTS)
        self.timed("ingest", self.kpiloop, "ingest", "cells")
        self.timed("check", self.kpiloop, "check")
        source = "--url", server.url, "--database", database
        self.timed("init --url", self.kpiloop, "init", *source, "--config", "-")

    def review(self, what: str, *arguments: str) -> None:
        began = time.perf_counter()
        with started(self.folder, "review", *arguments, "--data-dir", what) as call:
            self.times[f"review starts, {what}"].append(time.perf_counter() - began)

            def ask(name: str, path: str, body: object = None, **query: object) -> Any:
                return self.timed(f"{name}, {what}", call, f"{path}?{urlencode(query)}", body)

            session = call("/session")
            monitor, now = {"monitor": session["monitors"][0]["name"]}, session["now"]
            for number, item in enumerate(call(f"/queue?limit={JUDGED}")["items"]):
                incident = f"/incidents/{item['id']}"
                ask("open now", "/queue", view="open")
                ask("search", "/queue", view="all", search=item["entity"])
                ask("incident", incident)
                ask("diagnosis", f"{incident}/diagnosis", start=item["start"] - DAY, end=item["end"] + DAY)
                ask("note", f"{incident}/notes", {"text": "Ticket 42"})
                opinion = {"key": f"a{number}", "incident": item["id"], "kind": "dismissed"}
                given = ask("verdict", "/verdicts", {"verdicts": [opinion], "queue": {}})["verdicts"]
                ask("alerts like it", f"{incident}/like")
                if number % 2:
                    ask("undo", f"/verdicts/{given[0]['id']}/undo", {})
                    call("/verdicts", {"verdicts": [opinion | {"key": f"b{number}", "kind": "confirmed"}]})
            for _ in range(3):
                ask("worst entities", "/summary", **monitor)
                ask("status", "/status")
            muted = ask("mute all", "/works", monitor | {"tags": {}, "start": now - DAY, "end": now + DAY})
            ask("unmute", f"/works/{muted['id']}/cancel", {})
            ask("update", "/updates", monitor)
            ask("progress", "/progress", **monitor)
            ask("learnt", "/learnt", **monitor)
            if session["can_advance"]:
                ask("advance a day", "/advance", {})
            ask("rollback", "/rollback", monitor | {"version": 1})

    def transfer(self, store: str) -> None:
        exported = self.timed("export incidents", self.kpiloop, "export", "incidents", "--data-dir", store)
        rows = [row for row in csv.DictReader(exported.splitlines()) if row["status"] == "unreviewed"]
        with (self.folder / "tickets.csv").open("w", newline="") as file:
            tickets = csv.DictWriter(file, ("entity", "start", "end"), extrasaction="ignore")
            tickets.writeheader()
            tickets.writerows(rows[:: round(1 / TICKETS)])
        self.timed("import", self.kpiloop, "import", "tickets.csv", "--data-dir", store)
        self.timed("export labels", self.kpiloop, "export", "labels", "--data-dir", store)


def day(cells: int, server: InfluxServer) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        (one := Day(Path(folder, "work"))).folder.mkdir()
        one.commands(cells, server)
        one.review("KPIs", *CELLS, "--hold-back", "1d")
        one.review("telemetry", *FLIGHTS)
        one.transfer("KPIs")
    return {name: median(times) for name, times in one.times.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs=2, default=(100, 1000))
    sizes = parser.parse_args().cells
    with TemporaryDirectory() as data, InfluxServer(data) as influxdb:
        day(4 * CELLS_A_FLIGHT, influxdb)  # compiles the kernels
        small, large = (day(cells, influxdb) for cells in sizes)
    for name, took in large.items():
        report(name, f"{small[name]:.3f} s and {took:.3f} s, {took / small[name]:.1f}x")
