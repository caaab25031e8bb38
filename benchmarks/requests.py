"""Reviewers at work on a full store while cycles run, and updates on all of its verdicts.

python -m benchmarks.requests [--cells N] [--anomalies N] [--verdicts N] [--keep FOLDER]
"""

import argparse
import json
import multiprocessing
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode, urlsplit
from uuid import uuid4

import numpy as np
from sqlalchemy import Table, func, literal, select

from benchmarks.measure import peak_memory, report, seconds
from benchmarks.metro import CYCLES, END, load
from kpiloop.api.access import Access
from kpiloop.api.app import create_app
from kpiloop.api.server import serve
from kpiloop.cli import tune_memory
from kpiloop.config import Config
from kpiloop.domain.time import DAY, HOUR, MINUTE
from kpiloop.domain.verdicts import Opinion
from kpiloop.evaluation.replay import SimulatedClock
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.verdicts import record
from kpiloop.service.wiring import feed_of
from kpiloop.sources import open_source
from kpiloop.store import tables
from kpiloop.store.database import Store
from tests.servers.influxdb import InfluxServer

TOKEN, USERS, THINKING, DURATION = uuid4().hex, 20, 5.0, 40.0
JUDGED = 1000  # verdicts that are really given; the rest are copies
APART = 10**8  # between the ids of two copies
IDS = {"id", "incident", "verdict", "anomaly"}
TIMES = {"start", "end", "reach", "seen", "at", "reviewed_end", "decided"}


def copy(store: Store, table: Table, number: int, *where: Any) -> None:
    """The original rows again, under other ids and further in the past."""
    changes = {
        "key": lambda x: x + f"-{number}",
        "firing": lambda _: literal(False),
        "open": lambda _: literal(False),
        "impact": lambda _: literal(0.0),  # last in the queue, since a copy has no samples to chart
    }
    changes |= dict.fromkeys(IDS, lambda x: x - number * APART) | dict.fromkeys(
        TIMES, lambda x: x - number * 14 * DAY
    )
    columns = [changes.get(column.name, lambda x: x)(column) for column in table.c]
    with store.write() as db:
        db.execute(
            table.insert().from_select(
                table.c, select(*columns).where(next(iter(table.primary_key)) > 0, *where)
            )
        )


