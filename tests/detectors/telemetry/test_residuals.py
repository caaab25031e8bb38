"""The default telemetry detector, on a simulated server and a simulated rig."""

import numpy as np
import pytest
from scipy.signal import lfilter

from kpiloop import detectors
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import MINUTE
from kpiloop.loop.detect.recordings import detect
from tests.detectors.telemetry.samples import CPU, DAY, MEMORY, REQUESTS, VARIABLES, alarms, run, server

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRAINING = 900  # samples of the rig
FAULT = slice(1200, 1400)
NOON = 8 * DAY + DAY // 4  # the server's load peaks


def build(step="15m", **options):
    monitor = Monitor(name="m", kind="telemetry", step=step, detector={"name": "residual", **options})
    return detectors.build(monitor, VARIABLES)


def rig(length=1800, seed=0):
    """As the server, but with a load that comes and goes at random, each second."""
    random = np.random.default_rng(seed)
    load = np.sin(np.cumsum(random.uniform(0.02, 0.1, length)))
    noise = random.normal(0, [10, 0.5, 1], (length, 3))
    return (np.outer(load, [500, 25, 0]) + noise + [1000, 50, 60]).astype(np.float32)


def on_rig(values, **options):
    return run(build("1s", training=f"{TRAINING}s", **options), values)


def assert_found(scores, fault, variables, delay, tail=6):
    alarmed = alarms(scores)
    assert alarmed[fault.start + delay : fault.stop].mean() > 0.7
    assert not alarmed[: fault.start].any()
    assert not alarmed[fault.stop + tail :].any()
    assert scores.shares[0, fault][alarmed[fault]].mean(axis=0).argmax() in variables


def anomalies(values, **settings):
    grid = Grid([Entity("web")], VARIABLES, 0, 15 * MINUTE, values[None])
    found = detect(Monitor(name="m", kind="telemetry", step="15m", **settings), [grid])
    return [member for incident in found.incidents for member in incident.members]


@pytest.mark.parametrize("seed", range(3))
def test_usual_days_and_a_usual_run_raise_nothing(seed):
    assert not alarms(run(build(), server(21, seed))).any()
    assert not alarms(on_rig(rig(seed=seed))).any()


def test_a_sensor_that_freezes_at_a_usual_value_is_found():
    values = rig()
    values[FAULT, MEMORY] = 60
    assert_found(on_rig(values), FAULT, [MEMORY], delay=16, tail=0)


def test_a_sensor_that_often_holds_still_has_not_frozen():
    values = rig()
    values[:, CPU] = values[:, CPU].clip(max=60)
    values[:, MEMORY] = 60 + np.arange(len(values)) // 40 % 2
    assert not alarms(on_rig(values)).any()


def test_a_broken_relation_is_found_though_each_variable_stays_in_range():
    values = rig()
    values[FAULT, CPU] = rig(seed=1)[FAULT, CPU]
    scores = on_rig(values)
    assert alarms(scores)[FAULT].mean() > 0.3  # the two loads cross now and then
    assert not alarms(scores)[: FAULT.start].any()
    assert not alarms(scores)[FAULT.stop + 10 :].any()


def test_a_broken_relation_is_one_incident_and_a_later_fault_is_another():
    values = rig()
    values[FAULT, CPU] = rig(seed=1)[FAULT, CPU]
    values[1750, MEMORY] += 20
    monitor = Monitor(
        name="m", kind="telemetry", step="1s", detector={"name": "residual", "training": "900s"}
    )
    broken, later = detect(monitor, [Grid([Entity("rig")], VARIABLES, 0, 1000, values[None])]).incidents
    assert broken.episodes > 2
    assert later.start == 1750_000


def test_a_shift_within_the_noise_is_found_once_it_lasts():
    values = rig()
    values[FAULT, MEMORY] += 2.5
    scores = on_rig(values)
    assert_found(scores, FAULT, [MEMORY], delay=15, tail=12)
    np.testing.assert_allclose(scores.expected[0, FAULT.stop - 1, MEMORY], 60, atol=0.5)


