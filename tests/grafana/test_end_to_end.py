"""The whole loop on simulated cells: a real InfluxDB, the schedule, and a person in Grafana's pages."""

from contextlib import closing

import numpy as np
import pytest

from kpiloop.domain.time import DAY, HOUR, MINUTE
from kpiloop.evaluation.replay import SimulatedClock
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.recordings import detect
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.progress import progress
from kpiloop.service import wiring
from kpiloop.simulation.network import simulate_network
from kpiloop.simulation.output import write_grid
from kpiloop.sources import open_source
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.store import incidents, verdicts
from kpiloop.store.tables import incidents as table
from tests.browser.driver import chromium
from tests.grafana.dashboard import Chart
from tests.grafana.provisioning.stack import provisioned
from tests.loop.publish.annotated import Person
from tests.network import MONDAY
from tests.waiting import eventually

NOW, LATER = MONDAY - 10 * DAY, MONDAY


@pytest.fixture
def cells():
    return simulate_network(seed=0, days=28, cells=13, end=LATER)


@pytest.fixture
def site(tmp_path, influxdb, grafana, cells):
    # With no classifier, a change in what is alerted comes from the thresholds.
    monitor = cells.monitor.model_dump(mode="json", exclude_defaults=True)
    monitor |= {"step": "1h", "history": "18d", "learning": {"classifier": "none"}}
    with provisioned(tmp_path, influxdb, monitor, grafana) as site:
        yield site


def dip_later(grid, variable):
    """Dips of many depths after the update, so that some score between the old threshold and the new."""
    values = grid.values[:, grid.index(NOW + 2 * DAY) :, grid.variables.index(variable)]
    for number, left in enumerate(np.linspace(0.4, 0.8, 4 * len(values))):
        day, cell = divmod(number, len(values))
        values[cell, 48 * day + 8 + cell] *= left


def test_verdicts_given_in_grafanas_pages_raise_the_thresholds_and_quiet_later_alerts(site, cells):
    server, config = site
    (monitor,), person, clock = config.monitors, Person(server), SimulatedClock(NOW + MINUTE)
    influx = InfluxClient(config.influxdb)
    write_grid(influx, monitor.measurement, cells.grid.between(cells.grid.start, NOW))
    loop = Loop(wiring.open_store(config), [(monitor, [Feed(open_source(monitor, config.influxdb))])], clock)
    scorer = loop.scorers[monitor.name]

    def alerts(*conditions):
        with loop.store.read() as db:
            return incidents.where(db, table.c.alerted, table.c.view != "gone", *conditions)

    def annotation(incident):
        named = f"cell:{incident.entity}", f"kpi:{incident.variable}"
        rows = person.find("kpiloop", *named, **{"from": incident.start, "to": incident.end})
        return rows[0] if rows else None

    with closing(loop.store):
        with wiring.schedule_for(loop, config), chromium() as browser:
            eventually(lambda: person.find("kpiloop"))
            *weak, modified, confirmed = sorted(alerts(table.c.peak > 0), key=lambda incident: incident.peak)
            eventually(lambda: all(map(annotation, alerts())))
            page = browser.new_page(viewport={"width": 1400, "height": 900})
            server.log_in(page.context)
            chart = Chart(page, server.url, monitor)

            def look_at(incident):
                chart.open(incident.entity, incident.variable, incident.start - DAY, incident.end + DAY)

            look_at(confirmed)
            chart.tag(annotation(confirmed), "confirmed", adding=" Fibre cut")
            chart.draw(
                confirmed.start - 20 * HOUR,
                confirmed.start - 18 * HOUR,
                "kpiloop",
                "added",
                f"cell:{confirmed.entity}",
                f"kpi:{confirmed.variable}",
                text="Missed",
            )
            look_at(modified)
            began = modified.start - HOUR
            chart.draw(
                began - 20 * MINUTE,
                modified.end + 20 * MINUTE,
                "kpiloop",
                "modified",
                f"cell:{modified.entity}",
                text="It began earlier",
            )
            look_at(weak[0])
            chart.tag(annotation(weak[0]), "dismissed")
            eventually(lambda: "status:dismissed" in annotation(weak[0])["tags"])
            with loop.store.read() as db:
                given = verdicts.where(db)
            assert [(one.kind, one.rationale) for one in given] == [
                ("confirmed", "Fibre cut"),
                ("added", "Missed"),
                ("modified", "It began earlier"),
                ("dismissed", ""),
            ]
            assert [one.incident for one in given if one.kind != "added"] == [
                confirmed.id,
                modified.id,
                weak[0].id,
            ]
            assert annotation(modified)["time"] == began

            for incident in weak[1:6]:
                person.tag(annotation(incident), "dismissed")
            eventually(lambda: len(alerts(table.c.status == "dismissed")) == 6)
            clock.now += DAY
            newer, first = eventually(lambda: (known := progress(loop, monitor.name).versions)[1:] and known)
            assert newer.current
            with loop.store.read() as db:
                model = loop.models[monitor.name].current(db).model
            assert model.low(weak[0].variable) > first.low

        dip_later(cells.grid, weak[0].variable)
        write_grid(influx, monitor.measurement, cells.grid.between(NOW, LATER))
        clock.now = LATER + MINUTE
        loop.stopping.clear()
        with wiring.schedule_for(loop, config):
            eventually(lambda: scorer.streams["live"].cycled == LATER)
        taught = alerts()

    def under_the_new_thresholds(found):
        later = (x for one in found for x in one.members if x.alerted and x.start > NOW + DAY)
        return [(x.variable, x.peak) for x in later if first.low < x.peak < model.low(x.variable)]

    assert under_the_new_thresholds(detect(monitor, [cells.grid]).incidents)
    assert not under_the_new_thresholds(taught)
