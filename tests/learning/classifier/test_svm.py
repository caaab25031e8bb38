import numpy as np

from kpiloop.learning.classifier.svm import Svm


def classes(count, significant, seed=0):
    features = np.random.default_rng(seed).normal(size=(count, 4)) * [1, 1, 1000, 0]
    labels = np.arange(count) < significant
    features[labels, 0] += 4
    return features, labels


def test_a_rare_class_is_found_whatever_the_scale_of_the_features():
    features, labels = classes(400, 200, seed=1)
    found = Svm.fit(*classes(60, 4)).margin(features) > 0
    assert found[labels].mean() > 0.85
    assert found[~labels].mean() < 0.15


def test_missing_and_infinite_features_give_a_belief():
    features, labels = classes(30, 10)
    features[0, 0], features[1, 1], features[:, 3] = np.nan, np.inf, np.nan
    probability = Svm.fit(features, labels).probability(features)
    assert ((probability > 0) & (probability < 1)).all()
    assert probability[labels].mean() > 0.7 > 0.3 > probability[~labels].mean()


def test_heavier_rows_count_for_more():
    features, labels = np.array([[1.0], [-1], [-1], [1]]), np.array([True, True, False, False])
    assert Svm.fit(features, labels, np.array([9.0, 1, 9, 1])).margin(features)[0] > 0
    assert Svm.fit(features, labels, np.array([1.0, 9, 1, 9])).margin(features)[0] < 0


def test_it_survives_a_round_trip_through_json():
    svm = Svm.fit(*classes(30, 10))
    assert Svm.model_validate_json(svm.model_dump_json()) == svm
