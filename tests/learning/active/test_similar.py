from dataclasses import replace

import numpy as np

from kpiloop.learning.active.similar import similar
from tests.learning.incidents import example, kpi_instance, telemetry_instance


def test_the_same_variables_moving_the_same_way_come_first():
    same = example(telemetry_instance(altitude=[-5, -6], throttle=[3, 3], wind=[0, 0]))
    near = example(telemetry_instance(altitude=[-5, -6], throttle=[1, 1], wind=[2, 2]), False)
    climb = example(telemetry_instance(altitude=[5, 6], throttle=[3, 3], wind=[0, 0]))
    gust = example(telemetry_instance(altitude=[0, 0], throttle=[1, 1], wind=[6, 6]))
    found = similar(
        telemetry_instance(altitude=[-5, -6], throttle=[3, 3], wind=[0, 0]), [same, near, climb, gust]
    )
    assert [one for one, _ in found] == [same, near]
    assert 1 >= found[0][1] > found[1][1] >= 0.5


def test_nothing_is_offered_for_another_kpi_direction_strength_or_length():
    others = [
        kpi_instance(variable="traffic"),
        kpi_instance([-5] * 3),
        kpi_instance(score=50),
        kpi_instance([5] * 200),
    ]
    assert similar(kpi_instance(), [example(instance) for instance in others]) == []
    assert similar(kpi_instance(), []) == []


def test_the_same_entity_and_then_the_latest_win_a_tie():
    old, new, elsewhere = (example(kpi_instance(entity=name)) for name in ("A1", "A1", "B2"))
    assert [one for one, _ in similar(kpi_instance(), [old, new, elsewhere], count=2)] == [new, old]


def test_an_incident_is_not_similar_to_its_own_verdict():
    instance = kpi_instance()
    assert similar(instance, [example(replace(instance))]) == []


def test_an_added_incident_that_was_never_scored_is_harmless():
    unscored = telemetry_instance(score=np.nan, altitude=[np.nan, np.nan])
    assert similar(telemetry_instance(altitude=[5, 5]), [example(unscored)]) == []
