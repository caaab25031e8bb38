"""Interface I: verdicts in, a new model out.

The model is fitted afresh to the verdicts that stand, so one that is undone leaves nothing behind.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags
from kpiloop.domain.monitor import Learning
from kpiloop.domain.traces import NORMAL
from kpiloop.domain.verdicts import Example
from kpiloop.learning.classifier.default import Classifier
from kpiloop.learning.classifier.ends import ends
from kpiloop.learning.classifier.features import Features
from kpiloop.learning.classifier.rules import dismissed_harm, rules
from kpiloop.learning.classifier.training import TrainingSet, by_variable
from kpiloop.learning.guard import WINDOW, Comparison
from kpiloop.learning.model import UNTRAINED, Model, VariableModel
from kpiloop.learning.thresholds import Shift, bounded_shift, common_shift, printed_factor, triggers

REMEMBERED = 5000  # the latest verdicts, which a model is fitted to
FOLDS = 4
BESIDE_CLASSIFIER = 0.1  # how far thresholds move, which only have to find what it is never shown


class Proposal(NamedTuple):
    model: Model
    outcome: Literal["adopted", "unproven", "rejected", "unchanged"]
    why: str


def update(current: Model, examples: Sequence[Example], settings: Learning) -> Proposal:
    """Examples come oldest first."""
    examples = [example for example in examples if current.takes(example.verdict)]
    if settings.update == "paper":
        model = current.model_copy(update={"shift": Shift(printed_factor(examples)), "variables": {}})
        why = "The LTE paper's printed rule was applied, with no test."
        return Proposal(model, "unchanged" if model == current else "unproven", why)
    # A dismissal with a reason is of a real change: the detector was not wrong.
    examples = [example for example in examples if not example.reason]
    variables, objections = {}, []
    tested: dict[int, Flags] = {}  # by verdict, a row of the comparison: any of its variables may alert it
    apart, low = by_variable(examples), current.thresholds.low
    # With no classifier it is the LTE paper's loop, whose thresholds are the whole monitor's.
    common = common_shift(list(apart.values()), low) if settings.classifier == "none" else Shift()
    low *= common.factor
    for variable, own in sorted(apart.items()):
        training = TrainingSet(own)
        comparison = _cross_validated(training, low, settings)
        if comparison.objection:
            objections.append(f"Not used{f' for {variable}' if variable else ''}: {comparison.objection}.")
            before = current.of(variable)
            learnt = before if set(before.verdicts) <= {example.verdict for example in own} else UNTRAINED
        else:
            learnt = _fit(training, low, settings)
            for example, row in zip(own[-WINDOW:], np.transpose(comparison), strict=True):
                tested[example.verdict] = row | tested.get(example.verdict, False)
        if settings.classifier == "default":
            learnt = learnt.model_copy(update={"rules": rules(training.observations), "ends": ends(training)})
        if learnt != UNTRAINED:
            harm = dismissed_harm(training.observations)
            variables[variable] = learnt.model_copy(update={"dismissed_harm": harm})
    model = current.model_copy(update={"shift": common, "variables": variables})
    if model == current:
        return Proposal(
            model,
            "rejected" if objections else "unchanged",
            " ".join(objections) or "The verdicts changed nothing.",
        )
    overall = Comparison(*np.array(list(tested.values()), bool).reshape(-1, 3).T)
    return Proposal(model, "adopted" if overall.enough else "unproven", " ".join([str(overall), *objections]))


def _fit(training: TrainingSet, low: float, settings: Learning) -> VariableModel:
    examples = training.examples
    verdicts = tuple(one.verdict for one in examples)
    if settings.classifier == "none":
        return VariableModel(verdicts=verdicts, shift=bounded_shift(examples, low))
    classifier = Classifier.fit(training, np.ones(len(examples), bool), low, settings.classifier == "svm")
    shift = bounded_shift(examples, low, BESIDE_CLASSIFIER)
    return VariableModel(verdicts=verdicts, shift=shift, classifier=classifier)


def _cross_validated(training: TrainingSet, low: float, settings: Learning) -> Comparison:
    """Of the classifier, or of the thresholds where there is none."""
    count, traces = len(training.examples), training.features.traces
    example, window = training.example[traces.owner], np.arange(count)[-WINDOW:]
    # The stored level cannot show another threshold.
    detector = triggers(traces) > low if settings.classifier == "none" else training.features.alarm
    alert = detector.copy()
    for fold in range(min(FOLDS, len(window))):
        kept = np.ones(count, bool)
        kept[window[fold::FOLDS]] = False
        left_out = traces.keep(rows := ~kept[example])
        if settings.classifier == "none":
            shift = bounded_shift(list(compress(training.examples, kept)), low)
            alert[rows] = triggers(left_out) > low * shift.factor
        elif classifier := Classifier.fit(training, kept, low, settings.classifier == "svm"):
            features = Features(left_out)
            raised = classifier.raises(features, classifier.log_odds(features, low))
            alert[rows] = raised & (left_out.column("level") != NORMAL)
    real = np.array([one.significant for one in training.examples])
    return Comparison(real[window], *(np.bincount(example, one)[window] > 0 for one in (detector, alert)))
