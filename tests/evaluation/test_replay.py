"""Replay is causal, and is the live loop."""

from dataclasses import replace

import numpy as np
import pytest

from kpiloop.domain.grid import Recording
from kpiloop.domain.time import DAY, HOUR, WEEK
from kpiloop.domain.verdicts import Opinion
from kpiloop.evaluation.metrics import Quality
from kpiloop.evaluation.replay import Labelled, SimulatedClock, replay, scratch_store
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.queue import queue
from kpiloop.loop.review.verdicts import record
from kpiloop.simulation.network import simulate_network
from kpiloop.store import incidents, verdicts
from kpiloop.store.filters import Filter
from kpiloop.store.tables import incidents as table
from tests.network import MONDAY

DAYS = 16
NETWORK = simulate_network(seed=3, days=DAYS, end=MONDAY)


@pytest.fixture(scope="module")
def replayed():
    """The result, with the store's verdicts and decisions."""
    logs = []

    def keep(loop, day, days):
        with loop.store.read() as db:
            logs[:] = verdicts.where(db), incidents.decision_log(db)

    return replay(NETWORK.monitor, [Labelled(NETWORK.grid, NETWORK.labels)], each_day=keep), *logs


def alerts_before(result, moment):
    return {
        (*series, start, min(end, moment - HOUR))
        for *series, start, end in result.alerts.intervals()
        if start < moment
    }


def test_metrics_count_samples_events_and_false_alarms():
    labels, alerts = (np.array([letter == "x" for letter in row]) for row in ("..xxx..x..xx", "x..xxx...x.."))
    quality = Quality.of(alerts, labels)
    assert (quality.events, quality.delays, quality.false_alarms) == (3, (1,), 2)
    assert (quality.precision, quality.recall) == (2 / 5, 2 / 6)
    assert quality.composite_f1 == pytest.approx(2 * 0.4 * (1 / 3) / (0.4 + 1 / 3))
    assert quality.event_f1 == pytest.approx(2 / (3 + 3 / 0.5))
    assert Quality.of(labels | True, labels).event_f1 == 0
    assert Quality.total([quality, quality]).delays == (1, 1)


def test_the_expert_keeps_to_the_budget(replayed):
    days = replayed[0].progress.days
    assert days
    assert all(
        day.confirmed + day.dismissed + day.modified + day.added <= 10 and day.added <= 2 for day in days
    )


@pytest.mark.parametrize("change", ["values", "labels", "cut"])
def test_alerts_up_to_a_time_do_not_depend_on_what_comes_later(replayed, change):
    grid, labels, cut = NETWORK.grid, NETWORK.labels.copy(), 12 * 24 + 7
    values, moment = grid.values.copy(), grid.start + cut * HOUR
    if change == "values":
        values[:, cut:] *= 3
    elif change == "labels":
        labels[:, cut:] ^= True
    else:
        values, labels = values[:, :cut], labels[:, :cut]
    other = replay(NETWORK.monitor, [Labelled(replace(grid, values=values), labels)])
    assert alerts_before(other, moment) == alerts_before(replayed[0], moment) != set()


def test_the_live_service_raises_the_same_alerts_from_the_same_data_and_verdicts(replayed):
    result, given, decisions = replayed
    grid, clock = NETWORK.grid, SimulatedClock(NETWORK.grid.start + WEEK)
    with scratch_store() as store:
        loop = Loop(store, [(result.monitor, [Feed(Recording(grid))])], clock)
        scorer, updater = loop.scorers[result.monitor.name], loop.updaters[result.monitor.name]
        for clock.now in range(grid.start + WEEK, grid.end + 1, 2 * HOUR):
            cycle(scorer)
            if (clock.now - grid.start) % DAY == 0:
                for verdict in (one for one in given if one.at == clock.now):
                    queue(loop, Filter())
                    record(loop, [same_opinion(store, verdict)], verdict.author)
                updater.update()
        with store.read() as db:
            live = incidents.decision_log(db)
    assert {version.outcome for version in result.progress.versions} & {"adopted", "unproven"}
    assert {decision[1:] for decision in live} == {decision[1:] for decision in decisions}


def same_opinion(store, verdict):
    """Ids differ between stores, so the incident is found by its strongest member."""
    lead, fields = verdict.frozen[0], {"key": verdict.key, "kind": verdict.kind, "window": verdict.window}
    if verdict.kind == "added":
        return Opinion(**fields, monitor=verdict.monitor, entity=lead.entity, variable=lead.variable)
    with store.read() as db:
        found = incidents.where(db, table.c.reach >= lead.start, table.c.view != "gone")
    (incident,) = [
        x for x in found if any((one.series, one.start) == (lead.series, lead.start) for one in x.members)
    ]
    return Opinion(**fields, incident=incident.id)
