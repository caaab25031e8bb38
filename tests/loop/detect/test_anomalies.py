"""Anomalies as data arrives: their ids, late samples, restarts, and what a failing source does."""

import numpy as np
import pytest

from kpiloop.domain.errors import Unavailable
from kpiloop.domain.time import DAY
from kpiloop.service.status import health


def test_an_anomaly_keeps_its_id_while_it_grows_and_across_a_restart(network, store_url):
    net = network().run()
    net.scale(0.3, 0, range(5), "traffic")
    (first,) = net.run(2).alerts()
    net.restart()
    (grown,) = net.run(2).alerts()
    (ended,) = net.run(6).alerts()

    assert first.id == grown.id == ended.id
    assert first.members[0].id == ended.members[0].id
    assert (first.firing, grown.firing, ended.firing) == (True, True, False)
    assert (ended.entity, ended.variable, ended.start) == ("c0", "traffic", net.at(net.hour - 10))
    assert ended.observed < 0.6 * ended.expected
    assert [decision.on for decision in net.decisions()] == [True, False]


def test_a_restart_reads_only_the_late_window(network):
    net = network().run(3)
    net.restart()
    net.reads.clear()
    net.run(1)
    assert min(start for start, _, _ in net.reads) > net.now() - DAY


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"PK\x03\x04 torn")]
)
def test_rebuilding_without_a_checkpoint_changes_no_past_decision(network, damage):
    net = network().run()
    net.scale(0.3, 0, range(2), "traffic")
    net.scale(0.3, 4, range(20, 40), "users")
    net.run(24, each=4)
    before, decisions = net.alerts(), net.decisions()
    net.restart()
    damage(net.folder / "cells.checkpoint")
    net.run()

    assert [(one.id, one.start, one.firing) for one in net.alerts()] == [
        (x.id, x.start, x.firing) for x in before
    ]
    assert len(before) == 2
    assert net.decisions() == decisions


def test_the_open_period_is_not_scored(network):
    net = network().run()
    net.scale(0.05, 0, range(1))  # a period that has only just begun holds a fraction of its counts
    net.cycle()
    assert not net.alerts()


def test_a_corrected_sample_withdraws_its_anomaly_but_not_the_log(network):
    net = network().run()
    net.scale(0.2, 0, range(1), "traffic")
    assert net.run(1).firing()
    net.scale(5, 0, range(-1, 0), "traffic")
    net.cycle()
    assert not net.alerts()
    assert [decision.on for decision in net.decisions()] == [True, False]


def test_a_correction_keeps_the_id_and_the_verdict(network):
    net = network().run()
    net.scale(0.2, 0, range(1, 2), "traffic")
    (alert,) = net.run(2).alerts()
    net.give("confirmed", alert)
    net.scale(0.2, 0, range(-2, -1), "traffic")
    net.cycle()
    (revised,) = net.alerts()
    assert (revised.id, revised.status, revised.start) == (alert.id, "confirmed", net.at(net.hour - 2))


def test_counters_that_arrive_late_still_alert(network):
    net = network().run()
    net.scale(0.2, 0, range(3), "traffic")
    arriving = net.values.copy()
    net.values[:, net.hour :] = np.nan
    assert not net.run(2).alerts()
    net.values[:, : net.hour - 1] = arriving[:, : net.hour - 1]
    net.cycle()
    assert [one.entity for one in net.firing()] == ["c0"]


def test_a_short_fault_that_arrives_late_is_logged_for_paging_but_not_back_dated(network):
    net = network(late="6h").run()
    net.scale(0.05, 0, range(1), "traffic")
    arriving = net.values.copy()
    net.values[0, net.hour :] = np.nan
    net.run(5).values = arriving
    net.cycle()
    assert [(one.at, one.on) for one in net.decisions()] == [
        (net.at(net.hour), True),
        (net.at(net.hour), False),
    ]


def test_history_that_is_loaded_after_the_first_start_is_scored(network):
    net = network()
    net.scale(0.2, 0, range(-50, -47), "traffic")
    history, net.values = net.values, np.full_like(net.values, np.nan)
    net.cycle()
    net.values = history
    assert len(net.run().alerts()) == 1


def test_the_first_start_stores_old_events_and_fires_for_none(network):
    net = network()
    net.scale(0.2, 0, range(-50, -47), "traffic")
    assert len(net.run().alerts()) == 1
    assert not net.firing()


def test_a_source_that_was_down_is_caught_up_with_and_is_no_outage(network):
    net = network().run()
    net.scale(0.2, 1, range(5, 8), "users")
    net.down, net.hour = True, net.hour + 30
    with pytest.raises(Unavailable):
        net.cycle()
    assert health(net.loop).monitors[0].error == "InfluxDB is down"
    net.down = False
    net.cycle()
    assert [(one.entity, one.cause) for one in net.alerts()] == [("c1", "deviation")]
    assert health(net.loop).monitors[0].error == ""


def test_cells_appear_vanish_and_return_without_a_restart(network):
    net = network()
    net.values[5, : net.hour + 2] = np.nan
    net.values[4, net.hour : net.hour + 4 * 24] = np.nan
    status = health(net.run(24, each=4).loop).monitors[0]
    assert {one.entity: one.why.split(":")[0][:16] for one in status.unscored} == {
        "c5": "too little histo",
        "c4": "no samples since",
    }
    net.run(9 * 24, each=12)
    assert health(net.loop).monitors[0].unscored_count == 0
    net.scale(0.1, slice(4, 6), range(2), "traffic")
    assert {member.entity for one in net.run(2).firing() for member in one.members if member.alerted} == {
        "c4",
        "c5",
    }


def test_a_change_in_the_good_direction_is_no_alarm(network):
    net = network(variables={"drops": {"bad": "up"}}).run()
    net.scale(0.1, 0, range(3), "drops")
    net.scale(4, 3, range(3), "drops")
    assert [one.entity for one in net.run(3).alerts()] == ["c3"]


@pytest.mark.parametrize("detector", ["robust", "paper"])
def test_cycles_of_any_length_give_the_same_anomalies_and_decisions(network, detector):
    seen = []
    for each in (1, 7, 35):
        net = network(detector=detector).run()
        net.scale(0.3, 0, range(2, 12), "traffic")
        net.scale(2.5, slice(3, 6), range(6, 8))
        net.scale(0.2, 1, range(30, 50), "users")
        net.run(35, each)
        anomalies = {
            (*x.series, x.start, x.end, x.alerted, x.peak) for one in net.incidents() for x in one.members
        }
        seen.append((anomalies, {decision[1:] for decision in net.decisions()}))
    assert seen[0][1]
    assert seen[0] == seen[1] == seen[2]
