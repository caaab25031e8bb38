"""Which reviewed incidents a new one resembles, so that their verdicts and rationales can be shown."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from kpiloop.domain.arrays import Floats
from kpiloop.domain.verdicts import Example, Instance
from kpiloop.learning.classifier.features import Direction, Features

SIMILAR = 0.5  # below this, showing a verdict would mislead
OTHER_ENTITY = 0.9


class Signature(NamedTuple):
    """An instance in brief, in terms that need no verdict."""

    shares: dict[tuple[str, Direction], float]  # contributions, which sum to one
    shape: Floats  # strength, length, and how widely it was felt; a difference of one is a clear one

    @property
    def rising(self) -> float:
        return sum(share for (_, direction), share in self.shares.items() if direction == "rises")


def similarity(one: Instance, other: Instance) -> float:
    """Up to 1, when the same variables moved the same way, about as much and for about as long.
    Zero if they are not alike."""
    ours, theirs = signature(one), signature(other)
    overlap = sum(
        min(ours.shares[key], theirs.shares[key]) for key in ours.shares.keys() & theirs.shares.keys()
    )
    if overlap < SIMILAR:
        return 0
    apart, same_entity = (
        ours.shape - theirs.shape,
        one.traces.series[0].entity == other.traces.series[0].entity,
    )
    degree = overlap / (1 + float(apart @ apart) / 2) * (1 if same_entity else OTHER_ENTITY)
    return min(round(degree, 3), 1.0) if degree >= SIMILAR else 0


def similar(instance: Instance, examples: Sequence[Example], count: int = 3) -> list[tuple[Example, float]]:
    """The most similar first, and of equals the latest."""
    found = [
        (example, degree)
        for example in reversed(examples)
        if example.instance.incident != instance.incident
        and (degree := similarity(instance, example.instance))
    ]
    return sorted(found, key=lambda pair: -pair[1])[:count]


def signature(instance: Instance) -> Signature:
    return instance.cached("signature", None, lambda: _signature(instance))


def _signature(instance: Instance) -> Signature:
    traces, features = instance.traces, Features(instance.traces)
    score = features.score
    variables, shares = traces.per_variable("share")
    parts: dict[tuple[str, Direction], float] = defaultdict(float)
    if variables:
        high = traces.per_variable("observed")[1] > traces.per_variable("expected")[1]
        for side, direction in enumerate(get_args(Direction)[:2]):
            totals = score @ (np.nan_to_num(shares) * (high == side)) / score.sum()
            parts.update(
                {(name, direction): total for name, total in zip(variables, totals.tolist(), strict=True)}
            )
    else:
        patterns, position = features.patterns
        for pattern, total in zip(patterns, np.bincount(position, score / score.sum()).tolist(), strict=True):
            parts[pattern.variable, pattern.direction] += total
    peers = np.fmax.reduce(traces.column("peers"), initial=0)
    shape = [np.log(score.max()), np.log(np.diff(traces.offsets).max()) / 1.5, 2 * peers]
    return Signature({key: share for key, share in parts.items() if share > 0.001}, np.array(shape))
