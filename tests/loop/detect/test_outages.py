"""Outages, late samples and wrong clocks: nothing is missed or called over while the status is green."""

from dataclasses import replace

import numpy as np
import pytest

from kpiloop.domain.anomalies import FEED
from kpiloop.domain.grid import Entity
from kpiloop.domain.time import MINUTE
from kpiloop.domain.works import Works
from kpiloop.loop.review import works
from kpiloop.service.status import health
from tests.network import KPIS

FOR_GOOD = range(10_000)


@pytest.fixture(params=["1m", "15m", "1h"])
def net(network, request):
    """Two sites, on a Tuesday at 10:00 after eight days of samples."""
    return network(step=request.param, kpis=("traffic", "users"), days=14, hour=8 * 24 + 10).run()


def status(net):
    return health(net.loop).monitors[0]


def test_a_cell_that_stops_reporting_stays_open_until_it_reports_again(net):
    net.scale(np.nan, 2, range(96))
    (silent,) = net.run(6, each=2).firing()
    assert (silent.entity, silent.cause, silent.start) == ("c2", "silent", net.at(net.hour - 6))
    assert [one.id for one in net.run(84, each=21).firing()] == [silent.id]
    assert [(one.id, one.firing, one.ending) for one in net.run(12, each=6).alerts()] == [
        (silent.id, False, "recovered")
    ]


def test_an_outage_at_zero_stays_open_through_a_restart_and_its_recovery_does_not_page(net):
    net.scale(0, 2, range(96))
    (outage,) = net.run(2).firing()
    net.run(72, each=24).restart()
    assert [one.id for one in net.run(20, each=20).firing()] == [outage.id]
    assert [(one.id, one.firing, one.ending) for one in net.run(24, each=8).alerts()] == [
        (outage.id, False, "recovered")
    ]


@pytest.mark.parametrize(("cells", "cause"), [(6, "silent"), (1, "dead_feed")])
def test_a_cell_that_loses_many_samples_is_missed_once_it_stops(network, cells, cause):
    net = network(cells=cells, step="15m")
    net.values[0, np.random.default_rng(0).random(net.values.shape[1]) < 0.3] = np.nan
    assert not net.run(24, each=12).alerts()
    net.scale(np.nan, 0, FOR_GOOD)
    assert [one.cause for one in net.run(18, each=6).firing()] == [cause]


def test_a_server_whose_load_falls_to_zero_stays_open_until_it_is_back_or_accepted(network):
    net = network(kind="telemetry", step="15m", cells=2, group=None, days=15, hour=9 * 24 + 3)
    net.values[:] = np.tile(net.values[:, : 5 * 96], (1, 3, 1))  # no weekends
    net.run()
    net.scale(0, 0, range(100))
    net.scale(0, 1, FOR_GOOD, "users")
    down, retired = sorted(net.run(6, each=3).alerts(), key=lambda one: one.entity)
    net.give("dismissed", retired, reason="new_normal")
    assert [one.id for one in net.run(90, each=30).firing()] == [down.id]
    assert [(x.id, x.ending) for x in net.run(12, each=6).alerts() if x.entity == "c0"] == [
        (down.id, "recovered")
    ]


def test_a_feed_stays_stale_while_most_cells_are_gone_until_that_is_dismissed(network):
    net = network().run()
    net.scale(np.nan, slice(0, 4), FOR_GOOD)
    (dead,) = net.run(72, each=12).firing()
    assert (status(net).state, status(net).stale) == ("stale", True)
    net.give("dismissed", dead)
    assert status(net.run(1)).state == "ok"


def test_a_dead_feed_is_never_green(net):
    assert (status(net).state, status(net).stale) == ("ok", False)
    net.scale(np.nan, slice(None), range(8))
    assert [one.cause for one in net.run(6, each=3).firing()] == ["dead_feed"]
    assert (status(net).state, status(net).stale) == ("stale", True)
    assert not net.run(6, each=3).firing()
    assert status(net).state == "ok"


def test_a_dead_feed_that_is_put_under_works_has_not_recovered(network):
    net = network().run()
    net.scale(np.nan, slice(None), FOR_GOOD)
    net.run(12, each=6).plan(range(-13, 10))
    assert [(one.cause, one.ending) for one in net.run(1).alerts()] == [("dead_feed", "muted")]


