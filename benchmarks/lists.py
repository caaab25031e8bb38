"""Search, filters and sorting on a full store, through the API, with no time range unless one is named.

python -m benchmarks.lists [--anomalies N] [--keep FOLDER]

The incidents are drawn at random, for 24,000 cells on 4,000 sites.
"""

import argparse
import random
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.measure import report
from benchmarks.requests import TOKEN, copy
from kpiloop import detectors
from kpiloop.api.access import Access
from kpiloop.api.app import create_app
from kpiloop.domain.anomalies import Anomaly, Incident
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR
from kpiloop.loop.monitors import Loop
from kpiloop.store import incidents, monitors, tables
from kpiloop.store.database import Store

MONITOR = Monitor.model_validate({"name": "cells", "step": "1h", "entity": "cell", "group": "site"})
SITES, CELLS_A_SITE, COPIES, RUNS = 4000, 6, 10, 3
KPIS = [f"{way}_{name}" for way in ("dl", "ul") for name in ("traffic", "users", "drops", "prb", "rate")]
NOW = 20_000 * DAY


def draw(chance: random.Random) -> Incident:
    site, start = chance.randrange(SITES), NOW - chance.randrange(1, 14 * 24) * HOUR
    end, alerted = min(start + chance.randrange(12) * HOUR, NOW - HOUR), chance.random() < 0.4
    incident, still_open = Incident(f"S{site:04}"), end == NOW - HOUR
    for _ in range(chance.choice([1, 1, 1, 2, 5])):
        cell, impact = f"S{site:04}-{chance.randrange(CELLS_A_SITE)}", chance.lognormvariate(-3, 2)
        (kpi,) = chance.choices(KPIS, [0.5**rank for rank in range(len(KPIS))])
        severity = (impact > 0.3) + (impact > 3)
        member = Anomaly(cell, kpi, "deviation", start, end, severity, 5, 100, 50, alerted, still_open)
        member.impact, member.firing = impact, alerted and still_open
        incident.members.append(member)
    incident.summarise()
    incident.seen = incident.reach
    return incident


def fill(store: Store, anomalies: int) -> None:
    """Two weeks are drawn, and the earlier ones are their copies."""
    chance = random.Random(0)
    drawn = [draw(chance) for _ in range(anomalies // COPIES // 2)]
    members = [member for incident in drawn for member in incident.members]
    cells = [
        MONITOR.entity_of({"cell": f"S{n:04}-{cell}", "site": f"S{n:04}"})
        for n in range(SITES)
        for cell in range(CELLS_A_SITE)
    ]
    with store.write() as db:
        monitors.note(db, MONITOR.name, variables=KPIS)
        monitors.register(db, MONITOR, "", cells, 0, NOW)
        incidents.name(db, drawn, members)
        incidents.save(db, MONITOR.name, drawn, members)
    for number in range(1, COPIES):
        copy(store, tables.anomalies, number)
        copy(store, tables.incidents, number)
    print(f"{len(members) * COPIES:,} anomalies in {len(drawn) * COPIES:,} incidents", flush=True)


FILTERS: dict[str, dict[str, Any]] = {
    "no filter": {},
    "a cell": {"search": "s1234-5"},
    "10 sites": {"search": "s123"},
    "100 sites": {"search": "s12"},
    "every cell": {"search": "s"},
    "a site and a KPI": {"search": "s1234 traffic"},
    "no match": {"search": "nothing"},
    "the commonest KPI": {"variable": KPIS[0]},
    "a rare KPI": {"variable": KPIS[6]},
    "the rarest KPI": {"variable": KPIS[-1]},
    "a dashboard's site": {"tag": "site:S1234"},
    "high severity": {"severity": "high"},
    "high severity, a rare KPI": {"severity": "high", "search": KPIS[5]},
    "a day, long ago": {"start": NOW - 100 * DAY, "end": NOW - 99 * DAY},
}


def measure(store: Store) -> None:
    loop = Loop(store, [(MONITOR, [])], lambda: NOW)
    loop.scorers[MONITOR.name].models.start(detectors.with_harm(MONITOR, tuple(KPIS)))
    client = create_app(loop, Access(TOKEN)).test_client()

    def timed(path: str, query: dict[str, Any]) -> list[float]:
        """Milliseconds of CPU time, which other work on the machine does not lengthen."""
        times = []
        for _ in range(RUNS + 1):
            began = time.process_time()
            reply = client.get(path, query_string=query, headers={"Authorization": f"Bearer {TOKEN}"})
            times.append(1000 * (time.process_time() - began))
            assert reply.status_code == 200, reply.text
        return times[1:]

    def summarise(name: str, times: list[float]) -> None:
        middle, tail = np.percentile(times, [50, 95])
        report(name, f"median {middle:.0f} ms, p95 {tail:.0f} ms", "100 ms", tail < 100)

    lists = [{"view": view} for view in ("open", "queue", "held_back", "all")]
    lists += [{"view": view, "sort": "impact"} for view in ("queue", "all")]
    every: list[float] = []
    for name, wanted in FILTERS.items():
        times = [one for view in lists for one in timed("/v1/queue", view | wanted)]
        summarise(f"  {name}", times)
        every += times
    summarise(f"All {len(every)} requests", every)
    report("Worst cells of a week", f"{np.median(timed('/v1/summary', {'monitor': MONITOR.name})):.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--anomalies", type=int, default=1_000_000)
    parser.add_argument(
        "--keep", type=Path, help="a folder for the store, so that a second run need not fill it"
    )
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        filled = given.keep and given.keep.exists()
        with closing(Store(given.keep or Path(scratch))) as store:
            if not filled:
                fill(store, given.anomalies)
            measure(store)
