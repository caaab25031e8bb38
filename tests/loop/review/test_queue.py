"""The order of the queue, its filters and its budget, and the charts beside it."""

import pytest

from kpiloop.domain.time import HOUR
from kpiloop.loop.review.charts import chart
from kpiloop.loop.review.queue import queue
from kpiloop.store.filters import Filter


@pytest.fixture
def net(network, store_url):
    """Five alerts that have ended, on alternate sites, and one that is firing."""
    net = network(learning={"budget": 2}).run()
    for cell, hour in zip((0, 3, 1, 4, 2), range(0, 30, 6), strict=True):
        net.scale(0.1, cell, range(hour, hour + 2), "traffic")
    net.scale(0.4, 5, range(34, 40), "users")
    return net.run(36, each=36)


def test_the_queue_shows_what_has_changed_since_it_was_last_shown(net):
    before = net.queue()[0]
    after = net.run(2).queue()
    assert (after[0].id, after[0].end) == (before.id, before.end + 2 * HOUR)
    net.restart()
    assert net.queue() == after


def test_a_firing_alert_comes_first_then_the_others_by_impact(net):
    items = net.queue()
    assert (items[0].entity, items[0].firing) == ("c5", True)
    impacts = [item.impact for item in items[1:] if item.severity != "low"]
    assert len(set(impacts)) > 2
    assert impacts == sorted(impacts, reverse=True)
    assert sum(item.alerted for item in items) == 6
    assert [item.id for page in range(4) for item in net.queue(limit=2, offset=2 * page)] == [
        x.id for x in items
    ]


def test_questions_stop_when_the_days_budget_is_spent(net):
    for _ in range(2):
        net.give("confirmed", next(item for item in net.queue()[1:] if item.why_asked))
    listed = queue(net.loop, Filter())
    assert listed.questions_left == 0
    assert all(item.alerted and not item.why_asked for item in listed.items[1:])
    assert queue(net.run(25, each=25).loop, Filter()).questions_left == 2


def test_the_queue_follows_a_dashboards_variables_and_time_range(net):
    def alerts(**wanted):
        return sorted(item.entity for item in net.queue(**wanted) if item.alerted)

    assert alerts(tag=["cell:c0", "cell:c3"]) == ["c0", "c3"]
    assert alerts(tag=["site:s1", "region:north"], variable=["traffic"]) == ["c3", "c4"]
    assert alerts(start=net.at(net.hour - 13), end=net.now()) == ["c2", "c5"]


def test_a_thinned_chart_keeps_its_spikes_and_shows_past_incidents(net):
    shown = chart(net.scorer, "c0", "traffic", net.at(0), net.now(), 20)
    assert len(shown.times) <= 20
    assert min(shown.observed) == pytest.approx(net.values[0, : net.hour, 0].min())
    assert [region.start for region in shown.regions if region.alerted] == [net.at(net.hour - 36)]
