"""From a detector's scores to the rows of traces."""

from collections.abc import Sequence

import numpy as np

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


def gather(values: Floats, scores: Scores, entity: Ints, time: Ints, series: Ints) -> Floats:
    """The rows of these samples. Peers and siblings are left at zero until the shards join."""
    at = entity, time, series
    blocks = [
        scores.score[at],
        scores.level[at],
        np.zeros((len(time), 2)),
        scores.signals[at],
    ]
    if isinstance(scores, Assessed):
        blocks += [array[at] for array in (values, scores.expected, scores.spread, scores.evidence)]
    elif scores.shares is not None:
        blocks += [array[entity, time] for array in (values, scores.expected, scores.spread, scores.shares)]
    blocks.append(np.zeros(len(time)) if scores.level_changed is None else 1.0 * scores.level_changed[at])
    blocks.append(np.zeros(len(time)))
    return np.concatenate(
        [block[:, None] if block.ndim == 1 else block for block in blocks], 1, dtype=np.float32
    )
