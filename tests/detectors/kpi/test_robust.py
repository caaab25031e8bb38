from datetime import date

import numpy as np
import pytest

from kpiloop.detectors.contract import Samples
from kpiloop.detectors.kpi.robust import Robust
from kpiloop.domain.calendar import Calendar
from kpiloop.domain.time import DAY, HOUR, MINUTE
from tests.detectors.kpi.series import NOON, clock_of, run, traffic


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


def test_a_past_incident_hides_no_repeat_a_day_or_a_week_later():
    values = traffic()
    events = [at + hour for at in (NOON, NOON + 24, NOON + 168) for hour in range(6)]
    values[events] *= 0.4
    assert run(values).alarms == events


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


def test_the_profile_follows_local_time_across_a_change_of_clocks():
    madrid = Calendar("Europe/Madrid")
    values = traffic(calendar=madrid)
    values[clock_of(calendar=madrid).slot == 7] *= 3
    busiest = np.argmax(values[-24:])
    assert np.argmax(run(values, calendar=madrid).expected[-24:]) == busiest
    assert np.argmax(run(values).expected[-24:]) != busiest


def test_a_holiday_is_no_alarm_whether_or_not_it_is_named_but_a_sudden_fall_to_its_level_is():
    calendar = Calendar(extra_holidays=frozenset({date(2025, 3, 25)}))
    holiday, values = traffic(calendar=calendar), traffic()
    assert run(holiday, calendar=calendar).expected[[NOON, NOON + 168]] == pytest.approx([80, 130], rel=0.08)
    assert not run(holiday).alarms
    values[NOON : NOON + 3] = holiday[NOON : NOON + 3]
    assert run(values).alarms == [NOON, NOON + 1, NOON + 2]


def test_an_outage_is_no_holiday_even_where_days_off_are_silent():
    clock = clock_of()
    values = np.where(clock.day_off | (clock.slot < 6), 0, traffic())
    values[NOON - 12 : NOON + 12] = 0
    assert set(range(NOON - 4, NOON + 10)) <= set(run(values).alarms)


def test_earlier_outages_hide_no_fall_of_a_success_rate():
    values = np.random.default_rng(0).normal(98.8, 0.2, 35 * 24)
    events = [NOON - 150, NOON - 70, NOON, NOON + 30]
    values[events] = 0, 0, 94, 84
    assert run(values).alarms == events


@pytest.mark.parametrize("step", [HOUR, DAY])
def test_a_quiet_first_weekend_is_no_alarm(step):
    clock = clock_of(step=step)
    values = np.where(clock.day_off, 40, 100) * np.random.default_rng(0).normal(1, 0.01, len(clock.day))
    assert not run(values, step).alarms


@pytest.mark.parametrize("factor", [0, 0.4, 1.8])
@pytest.mark.parametrize(("step", "length"), [(MINUTE, 20), (15 * MINUTE, 12), (HOUR, 8)])
def test_an_alarm_lasts_exactly_as_long_as_its_event(factor, step, length):
    values, noon = traffic(step=step), NOON * HOUR // step
    values[noon : noon + length] *= factor
    result = run(values, step)
    assert (result.alarms, result.changes) == (list(range(noon, noon + length)), [])


def test_a_noisy_cell_that_falls_asleep_by_day_is_found_but_not_by_night():
    values = traffic(noise=0.15)
    values[clock_of().slot < 5] = 0
    values[NOON : NOON + 4] = 0
    assert run(values).alarms == list(range(NOON, NOON + 4))


def test_a_loss_that_begins_at_night_is_not_taken_for_a_holiday():
    values = traffic()
    values[NOON - 12 : NOON + 36] *= 0.45
    assert NOON - 12 <= run(values).alarms[0] < NOON - 6


def test_peaks_that_keep_coming_count_for_less_but_hide_no_clear_spike():
    values = np.random.default_rng(0).normal(50, 1, 35 * 24)
    values[100::41] = 600
    values[NOON] = 75
    result = run(values)
    assert result.score[100::41][-1] < 0.7 * result.score[100]
    assert NOON in result.alarms


def test_a_series_scores_the_same_among_other_kpis():
    values, clock = traffic().astype(np.float32), clock_of()
    values[100::41] *= 3
    detector = Robust(HOUR, tuple("abcdefgh"), None)
    among = np.random.default_rng(1).exponential(9, (1, len(values), 8)).astype(np.float32)
    among[0, :, 3] = values
    samples = Samples(among, np.zeros(among.shape, np.uint8), clock)
    scores = detector.score(detector.fresh(1), samples, np.array([[detector.thresholds] * 8], np.float32))
    np.testing.assert_array_equal(scores.score[0, :, 3], run(values).score)


@pytest.mark.parametrize(("step", "most"), [(HOUR, 1000), (15 * MINUTE, 1500), (MINUTE, 3500), (1000, 3500)])
def test_a_series_takes_little_memory_at_any_step(step, most):
    assert sum(array.nbytes for array in Robust(step, ("kpi",), None).fresh(1).values()) < most
