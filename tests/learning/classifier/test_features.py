import numpy as np

from kpiloop.domain.traces import Traces
from kpiloop.learning.classifier import features
from tests.learning.reviews import anomaly


def test_a_snapshot_depends_on_no_later_row_and_no_other_trace():
    together = features.snapshots(Traces.join([anomaly(90, 80), anomaly(5, 12, 7, 50)]))
    assert (together[2:5] == features.snapshots(anomaly(5, 12, 7))).all()


def test_a_snapshot_remembers_the_peak_with_its_sign():
    _, deviation, _, peak, _, _, fade = features.snapshots(anomaly(5, 12, 7), ("score", "deviation"))[-1]
    assert np.allclose(np.sinh([deviation, peak]), [-7, -12])
    assert fade > 0


def test_absent_columns_and_infinite_values_give_finite_features():
    rows = features.snapshots(anomaly(5, np.inf, np.nan), ("score", "from another detector"))
    assert rows.shape == (3, 7)
    assert np.isfinite(rows).all()
