import numpy as np
import pytest

from kpiloop import detectors
from kpiloop.detectors.contract import RESET
from kpiloop.detectors.telemetry import boxes
from kpiloop.detectors.telemetry.archive import sampled
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import MINUTE
from kpiloop.loop.detect.recordings import detect
from tests.detectors.telemetry.samples import (
    CPU,
    DAY,
    MEMORY,
    REQUESTS,
    VARIABLES,
    alarms,
    build,
    monitor,
    run,
    server,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NOON = 8 * DAY + DAY // 4  # the load peaks
FAULT = slice(NOON, NOON + 6)


def signal(scores, name):
    return scores.signals[0, :, 0, build().signals.index(name)]


def test_every_training_vector_lies_in_a_box():
    vectors = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
    vectors[::7, 1] = vectors[:, 3] = np.nan
    model = boxes.enclose(vectors, 16)
    assert model["counts"].sum() == 500
    assert not boxes.locate(model, vectors, k=1)[0].any()


@pytest.mark.parametrize(("k", "distance", "nearest"), [(1, 1, 1), (2, 1, 1), (8, 0.25 * 1 + 0.75 * 5, 4)])
def test_the_distance_is_the_mean_over_the_nearest_boxes_that_hold_k_vectors(k, distance, nearest):
    lower, upper, counts = (
        np.float32([[5, 1, 0, -30]]),
        np.float32([[6, 2, 0, -20]]),
        np.float32([9, 2, 0, 50]),
    )
    found = boxes.locate({"lower": lower, "upper": upper, "counts": counts}, np.float32([[0]]), k)
    assert (found[0].item(), found[1].item()) == (distance, nearest)


def test_what_was_seen_once_in_training_is_nominal_only_to_the_nearest_box():
    values = server(9)
    values[3 * DAY + 10, MEMORY] = values[8 * DAY + 10, MEMORY] = 90
    assert alarms(run(build(), values))[8 * DAY + 10]
    assert not alarms(run(build(distance="nearest"), values))[8 * DAY + 10]


def test_usual_values_in_an_unusual_combination_raise_an_alarm():
    values = server(9)
    values[FAULT, CPU] = 30  # as at night
    assert alarms(run(build(), values))[FAULT].all()


def test_the_variable_at_fault_is_blamed_and_its_expected_value_is_nominal():
    values = server(9)
    values[FAULT, MEMORY] += 30
    scores = run(build(), values)
    assert (scores.shares[0, FAULT, MEMORY] > 0.9).all()
    np.testing.assert_allclose(scores.expected[0, FAULT, MEMORY], 60, atol=4)


def test_weights_scale_a_variable_and_zero_ignores_it():
    values = server(9)
    values[FAULT, MEMORY] += 15
    values[FAULT, CPU] += 40
    less, more = (
        run(build(weights={"memory": text}), values).shares[0, NOON + 4, MEMORY] for text in ("0.2", "5")
    )
    assert less < 0.5 < more
    assert not alarms(run(build(weights={"memory": 0, "cpu": 0}), values))[FAULT].any()


def test_units_do_not_matter():
    values = server(9)
    values[FAULT, CPU] += 40
    rescaled = run(build(), values * np.float32([2**-20, 1, 2**30]))
    np.testing.assert_allclose(rescaled.score, run(build(), values).score, atol=1e-3)


def test_a_missing_variable_is_neither_judged_nor_blamed():
    values = server(9)
    values[8 * DAY :, REQUESTS] = np.nan
    values[FAULT, MEMORY] += 30
    scores = run(build(), values)
    assert alarms(scores)[FAULT].all()
    assert not alarms(scores)[8 * DAY : NOON].any()
    assert not scores.shares[0, FAULT, REQUESTS].any()


def test_a_shift_is_an_alarm_for_three_days_and_then_the_new_normal():
    values = server(15)
    values[8 * DAY :, MEMORY] += 30
    alarmed = alarms(run(build(), values))
    assert alarmed[8 * DAY : 11 * DAY].all()
    assert alarmed[13 * DAY :].mean() < 0.02
    assert alarms(run(build(retrain="false"), values))[8 * DAY :].all()


def test_slow_drift_is_followed():
    values = server(40)
    values[:, MEMORY] += np.arange(len(values)) / DAY / 2
    assert alarms(run(build(), values))[7 * DAY :].mean() < 0.01
    assert alarms(run(build(retrain=False), values))[-DAY:].all()


def test_a_reset_on_a_missing_sample_counts_and_leaves_worse_faults_in_sight():
    values, marks = server(10), np.zeros((10 * DAY, 3), np.uint8)
    values[8 * DAY :, MEMORY] += 30
    values[NOON], marks[NOON] = np.nan, RESET
    values[NOON + 40, MEMORY] += 200
    alarmed = alarms(run(build(), values, marks=marks))
    assert alarmed[[NOON - 1, NOON + 40]].all()
    assert not alarmed[NOON : NOON + 40].any()


def test_a_gap_does_not_put_off_the_first_score_unless_too_little_is_left():
    values = server(9)
    values[DAY : 3 * DAY] = np.nan
    assert np.isfinite(run(build(), values).score[0, 7 * DAY :]).all()
    values[5 : 7 * DAY] = np.nan
    assert np.flatnonzero(np.isfinite(run(build(), values).score))[0] == 8 * DAY


@pytest.mark.parametrize("stride", [1, 2, 8, 45])
def test_the_archive_takes_one_sample_in_each_stride_at_every_phase(stride):
    chosen = sampled(np.arange(3000 * stride), stride).reshape(-1, stride)
    assert (chosen.sum(axis=1) == 1).all()
    assert chosen.sum(axis=0).min() > 0.6 * 3000 / stride


def test_a_nominal_period_scores_from_the_first_sample_and_never_drifts():
    detector, values = build(), server(9, seed=1)
    values[DAY:, MEMORY] += 30
    scores = run(detector, values, detector.trained([server(7)]))
    assert np.isfinite(scores.score).all()
    assert alarms(scores)[:DAY].mean() < 0.05
    assert alarms(scores)[DAY:].all()


def test_a_reset_teaches_a_new_normal_even_after_a_nominal_period():
    detector, values, marks = build(), server(3, seed=1), np.zeros((3 * DAY, 3), np.uint8)
    values[:, MEMORY] += 30
    marks[10] = RESET
    assert alarms(run(detector, values, detector.trained([server(7)]), marks))[10:].mean() < 0.05


def test_a_rewound_state_is_small_and_scores_as_the_live_one_does():
    detector, values = build(), server(9)
    values[FAULT, CPU] += 40
    state = detector.fresh(1)
    live, past = run(detector, values, state), detector.rewound(state)
    assert sum(array.nbytes for array in past.values()) < 10_000
    again = run(detector, values[NOON - detector.memory // detector.step :], past)
    np.testing.assert_allclose(again.score[0, -(len(values) - NOON) :], live.score[0, NOON:], atol=1e-3)


def test_signals_tell_a_broad_deviation_from_a_narrow_one_and_a_sudden_from_a_lasting():
    narrow, broad = server(9), server(9)
    narrow[FAULT, CPU] += 60
    broad[FAULT] += [1200, 60, 12]
    narrow, broad = run(build(), narrow), run(build(), broad)
    assert signal(narrow, "breadth")[NOON] < 1.3 < 2 < signal(broad, "breadth")[NOON]
    assert signal(narrow, "suddenness")[NOON + 5] < 0.2 < 0.8 < signal(narrow, "suddenness")[NOON]


def test_signals_tell_a_deviation_that_came_at_this_time_yesterday_from_a_first_one():
    values = server(10)
    values[[NOON, NOON + DAY], CPU] += 60
    scores = run(build(), values)
    for name in "routine", "habit":
        assert signal(scores, name)[NOON + DAY] > 2 * signal(scores, name)[NOON]


def test_an_anomalous_run_teaches_the_loop_to_find_its_like():
    names = ["nominal-1", "nominal-2", "nominal-3", "example", "later"]
    values = np.stack([server(3, seed) for seed in range(5)])
    values[3:, :, MEMORY] = 62
    grid = Grid([Entity(name) for name in names], VARIABLES, 0, 15 * MINUTE, values)

    def alerted(**settings):
        runs = Monitor(
            name="runs",
            kind="telemetry",
            step="15m",
            runs=True,
            nominal_runs="nominal-*",
            detector={"name": "ims", "cost": 3},
            **settings,
        )
        return {member.entity for incident in detect(runs, [grid]).incidents for member in incident.members}

    assert "later" not in alerted()
    assert "later" in alerted(anomalous_runs="example")
    with pytest.raises(InvalidInput, match="found no anomalous run"):
        alerted(anomalous_runs="crash-*")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": {"disk": "2"}}, "no variable is called 'disk'; use requests, cpu, memory"),
        ({"weights": dict.fromkeys(VARIABLES, "0")}, "at least one variable needs a weight"),
        ({"weights": {"cpu": "nan"}}, "weights.cpu"),
        ({"distance": "farthest"}, "'neighbours' or 'nearest'"),
        ({"distance": "nearest", "k": "5"}, "k needs distance: neighbours"),
        ({"boxes": "100000"}, "less than or equal to 256"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InvalidInput, match=message):
        build(**options)


def test_too_many_variables_and_too_little_nominal_data_are_refused():
    with pytest.raises(InvalidInput, match="over the limit of 1,000"):
        detectors.build(monitor(), tuple(map(str, range(1001))))
    with pytest.raises(InvalidInput, match="holds 10 samples"):
        build().trained([server(1)[:10], np.full((50, 3), np.nan), np.empty((0, 3))])
