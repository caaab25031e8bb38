import numpy as np

from kpiloop.domain.traces import Traces
from kpiloop.learning.classifier import features
from tests.learning.reviews import anomaly, verdict


def test_a_snapshot_depends_on_no_later_row_and_no_other_trace():
    together = features.snapshots(Traces.join([anomaly(90, 80), anomaly(5, 12, 7, 50)]))
    assert (together[2:5] == features.snapshots(anomaly(5, 12, 7))).all()


def test_a_snapshot_remembers_the_peak_with_its_sign():
    trace = anomaly(5, 12, 7)
    last = dict(zip(features.names(features.evidence(trace)), features.snapshots(trace)[-1], strict=True))
    assert np.allclose(np.sinh([last["deviation"], last["peak deviation"]]), [-7, -12])
    assert last["fade"] > 0


def test_absent_columns_and_infinite_values_give_finite_features():
    rows = features.snapshots(anomaly(5, np.inf, np.nan), ("score", "from another detector"))
    assert rows.shape == (3, 7)
    assert np.isfinite(rows).all()


def test_an_incident_is_described_by_the_end_of_its_strongest_member():
    case = verdict("confirmed", anomaly(30, 20), anomaly(11, variable="drops")).case
    assert (features.vector(case) == features.snapshots(anomaly(30, 20))[-1]).all()