def test_a_slide_is_muted_for_as_long_as_works_last(network):
    net = network(variables={"traffic": {"bad": "down"}, "users": {}})
    net.values[2, 21 * 24 :, 0] *= 0.94 ** (np.arange(19 * 24) / 24)
    (slide,) = net.run(10 * 24, each=48).firing()
    net.plan(range(48), cell="c2")
    assert [(one.id, one.cause, one.ending) for one in net.run(2).alerts()] == [(slide.id, "slide", "muted")]
    decisions = net.decisions()
    assert net.run(36, each=6).decisions() == decisions
    assert [one.entity for one in net.run(24, each=12).firing()] == ["c2"]


def test_an_outage_is_not_called_over_when_its_feed_dies(net):
    net.scale(0, 2, FOR_GOOD)
    (outage,) = net.run(2).firing()
    net.scale(np.nan, slice(None), FOR_GOOD)
    assert outage.id in [one.id for one in net.run(12, each=6).firing()]


@pytest.mark.parametrize("missing", [slice(None), 2])
def test_a_confirmed_outage_stays_one_incident_across_a_gap_in_its_samples(network, missing):
    net = network().run()
    net.scale(0, 2, range(30), "traffic")
    net.scale(np.nan, missing, range(3, 20), "traffic" if missing == 2 else None)
    (outage,) = net.run(2).firing()
    net.give("confirmed", outage)
    for _ in range(6):
        firing = [one for one in net.run(4, each=4).firing() if one.cause == "deviation"]
        assert [(one.id, one.status) for one in firing] == [(outage.id, "confirmed")]
    ended = [one for one in net.run(12, each=4).alerts() if one.cause == "deviation"]
    assert [(one.id, one.ending) for one in ended] == [(outage.id, "recovered")]


def test_a_monitor_that_finds_no_samples_or_is_still_training_is_not_green(network):
    empty, young = network(), network(hour=10)
    empty.values[:] = np.nan
    assert (status(empty.run()).state, status(empty).stale) == ("stale", True)
    assert "where" in status(empty).problem
    assert status(young.run()).state == "training"


