"""What verdicts teach, through the whole loop."""

import numpy as np
import pytest

from kpiloop.loop.review.learnt import learnt, like
from kpiloop.loop.review.progress import progress
from kpiloop.loop.review.verdicts import undo
from tests.network import Network


@pytest.fixture
def network(tmp_path):
    network = Network(tmp_path, days=60).run()
    yield network
    network.store.close()


def surge(network, cell=0, factor=3.0):
    """Two hours of it, and the rest of two days. Gives its alert, if it raised one."""
    before = {one.id for one in network.alerts()}
    network.scale(factor, cell, range(2), "traffic")
    network.run(47, each=47)
    return next((one for one in network.alerts() if one.id not in before), None)


def dismiss_three(network):
    given = [network.give("dismissed", surge(network, cell)) for cell in range(3)]
    network.updater.update()
    return given


def test_three_dismissals_stop_a_surge_until_they_are_undone_and_an_outage_still_pages(network):
    given = dismiss_three(network)
    assert not surge(network, 3)
    assert surge(network, 0, factor=0)
    rule = next(one for one in learnt(network.loop, "cells") if not one.entity)
    assert rule.text.startswith("No alerts on rises of traffic everywhere")
    assert [one.id for one in rule.verdicts] == [one.id for one in reversed(given)]

    for one in given:
        undo(network.loop, one.id, "noc")
    assert (progress(network.loop, "cells").pending, progress(network.loop, "cells").undone) == (0, 3)
    network.updater.update()
    assert learnt(network.loop, "cells") == []
    assert surge(network, 4)


def test_dismissed_dips_of_an_hour_silence_no_loss_that_lasts_or_that_hits_most_cells(network):
    def dip(cells, hours):
        before = {one.id for one in network.alerts()}
        network.scale(0.3, cells, range(hours), "traffic")
        return [one for one in network.run(48, each=48).alerts() if one.id not in before]

    for cell in range(3):
        network.give("dismissed", *dip(cell, 1))
    network.updater.update()
    assert not dip(3, 1)
    assert dip(4, 6)
    assert dip(slice(6), 1)


def test_a_restore_holds_through_updates_and_restarts_until_a_later_version_is_restored(network):
    dismiss_three(network)
    taught = learnt(network.loop, "cells")
    network.updater.rollback(1, "admin")
    network.restart()
    assert network.run().updater.update() is None
    network.give("confirmed", surge(network, 3, 0))
    network.updater.update()
    assert learnt(network.loop, "cells") == []
    network.updater.rollback(2, "admin")
    network.updater.update()
    assert learnt(network.loop, "cells") == taught


def test_counts_leave_out_what_was_undone_replaced_or_expected(network):
    first, second, third = (surge(network, cell) for cell in (0, 3, 1))
    undo(network.loop, network.give("dismissed", first).id, "noc")
    network.give("dismissed", second)
    network.give("confirmed", second)
    network.give("dismissed", third, reason="expected")
    shown = progress(network.loop, "cells")
    assert (shown.pending, shown.reviewed_alerts, shown.precision) == (2, 1, 1)
    assert network.updater.update().verdicts == 2
    network.give("dismissed", first, reason="expected")
    assert network.updater.update().outcome == "unchanged"


def test_an_update_is_due_if_the_last_one_is_dated_in_the_future(network):
    network.hour += 30 * 24
    network.updater.update()
    network.hour -= 30 * 24
    network.give("dismissed", surge(network))
    network.updater.update_if_due()
    assert progress(network.loop, "cells").pending == 0


def test_a_confirmed_outage_is_asked_about_daily_also_after_a_restart(network):
    network.scale(0, 0, range(100))
    (outage,) = network.run(3, each=3).alerts()
    for _ in range(2):
        network.give("confirmed", outage)
        assert outage.id not in [one.id for one in network.run(6, each=6).queue()]
        (asked,) = [one for one in network.run(18, each=18).queue() if one.id == outage.id]
        assert asked.why_asked.startswith("Still a problem?")
        network.restart()
        network.run()
    assert [one.asked for one in network.examples()] == ["still_open"]


def test_it_trains_on_the_share_of_other_entities_that_it_judged(network):
    network.give("confirmed", surge(network, slice(3)))
    network.updater.gather()
    (example,) = network.examples()
    assert np.nanmax(example.instance.traces.column("peers")) == pytest.approx(2 / 5)


def test_the_alerts_like_a_dismissed_one_are_offered(network):
    first, second, _ = surge(network, 0), surge(network, 3), surge(network, 1, 0)
    network.give("dismissed", first)
    assert [one.id for one in like(network.loop, first.id)] == [second.id]
