from datetime import UTC, date, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from kpiloop.detectors.contract import EXCLUDE, RESET, Samples
from kpiloop.detectors.kpi.robust import Robust
from kpiloop.domain.calendar import Calendar
from kpiloop.domain.time import DAY, HOUR, MINUTE, from_datetime
from kpiloop.domain.traces import ALARM

MONDAY = from_datetime(datetime(2025, 3, 3, tzinfo=UTC))
NOON = 22 * 24 + 12  # of the fourth Tuesday


def clock_of(days=35, step=HOUR, calendar=None):
    return (calendar or Calendar()).clock(MONDAY + step * np.arange(days * DAY // step), step)


def traffic(days=35, step=HOUR, calendar=None, noise=0.04):
    """Busy by day, and less so on days off."""
    clock = clock_of(days, step, calendar)
    daytime = (1 - np.cos(2 * np.pi * (clock.slot + 0.5) * step / DAY)) / 2
    shape = 30 + 100 * daytime * np.where(clock.day_off, 0.5, 1)
    return shape * np.random.default_rng(0).normal(1, noise, len(shape))


def run(values, step=HOUR, marks=None, calendar=None, others=0):
    """`others` is how many more KPIs the monitor has."""
    detector = Robust(step, ("kpi", *map(str, range(others))), None).only(("kpi",))
    marked = np.zeros(len(values), np.uint8)
    for mark, where in (marks or {}).items():
        marked[where] = mark
    clock = clock_of(len(values) * step // DAY, step, calendar)
    samples = Samples(np.asarray(values, np.float32)[None, :, None], marked[None, :, None], clock)
    scores = detector.score(detector.fresh(1), samples, np.array([[detector.thresholds]], np.float32))
    columns = {name: getattr(scores, name)[0, :, 0] for name in ("score", "expected", "spread")}
    return SimpleNamespace(alarms=np.flatnonzero(scores.level == ALARM).tolist(), **columns)


@pytest.mark.parametrize("step", [30_000, MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY])
def test_at_any_step_a_spike_and_a_drop_are_the_only_alarms(step):
    values, day = traffic(32, step), DAY // step
    spike, drop = 23 * day + day // 2, 30 * day + day // 2
    values[spike] *= 2.5
    values[drop] *= 0.2
    result = run(values, step)
    assert result.alarms == [spike, drop]
    assert np.isfinite(result.score[5 * day :]).all()


def test_the_band_is_narrow_and_holds_ordinary_samples():
    values = traffic()
    result = run(values)
    off, spread = np.abs(values - result.expected)[14 * 24 :], result.spread[14 * 24 :]
    assert (off < spread).mean() > 0.97
    assert np.median(spread / values[14 * 24 :]) < 0.2


@pytest.mark.parametrize("factor", [0, 0.4, 1.8])
def test_an_alarm_lasts_exactly_as_long_as_a_two_day_event(factor):
    values = traffic()
    values[NOON : NOON + 48] *= factor
    assert run(values).alarms == list(range(NOON, NOON + 48))


def test_a_past_incident_hides_no_repeat_a_day_or_a_week_later():
    values = traffic()
    events = [at + hour for at in (NOON, NOON + 24, NOON + 168) for hour in range(6)]
    values[events] *= 0.4
    assert run(values).alarms == events


def test_a_ramp_is_caught_on_its_way():
    values = traffic()
    values[NOON : NOON + 48] *= np.linspace(1, 2, 48)
    alarms = run(values).alarms
    assert NOON < alarms[0] <= NOON + 24
    assert alarms[-1] == NOON + 47


def test_a_counter_frozen_at_a_plausible_value_is_found():
    values = np.random.default_rng(0).normal(50, 5, 35 * 24)
    values[NOON : NOON + 20] = 50.5
    alarms = run(values).alarms
    assert alarms == list(range(alarms[0], NOON + 20))
    assert alarms[0] <= NOON + 10


def test_an_oscillation_is_one_alarm():
    values = traffic()
    values[NOON : NOON + 24] *= 1 + 0.7 * np.cos(np.arange(24) * np.pi / 2)
    alarms = run(values).alarms
    assert set(range(NOON + 4, NOON + 23)) <= set(alarms) <= set(range(NOON, NOON + 28))


def test_sparse_counts_alarm_only_on_a_burst():
    values = np.random.default_rng(0).poisson(0.1, 35 * 24).astype(float)
    values[NOON] = 15
    assert run(values).alarms == [NOON]


@pytest.mark.parametrize("full", [1, 100])
def test_a_rate_stuck_at_its_top_ignores_blips_but_no_outage(full):
    values = np.full(35 * 24, 1.0)
    values[5::31] = 0.997
    outages = [NOON - 100, NOON - 50, NOON, NOON + 50]
    values[outages] = 0, 0, 0, 0.8
    assert run(values * full).alarms == outages


def test_a_small_fall_of_a_success_rate_counts():
    values = np.random.default_rng(0).normal(99.3, 0.15, 35 * 24)
    values[NOON] = 97
    assert run(values).alarms == [NOON]


@pytest.mark.parametrize("constant", [0, 1, 0.25, -95])
def test_a_constant_is_quiet_until_it_moves(constant):
    values = np.full(35 * 24, float(constant))
    values[NOON] += 20
    assert run(values).alarms == [NOON]


def test_a_series_full_of_gaps_is_scored_where_it_has_samples():
    values = traffic()
    values[np.random.default_rng(1).random(len(values)) < 0.5] = np.nan
    values[10 * 24 : 15 * 24] = np.nan
    values[NOON] = 400
    result = run(values)
    assert result.alarms == [NOON]
    assert (np.isnan(result.score) == np.isnan(values))[3 * 24 :].all()


@pytest.mark.parametrize("at", [0, 10, 30, 5 * 24 + 12])
def test_a_wrapped_counter_in_the_first_days_does_not_blind_it(at):
    values = traffic()
    values[at], values[NOON] = 2.0**64, 0
    assert [alarm for alarm in run(values).alarms if alarm > 14 * 24] == [NOON]


@pytest.mark.parametrize("others", [0, 66])
def test_a_noisy_cell_that_falls_asleep_by_day_is_found_but_not_by_night(others):
    values = traffic(noise=0.2)
    values[clock_of().slot < 5] = 0
    values[NOON : NOON + 4] = 0
    assert run(values, others=others).alarms == list(range(NOON, NOON + 4))


def test_peaks_that_keep_coming_count_for_less_among_many_kpis():
    values = traffic()
    values[100::41] *= 3
    alone, among = (sum(at > 14 * 24 for at in run(values, others=others).alarms) for others in (0, 66))
    assert among <= 1 < 10 <= alone


def test_a_weekly_job_is_learnt():
    values = traffic(42)
    values[2 * 24 + 3 :: 168] *= 6
    assert not [alarm for alarm in run(values).alarms if alarm > 21 * 24]


def test_the_profile_follows_local_time_across_a_change_of_clocks():
    madrid = Calendar("Europe/Madrid")
    values = traffic(calendar=madrid)
    values[clock_of(calendar=madrid).slot == 7] *= 3
    assert not run(values, calendar=madrid).alarms
    assert run(values).alarms


def test_a_holiday_is_a_day_off_and_leaves_its_weekday_alone():
    calendar = Calendar(extra_holidays=frozenset({date(2025, 3, 25)}))
    values = traffic(calendar=calendar)
    result = run(values, calendar=calendar)
    assert not result.alarms
    assert result.expected[[NOON, NOON + 168]] == pytest.approx([80, 130], rel=0.08)


def test_a_holiday_that_nobody_named_is_no_alarm_but_a_sudden_fall_to_its_level_is():
    holiday = traffic(calendar=Calendar(extra_holidays=frozenset({date(2025, 3, 25)})))
    assert not run(holiday).alarms
    values = traffic()
    values[NOON : NOON + 3] = holiday[NOON : NOON + 3]
    assert run(values).alarms == [NOON, NOON + 1, NOON + 2]


def test_an_outage_is_no_holiday_even_where_days_off_are_silent():
    clock = clock_of()
    values = np.where(clock.day_off | (clock.slot < 6), 0, traffic())
    values[NOON - 12 : NOON + 12] = 0
    assert set(range(NOON - 4, NOON + 10)) <= set(run(values).alarms)


def test_bursts_become_a_habit_within_the_day():
    values = np.random.default_rng(0).normal(50, 1, 35 * 24)
    bursts = [NOON - 8, NOON - 4, NOON]
    values[bursts] = 600
    result = run(values)
    assert result.alarms[:2] == bursts[:2]
    assert result.score[bursts[2]] < result.score[bursts[0]] / 5


@pytest.mark.parametrize("others", [0, 14])
def test_habitual_bursts_hide_no_lasting_rise(others):
    values, noon = traffic(step=15 * MINUTE), 4 * NOON
    values[[noon - 104, noon - 96]] *= 6
    values[noon : noon + 24] *= 3
    assert set(range(noon + 8, noon + 24)) <= set(run(values, 15 * MINUTE, others=others).alarms)


@pytest.mark.parametrize("others", [0, 14])
def test_a_loss_that_begins_at_night_is_not_taken_for_a_holiday(others):
    values, event = traffic(), range(NOON - 12, NOON + 36)
    values[event] *= 0.55
    assert len(set(event) & set(run(values, others=others).alarms)) >= 40


def test_an_unreviewed_shift_is_normal_within_three_days_and_its_end_is_brief():
    values = traffic(49)
    values[NOON : NOON + 14 * 24] *= 0.3
    values[NOON + 9 * 24] *= 3
    alarms = np.array(run(values).alarms) - NOON
    assert alarms[alarms < 14 * 24].tolist() == [*range(61), 9 * 24]
    assert (alarms >= 14 * 24).sum() <= 6


def test_an_excluded_outage_is_never_absorbed():
    values, outage = traffic(56), range(NOON, NOON + 25 * 24)
    values[outage] = 0
    assert run(values, marks={EXCLUDE: outage}).alarms == list(outage)


@pytest.mark.parametrize("change", [lambda x: x * 3, lambda x: x * 0.3, lambda x: x + 200])
def test_a_reset_moves_the_baseline_at_once_even_on_a_missing_sample(change):
    values = traffic()
    values[NOON:] = change(values[NOON:])
    values[NOON + 3] = np.nan
    values[NOON + 50] *= 3
    result = run(values, marks={RESET: NOON + 3})
    assert result.alarms == [NOON, NOON + 1, NOON + 2, NOON + 50]
    assert result.expected[NOON + 4] == pytest.approx(values[NOON + 4], rel=0.1)


def test_earlier_outages_hide_no_fall_of_a_success_rate():
    values = np.random.default_rng(0).normal(98.8, 0.2, 35 * 24)
    events = [NOON - 150, NOON - 70, NOON, NOON + 30]
    values[events] = 0, 0, 94, 84
    assert run(values, others=14).alarms == events


@pytest.mark.parametrize("step", [HOUR, DAY])
def test_a_quiet_first_weekend_is_no_alarm(step):
    clock = clock_of(step=step)
    values = np.where(clock.day_off, 40, 100) * np.random.default_rng(0).normal(1, 0.01, len(clock.day))
    assert not run(values, step).alarms