def run_late(net, lag, hours, each):
    """Only c0's samples come on time."""
    whole, began = net.values.copy(), net.hour
    for _ in range(hours // each):
        net.values = whole.copy()
        net.scale(np.nan, slice(1, None), range(max(each - lag, began - net.hour), 10_000))
        net.run(each, each=each)


def test_one_current_cell_does_not_hide_a_feed_that_runs_four_hours_late(net):
    net.scale(0.05, 3, range(2, 9), "traffic")
    run_late(net, lag=4, hours=10, each=2)
    assert {(one.entity, one.cause) for one in net.firing()} - {(FEED, "dead_feed")} == {("c3", "deviation")}


def test_a_feed_that_runs_days_late_is_scored_and_is_one_alarm(network):
    net = network().run()
    net.scale(0.05, 3, range(2, 9), "traffic")
    run_late(net, lag=36, hours=72, each=6)
    assert [(one.entity, one.cause) for one in net.alerts()] == [(FEED, "dead_feed"), ("c3", "deviation")]


@pytest.mark.parametrize(("days", "restart"), [(8, False), (30, True)])
def test_scoring_goes_on_after_a_cycle_with_the_clock_ahead(net, days, restart):
    whole = net.values.copy()
    net.scale(np.nan, slice(None), FOR_GOOD)
    net.run(days * 24, each=days * 24)
    net.hour, net.values = net.hour - days * 24, whole
    if restart:
        net.restart()
    net.scale(0.05, 3, range(1, 5), "traffic")
    assert [(one.entity, one.cause) for one in net.run(3).firing()] == [("c3", "deviation")]
    assert status(net).state == "ok"


def test_a_backlog_that_comes_after_live_samples_is_scored_and_does_not_page(net):
    net.scale(0, 4, range(4, 8))
    whole = net.values.copy()
    net.scale(np.nan, slice(None), range(24))
    net.run(32, each=8).values = whole
    decisions = net.decisions()
    (outage,) = [one for one in net.run(1).alerts() if one.cause == "deviation"]
    assert (outage.entity, outage.start, outage.ending) == ("c4", net.at(net.hour - 29), "recovered")
    assert net.decisions() == decisions
    assert (status(net).late_samples, status(net).too_late_samples) == (6 * 24 * net.per_hour, 0)


def test_a_kpi_that_stops_everywhere_is_named_and_its_backlog_is_scored(network, store_url):
    net = network().run()
    net.scale(0, 4, range(4, 8), "users")
    whole = net.values.copy()
    net.scale(np.nan, slice(None), range(24), "users")
    assert (status(net.run(16, each=4)).state, status(net).stale) == ("partial", False)
    assert "of users since 2026-06-22T10:00" in status(net).problem
    net.run(16, each=4).values = whole
    assert [(one.entity, one.variable, one.ending) for one in net.run(1).alerts()] == [
        ("c4", "users", "recovered")
    ]
    assert not net.decisions()
    assert status(net).state == "ok"


def test_a_telemetry_channel_that_stops_everywhere_is_named_even_after_a_restart(network):
    net = network(kind="telemetry").run()
    net.scale(np.nan, 0, range(36), "drops")
    net.scale(np.nan, slice(None), range(24), "users")
    net.run(16, each=4).restart()
    assert status(net.run()).state == "partial"
    assert "of users since 2026-06-22T10:00" in status(net).problem
    assert status(net.run(12, each=4)).state == "ok"


def test_a_slow_or_muted_variable_has_not_stopped(network):
    net = network()
    net.values[:, np.arange(net.values.shape[1]) % 12 > 0, 1] = np.nan
    with net.run().store.write() as db:
        works.plan(db, net.monitor, "key", Works({}, net.now(), net.at(999), variable="drops"), net.now())
    assert {status(net.run(2, each=2)).state for _ in range(8)} == {"ok"}


@pytest.mark.parametrize("kind", ["kpi", "telemetry"])
@pytest.mark.parametrize(("named", "state"), [({"variables": list(KPIS)}, "partial"), ({}, "ok")])
def test_a_field_that_never_had_a_sample_is_missed_if_the_config_names_it(network, kind, named, state):
    net = network(kind=kind, **named)
    net.values[:, :, 1] = np.nan
    assert status(net.run()).state == state
    assert ("of users in the history" in status(net).problem) == bool(named)


def test_a_monitor_is_not_green_while_its_source_leaves_out_what_the_config_names(network):
    net, problems = network(), ["there is no field 'calls'"]
    net.scorer.feeds["live"] = replace(net.scorer.feeds["live"], problems=lambda: problems)
    assert (status(net.run()).state, status(net).problem) == ("partial", "There is no field 'calls'.")
    problems.clear()
    assert status(net.run(1)).state == "ok"


def test_samples_that_come_too_late_to_be_scored_are_counted(network):
    net = network().run()
    whole = net.values.copy()
    net.scale(np.nan, 1, range(5))
    net.run(9 * 24, each=3 * 24).values = whole
    assert (status(net.run(1)).late_samples, status(net).too_late_samples) == (0, 5)


def test_a_damaged_checkpoint_is_rebuilt(network):
    net = network().run()
    net.restart()
    data = bytearray(net.scorer.checkpoint.read_bytes())
    data[data.index(b"PK\x01\x02") + 10] = 99  # the first member's compression method
    net.scorer.checkpoint.write_bytes(data)
    net.scale(0.05, 0, range(3), "traffic")
    assert [one.entity for one in net.run(2).firing()] == ["c0"]


def test_works_on_a_site_cover_a_cell_that_has_moved_there(network):
    net = network().run()
    net.entities[0] = Entity("c0", {"cell": "c0", "site": "s1"})
    net.run(1).plan(range(6), site="s1")
    net.scale(0, [0, 1], range(4))
    assert [one.entity for one in net.run(3).alerts()] == ["c1"]


def test_a_flight_that_is_uploaded_after_landing_is_scored_and_does_not_page(network):
    nominal = {"start": "2026-06-01 00:00", "end": "2026-06-01 12:00"}
    net = network(kind="telemetry", runs=True, step="1m", nominal=nominal, group=None, days=2, hour=30)
    flights = np.random.default_rng(0).normal(100, 1, (6, 120, 3))
    flights[5, 60:90, 1] += 50
    net.values[:] = np.nan
    for row, hour in enumerate([0, 2, 4, 6, 27]):
        net.values[row, hour * 60 : (hour + 2) * 60] = flights[row]
    net.run(1).values[5, 20 * 60 : 22 * 60] = flights[5]
    (fault,) = net.run(1).alerts()
    assert (fault.entity, fault.start) == ("c5", pytest.approx(net.at(21), abs=5 * MINUTE))
    assert not net.decisions()


def test_an_update_after_a_dismissal_does_not_page_for_what_was_held_back_beside_it(network):
    net = network(learning={"classifier": "none"}).run()
    net.scale(0.3, 0, range(12), "traffic")
    net.scale(0.8, 0, range(12), "users")
    (incident,) = net.run(4).alerts()
    net.give("dismissed", incident)
    net.updater.gather()
    net.updater.update()
    assert [one.id for one in net.run(4).alerts()] == [incident.id]
