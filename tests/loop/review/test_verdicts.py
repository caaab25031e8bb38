"""The four verdicts, with revision, undo and disagreement, and the versions that are learnt from them."""

import numpy as np
import pytest

from kpiloop.domain.errors import InvalidInput, NotFound
from kpiloop.domain.time import DAY
from kpiloop.loop.review import exports
from kpiloop.loop.review.charts import chart
from kpiloop.loop.review.details import detail
from kpiloop.loop.review.progress import progress
from kpiloop.loop.review.verdicts import undo
from kpiloop.store import incidents

pytestmark = pytest.mark.usefixtures("store_url")


@pytest.fixture
def net(network, store_url):
    """With one alert that is firing, and goes on for another six hours."""
    net = network().run()
    net.scale(0.4, 0, range(9), "traffic")
    return net.run(3, each=3)


def taught(net):
    net.updater.gather()
    return net.examples()


def test_a_dismissal_ends_the_alert_at_once_and_it_is_not_raised_again(net):
    (alert,) = net.firing()
    net.give("dismissed", alert)
    assert not net.firing()
    assert [(one.id, one.status) for one in net.run(3).alerts()] == [(alert.id, "dismissed")]
    assert not net.firing()
    assert alert.id not in [item.id for item in net.queue()]


def test_a_dismissed_anomaly_that_grows_much_stronger_starts_a_new_one(network):
    net = network().run()
    net.scale(1.4, 0, range(3), "traffic")
    net.scale(30, 0, range(3, 9), "traffic")
    (mild,) = net.run(3).alerts()
    net.give("dismissed", mild)
    (strong,) = net.run(1).firing()
    assert (strong.id != mild.id, strong.start) == (True, net.at(net.hour - 1))
    assert [one.id for one in net.run(5).alerts()] == [mild.id, strong.id]


def test_a_dismissed_candidate_that_becomes_an_alarm_still_alerts(network):
    net = network(detector="paper").run()
    spread = 6 * net.values[0, : 5 * 24, 0].std()  # the paper's scale
    net.values[0, net.hour + 1, 0] += 0.3 * spread
    net.values[0, net.hour + 2 : net.hour + 6, 0] += 0.5 * spread
    (faint,) = [one for one in net.run(2).incidents() if one.reach >= net.at(net.hour - 1)]
    assert not faint.alerted
    net.give("dismissed", faint)
    assert [one.status for one in net.run(3).firing()] == ["unreviewed"]


def test_a_modified_incident_takes_the_experts_times(net):
    (alert,) = net.firing()
    net.give("modified", alert, hours=(-5, -3))
    (modified,) = net.run(2).alerts()
    assert (modified.start, modified.end) == (net.at(net.hour - 7), net.at(net.hour - 5))
    assert not modified.firing


def test_moving_only_the_start_of_an_outage_that_has_just_grown_does_not_silence_it(net):
    (alert,) = net.firing()
    net.run(1).give("modified", alert, hours=(-6, -2))
    assert [(one.status, one.end) for one in net.run(2).firing()] == [("modified", net.at(net.hour - 1))]


@pytest.mark.parametrize("says_what_was_shown", [True, False])
def test_a_dismissal_does_not_cover_alerts_that_it_was_merged_with_meanwhile(network, says_what_was_shown):
    net = network(late="8h").run()
    net.scale(0.1, 0, range(1), "traffic")
    net.scale(0.1, 1, range(6, 12), "traffic")
    _, seen = net.run(7).alerts()
    net.scale(0.1, 2, range(-7, 5), "users")
    net.cycle()
    net.give("dismissed", seen, shown=[member.id for member in seen.members] * says_what_was_shown)
    assert [(one.entity, one.status) for one in net.run(1).firing()] == [("c2", "unreviewed")]


def test_a_dismissal_of_what_rescoring_has_replaced_is_kept_and_spares_the_rest(net):
    (seen,) = net.firing()
    net.scale(0.1, 1, range(-2, 6), "users")
    net.cycle()
    net.scale(2.5, 0, range(-3, 6), "traffic")
    net.cycle()
    again = {"key": "same", "shown": [member.id for member in seen.members]}
    assert net.give("dismissed", seen, **again).id == net.give("dismissed", seen, **again).id
    assert {one.entity: one.status for one in net.run(1).alerts()} == {"c0": "dismissed", "c1": "unreviewed"}


def test_an_added_incident_gets_its_means_and_teaches(net):
    net.add("c4", "users", (-30, -28), rationale="users falls")
    (example,) = taught(net)
    (added,) = net.queue(view="reviewed")
    assert (added.entity, added.status, added.alerted) == ("c4", "added", False)
    assert added.observed == pytest.approx(net.values[4, net.hour - 30 : net.hour - 27, 1].mean())
    assert (example.kind, len(example.instance.traces.times), example.rationale) == (
        "added",
        3,
        "users falls",
    )
    assert progress(net.loop, "cells").misses_found == 1


def test_a_verdict_is_stored_while_the_source_is_down(net):
    net.down = True
    net.add("c4", "users", (-30, -28))
    net.down = False
    assert len(taught(net)) == 1


def test_a_verdict_sent_twice_counts_once(net):
    (alert,) = net.firing()
    assert net.give("confirmed", alert, key="same").id == net.give("confirmed", alert, key="same").id
    assert len(detail(net.loop, alert.id).verdicts) == 1
    with pytest.raises(InvalidInput, match="already belongs"):
        net.give("dismissed", alert, key="same")


