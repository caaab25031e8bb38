from dataclasses import replace

import numpy as np

from kpiloop.domain.traces import BREACH
from kpiloop.learning import explanations
from kpiloop.learning.explanations import learnt
from tests.learning.reviews import FIRST, alerts, anomaly, fitted, learnt_from, rounds, verdict

SURGE = anomaly(30, sign=1)


def explain(model, trace):
    return explanations.explain(model, trace, any(alerts(model, trace)))


def test_a_hard_limit_is_never_learnt_away():
    breach = replace(SURGE, columns=(*SURGE.columns, "harm"), rows=np.c_[SURGE.rows, [BREACH]])
    model = learnt_from(rounds(30, ("dismissed", breach)))
    assert alerts(model, breach) + alerts(model, SURGE) == [True, False]
    assert "hard limit" in explain(model, breach)


def test_an_alert_from_before_a_rule_is_not_called_held_back():
    model = learnt_from(rounds(3, ("dismissed", SURGE)))
    assert "Now one like it is held back" in explanations.explain(model, SURGE, True)


def test_with_no_verdicts_it_gives_the_score_and_has_learnt_nothing():
    assert explain(FIRST, anomaly(6)) == "Its score of 6 is below the alert threshold of 10."
    assert learnt(FIRST) == []


def test_a_rule_is_cited_only_where_it_applies_and_is_listed_with_its_verdicts():
    examples = rounds(3, ("dismissed", SURGE))
    model = learnt_from(examples)
    assert "3 dismissals said that such rises of traffic at A" in explain(model, SURGE)
    for other in (anomaly(30), anomaly(5, sign=1), anomaly(90, sign=1)):
        assert "dismiss" not in explain(model, other)
    (own,) = [one for one in learnt(model) if one.entity]
    assert own.text.startswith("No alerts on rises of traffic at A up to a score of 45, after 3 dismissals")
    assert list(own.verdicts) == [one.verdict for one in examples]


def test_the_classifier_says_which_way_it_overruled_the_detector():
    model = fitted(rounds(10, ("confirmed", anomaly(8)), ("dismissed", anomaly(13, sign=1))))
    assert "held back, because similar alerts were dismissed" in explain(model, anomaly(13, sign=1))
    assert "alerts, because similar anomalies were confirmed" in explain(model, anomaly(8))
    assert {one.text.partition(",")[0] for one in learnt(model) if one.entity} == {
        "More sensitive to falls of traffic at A",
        "Quieter on rises of traffic at A",
    }


def test_a_rationale_is_cited_only_for_an_anomaly_that_shows_it():
    told = [verdict("confirmed", anomaly(9), rationale="traffic below 92") for _ in range(10)]
    model = fitted(told + rounds(10, ("confirmed", anomaly(7.9))) + rounds(3, ("dismissed", anomaly(7))))
    assert 'It shows "traffic below 92"' in explain(model, anomaly(9))
    other = explain(model, anomaly(7.9))
    assert "It alerts" in other
    assert "below 92" not in other
