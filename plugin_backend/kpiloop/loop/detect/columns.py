"""From a detector's scores to the rows of traces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpiloop.detectors.contract import Detector, Scores
from kpiloop.detectors.kpi.harm import Assessed
from kpiloop.detectors.kpi.harm.kernel import EVIDENCE
from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.traces import ALARM, ALMOST_NOTHING

PEERS, SIBLINGS = 2, 3


def names(detector: Detector) -> tuple[str, ...]:
    shared = ("score", "level", "peers", "siblings", *detector.signals)
    last = "level_changed", "folded"
    if detector.kind == "kpi":
        return (*shared, "observed", "expected", "spread", *EVIDENCE.names, *last)
    parts = ("observed", "expected", "spread", "share")
    return (*shared, *(f"{part}:{name}" for part in parts for name in detector.variables), *last)


def harmful(rows: Floats, columns: Sequence[str]) -> Flags:
    """Which rows are known harm or an outage. That lasts until a sample shows otherwise."""
    if "harm" not in columns:
        return np.zeros(len(rows), bool)
    harm, level, observed, expected = (
        rows[:, columns.index(name)] for name in ("harm", "level", "observed", "expected")
    )
    return np.asarray((harm > 0) | ((level == ALARM) & (np.abs(observed) < ALMOST_NOTHING * expected)))


def gather(values: Floats, scores: Scores, samples: Ints) -> Floats:
    """The rows of these samples, which count through entities x time x series.

    Peers and siblings are left at zero until the shards join.
    """

    def of(array: NDArray[Any]) -> NDArray[Any]:
        return array.reshape(scores.score.size, array.size // scores.score.size).take(samples, axis=0)

    zeros = np.zeros((len(samples), 1), np.float32)
    blocks = [of(scores.score), of(scores.level), zeros, zeros, of(scores.signals)]
    if isinstance(scores, Assessed):
        blocks += map(of, (values, scores.expected, scores.spread, scores.evidence))
    elif scores.shares is not None:
        blocks += map(of, (values, scores.expected, scores.spread, scores.shares))
    blocks += [zeros if scores.level_changed is None else of(scores.level_changed), zeros]
    return np.concatenate(blocks, 1, dtype=np.float32)
