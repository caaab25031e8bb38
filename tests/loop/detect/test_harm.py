"""What harms subscribers is alerted and graded by its impact, and what is merely unusual is not."""

from dataclasses import replace

import numpy as np
import pytest

from kpiloop.domain.grid import Grid
from kpiloop.domain.impact import impact_text
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, MINUTE
from kpiloop.loop.detect.recordings import detect
from tests.network import MONDAY

LOW, MEDIUM, HIGH = range(3)
RATIO = {"numerator": "successes", "denominator": "attempts", "bad": "down"}
FALLS = {"traffic": {"bad": "down"}, "users": {"bad": "down"}}
NOON = 16 * 24 + 12  # on a Wednesday


class Cells:
    """Recorded cells of these sizes, each on a site of its own, with users and a success rate."""

    def __init__(self, *sizes, days=28, step=HOUR):
        self.random, self.step = np.random.default_rng(0), step
        hours = np.arange(days * DAY // step) * step / HOUR
        load = np.array(sizes)[:, None] * (1 - 0.5 * np.cos((hours - 3) * np.pi / 12))
        self.users = 100 * load * self.random.uniform(0.96, 1.04, load.shape)
        self.attempts = self.random.poisson(5000 * load * step / HOUR)
        self.failing = np.full(load.shape, 0.002)

    def grid(self, monitor, names):
        failures = np.random.default_rng(1).binomial(self.attempts, self.failing)
        rate = 1 - failures / np.where(self.attempts, self.attempts, np.nan)
        values, volumes = np.dstack([self.users, rate]), np.dstack([self.users * np.nan, self.attempts])
        entities = [monitor.entity_of({"cell": f"c{n}"}) for n in range(len(values))]
        return Grid(entities, names, MONDAY, self.step, values.astype("f"), volumes.astype("f"))

    def found(self, users=FALLS["users"], rate=RATIO, name="users"):
        variables = {name: users, "set_ups": rate}
        monitor = Monitor(name="m", step=f"{self.step}ms", entity="cell", variables=variables)
        incidents = detect(monitor, [self.grid(monitor, tuple(variables))]).incidents
        return sorted(incidents, key=lambda one: -one.impact)


def hours(incident):
    return [(moment - MONDAY) // HOUR for moment in (incident.start, incident.end)]


@pytest.mark.parametrize("settings", [{}, {"bad": "down"}])
def test_a_busy_cells_outage_outranks_a_quiet_cells_and_says_what_it_cost(settings):
    cells = Cells(0.02, 1, 1, 1, 2)
    lost = cells.users[4, NOON : NOON + 3].sum()
    cells.users[4, NOON : NOON + 3] = cells.users[0, NOON + 24 : NOON + 27] = 0
    busy, quiet = cells.found(users=settings)
    assert [(one.entity, one.severity) for one in (busy, quiet)] == [("c4", HIGH), ("c0", LOW)]
    assert busy.loss == pytest.approx(lost, rel=0.05)
    assert impact_text(busy) == f"about {round(busy.loss, -1):.0f} user-hours lost"


def test_an_availability_is_weighed_by_its_cells_traffic():
    cells = Cells(0.02, 1, 1, 1, 4)
    monitor = Monitor(name="m", step="1h", entity="cell")
    grid = replace(cells.grid(monitor, ("users", "availability")), volumes=None)
    grid.values[..., 1] = 1
    grid.values[0, NOON : NOON + 2] = grid.values[4, NOON + 24] = 0
    busy, quiet = sorted(detect(monitor, [grid]).incidents, key=lambda one: -one.impact)
    assert [(one.entity, one.severity) for one in (busy, quiet)] == [("c4", HIGH), ("c0", MEDIUM)]


def test_without_a_config_traffic_that_never_came_weighs_less_than_traffic_that_went():
    cells = Cells(1, 1, 1)
    cells.users[0, NOON - 8 : NOON + 10] = cells.users[
        0, NOON - 9
    ]  # a holiday: it stays at the night's level
    cells.users[1, NOON + 24 : NOON + 28] *= 0.2
    first, *others = cells.found(users={})
    assert (first.entity, first.severity > LOW) == ("c1", True)
    assert all(one.severity == LOW for one in others)


@pytest.mark.parametrize("step", [HOUR, 15 * MINUTE])
@pytest.mark.parametrize("rate", [RATIO, {"volume": "attempts", "bad": "down"}])
def test_one_failure_in_twenty_is_noise_and_300_in_6000_is_not(rate, step):
    cells = Cells(0.004, 1, step=step)
    cells.failing[:, NOON * HOUR // step : (NOON + 1) * HOUR // step] = 0.05
    cells.failing[0, :: 50 * HOUR // step] = 0.05
    (found,) = [one for one in cells.found(rate=rate) if one.variable == "set_ups"]
    assert (found.entity, hours(found)[0]) == ("c1", NOON)
    assert 250 < found.loss < 380
    assert impact_text(found).endswith(" failed set-ups beyond the usual")


def test_a_period_with_more_successes_than_attempts_does_not_blind_a_rate():
    cells = Cells(1)
    cells.failing[0, NOON : NOON + 3] = 0.05
    monitor = Monitor(name="m", step="1h", entity="cell", variables={"users": {}, "set_ups": RATIO})
    grid = cells.grid(monitor, ("users", "set_ups"))
    grid.values[0, 100, 1] = 1.2
    (found,) = detect(monitor, [grid]).incidents
    assert (hours(found)[0], found.severity, found.loss > 800) == (NOON, MEDIUM, True)


@pytest.mark.parametrize("settings", [{}, {"bad": "up"}])
@pytest.mark.parametrize(("name", "one", "many"), [("drops", 1, 400), ("drop_rate", 0.05, 0.1)])
def test_one_failure_is_low_even_with_no_counts(name, one, many, settings):
    cells = Cells(0, 0)
    cells.users[0, NOON], cells.users[1, NOON : NOON + 3] = one, many
    assert [x.entity for x in cells.found(users=settings, name=name) if x.severity] == ["c1"]


def test_an_absurd_sample_neither_starts_a_slide_nor_hides_an_outage():
    cells = Cells(1)
    cells.users[0, NOON - 50], cells.users[0, NOON : NOON + 3] = 3e38, 0
    (outage,) = cells.found()
    assert (hours(outage), outage.severity) == ([NOON, NOON + 2], HIGH)


@pytest.mark.parametrize(("bad", "change"), [("down", -15), ("up", 15)])
def test_harm_in_a_negative_series_stays_open_until_it_recovers(bad, change):
    cells = Cells(1)
    cells.users = cells.users / 50 - 105
    cells.users[0, NOON : NOON + 100] += change
    (found,) = cells.found(users={"bad": bad}, name="power")
    assert (hours(found), found.ending) == (pytest.approx([NOON, NOON + 99], abs=2), "recovered")
    assert found.expected == pytest.approx(-103, abs=1)


def test_a_fault_under_min_volume_is_found_once_enough_attempts_have_gathered():
    cells = Cells(0.001)
    assert cells.attempts.max() < 20
    cells.failing[0, NOON:] = 0.5
    (found,) = cells.found()
    assert found.open
    assert NOON <= hours(found)[0] < NOON + 24


@pytest.mark.parametrize("rate", [RATIO, RATIO | {"alert_below": 0.7}])
def test_periods_with_no_attempts_do_not_cut_a_quiet_cells_fault_into_episodes(rate):
    cells = Cells(0.001, step=15 * MINUTE)
    cells.attempts[0, np.arange(cells.attempts.size) % 96 < 24] = 0
    cells.failing[0, 4 * NOON :] = 0.5
    (found,) = cells.found(rate=rate)
    assert (found.size, found.episodes, found.open) == (1, 1, True)


def test_a_few_failures_on_each_of_several_days_are_no_slide():
    cells = Cells(0.001)
    cells.failing[:] = 0
    cells.failing[0, -6 * 24 :] = 0.025
    assert cells.found() == []


@pytest.mark.parametrize("variable", ["users", "set_ups"])
def test_a_slide_is_one_open_incident(variable):
    cells, run = Cells(1, 1, 1), np.linspace(0, 1, 14 * 24)
    if variable == "users":
        cells.users[0, -len(run) :] *= 1 - 0.7 * run
    else:
        cells.failing[0, -len(run) :] += 0.04 * run
    (found,) = cells.found()
    assert (found.entity, found.variable, found.cause) == ("c0", variable, "slide")
    assert (found.open, found.severity) == (True, HIGH)


def test_an_outage_during_a_slide_is_an_incident_of_its_own():
    cells = Cells(1)
    cells.users[0, -14 * 24 :] *= np.linspace(1, 0.5, 14 * 24)
    cells.users[0, -60:-57] = 0
    assert sorted(one.cause for one in cells.found()) == ["deviation", "slide"]


def test_healthy_growth_is_no_slide():
    cells = Cells(1, days=60)
    cells.users *= np.linspace(1, 3, cells.users.shape[1])
    cells.attempts *= np.arange(cells.users.shape[1]) // 500 + 1
    assert cells.found() == []


def test_a_cell_that_is_always_far_worse_than_the_others_is_one_standing_item():
    cells = Cells(*[1] * 6)
    cells.failing[2] = 0.05
    (found,) = cells.found()
    assert (found.entity, found.cause, found.open, found.severity) == ("c2", "chronic", True, MEDIUM)
    assert impact_text(found) == "about 5,800 more failures a day than similar ones"


def test_a_chronic_item_keeps_its_id_from_day_to_day_never_pages_and_ends_when_mended(network):
    net = network(kpis=("latency",), variables={"latency": {"bad": "up"}}, late="1h", hour=10 * 24 + 1)
    net.values[2, : 12 * 24] *= 5
    (first,) = net.run().alerts()
    (later,) = net.run(48, each=24).alerts()
    assert (later.id, later.cause, later.open, net.decisions()) == (first.id, "chronic", True, [])
    (last,) = net.run(6 * 24, each=24).alerts()
    assert (last.id, last.ending) == (first.id, "recovered")


def test_a_slide_outlasts_a_restart_and_ends_as_the_new_normal(network):
    net = network(variables=FALLS, kpis=tuple(FALLS), hour=24 * 24 + 10)
    net.values[0, 14 * 24 :, 0] *= np.linspace(1, -0.3, 26 * 24).clip(0.55)
    (slide,) = net.run().firing()
    net.restart()
    assert [(one.id, one.cause) for one in net.run(6, each=3).firing()] == [(slide.id, "slide")]
    net.give("dismissed", slide, reason="new_normal")
    assert not [x for one in net.run(6 * 24, each=24).alerts() for x in one.members if x.open]
    assert [one.ending for one in net.alerts()] == ["new_normal"]


def test_declared_harm_stays_open_and_any_other_shift_ends_as_a_change_of_level():
    cells = Cells(1)
    cells.users[0, NOON:] *= 0.55
    (harm,), (change, *_) = cells.found(), cells.found(users={})
    assert (harm.open, hours(harm)) == (True, [NOON, 28 * 24 - 1])
    assert (change.ending, hours(change)[1] < NOON + 48) == ("level_changed", True)


def test_harm_that_stays_open_keeps_its_whole_impact_in_a_trace_of_bounded_length(network):
    variables = {"users": {"bad": "down", "alert_below": 20}}
    net = network(step="5m", kpis=("users",), variables=variables, cells=1, days=30, hour=15 * 24).run()
    net.scale(0.3, 0, range(10 * 24))
    (live,) = net.run(10 * 24, each=24).alerts()
    (whole,) = detect(net.monitor, [net.read(net.start, net.at(net.hour))]).incidents
    assert (live.open, live.start, live.end) == (True, whole.start, whole.end)
    assert (live.impact, live.loss, live.peak) == pytest.approx((whole.impact, whole.loss, whole.peak), 1e-4)
    assert len(net.scorer.streams["live"].carried.times) <= 1000


def test_a_limit_alerts_from_the_first_sample_however_long_or_often_it_is_breached():
    cells = Cells(1, 0.01)
    past = cells.users < np.array([[60], [60]])
    incidents = cells.found(users={"alert_below": 60})
    alerted = np.zeros_like(past)
    for x in (member for one in incidents for member in one.members):
        alerted[int(x.entity[1]), hours(x)[0] : hours(x)[1] + 1] = True
    assert past[1].all()
    assert alerted[past].all()
    assert all(one.severity > LOW for one in incidents)
    assert "28 days below the limit of 60" in map(impact_text, incidents)


def test_dismissals_never_teach_a_limit_away(network):
    net = network(variables={"drops": {"alert_above": 200}}, kpis=("drops",), cells=3).run()
    for _ in range(5):
        net.values[0, net.hour + 1] = 205
        (breach,) = net.run(2, each=2).firing()
        net.give("dismissed", breach)
        net.updater.update()
        net.run(22, each=22)


def test_a_dismissed_anomaly_alerts_again_when_it_passes_a_limit(network):
    net = network(variables={"drops": {"alert_above": 280}}, kpis=("drops",), cells=3).run()
    net.values[0, net.hour : net.hour + 6, 0] = 270, 270, 270, 290, 290, 290
    net.give("dismissed", net.run(2).firing()[0])
    assert not net.run(1).firing()
    assert [impact_text(one) for one in net.run(1).firing()] == ["1 h above the limit of 280"]


def test_limits_are_refused_where_they_would_do_nothing():
    with pytest.raises(ValueError, match="need kind: kpi"):
        Monitor(name="m", step="1m", kind="telemetry", variables={"volts": {"alert_below": 11}})


@pytest.mark.parametrize("bad", ["down", "both"])
def test_a_change_under_min_change_is_no_alert(bad):
    cells = Cells(0.1, 1)
    cells.users[:, NOON : NOON + 4] *= 0.2
    assert len(cells.found(users={"bad": bad})) == 2
    assert [one.entity for one in cells.found(users={"bad": bad, "min_change": 30})] == ["c1"]


def test_adding_kpis_changes_no_other_kpis_anomalies():
    cells = Cells(0.5, 1, 2)
    cells.users[0, NOON : NOON + 2] *= 1.4
    cells.users[1, NOON + 50 : NOON + 55] *= 0.5
    monitor = Monitor(name="m", step="1h", entity="cell")
    alone = replace(cells.grid(monitor, ("users",)), values=cells.users[..., None].astype("f"), volumes=None)
    noise = np.random.default_rng(2).lognormal(0, 1, (*cells.users.shape, 30)).astype("f")
    crowded = replace(
        alone, variables=("users", *map(str, range(30))), values=np.dstack([alone.values, noise])
    )
    few, many = (
        {
            (x.entity, x.start, x.end, x.peak, x.impact)
            for one in detect(monitor, [grid]).incidents
            for x in one.members
            if x.variable == "users"
        }
        for grid in (alone, crowded)
    )
    assert len(few) == 2
    assert few == many


def test_slides_and_chronic_items_stay_open_through_a_cycle_with_no_new_sample(network):
    variables = {"users": {"bad": "down"}, "latency": {"bad": "up"}}
    net = network(variables=variables, kpis=tuple(variables), hour=24 * 24 + 10, late="0s")
    net.values[0, 14 * 24 :, 0] *= np.linspace(1, -0.3, 26 * 24).clip(0.55)
    net.values[4, :, 1] *= 5
    net.run().cycle()
    assert sorted((one.cause, one.open) for one in net.alerts()) == [("chronic", True), ("slide", True)]
    assert [decision.on for decision in net.decisions()] == [True]


def test_a_chronic_item_that_was_held_back_does_not_page_when_confirmed(network):
    net = network(kpis=("latency",), variables={"latency": {"bad": "up"}}, hour=10 * 24 + 1)
    net.values[2] *= 2.5
    (held,) = net.run().incidents()
    assert (held.cause, held.alerted) == ("chronic", False)
    net.give("confirmed", held)
    assert net.run(24, each=24).decisions() == []
