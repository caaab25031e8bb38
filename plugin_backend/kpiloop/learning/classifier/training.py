"""What each verdict teaches, and on which samples of its incident."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.time import LATEST
from kpiloop.domain.traces import NORMAL, Traces
from kpiloop.domain.verdicts import Example
from kpiloop.learning.classifier import features
from kpiloop.learning.classifier.inputs import QUIET, TraceFeatures
from kpiloop.learning.rationales.cues import cues
from kpiloop.learning.thresholds import ThresholdTable

ADDED = 0.3  # misses are sought out and dull stretches are not, so an addition overstates its kind
EARLIER, LATER = 0.7, 0.33  # the weight of the strong samples before and after the peak, against its own
MOST_ROWS = 12  # that one trace teaches its edges with


class Targets(NamedTuple):
    """Some rows of the examples' traces, with what each teaches."""

    rows: Ints
    truth: Flags
    weights: Floats  # a verdict has one in all, however many members and rows
    example: Ints

    def only(self, kept: Flags) -> "Targets":
        return Targets(*(column[kept] for column in self))  # type: ignore[arg-type]


class TrainingSet(NamedTuple):
    """Examples laid out once, for as many fits as the guard needs."""

    data: TraceFeatures
    example: Ints  # of each trace
    significance: Targets
    edges: Targets

    @classmethod
    def of(cls, examples: Sequence[Example], table: ThresholdTable) -> Self | None:
        """None if no example holds an anomaly: an addition where the detector saw nothing does not."""
        traces = Traces.join([example.instance.traces for example in examples])
        owner = np.repeat(np.arange(len(examples)), [len(example.instance.traces) for example in examples])
        # An alerted incident is judged by its alerted members.
        judged = np.array(
            [one == any(x.instance.alerted) for x in examples for one in x.instance.alerted], bool
        )
        kept = judged[traces.owner] & (traces.column("level") != NORMAL)
        if not kept.any():
            return None
        owner, traces = owner[np.unique(traces.owner[kept])], traces.keep(kept)
        data = TraceFeatures(traces, table, features.evidence(examples[-1].instance.traces), cues(examples))
        return cls(data, owner, *_targets(examples, owner, data))


def _targets(examples: Sequence[Example], owner: Ints, data: TraceFeatures) -> tuple[Targets, Targets]:
    traces, height = data.traces, data.height
    trace, example = traces.owner, owner[traces.owner]
    row, kinds = np.arange(len(trace)), np.array([one.kind for one in examples])[example]
    real = kinds != "dismissed"
    start, end = np.array(
        [
            (x.window.start, x.window.end) if x.window and x.kind == "modified" else (0, LATEST)
            for x in examples
        ]
    )[example].T
    inside = (start <= traces.times) & (traces.times <= end)
    # A plain confirmation does not vouch for the quiet samples that an anomaly ends with.
    last = traces.peak(np.where(data.alarm | (height > QUIET), row, -1.0))[trace]
    inside &= (kinds != "confirmed") | (row <= last) | (last < 0)

    # An alert is raised on the way up, so the peak shares its example with the records that led to it.
    ranked = np.where(inside, height, -np.inf)
    peak = -traces.peak(np.where(ranked == traces.peak(ranked)[trace], -row, -np.inf))[trace]
    record = (ranked == features.running_peak(traces, ranked)) & (ranked > QUIET)
    earlier = _thinned(traces, record & (row < peak), 3)
    later = _thinned(traces, inside & (row > peak) & (height > ranked[peak.astype(int)] - 0.35), 4)
    weights = (inside & (row == peak)) + EARLIER * _one_each(earlier, trace) + LATER * _one_each(later, trace)
    weights = _one_each(weights, example) * np.where(kinds == "added", ADDED, 1)
    going = _thinned(traces, real & (kinds != "added") & (row > traces.first[trace]), MOST_ROWS)
    return (
        Targets(row, real, weights, example).only(weights > 0),
        Targets(row, inside, _one_each(going, example), example).only(going),
    )


def _thinned(traces: Traces, rows: Flags, most: int) -> Flags:
    """Evenly, to at most so many in each trace."""
    stride = np.bincount(traces.owner[rows], minlength=len(traces)) // most + 1
    return np.asarray(rows & (np.cumsum(rows) % stride[traces.owner] == 0))


def _one_each(weights: Floats | Flags, owner: Ints) -> Floats:
    return np.asarray(weights / np.maximum(np.bincount(owner, weights), 1e-9)[owner])
