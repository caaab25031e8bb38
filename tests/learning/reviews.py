"""Small anomalies, the verdicts on them, and the models that those teach."""

from itertools import count

import numpy as np

from kpiloop.domain.monitor import Learning
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import HOUR
from kpiloop.domain.traces import ALARM, CANDIDATE, Series, Traces
from kpiloop.domain.verdicts import Example, Instance, Window
from kpiloop.learning.classifier.default import Classifier
from kpiloop.learning.classifier.training import TrainingSet, by_variable
from kpiloop.learning.model import Model, VariableModel
from kpiloop.learning.update import update

FIRST = Model(thresholds=Thresholds(10, 20, 40))
_numbers = count(1)


def anomaly(*scores, entity="A", variable="traffic", sign=-1, peers=0):
    """Hourly from time zero."""
    score = np.array(scores, float)
    level = np.where(score >= FIRST.thresholds.low, ALARM, CANDIDATE)
    columns = {"score": score, "level": level, "deviation": sign * score, "peers": peers}
    columns |= {"observed": 100 + sign * score, "expected": 100, "spread": 5}
    rows = np.column_stack(np.broadcast_arrays(*columns.values())).astype(np.float32)
    times = HOUR * np.arange(len(score))
    return Traces([Series(entity, variable)], np.array([0, len(score)]), times, tuple(columns), rows)


def verdict(kind, *members, hours=None, **facts):
    number, traces = next(_numbers), Traces.join(members)
    alerted = tuple(kind != "added" and bool((one.column("level") == ALARM).any()) for one in members)
    window = hours and Window(start=hours[0] * HOUR, end=hours[1] * HOUR)
    return Example(number, kind, number, Instance(number, traces, alerted), window, **facts)


def rounds(times, *pairs):
    """Each (kind, anomaly) in turn, so many times over."""
    return [verdict(kind, one) for _ in range(times) for kind, one in pairs]


def fitted(examples):
    """The classifier alone, with no rule and no guard."""
    variables = {
        name: VariableModel(classifier=Classifier.fit(TrainingSet(own), np.ones(len(own), bool), 10))
        for name, own in by_variable(examples).items()
    }
    return FIRST.model_copy(update={"variables": variables})


def propose(examples, current=FIRST, **settings):
    return update(current, examples, Learning(**settings))


def learnt_from(examples, **settings):
    return propose(examples, **settings).model


def alerts(model, traces):
    return model.judge(traces).alert.tolist()
