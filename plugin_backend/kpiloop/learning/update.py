"""Interface I: verdicts in, a new model out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kpiloop.domain.arrays import Flags
from kpiloop.domain.monitor import Learning
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.traces import NORMAL, Traces
from kpiloop.domain.verdicts import Example
from kpiloop.learning.classifier.default import Classifier
from kpiloop.learning.classifier.training import TrainingSet
from kpiloop.learning.guard import Outcome, guard, recent
from kpiloop.learning.model import Model
from kpiloop.learning.thresholds import ThresholdTable, bounded_step, printed_step

REMEMBERED = 5000  # the latest examples, which the classifier is fitted to
FOLDS = 4
LOWEST = 0.9  # the share of its first height that the alert threshold keeps beside a classifier
UNPROVEN_STEP = 5  # how many more verdicts an unproven classifier is trusted for


@dataclass(frozen=True)
class Proposal:
    model: Model
    outcome: Outcome
    why: str


def update(current: Model, examples: Sequence[Example], since: int, settings: Learning) -> Proposal:
    """Examples come oldest first; those whose verdict is above `since` are new to this update."""
    if settings.update == "paper":
        model = _with(printed_step(current.table, examples))
        return Proposal(model, "unproven", "The LTE paper's printed rule is applied as it stands, unguarded.")
    table = _stepped(current, examples, since)
    labelled = [example for example in examples if example.reason is None][-REMEMBERED:]
    window = recent(examples)
    training, initial_low = None, current.initial_low or current.thresholds.low
    if labelled and settings.classifier != "none":
        table = _floored(table, LOWEST * initial_low)
        training = TrainingSet.of(labelled, table)
    before = [
        current.held_out.get(example.verdict, alerted)
        for example, alerted in zip(window, _alerted(current, window).tolist(), strict=True)
    ]
    if training is None:
        model = _with(table)
        if settings.classifier != "none" and (current.initial_low or model != current):
            model = model.model_copy(update={"initial_low": initial_low})
        after = np.zeros(len(window), bool)
        for fold in range(min(FOLDS, len(window))):
            without = set(window[fold::FOLDS])
            others = [example for example in examples if example not in without]
            after[fold::FOLDS] = _alerted(_with(_stepped(current, others, since)), window[fold::FOLDS])
        comparison = guard(window, before, after)
    else:
        # Additions that the detector never saw teach the classifier nothing, and alone earn it no trust.
        svm, verdicts = settings.classifier == "svm", min(len(labelled), 2 * len(np.unique(training.example)))
        after = _cross_checked(training, len(labelled), len(window), verdicts, svm)
        comparison = guard(window, before, after)
        if comparison.outcome == "unproven":
            verdicts = min(
                verdicts, UNPROVEN_STEP + (current.classifier.verdicts if current.classifier else 0)
            )
        held_out = dict(zip((example.verdict for example in window), after.tolist(), strict=True))
        classifier = Classifier.fit(training, verdicts, svm)
        learnt = {"classifier": classifier, "held_out": held_out, "initial_low": initial_low}
        model = _with(training.data.table).model_copy(update=learnt)
    if model == current:
        return Proposal(current, "rejected", "The verdicts call for no change.")
    return Proposal(model, *comparison)


def _stepped(current: Model, examples: Sequence[Example], since: int) -> ThresholdTable:
    new = [example for example in examples if example.verdict > since]
    return bounded_step(current.table, new, [example for example in examples if example.verdict <= since])


def _floored(table: ThresholdTable, lowest: float) -> ThresholdTable:
    """Experts seek out misses but see few of the false alarms that a lower line brings, so it would sink
    without end. The classifier alerts below the line with more discernment."""
    lift = max(lowest / table.monitor.low, 1)
    variables, entities = (
        {name: factor for name, factor in factors.items() if factor > 1}
        for factors in (table.variables, table.entities)
    )
    monitor = Thresholds(*(lift * one for one in table.monitor))
    return ThresholdTable(monitor=monitor, variables=variables, entities=entities)


def _with(table: ThresholdTable) -> Model:
    return Model(thresholds=table.monitor, variables=table.variables, entities=table.entities)


def _alerted(model: Model, examples: Sequence[Example]) -> Flags:
    """Whether the model alerts each example's incident."""
    traces = Traces.join([example.instance.traces for example in examples])
    owner = np.repeat(np.arange(len(examples)), [len(example.instance.traces) for example in examples])[
        traces.owner
    ]
    if model.classifier:
        alert = model.judge(traces).alert & (traces.column("level") != NORMAL)
    else:  # the frozen level cannot show a change of thresholds
        alert = model.table.raises(traces)
    return np.bincount(owner[alert], minlength=len(examples)) > 0


def _cross_checked(training: TrainingSet, examples: int, window: int, verdicts: int, svm: bool) -> Flags:
    """Whether each of the last examples is alerted by a classifier that was fitted without it."""
    data, alerted = training.data, np.zeros(examples, bool)
    for fold in range(min(FOLDS, window)):
        without = np.arange(examples - window + fold, examples, FOLDS)
        classifier = Classifier.fit(training, verdicts, svm, without)
        own = np.isin(training.example, without)
        if own.any():
            part = data.only(own)
            alert = classifier.alert(part, classifier.probability(part))
            alerted[training.example[own][part.traces.owner[alert]]] = True
    return alerted[examples - window :]
