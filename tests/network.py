"""A small simulated network whose samples a test can change, watched by the real loop."""

from datetime import UTC, datetime
from itertools import count

import numpy as np

from kpiloop.domain.errors import Unavailable
from kpiloop.domain.grid import Grid, Recording
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR, from_datetime
from kpiloop.domain.verdicts import Opinion
from kpiloop.domain.works import Works
from kpiloop.loop.detect.checkpoint import save_checkpoints
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review import works
from kpiloop.loop.review.queue import queue
from kpiloop.loop.review.verdicts import record
from kpiloop.store import incidents
from kpiloop.store.database import Store
from kpiloop.store.filters import Filter
from kpiloop.store.tables import incidents as table

MONDAY = from_datetime(datetime(2026, 6, 1, tzinfo=UTC))
KPIS = ("traffic", "users", "drops")


class Network:
    """Cells c0, c1 and so on, three to a site. Hours count from the first sample; it starts at `hour`."""

    def __init__(
        self, folder, url=None, cells=6, kpis=KPIS, days=40, hour=21 * 24 + 10, start=MONDAY, **settings
    ):
        self.folder, self.url, self.start, self.hour = folder, url, start, hour
        self.settings = {"name": "cells", "step": "1h", "entity": "cell", "group": "site"} | settings
        monitor = Monitor.model_validate(self.settings)
        self.step = min(monitor.step, HOUR)
        self.per_hour = HOUR // self.step
        clock = monitor.calendar.clock(start + np.arange(days * 24 * self.per_hour) * self.step, self.step)
        usual = 100 - 50 * np.cos((clock.slot / self.per_hour - 3) * np.pi / 12)
        usual *= np.where(clock.day_off, 0.6, 1)
        # Bounded noise, so that nothing is anomalous but what a test makes so.
        noise = np.random.default_rng(0).uniform(0.96, 1.04, (cells, len(usual), len(kpis)))
        self.values = (usual[:, None] * noise).astype(np.float32)
        self.entities = [monitor.entity_of({"cell": f"c{n}", "site": f"s{n // 3}"}) for n in range(cells)]
        self.kpis, self.down, self.reads, self.keys = kpis, False, [], count()
        self.open()

    def open(self):
        self.store = Store(self.folder, self.url, durable=False)
        self.loop = Loop(self.store, [(Monitor.model_validate(self.settings), [Feed(self)])], self.now)
        self.monitor, self.scorer = self.loop.monitors["cells"], self.loop.scorers["cells"]
        self.updater = self.loop.updaters["cells"]

    def restart(self, **changes):
        save_checkpoints(self.scorer)
        self.store.close()
        self.settings |= changes
        self.open()

    def at(self, hour):
        return self.start + hour * HOUR

    def now(self):
        return self.at(self.hour) + HOUR // 60

    def variables(self):
        return self.kpis

    def read(self, start, end, entity=None):
        if self.down:
            raise Unavailable("InfluxDB is down")
        self.reads.append((start, end, entity))
        step, factor = self.monitor.step, self.monitor.step // self.step
        first, last = (max(moment - self.start, 0) // step * factor for moment in (start, end))
        values = self.values[:, first:last].reshape(len(self.entities), -1, factor, len(self.kpis))
        grid = Grid(self.entities, self.kpis, self.start + first * self.step, step, values.mean(axis=2))
        return Recording(grid).read(start, end, entity)

    def spans(self, start, end):
        return Recording(self.read(start, end)).spans(start, end)

    def scale(self, factor, cells, hours, kpi=None):
        """`hours` count from now."""
        columns = slice(None) if kpi is None else self.kpis.index(kpi)
        first, last = ((self.hour + hour) * self.per_hour for hour in (hours.start, hours.stop))
        self.values[cells, first:last, columns] *= factor

    def run(self, hours=0, each=1):
        if not self.scorer.streams:
            cycle(self.scorer)
        for _ in range(hours // each):
            self.hour += each
            cycle(self.scorer)
        return self

    def cycle(self):
        cycle(self.scorer)

    def queue(self, **wanted):
        return queue(self.loop, Filter(**wanted)).items

    def incidents(self):
        with self.store.read() as db:
            return sorted(incidents.where(db, table.c.view != "gone"), key=lambda one: (one.start, one.id))

    def alerts(self):
        return [incident for incident in self.incidents() if incident.alerted]

    def firing(self):
        return [incident for incident in self.incidents() if incident.firing]

    def examples(self):
        with self.store.read() as db:
            return self.loop.examples["cells"].standing(db, self.scorer.models.current(db).layout)

    def works(self):
        with self.store.read() as db:
            return works.listed(db, self.monitor, self.now())

    def plan(self, hours, **tags):
        """Works on the entities with these tags. `hours` count from now."""
        planned = Works(tags, self.at(self.hour + hours.start), self.at(self.hour + hours.stop))
        with self.store.write() as db:
            return works.plan(db, self.monitor, f"key-{next(self.keys)}", planned, self.now()).id

    def cancel(self, number):
        with self.store.write() as db:
            works.cancel(db, number, self.now())

    def decisions(self):
        with self.store.read() as db:
            return incidents.decision_log(db)

    def give(self, kind, incident=None, author="noc", hours=None, **fields):
        """`hours` are those of the window's first and last sample, from now."""
        if hours:
            fields["window"] = {"start": self.at(self.hour + hours[0]), "end": self.at(self.hour + hours[1])}
        fields = {
            "key": f"key-{next(self.keys)}",
            "kind": kind,
            "incident": incident and incident.id,
        } | fields
        return record(self.loop, [Opinion.model_validate(fields)], author)[0]

    def add(self, entity, variable, hours, **fields):
        return self.give("added", hours=hours, monitor="cells", entity=entity, variable=variable, **fields)
