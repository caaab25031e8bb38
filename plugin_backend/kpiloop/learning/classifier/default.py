"""The default classifier. It asks two things of each sample of an anomaly: would an expert call the
anomaly significant on what has been seen so far, and is the event still going on?

Each answer is the detector's own, corrected by the verdicts as far as their number allows.
"""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from kpiloop.domain.arrays import Flags, Floats, Ints, kernel
from kpiloop.learning.classifier.features import running_peak
from kpiloop.learning.classifier.inputs import MOVEMENT, QUIET, SERIES, VARIABLE, TraceFeatures
from kpiloop.learning.classifier.regression import Inputs, Regression, chance
from kpiloop.learning.classifier.svm import Svm
from kpiloop.learning.classifier.training import Targets, TrainingSet
from kpiloop.learning.rationales.cues import Cue

RAISE = 0.45  # the probability at which a fully trusted classifier alerts
# Telemetry's one alarm stands for a whole entity, so missing it costs more: the same for a candidate,
# and the probability below which an alarm is held back.
RAISE_WHOLE, OVERRULE = 1 / 4, 1 / 7
KEEP = 0.7  # how likely it must be that a real event goes on, for its alert to stay
FADED = 0.5  # while this share of the deviation remains, an alert lasts as long as the detector's alarm
HALF_TRUST = 15  # verdicts
DEPTH, DEEPEST = 0.06, 0.4  # how far below the line it may alert, in logarithms: for each miss, and at most
# How firmly a feature's weight is drawn to zero. Any one signal is unlikely to matter; a cue was said to.
SIGNAL_PENALTY, EDGE_PENALTY = 15.0, 3.0
PENALTIES = {"cue": 0.5, "own size": 1.0, "score": 2.0}  # the score may say less than its prior does


class Classifier(BaseModel):
    model_config = ConfigDict(frozen=True)

    columns: tuple[str, ...]
    cues: tuple[Cue, ...]
    verdicts: int  # how many it is trusted for, which bounds how far it departs from the detector
    misses: float  # confirmed incidents below the alert threshold
    sizes: dict[str, tuple[float, float]]  # by group: the mean size of reviewed deviations, and their weight
    dismissed: dict[str, float]  # by movement: a score that has been dismissed at least twice
    significance: Regression | Svm | None = None
    edges: Regression | None = None

    @classmethod
    def fit(
        cls, training: TrainingSet, verdicts: int, svm: bool = False, without: Ints | None = None
    ) -> Self:
        """A fit `without` some examples says only whether to alert, not for how long."""
        data, targets = training.data, training.significance
        if without is not None:
            targets = targets.only(~np.isin(targets.example, without))
        sizes, dismissed = _sizes(data, targets), _dismissed(data, targets)
        misses = float(targets.weights[targets.truth & (data.height[targets.rows] < 0)].sum())
        self = cls(
            columns=data.columns,
            cues=data.cues,
            verdicts=verdicts,
            misses=misses,
            sizes=sizes,
            dismissed=dismissed,
        )
        if not len(targets.rows) or (svm and len(set(targets.truth)) < 2):
            return self
        inputs, truth = self.inputs(data, targets.rows), targets.truth.astype(float)
        # What a rationale describes may come after the peak, and the verdict was on the whole.
        ends = data.traces.last[data.traces.owner[targets.rows]]
        inputs.features[:, inputs.features.shape[1] - len(data.cues) :] = 3 * data.shown[ends]
        if svm:
            return self.model_copy(
                update={
                    "significance": Svm.fit(inputs.features, targets.truth, targets.weights, inputs.columns)
                }
            )
        penalties = np.array(
            [
                PENALTIES.get(name.removeprefix("signal:").partition(":")[0], SIGNAL_PENALTY)
                for name in inputs.columns
            ]
        )
        fitted = {"significance": Regression.fit(inputs, truth, targets.weights, penalties)}
        if without is None and len((edges := training.edges).rows):
            inputs = _edge_inputs(data).only(edges.rows)
            fitted["edges"] = Regression.fit(inputs, edges.truth.astype(float), edges.weights, EDGE_PENALTY)
        return self.model_copy(update=fitted)

    @property
    def trust(self) -> float:
        return self.verdicts / (self.verdicts + HALF_TRUST)

    @property
    def whole(self) -> bool:
        """Whether it judges whole entities, as for telemetry."""
        return any(name.startswith("share:") for name in self.columns)

    @property
    def line(self) -> float:
        """The probability at which it alerts."""
        goal = RAISE_WHOLE if self.whole else RAISE
        return 0.5 if isinstance(self.significance, Svm) else 0.5 + self.trust * (goal - 0.5)

    def lines(self, data: TraceFeatures) -> Floats:
        """For each row."""
        return np.where(data.alarm & self.whole, OVERRULE, self.line)

    def names(self) -> list[str]:
        """Of the features that `inputs` gives."""
        derived = "age", "mean score", "fade", "score", "direction", "own size", "size"
        return [
            *_signals(self.columns),
            *derived,
            *(f"cue:{' and '.join(map(str, cue.clauses))}" for cue in self.cues),
        ]

    def inputs(self, data: TraceFeatures, rows: Ints | slice = slice(None)) -> Inputs:
        groups, names = data.groups[0][rows], data.groups[1]
        height, snapshots = data.height[rows], data.snapshots[rows]
        mean, weight = np.array([self.sizes.get(name, (0, 0)) for name in names]).T[
            :, groups[:, [SERIES, VARIABLE]]
        ]
        larger = np.clip(data.size[rows, None] - mean, -1.5, 1.5) * weight / (weight + 1)
        parts = snapshots[:, : len(self.columns)], snapshots[:, -3:], 2 * np.clip(height, -1.5, 1.5)
        given = np.column_stack([*parts, data.rising[rows], larger, 3 * data.shown[rows]]).astype(np.float32)
        # A detector may want more than one high score before it raises an alarm.
        prior = np.clip(2 * height, -6, np.where(data.alarm[rows], 4, -1e-3))
        # A series learns how much its score says: small anomalies can be harmless where great ones are not.
        loads = np.column_stack([np.ones((len(height), SERIES)), np.clip(height, -1, 1.5)])
        return Inputs(prior, given, self.names(), groups, loads, names)

    def probability(self, data: TraceFeatures) -> Floats:
        inputs = self.inputs(data)
        if isinstance(self.significance, Svm):
            return self.significance.probability(inputs.features, inputs.columns)
        probability = chance(inputs.prior + self._bounded(self.significance, inputs))
        # Confirming alerts says nothing of what lies below the line, where anomalies are many.
        vouched = data.alarm | (data.height > -min(DEPTH * self.misses, DEEPEST)) & (self.misses > 0)
        return np.where(vouched, probability, np.minimum(probability, self.line))

    def novel(self, data: TraceFeatures) -> Flags:
        """Strong, and well beyond anything of its kind that experts have dismissed."""
        groups, names = data.groups
        known = np.array([self.dismissed.get(name, 0.0) for name in names])[groups[:, MOVEMENT]]
        low, medium, _ = data.table.monitor
        strong = data.alarm & (data.height >= np.log(medium / low))
        return np.asarray(strong & (data.traces.column("score") > 1.5 * known))

    def alert(self, data: TraceFeatures, probability: Floats) -> Flags:
        traces, novel = data.traces, self.novel(data)
        if not isinstance(self.significance, Regression):  # as in the NASA paper, it only holds alarms back
            raised = probability > self.line if self.significance else data.alarm
            return data.alarm & (running_peak(traces, raised | novel) > 0)
        raised = (probability > self.lines(data)) | novel
        probability = running_peak(traces, np.where(novel, 1.0, probability))
        inputs = _edge_inputs(data)
        going = probability * chance(inputs.prior + self._bounded(self.edges, inputs))
        keep = self.trust * (going - KEEP) + (1 - self.trust) * np.where(data.alarm, 0.5, -0.5)
        keep[data.alarm & (data.remaining >= FADED)] = 1
        return _hold(running_peak(traces, raised) > 0, keep, traces.offsets.astype(np.int64)) | novel

    def _bounded(self, regression: Regression | None, inputs: Inputs) -> Floats | float:
        reach = min(self.verdicts / 7, 8)
        return np.clip(regression.correction(inputs), -reach, reach) if regression else 0.0


