import numpy as np
import pytest

from kpiloop.domain.traces import Traces
from kpiloop.learning.model import Model
from tests.learning.reviews import FIRST, alerts, anomaly, fitted, propose, rounds

EXAMPLES = rounds(30, ("confirmed", anomaly(13, 12, 2)), ("dismissed", anomaly(13, 2, sign=1)))


def test_with_no_verdicts_the_detector_alone_decides():
    assert alerts(FIRST, anomaly(6, 12, 6)) == [False, True, False]


@pytest.mark.parametrize("classifier", ["default", "svm"])
def test_a_model_judges_the_same_after_a_trip_through_json(classifier):
    model, traces = propose(EXAMPLES, classifier=classifier).model, anomaly(6, 15, 13, 2)
    restored = Model.load(model.model_dump_json())
    assert restored == model
    assert (restored.judge(traces).probability == model.judge(traces).probability).all()


@pytest.mark.parametrize("classifier", ["default", "svm"])
def test_a_feature_that_is_newer_than_a_stored_model_counts_for_nothing(classifier):
    model, traces = propose(EXAMPLES, classifier=classifier).model, anomaly(6, 15, 13, 2)
    older = model.model_dump()
    del older["variables"]["traffic"]["classifier"]["linear"]["coefficients"]["signal:peers"]
    assert Model(**older).judge(traces).probability == pytest.approx(model.judge(traces).probability)


@pytest.mark.parametrize("format_", ["", '"format": 1, '])
def test_a_model_of_another_format_is_not_applied(format_):
    assert Model.load(f'{{{format_}"thresholds": [1, 2, 3]}}') is None


def test_a_judgement_depends_on_no_later_row_and_no_other_trace():
    model, random = fitted(EXAMPLES), np.random.default_rng(0)
    for sign in (1, -1) * 10:
        scores = random.lognormal(2.2, 0.6, 10)
        whole = model.judge(Traces.join([anomaly(90, entity="B"), anomaly(*scores, sign=sign)]))
        early = model.judge(anomaly(*scores[:6], sign=sign))
        assert (whole.alert[1:7] == early.alert).all()
        assert whole.probability[1:7] == pytest.approx(early.probability, abs=1e-5)