def test_a_slow_drift_within_the_daily_range_is_found():
    values = server(21)
    values[10 * DAY :, CPU] += np.linspace(0, 15, 11 * DAY)
    first = alarms(run(build(), values)).argmax()
    assert 10 * DAY < first < 15 * DAY


@pytest.mark.parametrize("settings", [{}, {"nominal": {"start": "1970-01-01", "end": "1970-01-08"}}])
def test_night_time_load_at_noon_is_found_however_gently_it_comes(settings):
    values = server(10)
    values[NOON - 12 : NOON + 12] -= np.outer(np.hanning(24), [750, 37, 0])
    (found,) = anomalies(values, **settings)
    assert found.start < NOON * 15 * MINUTE < found.end


@pytest.mark.parametrize(("turn", "least"), [(360, -180), (360, 0), (2 * np.pi, -np.pi)])
@pytest.mark.parametrize("turns", [0.9, 7])  # the slow one first wraps after training
def test_an_angle_that_wraps_is_no_fault_but_one_that_jumps_is(turn, least, turns):
    values = rig()
    angle = np.linspace(0.3, 0.3 + turns, len(values)) + (values[:, MEMORY] - 60) / 2000
    angle[1700:] += 0.25
    values[:, MEMORY] = angle * turn % turn + least
    assert alarms(on_rig(values)).argmax() == 1700


def test_steps_in_a_commanded_value_are_no_fault_but_failing_to_follow_them_is():
    values, random = rig(), np.random.default_rng(0)
    command = np.repeat(random.permuted(np.tile([10, 20, 30, 40], (8, 1)), axis=1), 60)[: len(values)]
    values[:, REQUESTS] = command
    values[:, CPU] = (
        lfilter([0.3], [1, -0.7], command - command[0]) + command[0] + random.normal(0, 0.2, 1800)
    )
    assert not alarms(on_rig(values)).any()
    values[FAULT, CPU] = random.normal(command[FAULT.start], 0.2, 200)
    assert alarms(on_rig(values))[FAULT].any()


def test_one_commanded_step_in_training_is_enough_to_know_the_next():
    values = server(21)
    values[:, REQUESTS] = np.repeat([10, 20, 10, 25, 15, 20], 4 * DAY)[: len(values)]
    values[:, MEMORY] += values[:, REQUESTS]
    assert not alarms(run(build(), values)).any()


def test_a_job_that_comes_each_night_is_no_fault_but_the_same_at_noon_is():
    values = server(12)
    values[70::DAY, MEMORY] += 100
    values[NOON, MEMORY] += 100
    assert np.flatnonzero(alarms(run(build(), values))).tolist() == [NOON]


def test_a_nightly_job_is_still_known_after_a_night_with_no_samples():
    values = server(12)
    values[70::DAY, MEMORY] += 100
    values[9 * DAY + 60 : 9 * DAY + 80] = np.nan
    assert not alarms(run(build(), values))[10 * DAY :].any()


def test_a_burst_of_one_size_that_comes_at_any_time_is_no_fault():
    values = server(21)
    values[::37] += [2000, 100, 100]
    assert not alarms(run(build(), values)).any()


def test_a_fall_is_found_though_it_lands_where_an_earlier_spike_began():
    values = server(10)
    values[NOON - 24, REQUESTS] += 500
    values[NOON, REQUESTS] = values[NOON - 26, REQUESTS]
    assert alarms(run(build(), values))[NOON]


def test_a_variable_that_wanders_in_training_may_wander_on():
    values = rig()
    values[:, MEMORY] = 60 + np.linspace(0, 5, len(values)) + (values[:, MEMORY] - 60) / 50
    assert not alarms(on_rig(values)).any()


