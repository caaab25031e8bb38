"""The two rules by which verdicts move a detector's thresholds."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from math import log
from typing import NamedTuple

import numpy as np

from kpiloop.domain.arrays import Floats
from kpiloop.domain.time import DAY
from kpiloop.domain.traces import ALARM, Traces
from kpiloop.domain.verdicts import Example

# In logarithms, so about shares of the threshold.
STEP = 0.05  # for each mistake. A day's verdicts move it two steps at most.
FARTHEST = log(2)
EDGE = 0.25  # the weight of an alarm that a modified verdict cuts off, against a whole false alarm
SEVERAL_VARIABLES = 3


def printed_factor(examples: Sequence[Example]) -> float:
    """The LTE paper's equations 1 and 2, applied each day to every verdict so far. They are unstable:
    dismissals lower the thresholds, which raises more false alarms, and agreement doubles them."""
    factor, count = 1.0, Counter[str]()
    for _, given in groupby(examples, lambda example: example.at // DAY):
        count.update(example.kind for example in given)
        factor *= 1 + (count["confirmed"] - count["dismissed"] + count["added"]) / count.total()
        factor = min(max(factor, 1e-5), 1e5)  # where float32 holds them and scores can be divided by them
    return factor


def triggers(traces: Traces) -> Floats:
    """For each row, the threshold below which it starts an alarm. That is its score, unless the
    detector asks for more than a high score and says so in a signal called `trigger`."""
    own = traces.column("trigger")
    return np.nan_to_num(np.where(np.isnan(own), traces.column("score"), own))


class Shift(NamedTuple):
    factor: float = 1
    verdicts: tuple[int, ...] = ()  # that pulled this way


def bounded_shift(examples: Sequence[Example], low: float, farthest: float = FARTHEST) -> Shift:
    """For one variable's thresholds: each false alarm allows a step up, and each miss a step down. Within
    those, the shift that agrees with most verdicts. So none counts twice, and an undone one not at all."""
    votes = [
        (*vote, one.at // DAY, one.verdict)
        for one in examples
        for vote in one.instance.cached("votes", one.verdict, partial(_votes, one))
    ]
    if not votes:
        return Shift()
    trigger, weight, day, verdict = map(np.array, zip(*votes, strict=True))
    ratio = np.log(trigger / low)
    mistaken = (ratio > 0) == (weight > 0)
    pull = mistaken * weight * np.exp(-np.abs(ratio))  # a step can do little about a mistake far away
    most = min(2 * STEP * len(np.unique(day[mistaken])), farthest)
    ends = np.clip([STEP * pull[pull < 0].sum(), STEP * pull[pull > 0].sum()], -most, most)
    shifts = np.linspace(0, ends, 101).ravel()  # the nearest first, so that it wins a tie
    beyond = (ratio - shifts[:, None]) * np.sign(weight)
    # Of shifts with as many mistakes, the one that comes nearest to mending them.
    shift = shifts[((beyond > 0) * (1 + STEP * beyond) @ np.abs(weight)).argmin()]
    return Shift(
        round(float(np.exp(shift)), 4), tuple(np.unique(verdict[mistaken & (weight * shift > 0)]).tolist())
    )


def common_shift(variables: Sequence[Sequence[Example]], low: float) -> Shift:
    """For every variable, from the examples of each. Only if several of them, and most, move the same way."""
    pooled = bounded_shift([one for own in variables for one in own], low)
    agree = sum((bounded_shift(own, low).factor - 1) * (pooled.factor - 1) > 0 for own in variables)
    return pooled if agree >= SEVERAL_VARIABLES and 2 * agree > len(variables) else Shift()


def _votes(example: Example) -> list[tuple[float, float]]:
    """Triggers, each with a weight: positive if it should lie below the threshold, negative if above."""
    traces = example.instance.traces
    values = triggers(traces)
    votes = [(float(values.max(initial=0)), -1.0 if example.significant else 1.0)]
    cut_off = (traces.column("level") == ALARM) & ~example.covers(traces.times)
    votes.append((float(values[cut_off].max(initial=0)), EDGE))
    return [vote for vote in votes if 0 < vote[0] < np.inf]
