"""Local time, planned works, and changes that last."""

from datetime import UTC, datetime

import numpy as np
import pytest

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY, HOUR, from_datetime, iso
from kpiloop.domain.works import Works
from kpiloop.loop.review import works
from kpiloop.loop.review.charts import chart
from kpiloop.loop.review.progress import progress


def day(*date):
    return from_datetime(datetime(*date, tzinfo=UTC))


def plan(net, hours, **tags):
    with net.store.write() as db:
        return works.plan(
            db, net.monitor, "works", Works(tags, *(net.at(net.hour + hour) for hour in hours)), net.now()
        )


@pytest.mark.parametrize("start", [day(2026, 3, 2), day(2026, 9, 28)])
def test_baselines_follow_local_time_across_a_change_of_dst(network, start):
    net = network(start=start, timezone="Europe/Madrid")
    morning = net.monitor.calendar.clock(net.at(np.arange(net.values.shape[1])), HOUR).slot == 8
    net.values[:, morning] *= 3
    assert not net.run(12 * 24, each=24).alerts()


@pytest.mark.parametrize("calendar", [{"country": "DE"}, {"holidays": ["2026-05-01", "2026-05-14"]}])
def test_a_holiday_is_expected_to_be_like_a_weekend(network, calendar):
    assert not network(start=day(2026, 4, 13), hour=28 * 24, **calendar).run(5 * 24, each=24).alerts()


def test_an_unknown_holiday_is_an_anomaly(network):
    net = network(start=day(2026, 4, 20), country="DE")
    net.restart(country=None)
    assert any(one.start // DAY == day(2026, 5, 14) // DAY for one in net.run(5 * 24, each=24).alerts())


@pytest.mark.parametrize("source", ["config", "panel"])
def test_planned_works_mute_their_entities_and_stay_out_of_the_baseline(network, source):
    net = network().run()
    if source == "config":
        net.restart(
            works=[
                {"start": iso(net.at(net.hour)), "end": iso(net.at(net.hour + 120)), "tags": {"site": "s0"}}
            ]
        )
    else:
        plan(net, (0, 120), site="s0")
    net.scale(0, slice(0, 3), range(120))
    net.scale(0, 3, range(2))
    assert [one.entity for one in net.run(7 * 24, each=12).alerts()] == ["c3"]


def test_works_declared_afterwards_withdraw_their_alerts_and_teach_nothing(network, store_url):
    net = network().run()
    net.scale(0, 0, range(2))
    net.scale(0, 1, range(6, 8))
    judged, _ = net.run(12, each=4).alerts()
    net.give("dismissed", judged)
    plan(net, (-12, -2), site="s0")
    assert [one.id for one in net.run(1).alerts()] == [judged.id]
    assert not net.examples()


def test_works_end_an_alert_that_is_firing(network):
    net = network().run()
    net.scale(0.1, 0, range(9), "traffic")
    assert net.run(2).firing()
    plan(net, (0, 8), cell="c0")
    net.cycle()
    assert not net.firing()


def test_a_confirmed_outage_is_not_absorbed_after_a_hole_in_its_data(network):
    net = network().run()
    net.scale(0.1, 0, range(400), "traffic")
    net.values[0, net.hour + 10 : net.hour + 18, 0] = np.nan
    net.give("confirmed", net.run(4).alerts()[0])
    net.run(24, each=4).restart()
    assert [one.entity for one in net.run(8 * 24, each=24).firing()] == ["c0"]


def test_works_for_no_known_entity_are_refused(network):
    with pytest.raises(InvalidInput, match="no entity of cells has site:s9"):
        plan(network().run(), (0, 5), site="s9")


def test_an_expected_event_does_not_lower_sensitivity(network):
    lines = {}
    for reason in (None, "expected"):
        net = network(detector="paper", learning={"classifier": "none"}).run()
        for cell in range(6):
            net.scale(1.7, cell, range(24 * cell + 2, 24 * cell + 5), "traffic")
        for alert in net.run(6 * 24, each=24).alerts():
            net.give("dismissed", alert, reason=reason)
        net.updater.update()
        lines[reason] = next(
            version.low for version in progress(net.loop, "cells").versions if version.current
        )
    assert lines["expected"] == 0.27 < lines[None]


def test_a_new_normal_moves_the_baseline_now(network):
    net = network().run()
    net.scale(2, 0, range(400), "traffic")
    (shift,) = net.run(6).alerts()
    net.give("dismissed", shift, reason="new_normal")
    net.scale(0.2, 0, range(24, 27), "traffic")
    assert not net.run(24, each=3).firing()
    (fall,) = net.run(2).firing()
    assert fall.observed < 0.7 * fall.expected


def test_an_unreviewed_shift_does_not_alert_for_ever(network):
    net = network().run()
    net.scale(2, 0, range(500), "traffic")
    assert net.run(4).firing()
    net.run(14 * 24, each=24)
    assert not net.run(24, each=24).firing()


@pytest.mark.parametrize("each", [4, 48])
def test_a_confirmed_outage_is_not_absorbed(network, each):
    net = network().run()
    net.scale(0.1, 0, range(14 * 24 + 6), "traffic")
    (outage,) = net.run(4).alerts()
    net.give("confirmed", outage)
    assert [one.id for one in net.run(14 * 24, each).firing()] == [outage.id]
    assert [one.id for one in net.run(48, each).alerts()] == [outage.id]
    assert not net.firing()
    shown = chart(net.scorer, "c0", "traffic", net.at(net.hour - 5), net.at(net.hour - 1), 100)
    assert shown.expected == pytest.approx(shown.observed, rel=0.2)


def test_confirmed_spikes_never_become_a_habit(network):
    net = network(kpis=tuple(f"kpi{number}" for number in range(15))).run()
    for spikes in range(1, 5):
        net.scale(6, 0, range(1), "kpi0")
        alerts = net.run(12, each=6).alerts()
        assert len(alerts) == spikes
        net.give("confirmed", alerts[-1])
