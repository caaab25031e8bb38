"""A model version as plain data, and the judgement that it gives. Each KPI has a model of its own."""

from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.traces import BREACH, HARMFUL, HARMLESS, Traces
from kpiloop.learning.classifier.default import Classifier, prior
from kpiloop.learning.classifier.ends import End, faded
from kpiloop.learning.classifier.features import Features, Pattern, running_peak
from kpiloop.learning.classifier.rules import Rule, outlasts, suppressed
from kpiloop.learning.thresholds import Shift


class Judgement(NamedTuple):
    """For each row of some traces, from that row and the earlier ones of its trace alone."""

    probability: Floats  # that an expert calls it significant
    alert: Flags


class VariableModel(BaseModel, frozen=True, extra="forbid"):
    """All that the verdicts on one KPI taught. A telemetry monitor has one, for the variable ""."""

    verdicts: tuple[int, ...] = ()  # that the shift and the classifier were fitted to
    shift: Shift = Shift()  # of the thresholds
    classifier: Classifier | None = None
    rules: tuple[Rule, ...] = ()
    dismissed_harm: tuple[tuple[Pattern, float], ...] = ()
    ends: dict[str, End] = {}  # by entity

    def judge(self, features: Features, low: float) -> tuple[Floats, Flags]:
        """Log odds, and alerts. One that is raised lasts as long as the detector's alarm."""
        odds, raises = prior(features, low), features.alarm
        if self.classifier:
            odds = self.classifier.log_odds(features, low)
            raises = self.classifier.raises(features, odds)
        if self.rules:
            raises = raises & ~suppressed(self.rules, features)
        raises = raises | features.alarm & outlasts(self.dismissed_harm, features)
        alert = raises | features.alarm & (running_peak(features.traces, raises) > 0)
        if self.ends:
            ends = (self.ends.get(one.entity) for one in features.traces.series)
            shares = np.array([end.share if end else 0 for end in ends])
            alert &= ~faded(features, shares[features.traces.owner])
        return odds, alert


class Model(BaseModel, frozen=True, extra="forbid"):
    format: Literal[2] = 2  # raise it when a stored number comes to mean something else
    thresholds: Thresholds  # the detector's own
    shift: Shift = Shift()  # of those of every variable, where there is no classifier
    variables: dict[str, VariableModel] = {}
    # Verdicts after the first id, up to the second, that a rollback took out of learning.
    set_aside: tuple[tuple[int, int], ...] = ()

    @classmethod
    def load(cls, stored: str) -> Self | None:
        """None if this code cannot apply it: it has another format, or none."""
        try:
            model = cls.model_validate_json(stored)
        except ValidationError:
            return None
        return model if "format" in model.model_fields_set else None

    @classmethod
    def untrained(cls, thresholds: Thresholds, before: Self | None = None) -> Self:
        """A rollback holds when learning starts again."""
        return cls(thresholds=thresholds, set_aside=before.set_aside if before else ())

    def of(self, variable: str) -> VariableModel:
        return self.variables.get(variable, UNTRAINED)

    def takes(self, verdict: int) -> bool:
        return not any(after < verdict <= last for after, last in self.set_aside)

    def low(self, variable: str) -> float:
        """The alert threshold."""
        return self.thresholds.low * self.shift.factor * self.of(variable).shift.factor

    def thresholds_for(self, entities: Sequence[str], variables: Sequence[str]) -> Floats:
        """float32, entities x variables x (low, medium, high)."""
        own = np.outer(
            [self.shift.factor * self.of(name).shift.factor for name in variables], self.thresholds
        )
        return np.tile(own.astype(np.float32), (len(entities), 1, 1))

    def typical(self, variables: Sequence[str]) -> Thresholds:
        """The thresholds of the median variable."""
        factor = self.shift.factor * median(self.of(name).shift.factor for name in variables)
        return Thresholds(*(one * factor for one in self.thresholds))

    def judge(self, traces: Traces) -> Judgement:
        """What was learnt decides, except on limits and on what is too small. It ends no known harm."""
        features = Features(traces)
        odds, alert = prior(features, self.thresholds.low * self.shift.factor), features.alarm.copy()
        numbers = {name: at for at, name in enumerate(self.variables)}
        variable = np.array([numbers.get(series.variable, -1) for series in traces.series], int)[traces.owner]
        for at, own in enumerate(self.variables.values()):
            if (rows := variable == at).any():
                odds[rows], alert[rows] = own.judge(Features(traces.keep(rows)), self.thresholds.low)
        harm = traces.column("harm")
        alert = alert & (harm != HARMLESS) | (harm == BREACH)
        alert |= (harm == HARMFUL) & (running_peak(traces, alert) > 0)
        return Judgement((1 + np.tanh(odds / 2)) / 2, alert)


UNTRAINED = VariableModel()
