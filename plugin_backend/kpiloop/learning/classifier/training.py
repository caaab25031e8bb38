"""What the verdicts on one variable teach, and at which samples of their incidents."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.traces import NORMAL, Traces
from kpiloop.domain.verdicts import Example, Instance
from kpiloop.learning.classifier.features import Features, Pattern


class Observation(NamedTuple):
    """How strong one pattern was in one reviewed anomaly."""

    verdict: int
    pattern: Pattern
    score: float
    significant: bool
    harm: float  # the whole anomaly's samples of harm


def by_variable(examples: Sequence[Example]) -> dict[str, list[Example]]:
    """Each example cut into one for each of its variables, so that evidence about one KPI stays with it."""
    found: dict[str, list[Example]] = {}
    for example in examples:
        for variable, own in example.instance.cached(
            "variables", example.verdict, partial(_cut, example)
        ).items():
            found.setdefault(variable, []).append(own)
    return found


def _cut(example: Example) -> dict[str, Example]:
    """A verdict on an alert speaks of its alerted members, not of those that were held back beside them."""
    whole, members = example.instance, dict[str, list[Traces]]()
    alerted = any(whole.alerted)
    for at, series in enumerate(whole.traces.series):
        if whole.alerted[at] == alerted:
            members.setdefault(series.variable, []).append(whole.traces[at])
    return {
        variable: replace(example, instance=Instance(whole.incident, Traces.join(own), (alerted,) * len(own)))
        for variable, own in members.items()
    }


class TrainingSet:
    """One variable's examples, laid out once for as many fits as the guard needs."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples
        self.features = features = Features(Traces.join([one.instance.traces for one in examples]))
        traces, members = features.traces, np.array([len(one.instance.traces) for one in examples])
        # For each trace:
        self.example: Ints = np.repeat(np.arange(len(examples)), members)
        self.significant: Flags = np.array([one.significant for one in examples])[self.example]
        self.weights: Floats = 1 / members[self.example]  # a verdict weighs one, however many members it has
        # The classifier is never shown what the detector calls normal. Only a lower threshold finds that.
        self.seen: Flags = traces.peak(traces.column("level")) != NORMAL
        # For each row:
        self.inside: Flags = np.concatenate([one.covers(one.instance.traces.times) for one in examples])
        order = np.lexsort((-features.score, ~features.alarm, ~self.inside, traces.owner))
        self.peaks: Ints = order[traces.first]  # the row that stands for each trace

        patterns, position = features.patterns
        # Every pattern that raised a false alarm was dismissed. Only the peak is known to have been real.
        false = order[(features.alarm & ~self.significant[traces.owner])[order]]
        _, strongest = np.unique(traces.owner[false] * len(patterns) + position[false], return_index=True)
        rows = np.union1d(false[strongest], self.peaks[self.significant & self.seen])
        example = self.example[traces.owner[rows]]
        columns = (
            example,
            position[rows],
            features.score[rows],
            features.harm[traces.last[traces.owner[rows]]],
        )
        self.observations = [
            Observation(examples[one].verdict, patterns[at], score, examples[one].significant, harm)
            for one, at, score, harm in zip(*(column.tolist() for column in columns), strict=True)
        ]
        alarmed = np.bincount(self.example[traces.owner], features.alarm) > 0
        # The detector's false alarms, and the incidents that it missed altogether.
        wrong = ~(alarmed[example] & self.significant[traces.owner[rows]])
        self.mistakes = list(compress(self.observations, wrong))
