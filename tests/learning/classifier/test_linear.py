import numpy as np

from kpiloop.learning.classifier.linear import Linear


def classes(count, significant, seed=0):
    features = np.random.default_rng(seed).normal(size=(count, 4)) * [1, 1, 1000, 0]
    labels = np.arange(count) < significant
    features[labels, 0] += 4
    return dict(zip("abcd", features.T, strict=True)), labels


def test_a_rare_class_is_found_whatever_the_scale_of_the_features():
    features, labels = classes(400, 200, seed=1)
    found = Linear.svm(*classes(60, 4)).margin(features) > 0
    assert found[labels].mean() > 0.85
    assert found[~labels].mean() < 0.15


def test_missing_and_infinite_features_count_for_nothing():
    features, labels = classes(30, 10)
    features["a"][0], features["b"][1], features["d"][:] = np.nan, np.inf, np.nan
    margin = Linear.svm(features, labels).margin(features)
    assert margin[labels].mean() > 0.5 > -0.5 > margin[~labels].mean()


def test_heavier_rows_count_for_more():
    features, labels = {"a": np.array([1.0, -1, -1, 1])}, np.array([True, True, False, False])
    assert Linear.svm(features, labels, np.array([9.0, 1, 9, 1])).margin(features)[0] > 0
    assert Linear.svm(features, labels, np.array([1.0, 9, 1, 9])).margin(features)[0] < 0
