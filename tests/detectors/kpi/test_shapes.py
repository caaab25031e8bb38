"""Shapes that real series have. In each, one event is the only alarm once the shape has been seen."""

import numpy as np
import pytest

from kpiloop.domain.time import DAY, HOUR, MINUTE
from tests.detectors.kpi.series import NOON, clock_of, run, traffic

pytestmark = [
    pytest.mark.parametrize("seed", range(3)),
    pytest.mark.parametrize("step", [MINUTE, 15 * MINUTE, HOUR]),
]


def hours(step, start, count):
    return list(range(start * HOUR // step, (start + count) * HOUR // step))


def assert_only(event, values, step, quiet_from):
    alarms = [at for at in run(values, step).alarms if at >= quiet_from * DAY // step]
    assert alarms
    assert alarms == event[: len(alarms)]


@pytest.mark.parametrize("rate", [0.05, 0.8])
def test_sparse_errors_with_none_at_weekends(step, seed, rate):
    values = np.random.default_rng(seed).poisson(rate * step / HOUR * ~clock_of(step=step).day_off)
    burst = hours(step, NOON, 3)
    values[burst] += 40
    assert_only(burst, values, step, 7)


def test_a_rate_that_is_mostly_zero(step, seed):
    random, count = np.random.default_rng(seed), 35 * DAY // step
    values = (random.random(count) < step / HOUR / 10) * random.uniform(0.3, 0.6, count)
    burst = hours(step, NOON, 1)
    values[burst] = 9.5
    assert_only(burst, values, step, 7)


def test_a_small_count_may_be_zero_in_its_first_days(step, seed):
    assert not run(np.random.default_rng(seed).poisson(1.5, 3 * DAY // step), step).alarms


@pytest.mark.parametrize("earliest", [0, 22])
def test_a_nightly_job_whose_start_wanders(step, seed, earliest):
    random = np.random.default_rng(seed)
    values = random.normal(20, 1, 42 * DAY // step)
    for day in range(42 - bool(earliest)):
        values[hours(step, 24 * day + earliest + random.integers(5), 2)] += 60
    by_day = hours(step, NOON, 2)
    values[by_day] += 60
    assert_only(by_day, values, step, 14)


def test_a_weekly_job(step, seed):
    values, other_day = traffic(42, step, seed=seed), hours(step, 32 * 24 + 3, 1)
    for week in range(6):
        values[hours(step, 168 * week + 2 * 24 + 3, 1)] *= 6
    values[other_day] *= 6
    assert_only(other_day, values, step, 14)


def test_a_peak_on_the_last_day_of_each_month(step, seed):
    values, mid_month = traffic(126, step, seed=seed), hours(step, 105 * 24 + 10, 7)
    days = clock_of(126, step).day.astype("M8[D]")
    values[days.astype("M8[M]") != (days + 1).astype("M8[M]")] *= 2
    values[mid_month] *= 2
    assert_only(mid_month, values, step, 61)


def test_steady_growth(step, seed):
    values, outage = traffic(42, step, seed=seed), hours(step, 34 * 24 + 10, 4)
    values *= np.linspace(1, 2, len(values))
    values[outage] *= 0.2
    assert_only(outage, values, step, 10)


def test_a_fault_that_builds_up_in_the_hours_of_a_job(step, seed):
    random = np.random.default_rng(seed)
    values = random.normal(20, 1, 28 * DAY // step)
    for day in range(28):
        values[hours(step, 24 * day + random.integers(5), 1)] += 20
    fault = hours(step, NOON - 12, 5)
    values[fault] += np.geomspace(20, 200, len(fault))
    assert set(run(values, step).alarms) & set(fault)


def test_a_cell_that_begins_to_sleep_at_night_is_soon_left_alone(step, seed):
    values, outage = traffic(42, step, seed=seed), hours(step, 36 * 24 + 12, 3)
    for day in range(14, 42):
        values[hours(step, 24 * day + 1, 4)] = 0
    values[outage] = 0
    assert_only(outage, values, step, 21)
