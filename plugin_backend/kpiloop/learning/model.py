"""A model version: thresholds and a classifier as plain data, and the judgement that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.traces import ALARM, Traces
from kpiloop.learning.classifier.default import Classifier
from kpiloop.learning.classifier.explanations import reason
from kpiloop.learning.classifier.inputs import TraceFeatures
from kpiloop.learning.thresholds import ThresholdTable


@dataclass(frozen=True)
class Judgement:
    """For each row of some traces, from that row and the earlier ones of its trace alone."""

    probability: Floats  # 0 to 1: how likely an expert is to call it significant
    alert: Flags


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1  # raise it when a stored number comes to mean something else
    thresholds: Thresholds
    initial_low: float | None = None  # `low` before the classifier came
    variables: dict[str, float] = {}  # factors on the thresholds
    entities: dict[str, float] = {}
    classifier: Classifier | None = None
    # Whether it alerts each recent verdict's incident when fitted without it, for the next guard.
    held_out: dict[int, bool] = {}

    @classmethod
    def load(cls, stored: str) -> Self | None:
        """None if this code cannot apply it: it has another format, or none."""
        try:
            model = cls.model_validate_json(stored)
        except ValidationError:
            return None
        return model if "format" in model.model_fields_set else None

    @property
    def table(self) -> ThresholdTable:
        return ThresholdTable.model_construct(
            monitor=self.thresholds, variables=self.variables, entities=self.entities
        )

    def thresholds_for(self, entities: Sequence[str], variables: Sequence[str]) -> Floats:
        """float32, entities x variables x (low, medium, high). Telemetry has the one variable ""."""
        return self.table.lookup(entities, variables)

    def judge(self, traces: Traces) -> Judgement:
        """With no classifier, the detector alone decides."""
        if self.classifier is None or not len(traces):
            score = traces.column("score")
            line = self.table.lows(traces.series)[traces.owner]
            return Judgement(score / (score + line), traces.column("level") == ALARM)
        data = TraceFeatures(traces, self.table, self.classifier.columns, self.classifier.cues)
        probability = self.classifier.probability(data)
        return Judgement(probability, self.classifier.alert(data, probability))

    def explain(self, trace: Traces) -> str:
        """Why this one trace is alerted or held back, in a sentence or two for a NOC engineer."""
        peak, line = trace.peak(trace.column("score"))[0], self.table.lows(trace.series)[0]
        side = "above" if peak >= line else "below"
        facts = f"Its score of {peak:.3g} is {side} the alert threshold of {line:.3g}."
        if self.classifier is None:
            unsure = peak >= line and not self.judge(trace).alert.any()
            return f"{facts} It was too short to raise an alert." if unsure else facts
        data = TraceFeatures(trace, self.table, self.classifier.columns, self.classifier.cues)
        return f"{facts} {reason(self.classifier, data)}"
