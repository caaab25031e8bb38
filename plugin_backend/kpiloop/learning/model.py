"""A model version: thresholds and a classifier as plain data, and the judgement that they give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.traces import ALARM, Traces


@dataclass(frozen=True)
class Judgement:
    """For each row of some traces, from that row and the earlier ones of its trace alone."""

    belief: Floats  # 0 to 1: how likely an expert is to call it significant
    alert: Flags


class Model(BaseModel):
    model_config = ConfigDict(frozen=True)

    thresholds: Thresholds

    def thresholds_for(self, entities: Sequence[str], variables: Sequence[str]) -> Floats:
        """float32, entities x variables x (low, medium, high). Telemetry has the one variable ""."""
        return np.tile(np.array(self.thresholds, np.float32), (len(entities), len(variables), 1))

    def judge(self, traces: Traces) -> Judgement:
        """With no verdicts, the detector alone decides."""
        score = traces.column("score")
        return Judgement(score / (score + self.thresholds.low), traces.column("level") == ALARM)

    def explain(self, trace: Traces) -> str:
        """Why this one trace is alerted or held back, in a sentence or two for a NOC engineer."""
        side = "above" if self.judge(trace).alert.any() else "below"
        return f"Its score of {trace.column('score').max():.3g} is {side} the alert line, {self.thresholds.low:.3g}."
