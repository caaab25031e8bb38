from dataclasses import replace
from math import exp

import numpy as np
import pytest

from kpiloop.domain.time import DAY
from kpiloop.learning.thresholds import STEP, bounded_shift, printed_factor, triggers
from tests.learning.reviews import anomaly, learnt_from, rounds, verdict

FALSE, MISSED = ("dismissed", anomaly(13)), ("confirmed", anomaly(8))


def factor(*examples):
    return bounded_shift(examples, 10).factor


def daily(examples):
    return [replace(one, at=day * DAY) for day, one in enumerate(examples)]


def test_dismissals_raise_all_three_thresholds_of_that_variable_in_proportion():
    found = learnt_from(rounds(1, FALSE), classifier="none").thresholds_for(["A"], ["traffic", "users"])
    assert found[0, 0, 0] > 10
    assert found[0, 0] == pytest.approx(found[0, 0, 0] * np.array([1, 2, 4]))
    assert found[0, 1].tolist() == [10, 20, 40]


def test_misses_lower_them():
    assert factor(verdict(*MISSED)) < 1
    assert factor(verdict("added", anomaly(7), hours=(0, 0))) < 1


@pytest.mark.parametrize(
    ("kind", "score"), [("confirmed", 13), ("confirmed", 10.1), ("dismissed", 9.5), ("added", np.nan)]
)
def test_they_rest_when_no_verdict_faults_them(kind, score):
    assert factor(*rounds(30, (kind, anomaly(score)))) == 1


def test_a_days_step_is_bounded_and_so_is_the_whole():
    assert factor(*rounds(50, FALSE)) == pytest.approx(exp(2 * STEP), abs=1e-3)
    assert factor(*rounds(50, MISSED)) == pytest.approx(exp(-2 * STEP), abs=1e-3)
    assert factor(*daily(rounds(200, ("dismissed", anomaly(30))))) == 2


def test_a_false_alarm_far_above_the_threshold_pulls_less():
    assert 1 < factor(verdict("dismissed", anomaly(90))) < factor(verdict(*FALSE))


def test_modified_edges_pull_less_than_a_whole_mistake():
    cut = verdict("modified", anomaly(13, 30, 13), hours=(1, 1))
    assert 1 < factor(cut) < factor(verdict(*FALSE))


def test_a_detectors_own_trigger_stands_in_for_its_score():
    traces = replace(anomaly(50, 50), columns=("score", "trigger"), rows=np.array([[50, 9], [50, np.nan]]))
    assert triggers(traces).tolist() == [9, 50]


@pytest.mark.parametrize("wanted", [7, 14])
def test_they_settle_on_the_experts_threshold_from_either_side(wanted):
    scores = np.geomspace(5, 20, 600)
    examples = [verdict("confirmed" if score > wanted else "dismissed", anomaly(score)) for score in scores]
    assert 10 * factor(*daily(examples)) == pytest.approx(wanted, rel=0.04)


def test_the_printed_rule_follows_equations_1_and_2():
    kinds = ["confirmed"] * 4 + ["dismissed"] * 2 + ["added", "modified"]
    assert printed_factor([verdict(kind, anomaly(13)) for kind in kinds]) == 1.375
    assert printed_factor([]) == 1


def test_the_printed_rule_collapses_on_dismissals_but_never_to_zero():
    assert 0 < printed_factor([verdict(*FALSE)]) < 1e-3
