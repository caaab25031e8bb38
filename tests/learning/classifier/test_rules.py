import pytest

from tests.learning.reviews import alerts, anomaly, learnt_from, rounds, verdict


def surge(score=60, **where):
    return anomaly(score, sign=1, **where)


def test_three_dismissals_stop_that_pattern_on_that_series_and_nothing_else():
    dismissals = [verdict("dismissed", surge(score)) for score in (50, 70, 60)]
    assert alerts(learnt_from(dismissals[:1]), surge()) == [True]
    model = learnt_from(dismissals)
    assert alerts(model, surge(80)) == [False]
    for other in (surge(200), surge(entity="B"), surge(variable="users"), anomaly(60), anomaly(99)):
        assert alerts(model, other) == [True]


def test_dismissals_on_three_entities_stop_it_on_every_entity():
    model = learnt_from([verdict("dismissed", surge(entity=name)) for name in "ABC"])
    assert alerts(model, surge(entity="new")) == [False]
    assert alerts(model, anomaly(60, entity="new")) == [True]


@pytest.mark.parametrize("dismissed", [anomaly(85), anomaly(99, entity="B")])
def test_neither_dismissed_dips_nor_other_cells_that_sleep_silence_an_outage(dismissed):
    others = [verdict("dismissed", anomaly(99, entity=name)) for name in "CDE" * 20]
    assert alerts(learnt_from(others + rounds(20, ("dismissed", dismissed))), anomaly(99)) == [True]


def test_a_confirmation_lifts_the_rule_from_its_own_strength_up():
    dismissals = rounds(3, ("dismissed", surge(60)))
    assert alerts(learnt_from([*dismissals, verdict("confirmed", surge(55))]), surge(60)) == [True]
    model = learnt_from([*dismissals, verdict("confirmed", surge(70))])
    assert alerts(model, surge(60)) + alerts(model, surge(70)) == [False, True]
