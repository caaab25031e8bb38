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
from kpiloop.learning.classifier.rules import rules
from kpiloop.learning.classifier.training import TrainingSet, by_variable
from kpiloop.learning.guard import WINDOW, Comparison
from kpiloop.learning.model import UNTRAINED, Model, VariableModel
from kpiloop.learning.thresholds import bounded_factor, printed_factor, triggers

REMEMBERED = 5000  # the latest verdicts, which a model is fitted to
FOLDS = 4


class Proposal(NamedTuple):
    model: Model
    outcome: Literal["adopted", "unproven", "rejected", "unchanged"]
    why: str


def update(current: Model, examples: Sequence[Example], settings: Learning) -> Proposal:
    """Examples come oldest first."""
    examples = [example for example in examples if current.takes(example.verdict)]
    if settings.update == "paper":
        model = current.model_copy(update={"factor": printed_factor(examples), "variables": {}})
        why = "The LTE paper's printed rule was applied, with no test."
        return Proposal(model, "unchanged" if model == current else "unproven", why)
    # A dismissal with a reason is of a real change: the detector was not wrong.
    examples = [example for example in examples if not example.reason]
    variables, objections = {}, []
    tested: dict[int, Flags] = {}  # by verdict, a row of the comparison: any of its variables may alert it
    for variable, own in sorted(by_variable(examples).items()):
        training, low = TrainingSet(own), current.thresholds.low
        comparison = _cross_validated(training, low, settings)
        if comparison.objection:
            objections.append(f"Not used{f' for {variable}' if variable else ''}: {comparison.objection}.")
            before = current.of(variable)
            learnt = before if set(before.verdicts) <= {example.verdict for example in own} else UNTRAINED
        else:
            learnt = _fit(training, np.ones(len(own), bool), low, settings)
            for example, row in zip(own[-WINDOW:], np.transpose(comparison), strict=True):
                tested[example.verdict] = row | tested.get(example.verdict, False)
        if settings.classifier == "default":
            learnt = learnt.model_copy(update={"rules": rules(training.observations), "ends": ends(training)})
        if learnt != UNTRAINED:
            variables[variable] = learnt
    model = current.model_copy(update={"factor": 1, "variables": variables})
    if model == current:
        return Proposal(
            model,
            "rejected" if objections else "unchanged",
            " ".join(objections) or "The verdicts changed nothing.",
        )
    overall = Comparison(*np.array(list(tested.values()), bool).reshape(-1, 3).T)
    return Proposal(model, "adopted" if overall.enough else "unproven", " ".join([str(overall), *objections]))


def _fit(training: TrainingSet, kept: Flags, low: float, settings: Learning) -> VariableModel:
    examples = list(compress(training.examples, kept))
    factor, classifier = 1.0, None
    if settings.classifier == "none":
        factor = bounded_factor(examples, low)
    if settings.classifier != "none":
        classifier = Classifier.fit(training, kept, low * factor, settings.classifier == "svm")
    return VariableModel(
        verdicts=tuple(one.verdict for one in examples), factor=factor, classifier=classifier
    )


def _cross_validated(training: TrainingSet, low: float, settings: Learning) -> Comparison:
    count, features = len(training.examples), training.features
    example = training.example[features.traces.owner]
    window, trigger = np.arange(count)[-WINDOW:], triggers(features.traces)
    # The stored level cannot show another threshold.
    detector = trigger > low if settings.classifier == "none" else features.alarm
    alert = np.zeros(len(example), bool)
    for fold in range(min(FOLDS, len(window))):
        kept = ~np.isin(np.arange(count), window[fold::FOLDS])
        fitted = _fit(training, kept, low, settings)
        own = (
            fitted.judge(features, low)[1] & (features.traces.column("level") != NORMAL)
            if fitted.classifier
            else trigger > low * fitted.factor
        )
        alert |= own & ~kept[example]
    real = np.array([one.significant for one in training.examples])
    return Comparison(real[window], *(np.bincount(example, one)[window] > 0 for one in (detector, alert)))
