"""Grouping, and missing data as a symptom."""

import numpy as np
import pytest

SIX = ("traffic", "users", "drops", "setups", "handovers", "throughput")


def test_a_site_outage_is_one_incident_one_queue_item_and_one_example(network, store_url):
    net = network(kpis=SIX).run()
    net.scale(0, slice(0, 2), range(4))
    net.scale(0, 2, range(1, 4))
    (first,) = net.run(1).alerts()
    (outage,) = net.run(2).alerts()
    assert (outage.id, outage.group, outage.size) == (first.id, "s0", 18)
    assert [item.id for item in net.queue() if item.group == "s0" and item.alerted] == [outage.id]

    verdict = net.give("confirmed", outage)
    assert len(verdict.members) == 18
    assert len(net.examples()) == 1


def test_a_storm_of_5000_cells_is_all_in_the_store(network, store_url):
    net = network(cells=5000, kpis=("traffic",), days=6, hour=4 * 24 + 10).run()
    net.scale(0, slice(None), range(2))
    assert sum(one.size for one in net.run(1).firing()) == 5000
    assert sum(one.size for one in net.run(1).firing()) == 5000
    assert len(net.decisions()) == 5000


def test_sites_do_not_share_incidents(network):
    net = network().run()
    net.scale(0, slice(2, 4), range(2))
    assert sorted(one.group for one in net.run(2).alerts()) == ["s0", "s1"]


@pytest.mark.parametrize("kind", ["dismissed", "confirmed"])
def test_a_member_can_be_judged_apart(network, kind):
    net = network().run()
    net.scale(0, slice(0, 2), range(5), "traffic")
    (incident,) = net.run(2).alerts()
    (member,) = [one for one in incident.members if one.entity == "c1" and one.alerted]
    net.give(kind, incident, members=[member.id])
    states = {one.entity: (one.status, one.firing) for one in net.run(1).alerts()}
    assert states == {"c0": ("unreviewed", True), "c1": (kind, kind == "confirmed")}


def test_incidents_that_grow_together_merge_and_the_old_id_still_answers(network):
    net = network(late="8h").run()
    net.scale(0.1, 0, range(1), "traffic")
    net.scale(0.1, 0, range(6, 7), "drops")
    early, late = net.run(7).alerts()
    net.scale(0.1, 0, range(-7, 0), "users")
    net.cycle()
    assert [one.id for one in net.alerts()] == [early.id]
    assert net.give("confirmed", late).incident == early.id


def test_a_dismissal_does_not_silence_what_comes_after_it(network):
    net = network().run()
    net.scale(0.2, 0, range(6), "traffic")
    net.scale(0.2, 1, range(3, 6), "users")
    net.give("dismissed", net.run(2).alerts()[0])
    assert [one.entity for one in net.run(2).firing()] == ["c1"]


def test_a_dead_feed_is_one_alarm_and_its_backlog_is_scored(network):
    net = network().run()
    net.scale(0.1, 0, range(2, 4), "traffic")
    backlog = net.values.copy()
    net.values[:, net.hour :] = np.nan
    (alarm,) = net.run(12).alerts()
    assert (alarm.cause, alarm.firing) == ("dead_feed", True)
    net.values = backlog
    net.run(1)
    assert [one.cause for one in net.alerts()] == ["dead_feed", "deviation"]
    assert not net.firing()


def test_most_of_a_feed_going_quiet_is_one_alarm_too(network):
    net = network().run()
    net.values[:5, net.hour :] = np.nan
    assert [one.cause for one in net.run(8).alerts()] == ["dead_feed"]


def test_the_backlog_of_a_mostly_dead_feed_is_scored(network):
    net = network().run()
    net.scale(0.1, 0, range(2, 5), "traffic")
    backlog = net.values.copy()
    net.values[:5, net.hour :] = np.nan
    net.run(10).values = backlog
    assert [one.cause for one in net.run(1).alerts()] == ["dead_feed", "deviation"]


def test_one_silent_cell_among_live_ones_is_an_anomaly_once_it_is_overdue(network):
    net = network().run()
    net.values[2, net.hour : net.hour + 8] = np.nan
    assert not net.run(3).alerts()
    (silent,) = net.run(2).firing()
    assert (silent.entity, silent.cause) == ("c2", "silent")
    (ended,) = net.run(12).alerts()
    assert (ended.id, ended.firing, ended.end - ended.start) == (silent.id, False, net.at(7) - net.at(0))


def test_a_sleeping_cell_is_found_but_not_one_that_sleeps_every_night(network):
    net = network()
    night = np.arange(net.values.shape[1]) % 24 < 6
    net.values[3, night], net.values[4, night] = 0, np.nan
    net.scale(0, 0, range(2, 5), "traffic")
    assert [one.entity for one in net.run(48, each=3).alerts()] == ["c0"]


def test_a_second_silence_is_found_too(network):
    net = network().run()
    for first in (0, 60):
        net.values[2, net.hour + first : net.hour + first + 36] = np.nan
    assert [one.cause for one in net.run(108, each=12).alerts()] == ["silent", "silent"]


@pytest.mark.parametrize(("before", "after"), [({"group": None}, {"group": "site"}), ({}, {"group": "cell"})])
def test_no_alert_sticks_when_its_group_changes(network, before, after):
    net = network(**before).run()
    net.scale(0.1, 0, range(4), "traffic")
    assert net.run(2).firing()
    net.restart(**after)
    assert len(net.run(1).firing()) == 1
    assert not net.run(8, each=4).firing()
