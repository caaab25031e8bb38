import numpy as np
import pytest

from kpiloop.learning.active.bootstrap import first_questions
from tests.learning.incidents import kpi_instance, telemetry_instance

NAMES = "abcdefghij"


def led_by(*names):
    return telemetry_instance(**{name: [5.0 * (name in names)] for name in NAMES})


CLUSTERS = {name: [led_by(name) for _ in range(size)] for name, size in zip("abc", (20, 10, 6), strict=True)}
OUTLIERS = [led_by(name) for name in "defghij"]
EVERY = [*sum(CLUSTERS.values(), []), *OUTLIERS]  # noqa: RUF017
KIND = {
    instance.incident: name
    for name, instances in {**CLUSTERS, "?": OUTLIERS}.items()
    for instance in instances
}


def questions(instances, way="clusters_and_outliers", reviewed=()):
    return list(first_questions(instances, reviewed, way, np.random.default_rng(0).random(len(instances))))


@pytest.mark.parametrize(
    ("way", "kinds"),
    [("clusters_and_outliers", "a?b?c?a?"), ("clusters", "abcabcab"), ("outliers", "???????a")],
)
def test_each_way_takes_its_own_mix_largest_cluster_first(way, kinds):
    assert "".join(KIND[question.incident] for question in questions(EVERY, way)[:8]) == kinds


def test_a_cluster_that_has_a_verdict_waits_for_the_others():
    asked = questions(EVERY, "clusters", reviewed=[led_by("a")])
    assert [KIND[question.incident] for question in asked[:3]] == ["b", "c", "a"]
    assert "one of 10" in asked[0].why


@pytest.mark.parametrize("way", ["clusters_and_outliers", "clusters", "outliers"])
@pytest.mark.parametrize(
    "instances", [CLUSTERS["a"], OUTLIERS[:3], OUTLIERS[:1]], ids=["alike", "unlike", "one"]
)
def test_with_no_outliers_or_no_clusters_every_case_is_still_offered_once(way, instances):
    assert sorted(one.incident for one in questions(instances, way)) == [
        instance.incident for instance in instances
    ]


def test_kpi_anomalies_cluster_by_direction_and_length():
    shapes = [[5], [-5], [5] * 50]
    instances = {kpi_instance(shape): at for at, shape in enumerate(shapes) for _ in range(8)}
    kind = {instance.incident: at for instance, at in instances.items()}
    assert {kind[question.incident] for question in questions(list(instances))[:3]} == {0, 1, 2}
