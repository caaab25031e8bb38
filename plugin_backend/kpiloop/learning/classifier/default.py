"""The classifier of one KPI, or of a telemetry monitor. At each sample of an anomaly, it says how likely an
expert is to call the anomaly significant: the detector's own answer, corrected by the verdicts."""

from itertools import compress
from math import inf

import numpy as np
from pydantic import BaseModel

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.learning.classifier.features import Features, Pattern, latest, running_peak, signals, squashed
from kpiloop.learning.classifier.linear import Groups, Linear
from kpiloop.learning.classifier.rules import ALIKE, Correction, corrections
from kpiloop.learning.classifier.training import TrainingSet
from kpiloop.learning.rationales.cues import Cue, cues, shown

SLOPE = 4.0  # the detector's log odds, for each unit of log(score / threshold)
CERTAIN = 4.0  # and at most, so that verdicts can outweigh it
DOUBT = -0.5  # the log odds below which an alarm is held back: a miss costs more than a false alarm
SCEPTICISM = 15.0  # how much more firmly a signal's weight is drawn to zero than the score's or a cue's


def prior(features: Features, low: float) -> Floats:
    """The detector's log odds. It may raise an alarm at a low score, or want more than one high one."""
    odds = np.clip(SLOPE * np.log(features.score / low), -CERTAIN, CERTAIN)
    return np.asarray(np.where(features.alarm, np.maximum(odds, 0), np.minimum(odds, 0)))


def groups_of(pattern: Pattern) -> tuple[str, str, str]:
    """Each has an effect of its own: the pattern on any entity, the entity, and the two together."""
    return "\t".join(pattern.widest), pattern.entity, "\t".join(pattern)


class Classifier(BaseModel, frozen=True):
    svm: bool
    cues: tuple[Cue, ...]
    corrections: tuple[Correction, ...]
    linear: Linear

    @classmethod
    def fit(cls, training: TrainingSet, kept: Flags, low: float, svm: bool = False) -> "Classifier | None":
        """To the examples that are `kept`. None if they leave nothing to correct."""
        features, used = training.features, kept[training.example] & training.seen
        examples = list(compress(training.examples, kept))
        verdicts = {one.verdict for one in examples}
        wrong = corrections(one for one in training.mistakes if one.verdict in verdicts)
        rows, truth, weights = training.peaks[used], training.significant[used], training.weights[used]
        if not wrong or (svm and truth.all() == truth.any()):
            return None
        # What tells may come after the peak, and the verdict was on the whole.
        columns = _columns(features, said := cues(examples), rows, features.traces.last[used])
        if svm:
            linear = Linear.svm(columns, truth, weights)
        else:
            firmness = np.array([1 if name.startswith(("cue:", "score")) else SCEPTICISM for name in columns])
            odds = prior(features, low)[rows]
            linear = Linear.logistic(columns, _groups(features, rows), odds, truth, weights, firmness)
        return cls.model_construct(svm=svm, cues=said, corrections=wrong, linear=linear)

    def log_odds(self, features: Features, low: float) -> Floats:
        rows = np.arange(len(features.score))
        margin = self.linear.margin(_columns(features, self.cues, rows, rows), _groups(features, rows))
        return margin + (DOUBT if self.svm else prior(features, low))

    def raises(self, features: Features, odds: Floats) -> Flags:
        """It overrules the detector only near where an expert has: dismissed rises never silence a fall,
        and confirmed alerts alone never lower the threshold."""
        if self.svm:  # as in the NASA paper, it decides on every alarm and on nothing else
            return features.alarm & (odds >= DOUBT)
        patterns, position = features.patterns
        missed = {one.pattern: one.score for one in self.corrections if one.missed}
        false = {one.pattern: one.score for one in self.corrections if not one.missed}
        lowest = np.array([min(missed.get(one, inf), missed.get(one.widest, inf)) for one in patterns])
        highest = np.array([max(false.get(one, 0), false.get(one.widest, 0)) for one in patterns])
        holds = (odds < DOUBT) & (features.score <= highest[position] * ALIKE)
        lifts = (odds > 0) & (features.score >= lowest[position] / ALIKE)
        return np.asarray(np.where(features.alarm, ~holds, _without_flapping(features, lifts)))


def _without_flapping(features: Features, lifts: Flags) -> Flags:
    """An alert that has lapsed is lifted again only by the highest score of its anomaly so far."""
    traces = features.traces
    lapses = (running_peak(traces, lifts) > 0) & ~lifts & ~features.alarm
    highest = features.score >= running_peak(traces, features.score)
    return np.asarray(lifts & (latest(traces, lapses) <= latest(traces, highest)))


def _columns(features: Features, said: tuple[Cue, ...], rows: Ints, until: Ints) -> dict[str, Floats]:
    """Signals and cues count by the most that the trace has shown `until` then."""
    traces, (patterns, position) = features.traces, features.patterns
    rises = np.array([one.direction == "rises" for one in patterns], float)
    columns = {"score": np.log(features.score[rows]), "rises": rises[position[rows]]}
    for name in signals(traces):
        columns[f"signal:{name}"] = running_peak(traces, squashed(traces.column(name)))[until]
    return columns | {f"cue:{cue}": one[until] for cue, one in zip(said, shown(said, traces).T, strict=True)}


def _groups(features: Features, rows: Ints) -> Groups:
    patterns, position = features.patterns
    numbers: dict[str, int] = {}
    own = [[numbers.setdefault(name, len(numbers)) for name in groups_of(one)] for one in patterns]
    return Groups(list(numbers), np.array(own)[position[rows]])