def _signals(columns: tuple[str, ...]) -> list[str]:
    """A detector may call a signal anything, so those names are kept apart."""
    return [f"signal:{name}" for name in columns]


def _edge_inputs(data: TraceFeatures) -> Inputs:
    (groups, names), height = data.groups, data.height
    turned = groups[:, MOVEMENT] != groups[data.traces.first[data.traces.owner], MOVEMENT]
    bends = [2 * np.clip(height, low, high) for low, high in ((-2.5, QUIET), (QUIET, 0), (0, 1.5))]
    # Nothing is asked or learnt about the end of an alert on a trace's first row.
    before, moved = np.roll(height, 1), np.log(np.abs(np.diff(data.remaining, prepend=0)) + 0.02)
    given = np.column_stack([data.snapshots, *bends, moved, before, turned, data.alarm]).astype(np.float32)
    prior = 2 * np.clip(height - QUIET, -1, 1) + np.where(data.alarm, 1, -0.5)
    columns = [
        *_signals(data.columns),
        *(f"peak:{name}" for name in data.columns),
        "age",
        "mean score",
        "fade",
    ]
    columns += ["faint", "candidate", "strong", "change", "score before", "turned", "alarm"]
    return Inputs(prior, given, columns, groups[:, [VARIABLE, SERIES]], np.ones((len(prior), 2)), names)


def _sizes(data: TraceFeatures, targets: Targets) -> dict[str, tuple[float, float]]:
    groups, names = data.groups[0][targets.rows][:, [VARIABLE, SERIES]].ravel(), data.groups[1]
    weights = np.repeat(targets.weights, 2)
    weight, total = (
        np.bincount(groups, weights),
        np.bincount(groups, weights * np.repeat(data.size[targets.rows], 2)),
    )
    return {
        names[at]: (round(total[at] / weight[at], 3), round(weight[at], 3)) for at in np.flatnonzero(weight)
    }


def _dismissed(data: TraceFeatures, targets: Targets) -> dict[str, float]:
    """The second highest, so that one wrong verdict does not take the protection away."""
    false = targets.only(~targets.truth)
    scores, movements = data.traces.column("score")[false.rows], data.groups[0][false.rows, MOVEMENT]
    found = {}
    for movement in np.unique(movements):
        own = np.flatnonzero(movements == movement)
        others = own[false.example[own] != false.example[own[scores[own].argmax()]]]
        if len(others):
            found[data.groups[1][movement]] = float(np.nan_to_num(scores[others].max()))
    return found


@kernel
def _hold(raised: Flags, keep: Floats, offsets: Ints) -> Flags:
    """On when first raised, and while `keep` is positive. Coming back on takes more, or it would flap."""
    alert = raised.copy()
    for trace in range(len(offsets) - 1):
        for row in range(offsets[trace] + 1, offsets[trace + 1]):
            if raised[row - 1]:
                alert[row] = keep[row] > (0 if alert[row - 1] else 0.2)
    return alert
