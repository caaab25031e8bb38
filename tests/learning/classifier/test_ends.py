from kpiloop.learning.explanations import learnt
from tests.learning.reviews import alerts, anomaly, learnt_from, verdict

FADING = (80, 70, 12, 12)


def told(last):
    return [verdict("modified", anomaly(*FADING), hours=(0, last)) for _ in range(3)]


def test_modified_verdicts_teach_where_that_entitys_alerts_end():
    examples = told(1)
    model = learnt_from(examples)
    assert alerts(model, anomaly(*FADING)) == [True, True, False, False]
    assert all(alerts(model, anomaly(*FADING, entity="B")))
    assert all(alerts(learnt_from(told(3)), anomaly(*FADING)))
    assert [list(x.verdicts) for x in learnt(model) if x.entity] == [[one.verdict for one in examples]]


def test_an_alert_does_not_end_because_it_is_night():
    night = anomaly(*FADING)
    night.column("expected")[:], night.column("observed")[:] = [100, 100, 15, 15], [20, 30, 3, 3]
    assert all(alerts(learnt_from(told(1)), night))