def test_undo_lets_the_earlier_opinion_stand_and_keeps_the_log(net):
    (alert,) = net.firing()
    first, second = net.give("confirmed", alert), net.give("dismissed", alert)
    for _ in range(2):
        undo(net.loop, second.id, "noc")
    assert [(one.status, one.firing) for one in net.run(1).alerts()] == [("confirmed", True)]
    undo(net.loop, first.id, "noc")
    assert net.queue()[0].id == alert.id
    assert not taught(net)
    with net.store.read() as db:
        assert [row[exports.VERDICT_COLUMNS.index("state")] for row in exports.verdict_rows(db)] == [
            "undone",
            "undone",
        ]


def test_an_added_incident_goes_away_when_undone(net):
    before = net.incidents()
    undo(net.loop, net.add("c4", "users", (-30, -28)).id, "noc")
    assert [one.start for one in net.incidents()] == [one.start for one in before]


def test_a_disagreement_is_shown_and_asked_again_once(net):
    (alert,) = net.firing()
    net.give("confirmed", alert, author="day shift")
    net.give("dismissed", alert, author="night shift")
    (asked,) = [item for item in net.queue() if item.id == alert.id]
    assert (asked.disputed, asked.status, asked.why_asked) == (
        True,
        "dismissed",
        "Experts disagree about it.",
    )
    net.give("confirmed", alert, author="day shift")
    assert alert.id not in [item.id for item in net.queue()]
    assert len(detail(net.loop, alert.id).verdicts) == 3


def test_a_verdict_on_what_was_just_withdrawn_is_not_lost(net):
    (alert,) = net.firing()
    net.scale(2.5, 0, range(-3, 6), "traffic")
    net.cycle()
    assert not net.alerts()
    net.give("confirmed", alert)
    assert [(one.id, one.status) for one in net.run(1).alerts()] == [(alert.id, "confirmed")]


def test_verdicts_that_cannot_be_right_are_refused_with_the_reason(net):
    (alert,) = net.firing()
    with pytest.raises(NotFound, match="no entity called 'c99'"):
        net.add("c99", "users", (-3, -2))
    with pytest.raises(InvalidInput, match="not one of traffic, users, drops"):
        net.add("c1", "sinr", (-3, -2))
    with pytest.raises(InvalidInput, match="in the future"):
        net.add("c1", "users", (3, 5))
    with pytest.raises(InvalidInput, match="over a day from the incident"):
        net.give("modified", alert, hours=(-90, -80))
    with pytest.raises(InvalidInput, match="is not in the incident"):
        net.give("confirmed", alert, members=[10**6])
    assert not net.queue(view="reviewed")


def test_a_new_anomaly_shows_the_verdict_on_a_similar_one(net):
    net.scale(0.4, 4, range(21, 30), "traffic")
    net.give("confirmed", net.firing()[0], rationale="fibre cut")
    (again,) = net.run(24, each=12).firing()
    assert [one.verdict.rationale for one in detail(net.loop, again.id).similar] == ["fibre cut"]


def test_a_missed_update_is_made_up_once_and_can_be_rolled_back(network):
    net = network(detector="paper", learning={"classifier": "none"}).run()
    net.scale(1.7, slice(0, 6), range(2, 5), "traffic")
    given = [net.give("dismissed", alert) for alert in net.run(8, each=8).alerts()]
    net.updater.update_if_due()
    assert len(progress(net.loop, "cells").versions) == 1
    net.updater.gather()  # so that the update is the first to need the detector after the restart
    net.hour += 72
    net.restart()
    for _ in range(2):
        net.updater.update_if_due()
    assert net.updater.update() is None
    learnt, initial = progress(net.loop, "cells").versions
    assert (learnt.current, learnt.verdicts, learnt.low > initial.low) == (True, len(given), True)

    net.updater.rollback(initial.number, "admin")
    restored = progress(net.loop, "cells").versions[0]
    assert (restored.number, restored.current, restored.low, restored.outcome) == (
        3,
        True,
        initial.low,
        "restored",
    )


@pytest.mark.parametrize(
    "change", [{"detector": "paper"}, {"step": "2h"}, {"variables": ["users"]}, {"kind": "telemetry"}]
)
def test_a_changed_config_keeps_every_verdict_and_still_learns_from_it(net, change):
    net.give("confirmed", net.firing()[0], rationale="fibre cut")
    net.updater.gather()
    net.restart(**change)
    net.run(2, each=2)
    assert [item.status for item in net.queue(view="reviewed")] == ["confirmed"]
    (example,) = taught(net)
    assert set(net.scorer.detector.signals) <= set(example.instance.traces.columns)


def test_a_verdict_still_teaches_and_charts_after_the_source_has_dropped_its_samples(net):
    (alert,) = net.firing()
    net.give("confirmed", alert)
    net.updater.gather()
    net.values[:, : net.hour] = np.nan
    net.restart(detector="paper")
    (example,) = taught(net.run(1))
    assert example.instance.traces.column("observed").mean() == pytest.approx(alert.observed)
    shown = chart(net.scorer, "c0", "traffic", alert.start - DAY, alert.end, 100)
    assert None not in shown.observed
    assert "saved with a verdict" in shown.note


def test_retention_removes_only_what_nobody_judged(net):
    net.scale(0.2, 4, range(2), "users")
    judged, _ = net.run(12, each=6).alerts()
    net.give("dismissed", judged)
    with net.store.write() as db:
        assert incidents.expire(db, "cells", net.now(), 10_000)
    assert [one.id for one in net.incidents()] == [judged.id]
    assert len(taught(net)) == 1


@pytest.mark.parametrize(("last", "fires"), [(-1, True), (-4, False)])
def test_adding_what_was_held_back_pages_only_if_it_still_goes_on(network, last, fires):
    net = network().run()
    net.scale(0.85, 0, range(9), "traffic")
    (held,) = net.run(5).incidents()
    assert held.members[0].open
    assert not held.alerted
    net.add("c0", "traffic", (-5, last))
    assert bool(net.run(1).firing()) == fires
