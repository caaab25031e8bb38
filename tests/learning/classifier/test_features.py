import numpy as np

from kpiloop.domain.traces import Traces
from kpiloop.learning.classifier.features import Features
from tests.learning.reviews import anomaly


def test_a_pattern_says_what_moved_where_and_which_way():
    patterns, position = Features(Traces.join([anomaly(20, 95), anomaly(20, entity="B", sign=1)])).patterns
    assert [str(patterns[at]) for at in position] == [
        "falls of traffic at A",
        "falls to zero of traffic at A",
        "rises of traffic at B",
    ]


def test_infinite_and_missing_values_give_finite_features():
    features = Features(anomaly(5, np.inf, np.nan))
    assert np.isfinite([features.score, features.remaining]).all()