def test_a_noisy_sensor_may_creep():
    values = rig()
    values[:, MEMORY] = 60 + np.arange(len(values)) % 2 + (values[:, MEMORY] - 60) / 10
    values[TRAINING:, MEMORY] += np.linspace(0, 0.5, len(values) - TRAINING)
    assert not (on_rig(values).signals[0, :, 0, 0] > 1).any()


def test_an_alarm_ends_with_its_event_however_great():
    values = rig()
    values[FAULT, MEMORY] += 20
    assert_found(on_rig(values), FAULT, [MEMORY], delay=0)
    values[FAULT, MEMORY] += 2000
    assert_found(on_rig(values), FAULT, [MEMORY], delay=0, tail=0)


def test_a_lasting_shift_ends_as_a_change_of_level_and_a_later_fault_is_found():
    values = server(20)
    values[8 * DAY :, MEMORY] += 12
    values[10 * DAY : 10 * DAY + 4, CPU] += 30
    shift, fault = anomalies(values)
    assert (shift.ending, fault.ending) == ("level_changed", "recovered")
    assert shift.start == 8 * DAY * 15 * MINUTE
    assert shift.end < 9 * DAY * 15 * MINUTE


def test_a_missing_variable_is_neither_blamed_nor_missed_by_those_that_it_explains():
    values = rig()
    values[1000:, REQUESTS] = np.nan
    values[FAULT, MEMORY] += 10
    scores = on_rig(values)
    assert_found(scores, FAULT, [MEMORY], delay=3)
    assert not scores.shares[0, FAULT, REQUESTS].any()


def test_a_variable_that_appears_after_training_raises_nothing():
    values = rig()
    values[:1000, MEMORY] = np.nan
    assert not alarms(on_rig(values)).any()


def test_a_variable_that_is_sampled_more_slowly_is_watched_too():
    values = rig()
    values[FAULT, MEMORY] += 20
    values[np.arange(len(values)) % 5 > 0, MEMORY] = np.nan
    alarmed = alarms(on_rig(values))
    assert alarmed[FAULT].mean() > 0.7
    assert not alarmed[: FAULT.start].any()


def test_a_sentinel_in_training_does_not_blind_its_variable():
    values = rig()
    values[[300, 301, 600], MEMORY] = -9999
    values[FAULT, MEMORY] += 10
    assert_found(on_rig(values), FAULT, [MEMORY], delay=5)


def test_the_noise_of_many_variables_neither_hides_a_fault_nor_holds_its_alarm():
    names = tuple(map(str, range(200)))
    monitor = Monitor(
        name="m", kind="telemetry", step="1s", detector={"name": "residual", "training": "900s"}
    )
    values = np.random.default_rng(0).normal(10, 1, (1800, len(names))).astype(np.float32)
    values[FAULT, 7] += 10
    assert_found(run(detectors.build(monitor, names), values), FAULT, [7], delay=10, tail=10)


def test_units_do_not_matter_and_a_weight_of_zero_ignores_a_variable():
    values = rig()
    values[FAULT, MEMORY] = 90
    rescaled = on_rig(values * np.float32([2**-20, 1, 2**30]))
    np.testing.assert_allclose(rescaled.score, on_rig(values).score, atol=1e-3)
    assert not alarms(on_rig(values, weights={"memory": 0})).any()


def test_runs_may_differ_in_trim_and_an_anomalous_one_brings_the_limit_in():
    detector = build("1s")
    nominal = [rig(600, seed) + np.float32([0, 3 * (seed % 3), 0]) for seed in range(6)]
    clear, faint, like = rig(seed=7), rig(seed=8), rig(seed=9)
    clear[FAULT, MEMORY] += 5
    faint[1000:, MEMORY] += 0.4
    like[1000:, MEMORY] += 0.7

    def scored(values, anomalous=()):
        return run(detector, values, detector.rewound(detector.trained(nominal, anomalous)))

    assert_found(scored(clear), FAULT, [MEMORY], delay=10, tail=10)
    assert not alarms(scored(like)).any()
    assert alarms(scored(like, [faint]))[1000:].any()
