"""One cause is one incident, however often it comes back and on however many sites."""

import pytest

from kpiloop.domain.impact import scope_text
from kpiloop.loop.detect import reconcile
from kpiloop.loop.review.exports import label_rows
from kpiloop.loop.review.verdicts import undo
from kpiloop.store.incidents import are_current


def test_a_cell_that_keeps_flapping_is_one_incident_with_a_count(network):
    net = network().run()
    for hour in (1, 6, 25, 30):
        net.scale(0.05, 0, range(hour, hour + 1))
    net.scale(0.05, 0, range(120, 121))
    flapping, apart = net.run(126, each=6).alerts()
    assert (flapping.episodes, apart.episodes) == (4, 1)
    assert scope_text(flapping.cause, flapping.episodes, flapping.extent, "site") == "4 times"


@pytest.mark.parametrize("each", [1, 12])
def test_a_fault_on_many_sites_is_one_incident_that_takes_in_its_consequences(network, each):
    net = network(cells=15).run()
    net.scale(0.05, slice(0, 12), range(2, 8), "traffic")
    net.scale(3, slice(0, 6), range(5, 7), "drops")
    (wide,) = net.run(12, each).alerts()
    assert scope_text(wide.cause, wide.episodes, wide.extent, "site") == "on 4 sites"
    assert (wide.size, wide.ending) == (18, "recovered")


def test_a_verdict_that_comes_while_alerts_are_being_combined_stands(network, monkeypatch):
    net, combine = network(cells=15).run(), reconcile.combine

    def interrupted(near, *others):
        if len(near) == 5:
            net.give("dismissed", near[0])
        return combine(near, *others)

    monkeypatch.setattr(reconcile, "combine", interrupted)
    net.scale(0.05, slice(0, 15), range(2, 8), "traffic")
    found = net.run(6, each=6).alerts()
    assert sorted((one.status, one.extent) for one in found) == [("dismissed", 1), ("unreviewed", 4)]


def test_an_alert_that_was_read_before_and_after_a_change_is_not_current(network):
    net = network().run()
    net.scale(0.05, 0, range(2, 8), "traffic")
    (stale,) = net.run(6).alerts()
    net.give("confirmed", stale)
    (fresh,) = net.alerts()
    with net.store.read() as db:
        assert are_current(db, [fresh])
        assert not are_current(db, [stale, fresh])


def test_a_later_fault_on_many_other_sites_stays_apart_from_one_that_is_still_open(network):
    net = network(cells=30).run()
    net.scale(0.05, slice(0, 12), range(2, 40), "traffic")
    net.scale(0.05, 0, range(20, 30), "users")  # which the first fault takes in
    net.scale(0.05, slice(15, 30), range(20, 30), "users")
    found = net.run(36, each=1).alerts()
    assert [(one.variable, one.extent, one.firing) for one in found] == [
        ("traffic", 4, True),
        ("users", 5, False),
    ]


def test_two_faults_on_many_sites_that_follow_each_other_and_share_nothing_stay_apart(network):
    net = network(cells=30).run()
    net.scale(0.05, slice(0, 12), range(2, 3), "traffic")
    net.scale(0.05, slice(15, 30), range(3, 8), "users")
    assert [(one.variable, one.extent) for one in net.run(10).alerts()] == [("traffic", 4), ("users", 5)]


@pytest.mark.parametrize("each", [1, 4])
def test_two_faults_on_many_sites_that_become_one_count_the_sites_of_both(network, each):
    net = network(cells=30).run()
    net.scale(0.05, slice(0, 12), range(2, 8), "traffic")
    net.scale(0.05, slice(15, 30), range(2, 8), "users")
    assert [one.extent for one in net.run(12, each).alerts()] == [9]


def test_two_faults_that_an_undo_makes_one_count_the_sites_of_both(network):
    net = network(cells=30).run()
    net.scale(0.05, slice(0, 12), range(2, 8), "traffic")
    net.scale(0.05, slice(15, 30), range(2, 8), "users")
    first, _ = net.run(6, each=6).alerts()
    undo(net.loop, net.give("dismissed", first).id, "noc")
    assert [one.extent for one in net.alerts()] == [9]


def test_weak_anomalies_do_not_stretch_an_outage_and_get_no_label_from_it(network):
    net = network().run()
    net.scale(0.02, 0, range(10, 11), "traffic")
    net.scale(0.02, 0, range(10, 11), "users")
    for cell, first in ((1, 2), (0, 9), (2, 14), (1, 20)):
        net.scale(1.8, cell, range(first, first + 8), "drops")
    outage = max(net.run(32, each=4).alerts(), key=lambda one: one.impact)
    assert outage.start == outage.end == net.at(net.hour - 22)
    net.give("confirmed", outage)
    with net.store.read() as db:
        assert sorted(row[:2] for row in label_rows(db)) == [("c0", "traffic"), ("c0", "users")]
