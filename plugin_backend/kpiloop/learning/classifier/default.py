"""The classifier of one KPI, or of a telemetry monitor. At each sample of an anomaly, it says how likely an
expert is to call the anomaly significant: the detector's own answer, corrected by the verdicts."""

from math import inf

import numpy as np
from pydantic import BaseModel

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.learning.classifier.features import Features, Pattern, signals, squashed
from kpiloop.learning.classifier.linear import Groups, Linear
from kpiloop.learning.classifier.rules import ALIKE
from kpiloop.learning.classifier.training import Observation, TrainingSet
from kpiloop.learning.rationales.cues import Cue, cues, shown

SLOPE = 4.0  # the detector's log odds, for each unit of log(score / threshold)
CERTAIN = 8.0  # and at most
ALERT = -0.5  # the log odds from which it alerts: a miss costs more than a false alarm
# How firmly a weight is drawn to zero. Any one signal is unlikely to matter; a cue was said to.
PENALTIES = {"signal": 15.0, "age": 15.0, "score": 2.0, "size": 1.0, "cue": 0.5}


def prior(features: Features, low: float) -> Floats:
    """The detector's log odds. It may raise an alarm at a low score, or want more than one high one."""
    odds = np.clip(SLOPE * np.log(features.score / low), -CERTAIN, CERTAIN)
    return np.asarray(np.where(features.alarm, np.maximum(odds, 0), np.minimum(odds, 0)))


def groups_of(pattern: Pattern) -> tuple[str, str, str]:
    """Each has an effect of its own: the pattern on any entity, the entity, and the two together."""
    return "\t".join(pattern.widest), pattern.entity, "\t".join(pattern)


class Classifier(BaseModel, frozen=True):
    low: float  # the alert threshold that it was fitted to
    svm: bool
    cues: tuple[Cue, ...]
    # By entity and variable: the mean size of reviewed deviations, and how many there are.
    sizes: dict[str, tuple[float, int]]
    corrections: tuple[Observation, ...]
    linear: Linear | None = None

    @classmethod
    def fit(cls, training: TrainingSet, kept: Flags, low: float, svm: bool = False) -> "Classifier":
        """To the examples that are `kept`."""
        features, used = training.features, kept[training.example]
        examples = [one for one, keep in zip(training.examples, kept, strict=True) if keep]
        verdicts = {one.verdict for one in examples}
        rows, truth, weights = training.peaks[used], training.significant[used], training.weights[used]
        patterns, position = features.patterns
        sizes: dict[str, list[float]] = {}
        for at, size in zip(position[rows].tolist(), features.size[rows].tolist(), strict=True):
            sizes.setdefault(_series(patterns[at]), []).append(size)
        self = cls.model_construct(
            low=low,
            svm=svm,
            cues=cues(examples),
            sizes={name: (round(sum(own) / len(own), 3), len(own)) for name, own in sizes.items()},
            corrections=tuple(
                one for one in training.observations if one.corrects and one.verdict in verdicts
            ),
        )
        if not self.corrections or (svm and len(set(truth)) < 2):
            return self
        # What a rationale describes may come after the peak, and the verdict was on the whole.
        columns = self._columns(features, rows, features.traces.last[used])
        if svm:
            return self.model_copy(update={"linear": Linear.svm(columns, truth, weights)})
        penalties = np.array([PENALTIES[name.partition(":")[0]] for name in columns])
        linear = Linear.logistic(
            columns, _groups(features, rows), prior(features, low)[rows], truth, weights, penalties
        )
        return self.model_copy(update={"linear": linear})

    def log_odds(self, features: Features) -> Floats:
        odds, rows = prior(features, self.low), np.arange(len(features.score))
        if self.linear is None:
            return odds
        margin = self.linear.margin(self._columns(features, rows, rows), _groups(features, rows))
        return 2 * margin + ALERT if self.svm else odds + margin

    def raises(self, features: Features, odds: Floats) -> Flags:
        """It overrules the detector only near scores at which an expert has: dismissed rises never silence
        a fall, and confirmed alerts alone never lower the threshold."""
        patterns, position = features.patterns
        whole = not features.traces.series[0].variable

        def kind(pattern: Pattern) -> tuple[str, ...]:
            return () if whole else pattern.widest

        missed: dict[tuple[str, ...], float] = {}
        false: dict[tuple[str, ...], float] = {}
        for one in self.corrections:
            scores, extreme = (missed, min) if one.significant else (false, max)
            scores[kind(one.pattern)] = extreme(one.score, scores.get(kind(one.pattern), one.score))
        lowest, highest = np.array([(missed.get(x, inf), false.get(x, 0)) for x in map(kind, patterns)]).T
        likely = odds > ALERT
        holds = ~likely & (features.score <= highest[position] * ALIKE)
        # As in the NASA paper, the SVM only holds alarms back.
        lifts = likely & (features.score >= lowest[position] / ALIKE) & (not self.svm)
        return np.asarray(np.where(features.alarm, ~holds, lifts))

    def _columns(self, features: Features, rows: Ints, until: Ints) -> dict[str, Floats]:
        traces, (patterns, position) = features.traces, features.patterns
        mean, count = np.array([self.sizes.get(_series(one), (0, 0)) for one in patterns])[position[rows]].T
        columns = {
            "score": np.log(features.score[rows]),
            "age": np.log1p(features.age[rows]),
            "size": np.clip(features.size[rows] - mean, -1.5, 1.5) * count / (count + 1),
        }
        for name in signals(traces):
            values = traces.column(name)[rows]
            # A share lies between 0 and 1, and its small values matter.
            columns[f"signal:{name}"] = squashed(values) * (5 if name.startswith(("share:", "peers")) else 1)
        return columns | {
            f"cue:{cue}": one[until] for cue, one in zip(self.cues, shown(self.cues, traces).T, strict=True)
        }


def _series(pattern: Pattern) -> str:
    return f"{pattern.entity}\t{pattern.variable}"


def _groups(features: Features, rows: Ints) -> Groups:
    patterns, position = features.patterns
    numbers: dict[str, int] = {}
    own = [[numbers.setdefault(name, len(numbers)) for name in groups_of(one)] for one in patterns]
    return Groups(list(numbers), np.array(own)[position[rows]])
