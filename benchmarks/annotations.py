"""Reading tag verdicts among 100,000 annotations in a real Grafana: python -m benchmarks.annotations

The annotations are simulated, and written straight into Grafana's database: its API would take hours.
The one that is tagged is the oldest, which every query reaches last.
"""

import argparse
import json
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import report, seconds
from kpiloop.domain.time import DAY, HOUR, MINUTE
from kpiloop.grafana import annotations as grafana
from kpiloop.store import annotations
from kpiloop.store.annotations import Entry
from tests.loop.publish.annotated import Noc
from tests.network import Network
from tests.servers.grafana import MISSING, GrafanaServer, find_grafana


def fill(server: GrafanaServer, net: Network, count: int) -> None:
    """Spread over 90 days, each a few hours long, and in the store's ledger too."""
    entries = []
    for number in range(1000, 1000 + count):
        start = (net.now() + number * 90 * DAY // count) // (15 * MINUTE) * (15 * MINUTE)
        tags = ["kpiloop", "monitor:cells", f"cell:x{number % 5000}", f"site:y{number % 5000 // 3}"]
        tags += [f"kpi:k{number % 15}", "severity:low", "status:unreviewed"]
        shown = {"start": start, "end": start + (1 + number % 6) * HOUR, "tags": tags, "text": "x" * 200}
        entries.append(Entry(str(number), "cells", annotation=number, lines=[shown["text"]], **shown))
    with net.store.write() as db:
        annotations.save(db, *entries)
    names = dict.fromkeys(tag for x in entries for tag in x.tags)
    with closing(sqlite3.connect(server.folder / "data/grafana.db", timeout=60)) as db, db:
        for tag in names:
            pair = tag.partition(":")[::2]
            db.execute("INSERT OR IGNORE INTO tag (key, value) VALUES (?, ?)", pair)
            (names[tag],) = db.execute("SELECT id FROM tag WHERE key = ? AND value = ?", pair).fetchone()
        for x in entries:
            data = json.dumps(grafana.ownership(net.store.identity, x.key, x.tags))
            db.execute(
                "INSERT INTO annotation (id, org_id, alert_id, dashboard_id, panel_id, user_id, type, title,"
                " prev_state, new_state, epoch, epoch_end, text, tags, data, created, updated)"
                " VALUES (?, 1, 0, 0, 0, 0, '', '', '', '', ?, ?, ?, ?, ?, 1, 1)",
                (x.annotation, x.start, x.end, x.text, json.dumps(x.tags), data),
            )
            links = [(x.annotation, names[tag]) for tag in x.tags]
            db.executemany("INSERT INTO annotation_tag (annotation_id, tag_id) VALUES (?, ?)", links)


def measure(server: GrafanaServer, net: Network, count: int) -> None:
    noc = Noc(net, server, timeout="5m")
    row = noc.outage()
    fill(server, net, count)

    began = time.process_time()
    took = seconds(noc.poll)
    requests, rows = len(noc.client.sent), noc.client.rows
    own = time.process_time() - began
    work = f"An idle poll of {count:,} annotations"
    report(work, f"{requests} requests, {rows:,} rows, {took:.2f} s, of which kpiloop's CPU {own:.2f} s")

    noc.person.tag(row, "Confirmed")
    noc.poll()
    read = noc.kinds() == ["confirmed"] and noc.status(row) == "confirmed"
    report("A usual spelling", f"{'read' if read else 'not read'} in one poll", "the next poll", read)

    noc.person.tag(row, "disMISSED")
    seen, polls, cursor = set(), 0, 0
    while cursor or not polls:
        page, cursor = grafana.sweep(noc.client, cursor)
        seen, polls = seen | {one.id for one in page}, polls + 1
    round_trip = polls * noc.client.settings.poll
    found = len(seen) == count + 1 and any(one.words == {"dismissed"} for one in page)
    measured = f"{len(seen):,} annotations in {polls} polls, which is {round_trip // MINUTE} minutes"
    report("A round of the sweep", measured, "all within a day", found and round_trip <= DAY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    count = parser.parse_args().count
    if not find_grafana():
        sys.exit(MISSING)
    with TemporaryDirectory() as folder, GrafanaServer(Path(folder, "grafana")) as server:
        net = Network(Path(folder, "store")).run()
        with closing(net.store):
            measure(server, net, count)


if __name__ == "__main__":
    main()
