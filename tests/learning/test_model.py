import numpy as np
import pytest

from kpiloop.domain.traces import Traces
from kpiloop.learning.model import Model
from tests.learning.reviews import FIRST, alerts, anomaly, fitted, propose, rounds

LESSONS = rounds(30, ("confirmed", anomaly(13, 12, 2)), ("dismissed", anomaly(13, 2, sign=1)))


def test_with_no_verdicts_the_detector_alone_decides():
    assert alerts(FIRST, anomaly(6, 12, 6)) == [False, True, False]
    assert FIRST.explain(anomaly(6)) == "Its score of 6 is below the alert line, 10."


@pytest.mark.parametrize("classifier", ["default", "svm"])
def test_a_model_judges_the_same_after_a_trip_through_json(classifier):
    model, traces = propose(LESSONS, classifier=classifier).model, anomaly(6, 15, 13, 2)
    restored = Model.model_validate_json(model.model_dump_json())
    assert restored == model
    assert (restored.judge(traces).belief == model.judge(traces).belief).all()


def test_a_judgement_depends_on_no_later_row_and_no_other_trace():
    model, random = fitted(LESSONS), np.random.default_rng(0)
    for sign in (1, -1) * 10:
        scores = random.lognormal(2.2, 0.6, 10)
        whole = model.judge(Traces.join([anomaly(90, entity="B"), anomaly(*scores, sign=sign)]))
        early = model.judge(anomaly(*scores[:6], sign=sign))
        assert (whole.alert[1:7] == early.alert).all()
        assert whole.belief[1:7] == pytest.approx(early.belief, abs=1e-5)


def test_it_says_why_an_anomaly_is_alerted_or_held_back():
    model = fitted(LESSONS)
    held, raised = model.explain(anomaly(13, sign=1)), model.explain(anomaly(13))
    assert "above the alert line" in held
    assert "held back" in held
    assert "dismiss rises of traffic" in held
    assert "alerted" in raised
    assert "confirm falls of traffic" in raised


def test_it_says_when_only_novelty_raised_an_alert():
    model = fitted(rounds(200, ("dismissed", anomaly(18))))
    assert "unlike anything" in model.explain(anomaly(20.5, variable="drops"))
