import numpy as np
import pytest

from kpiloop.domain.traces import ALARM, Series, Traces
from kpiloop.learning.classifier.training import TrainingSet
from tests.learning.reviews import alerts, anomaly, fitted, rounds, verdict


@pytest.mark.parametrize("false", [{"sign": 1}, {"variable": "users"}, {"entity": "B"}, {"peers": 0.8}])
def test_what_sets_the_dismissed_apart_is_learnt(false):
    model = fitted(rounds(30, ("confirmed", anomaly(13)), ("dismissed", anomaly(13, **false))))
    assert alerts(model, anomaly(14)) == [True]
    assert alerts(model, anomaly(14, **false)) == [False]


def test_an_entity_without_verdicts_gains_from_others_once_they_are_several():
    examples = rounds(30, ("confirmed", anomaly(13)), ("dismissed", anomaly(13, sign=1)))
    assert alerts(fitted(examples), anomaly(13, entity="new", sign=1)) == [True]
    model = fitted(examples + rounds(30, ("dismissed", anomaly(13, sign=1, entity="B"))))
    assert alerts(model, anomaly(13, entity="new")) == [True]
    assert alerts(model, anomaly(13, entity="new", sign=1)) == [False]


def test_two_wrong_verdicts_change_nothing_far_from_the_line():
    model = fitted(rounds(1, ("dismissed", anomaly(30)), ("confirmed", anomaly(5))))
    assert alerts(model, anomaly(30, 30, 5)) == [True, True, False]
    assert alerts(model, anomaly(5)) == [False]


def test_confirming_every_alert_does_not_open_the_floodgates():
    assert alerts(fitted(rounds(100, ("confirmed", anomaly(12)))), anomaly(9)) == [False]


def test_additions_teach_it_to_alert_below_the_line():
    added = [verdict("added", anomaly(7), hours=(0, 0)) for _ in range(30)]
    model = fitted(added + rounds(15, ("dismissed", anomaly(7, sign=1))))
    assert alerts(model, anomaly(7)) == [True]
    assert alerts(model, anomaly(7, sign=1)) == [False]


def test_an_alert_holds_through_a_long_event_and_ends_with_it():
    model = fitted(rounds(30, ("confirmed", anomaly(16, 15, 1)), ("dismissed", anomaly(11, 1, 1))))
    assert alerts(model, anomaly(17, 14, *[11, 16] * 10, 1, 1)) == [True] * 22 + [False] * 2


def test_a_strong_anomaly_unlike_the_dismissed_is_never_held_back():
    model = fitted(rounds(200, ("dismissed", anomaly(25, sign=1))))
    assert alerts(model, anomaly(25, sign=1)) == [False]
    for unlike in (anomaly(25), anomaly(25, sign=1, variable="drops"), anomaly(45, sign=1)):
        assert alerts(model, unlike) == [True]


def test_a_verdict_weighs_one_however_many_members_and_rows_it_has():
    outage = [anomaly(*[30] * 50, entity=str(number)) for number in range(8)]
    training = TrainingSet([verdict("confirmed", *outage), verdict("confirmed", anomaly(12, 11))])
    assert np.bincount(training.example, training.weights) == pytest.approx([1, 1])


def test_telemetry_is_told_apart_by_the_variable_that_leads():
    def led_by(lead):
        columns = {"score": 13, "level": ALARM}
        for name in ("cpu", "disk"):
            columns |= {f"observed:{name}": 9 if name == lead else 1, f"expected:{name}": 1}
            columns[f"share:{name}"] = name == lead
        rows = np.array([list(columns.values())], np.float32)
        return Traces([Series("server", "")], np.array([0, 1]), np.array([0]), tuple(columns), rows)

    model = fitted(rounds(20, ("confirmed", led_by("cpu")), ("dismissed", led_by("disk"))))
    assert alerts(model, Traces.join([led_by("cpu"), led_by("disk")])) == [True, False]


def test_it_alerts_no_further_below_the_threshold_than_misses_have_been():
    model = fitted([verdict("added", anomaly(8), hours=(0, 0)) for _ in range(100)])
    assert alerts(model, anomaly(7.5)) + alerts(model, anomaly(5)) == [True, False]


def test_a_lifted_alert_that_has_lapsed_comes_back_only_with_a_new_peak():
    model = fitted(rounds(5, ("confirmed", anomaly(8))))
    assert alerts(model, anomaly(8, 7.9, 1, 7.9, 1, 9, 8)) == [True, True, False, False, False, True, True]
