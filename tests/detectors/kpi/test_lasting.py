"""An outage stays in alarm. Any other lasting change ends soon, and is not called a recovery."""

import numpy as np
import pytest

from kpiloop.detectors.contract import EXCLUDE, RESET
from kpiloop.domain.time import DAY, HOUR, MINUTE
from tests.detectors.kpi.series import NOON, clock_of, run, traffic

CHANGES = {"tripled": lambda x: x * 3, "to a third": lambda x: x / 3, "raised": lambda x: x + 200}


@pytest.fixture(params=[MINUTE, 15 * MINUTE, HOUR])
def step(request):
    return request.param


def span(step, start, hours):
    return range(start * HOUR // step, (start + hours) * HOUR // step)


@pytest.mark.parametrize("left", [0, 0.05])
@pytest.mark.parametrize("marked", [0, EXCLUDE])
def test_an_outage_stays_in_alarm_for_weeks_and_its_recovery_is_no_anomaly(step, left, marked):
    values, outage = traffic(77, step), span(step, NOON, 45 * 24 + 7)
    values[outage] *= left
    result = run(values, step, {marked: outage})
    assert (result.alarms, result.changes) == (list(outage), [])


def test_an_outage_lasts_through_nights_that_are_always_silent(step):
    values, outage = traffic(step=step), span(step, NOON, 4 * 24)
    values[clock_of(step=step).slot * step < 5 * HOUR] = 0
    values[outage] = 0
    assert [at for at in run(values, step).alarms if at > 7 * DAY // step] == list(outage)


@pytest.mark.parametrize("seed", range(3))
def test_the_outage_of_a_noisy_series_is_found_within_a_few_samples(step, seed):
    values, outage = traffic(step=step, noise=0.25, seed=seed), span(step, NOON, 72)
    values[outage] *= 0.03
    assert set(outage[10:]) <= set(run(values, step).alarms)


@pytest.mark.parametrize("accepted", [False, True])
def test_a_frozen_value_stays_in_alarm_until_it_moves_or_is_accepted(step, accepted):
    values, frozen = np.random.default_rng(0).normal(50, 5, 28 * DAY // step), span(step, NOON, 48)
    values[frozen] = 50.5
    alarms = run(values, step, {RESET: frozen[30]} if accepted else {}).alarms
    assert alarms[0] < frozen[20]
    assert [at for at in alarms if at in frozen] == list(
        range(alarms[0], frozen[30] if accepted else frozen.stop)
    )
    assert accepted or alarms[-1] == frozen[-1]


def test_an_outage_longer_than_the_history_that_is_scored_again_stays_in_alarm():
    values = traffic(63)
    values[NOON:] = 0
    assert run(values, state=run(values).state, since=42 * 24).alarms == list(range(42 * 24, 63 * 24))


@pytest.mark.parametrize(("start", "hours"), [(11, 3), (11, 6 * 24), (23, 70)])
def test_a_new_cell_that_falls_to_zero_on_its_first_day_is_in_alarm_until_it_is_back(step, start, hours):
    values, outage = traffic(14, step), span(step, start, hours)
    values[outage] = 0
    result = run(values, step)
    assert result.alarms == list(outage)
    assert np.isnan(result.score[: outage.start]).all()


def test_a_new_cell_that_sleeps_every_night_alarms_only_on_the_first(step):
    values = traffic(14, step)
    values[clock_of(14, step).slot * step >= 20 * HOUR] = 0
    assert max(run(values, step).alarms) < DAY // step


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("hours", [30, 14 * 24])
@pytest.mark.parametrize("marked", [0, EXCLUDE])
def test_a_shift_alarms_at_its_onset_ends_as_a_change_and_its_return_is_normal(step, change, hours, marked):
    values, shift = traffic(49, step), span(step, NOON, hours)
    values[shift] = CHANGES[change](values[shift])
    values[-DAY // step // 2] *= 3
    length = {MINUTE: 27, 15 * MINUTE: 16, HOUR: 12}[step]
    result = run(values, step, {marked: shift[:length]})
    assert result.alarms == [*shift[:length], len(values) - DAY // step // 2]
    assert result.changes == [shift[length - 1]]


def test_a_spike_halfway_to_the_former_level_is_found(step):
    values = np.random.default_rng(0).normal(200, 1, 35 * DAY // step)
    values[NOON * HOUR // step :] -= 150
    values[spike := span(step, NOON + 7 * 24, 1)[0]] = 110
    assert spike in run(values, step).alarms


@pytest.mark.parametrize("seed", range(4))
def test_an_outage_is_found_the_day_after_a_noisy_series_has_fallen(step, seed):
    values, outage = traffic(step=step, noise=0.1, seed=seed), span(step, NOON + 26, 2)
    values[NOON * HOUR // step :] *= 0.3
    values[outage] = 0
    assert set(outage) <= set(run(values, step).alarms)


def test_the_return_from_a_surge_that_ebbs_in_steps_is_no_outage(step):
    values = np.random.default_rng(0).normal(10, 0.3, 35 * DAY // step)
    values[span(step, NOON, 24)] *= 40
    values[ebb := span(step, NOON + 24, 24)] *= 12
    assert max(run(values, step).alarms) < ebb.stop


@pytest.mark.parametrize("left", [0, 0.35])
def test_a_fall_after_a_tenfold_rise_is_no_return_to_the_former_level(step, left):
    values, fall = traffic(step=step), span(step, NOON + 7 * 24, 3)
    values *= np.random.default_rng(0).normal(1, 0.05, len(values))
    values[NOON * HOUR // step :] *= 10
    values[fall] *= left
    later = [at for at in run(values, step).alarms if at > (NOON + 72) * HOUR // step]
    assert later[0] == fall[0]
    assert later[-1] <= fall[-1]


def test_a_spike_and_an_outage_are_found_at_the_new_level(step):
    values, spike, outage = traffic(step=step), span(step, NOON + 50, 1)[0], span(step, NOON + 74, 30)
    values[NOON * HOUR // step :] /= 3
    values[spike] *= 9
    values[outage] = 0
    assert [at for at in run(values, step).alarms if at > (NOON + 12) * HOUR // step] == [spike, *outage]


def test_an_alarm_that_fades_while_the_series_is_still_away_is_no_recovery():
    values = np.random.default_rng(1).normal(100, 1, 35 * 24)
    values[NOON:] += 5
    values[NOON] += 40
    result = run(values)
    assert result.alarms == [NOON]
    assert len(result.changes) == 1


@pytest.mark.parametrize("change", [*CHANGES.values(), lambda x: x * 0])
def test_a_reset_moves_the_baseline_at_once_even_on_a_missing_sample(step, change):
    values, shift = traffic(42, step), span(step, NOON, 10 * 24)
    values[shift] = change(values[shift])
    values[shift[3]] = np.nan
    result = run(values, step, {RESET: shift[3]})
    assert result.alarms == list(shift[:3])
    assert result.expected[shift[4]] == pytest.approx(values[shift[4]], rel=0.1)
