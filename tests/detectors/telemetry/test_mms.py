import numpy as np
import pytest

from kpiloop.detectors.telemetry import mms
from kpiloop.detectors.telemetry.training import cheapest_line
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

NOMINAL = np.random.default_rng(0).exponential(1, 4000)
MODEL = mms.distribution(NOMINAL, min_width=0.5)
USUAL, HIGH = np.quantile(NOMINAL, [0.3, 0.96])
PLAIN = mms.Mms(cost=1, persistence=1)


def at(normalised):
    return MODEL[mms.MEDIAN] + normalised * MODEL[-1]


def levels(distances, using=PLAIN, line=1.0, model=MODEL):
    score, odds = using.score(model, np.array(distances, float), np.zeros(1), line)
    np.testing.assert_array_equal(score > line, odds * using.cost > 1)
    return mms.levels(score, odds, line).tolist()


def test_nominal_distances_hardly_raise_an_alarm():
    assert levels(np.random.default_rng(1).exponential(1, 20_000)).count(ALARM) < 40


def test_a_fleeting_spike_is_only_remembered_where_a_lasting_one_raises_an_alarm():
    assert levels([USUAL, at(1.3), USUAL]) == [NORMAL, CANDIDATE, NORMAL]
    assert levels([USUAL, at(1.3), at(1.3)])[-1] == ALARM


@pytest.mark.parametrize("cost", [0.1, 1])
@pytest.mark.parametrize("persistence", [1, 2, 3, 4, 5])
def test_persistence_is_how_many_samples_even_a_huge_distance_needs(persistence, cost):
    assert levels([USUAL, *[at(1e6)] * 6], mms.Mms(cost, persistence)).index(ALARM) == persistence


def test_high_nominal_distances_keep_an_alarm_up_but_raise_none():
    assert ALARM not in levels([HIGH] * 500)
    assert levels([at(3), HIGH, HIGH, HIGH, USUAL, USUAL]) == [ALARM] * 4 + [NORMAL] * 2


def test_a_moderate_distance_raises_an_alarm_only_if_it_lasts():
    assert 3 < levels([at(0.8)] * 100).index(ALARM) < 30


def test_the_dearer_a_miss_the_more_alarms():
    distances = 1.5 * np.random.default_rng(1).exponential(1, 5000)
    cheap, even, dear = (levels(distances, mms.Mms(cost, 1)).count(ALARM) for cost in (0.2, 1, 5))
    assert cheap < even < dear


def test_the_alert_line_moves_the_limit_in_proportion():
    assert [levels([at(3.1)], line=line) for line in (2, 2.2)] == [[ALARM], [CANDIDATE]]


def line_for(example, nominal, cost=1):
    def alarmed(distances, line):
        return mms.Mms(cost, 1).score(MODEL, distances, np.zeros(1), line)[0] > line

    return cheapest_line(alarmed, nominal, [np.array(example)], cost)


def test_a_faint_anomalous_example_brings_the_limit_in_if_a_miss_is_dear_enough():
    example = [USUAL, *[at(0.45)] * 10]
    assert ALARM not in levels(example)
    assert ALARM in levels(example, line=line_for(example, NOMINAL[NOMINAL < HIGH]))
    assert line_for(example, NOMINAL, cost=0.1) >= 1


def test_examples_that_are_found_already_leave_the_limit_alone():
    assert line_for([at(5)], NOMINAL[NOMINAL < HIGH]) == 1