def fill(loop: Loop, anomalies: int, verdicts: int) -> None:
    store, incidents = loop.store, tables.incidents
    with store.read() as db:
        found = db.execute(
            select(incidents.c.id, incidents.c.severity).where(incidents.c.view != "gone")
        ).all()
        have = db.scalar(select(func.count()).select_from(tables.anomalies)) or 1
    judged = random.Random(0).sample(found, min(JUDGED, verdicts))
    record(
        loop,
        [
            Opinion(key=str(x.id), incident=x.id, kind="confirmed" if x.severity else "dismissed")
            for x in judged
        ],
        "bench",
    )
    for updater in loop.updaters.values():
        updater.gather()
    reviewed = select(incidents.c.id).where(incidents.c.verdict > 0)
    whole, judgements = -(-anomalies // have), verdicts // len(judged)
    for number in range(1, max(whole, judgements)):
        chosen = select(incidents.c.id).where(incidents.c.id > 0)
        if number >= whole or number >= judgements:
            chosen = reviewed if number >= whole else chosen.where(incidents.c.verdict.is_(None))
        members = select(tables.anomalies.c.id).where(tables.anomalies.c.incident.in_(chosen))
        copy(store, tables.traces, number, tables.traces.c.anomaly.in_(members))
        copy(store, tables.anomalies, number, tables.anomalies.c.incident.in_(chosen))
        copy(store, incidents, number, incidents.c.id.in_(chosen))
        for table in (tables.verdicts, tables.evidence) if number < judgements else ():
            copy(store, table, number)
    with store.read() as db:
        counts = (
            db.scalar(select(func.count()).select_from(table))
            for table in (tables.anomalies, tables.verdicts)
        )
        print("{:,} anomalies and {:,} verdicts stored".format(*counts), flush=True)


def backend(config: Config, anomalies: int, verdicts: int, token: str, parent: Connection) -> None:
    tune_memory()
    (monitor,), clock = config.monitors, SimulatedClock(END - CYCLES * HOUR + MINUTE)
    with closing(Store(config.data_dir)) as store:
        loop = Loop(store, [(monitor, [feed_of(open_source(monitor, config.influxdb), None)])], clock)
        scorer, updater = loop.scorers[monitor.name], loop.updaters[monitor.name]
        cycle(scorer)
        fill(loop, anomalies, verdicts)

        def turn() -> None:
            clock.now = min(clock.now + HOUR, END + MINUTE)
            cycle(scorer)
            with store.read() as db:
                loop.questions[monitor.name].today(db)

        def work() -> None:
            """Cycles with no pause between them, and then updates, as one is too short for a p95."""
            while not parent.poll():
                turn()
            ends = time.monotonic() + DURATION
            took = seconds(lambda: updater.update())
            report("  update", f"{took:.1f} s; peak memory {peak_memory():.2f} GB", "60 s", took < 60)
            while time.monotonic() < ends:
                updater.update()
            parent.send("updated")

        @contextmanager
        def jobs() -> Iterator[None]:
            threading.Thread(target=work, daemon=True).start()
            yield

        turn()
        serve(create_app(loop, Access(token)), "127.0.0.1", 0, jobs(), parent.send)


def review(url: str, until: Callable[[], bool]) -> dict[str, list[float]]:
    """Each user opens the queue, an incident and its two charts, thinks, and gives a verdict."""
    times: dict[str, list[float]] = defaultdict(list)

    def user(seed: int) -> None:
        chance, connection = random.Random(seed), HTTPConnection(urlsplit(url).netloc)

        def call(name: str, path: str, body: object = None) -> Any:
            began = time.perf_counter()
            connection.request(
                "POST" if body else "GET",
                f"/v1{path}",
                body and json.dumps(body),
                {"Authorization": f"Bearer {TOKEN}"},
            )
            reply = connection.getresponse()
            text = reply.read()
            times[name].append(time.perf_counter() - began)
            assert reply.status == 200, text
            return json.loads(text)

        time.sleep(chance.uniform(0, THINKING))
        while not until():
            items = call("queue", "/queue")["items"]
            item = chance.choice([one for one in items if one["variable"] and one["id"] > 0])
            call("incident", f"/incidents/{item['id']}")
            for days in (14, 2):
                series = {key: item[key] for key in ("monitor", "entity", "variable")}
                call(
                    "chart",
                    "/chart?"
                    + urlencode(series | {"start": item["end"] - days * DAY, "end": item["end"] + DAY}),
                )
            time.sleep(chance.uniform(0, 2 * THINKING))
            opinion = {"key": uuid4().hex, "kind": "confirmed", "incident": item["id"]}
            call("verdict", "/verdicts", {"verdicts": [opinion], "queue": {}})

    users = [threading.Thread(target=user, args=(seed,)) for seed in range(USERS)]
    for thread in users:
        thread.start()
    for thread in users:
        thread.join()
    return times


def summarise(during: str, times: dict[str, list[float]]) -> None:
    for name, taken in times.items():
        middle, tail = np.percentile(taken, [50, 95]) * 1000
        report(
            f"  {name}, {during}",
            f"{len(taken)} requests, median {middle:.0f} ms, p95 {tail:.0f} ms",
            "100 ms",
            tail < 100,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=500)
    parser.add_argument("--anomalies", type=int, default=100_000)
    parser.add_argument("--verdicts", type=int, default=50_000)
    parser.add_argument("--keep", help="a folder for InfluxDB's data, so that a second run need not load it")
    given, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        server = stack.enter_context(InfluxServer(given.keep or stack.enter_context(TemporaryDirectory())))
        monitor, database = load(server, given.cells, 14)
        data_dir = Path(stack.enter_context(TemporaryDirectory()))
        config, (ours, theirs) = (
            Config(influxdb=server.settings(database), data_dir=data_dir, monitors=(monitor,)),
            spawn.Pipe(),
        )
        process = spawn.Process(target=backend, args=(config, given.anomalies, given.verdicts, TOKEN, theirs))
        process.start()
        stack.callback(process.kill)
        theirs.close()
        url, ends = ours.recv(), time.monotonic() + DURATION
        summarise("during cycles", review(url, lambda: time.monotonic() > ends))
        ours.send("update")
        summarise("during updates", review(url, ours.poll))
