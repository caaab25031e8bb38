"""Where alerts end. Modified verdicts show how far a deviation has faded when experts call it over."""

from typing import NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags, Floats
from kpiloop.learning.classifier.features import Features, latest
from kpiloop.learning.classifier.training import TrainingSet

SHARES = (0.0, 0.2, 0.35, 0.5, 0.65)
EVIDENCE = 1.0  # whole alerts that ending sooner would have spared, less those that it would have cut


class End(NamedTuple):
    share: float  # of the greatest deviation so far
    verdicts: tuple[int, ...]


def faded(features: Features, share: Floats | float) -> Flags:
    """From when less than this share of the deviation remains. Coming back takes more, or it would flap."""
    traces, remaining = features.traces, features.remaining
    return np.asarray(latest(traces, remaining < share) > latest(traces, remaining >= (1 + share) / 2))


def ends(training: TrainingSet) -> dict[str, End]:
    """For each entity, the share that agrees best with its verdicts."""
    features, traces, examples = training.features, training.features.traces, training.examples
    timed = np.array([one.kind in ("confirmed", "modified") for one in examples])[training.example]
    rows = features.alarm & timed[traces.owner]
    if training.inside[rows].all():
        return {}
    names, entity = np.unique([series.entity for series in traces.series], return_inverse=True)
    weight = training.weights / np.maximum(np.bincount(traces.owner, rows), 1)
    gain = np.where(training.inside, -1, 1) * rows * weight[traces.owner]
    gains = np.array([np.bincount(entity[traces.owner], gain * faded(features, share)) for share in SHARES])
    cut = np.bincount(traces.owner, gain > 0) > 0
    return {
        str(names[at]): End(
            SHARES[gains[:, at].argmax()],
            tuple(examples[x].verdict for x in np.unique(training.example[cut & (entity == at)])),
        )
        for at in np.flatnonzero(gains.max(axis=0) >= EVIDENCE)
    }
