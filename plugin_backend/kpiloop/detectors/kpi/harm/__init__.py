"""A KPI detector says what is unusual. This layer around it says what is harmful, and what that costs.

It raises and holds alarms in a KPI's bad direction, holds back what is too small to matter, applies the
hard limits, and follows each series from day to day. Each series is judged alone.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kpiloop.detectors.contract import Detector, Samples, Scores, State
from kpiloop.detectors.kpi.harm import kernel, trends
from kpiloop.detectors.kpi.harm.rules import rules_of
from kpiloop.domain.arrays import Floats, Records, as_records
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import WEEK

OWN = "harm "  # starts the names of its arrays in the state


@dataclass(frozen=True, kw_only=True)
class Assessed(Scores):
    evidence: Floats  # entities x time x series x kernel.EVIDENCE; zero outside anomalies
    trends: dict[int, Records]  # for each local day, entities x series, as they stood when it began


class Harm(Detector):
    kind = "kpi"

    def __init__(self, inner: Detector, monitor: Monitor) -> None:
        super().__init__(inner.step, inner.variables, inner.options)
        self.inner, self.monitor, self.rules = inner, monitor, rules_of(monitor, inner.variables)
        self.signals, self.thresholds, self.training = inner.signals, inner.thresholds, inner.training
        self.memory = max(inner.memory, 3 * WEEK) if self.rules["declared"].any() else inner.memory

    def only(self, variables: tuple[str, ...]) -> Self:
        return type(self)(self.inner.only(variables), self.monitor)

    def fresh(self, entities: int) -> State:
        return self.inner.fresh(entities) | self._fresh(entities)

    def rewound(self, state: State) -> State:
        return self.inner.rewound(_inner(state)) | self._fresh(len(state[OWN + "series"]))

    def _fresh(self, entities: int) -> State:
        shape, profiles = (entities, len(self.variables)), int(self.rules["declared"].sum())
        return {
            OWN + "series": np.zeros((*shape, len(kernel.SERIES)), np.float32),
            OWN + "profiles": np.full((entities, profiles, 48, len(kernel.SLOT)), np.nan, np.float32),
            OWN + "trends": np.zeros((*shape, len(trends.TREND)), np.float32),
            OWN + "references": np.zeros((*shape, 2, len(trends.REFERENCE)), np.float32),
            OWN + "weeks": np.full((*shape, 7), np.nan, np.float32),
        }

    def score(self, state: State, samples: Samples, thresholds: Floats) -> Assessed:
        clock, values, volumes, rules = samples.clock, samples.values, samples.volumes, self.rules
        if volumes is not None and rules["min_volume"].any():
            samples = replace(samples, values=kernel.with_enough(values, volumes, rules))
        inner = _inner(state)
        scores = self.inner.score(inner, samples, thresholds)
        state |= inner  # a detector may have replaced an array
        score, expected = (np.require(x, np.float32, ["C", "W"]) for x in (scores.score, scores.expected))
        level = np.require(scores.level, np.int8, ["C", "W"])

        days = range(clock.day.min(), clock.day.max() + 1) if len(clock.day) else range(0)
        evidence = np.zeros((*values.shape, len(kernel.EVIDENCE)), np.float32)
        closed = np.zeros((len(days), len(values), len(rules)), kernel.CLOSED_DAY)
        kernel.advance(
            self.step,
            rules,
            (days.start, clock.day, clock.day_off, clock.slot),
            (values, values[:0] if volumes is None else volumes, samples.marks),
            (np.ascontiguousarray(thresholds[..., 0]), self.thresholds.low),
            (_records(state, "series", kernel.SERIES), _records(state, "profiles", kernel.SLOT)),
            (score, level, expected, as_records(evidence, kernel.EVIDENCE), closed),
        )
        trend, references = (
            _records(state, "trends", trends.TREND),
            _records(state, "references", trends.REFERENCE),
        )
        daily = trends.advance(rules, closed, (trend, references, state[OWN + "weeks"]))
        given = vars(scores) | {"score": score, "level": level, "expected": expected}
        return Assessed(**given, evidence=evidence, trends=dict(zip(days, daily, strict=True)))


def _records(state: State, name: str, kind: Any) -> Records:
    return as_records(state[OWN + name], kind)


def _inner(state: State) -> State:
    return {name: array for name, array in state.items() if not name.startswith(OWN)}
