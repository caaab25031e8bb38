"""Which reviewed incidents a new one resembles, so that their verdicts and rationales can be shown."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kpiloop.domain.arrays import Floats
from kpiloop.domain.verdicts import Example, Instance

ALIKE = 0.5  # below this, showing a verdict would mislead
OTHER_ENTITY = 0.9


class Signature(NamedTuple):
    """An instance in brief, in terms that need no verdict."""

    shares: dict[tuple[str, bool], float]  # contributions, by variable and whether it was high
    shape: Floats  # strength, length, and how widely it was felt; a difference of one is a clear one


def similar(instance: Instance, examples: Sequence[Example], count: int = 3) -> list[tuple[Example, float]]:
    """The most similar first, and of equals the latest, each with a similarity of up to 1.

    Two instances are alike when the same variables moved the same way, about as much and for about as long.
    """
    own, entity = signature(instance), instance.traces.series[0].entity
    found = []
    for example in reversed(examples):
        other = signature(example.instance)
        overlap = sum(
            min(own.shares[key], other.shares[key]) for key in own.shares.keys() & other.shares.keys()
        )
        if overlap >= ALIKE and example.instance.incident != instance.incident:
            apart = own.shape - other.shape
            similarity = overlap / (1 + float(apart @ apart) / 2)
            similarity *= 1 if example.instance.traces.series[0].entity == entity else OTHER_ENTITY
            if similarity >= ALIKE:
                found.append((example, min(round(similarity, 3), 1.0)))
    return sorted(found, key=lambda pair: -pair[1])[:count]


def signature(instance: Instance) -> Signature:
    return instance.cached("signature", None, lambda: _signature(instance))


def _signature(instance: Instance) -> Signature:
    traces = instance.traces
    score = np.nan_to_num(traces.column("score").astype(np.float64), posinf=1e30).clip(1e-6)
    variables, shares = traces.per_variable("share")
    if variables:
        high = traces.per_variable("observed")[1] > traces.per_variable("expected")[1]
        weighted = np.nan_to_num(shares) * score[:, None]
    else:
        variables = tuple(series.variable for series in traces.series)
        high = (traces.column("observed") > traces.column("expected"))[:, None]
        weighted = np.eye(len(traces))[traces.owner] * score[:, None]
    parts: Counter[tuple[str, bool]] = Counter()
    for side in (False, True):
        totals = (weighted * (high == side)).sum(axis=0) / max(weighted.sum(), 1e-30)
        for variable, share in zip(variables, totals.tolist(), strict=True):
            parts[variable, side] += share
    company = [np.fmax.reduce(traces.column(name), initial=0) for name in ("peers", "siblings")]
    shape = [np.log(score.max()), np.log(np.diff(traces.offsets).max()) / 1.5, *(2 * one for one in company)]
    return Signature({key: share for key, share in parts.items() if share > 0.001}, np.array(shape))
