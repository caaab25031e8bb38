"""Thresholds for every series, and the two rules by which verdicts move them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import exp
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from kpiloop.domain.arrays import Floats
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.traces import ALARM, Series
from kpiloop.domain.verdicts import Lesson

GAIN = 0.3  # the step, in logarithms, that many verdicts all pulling one way would call for
STEP = 0.1  # the most that one update moves a monitor's thresholds; a refinement moves half as far
REFINED = 2.0  # a variable's or an entity's factor stays between this and its inverse
# Imagined verdicts that call for no change. The narrower the level, the more real ones it takes.
MONITOR_PRIOR, VARIABLE_PRIOR, ENTITY_PRIOR = 2, 20, 30
EDGE = 0.25  # a misplaced edge counts as this share of a false alarm or a miss


class ThresholdTable(BaseModel):
    """A series' thresholds are the monitor's, times its variable's factor, times its entity's."""

    model_config = ConfigDict(frozen=True)

    monitor: Thresholds
    variables: dict[str, float] = {}
    entities: dict[str, float] = {}

    def lookup(self, entities: Sequence[str], variables: Sequence[str]) -> Floats:
        """float32, entities x variables x (low, medium, high)."""
        by_variable = np.outer(_factors(self.variables, variables), self.monitor).astype(np.float32)
        return _factors(self.entities, entities).astype(np.float32)[:, None, None] * by_variable

    def lows(self, series: Sequence[Series]) -> Floats:
        """The alert line of each series."""
        entities = _factors(self.entities, [one.entity for one in series])
        return self.monitor.low * entities * _factors(self.variables, [one.variable for one in series])


def _factors(known: Mapping[str, float], names: Sequence[str]) -> Floats:
    return np.array([known.get(name, 1.0) for name in names]) if known else np.ones(len(names))


def _scaled(thresholds: Thresholds, factor: float) -> Thresholds:
    """Kept where float32 holds them and scores can be divided by them."""
    return Thresholds(*(min(max(one * factor, 1e-6), 1e6) for one in thresholds))


def printed_step(table: ThresholdTable, lessons: Sequence[Lesson]) -> ThresholdTable:
    """The LTE paper's equations 1 and 2, over every verdict so far. They are unstable: dismissals
    lower the thresholds, which raises more false alarms, and agreement doubles them."""
    count = Counter(lesson.kind for lesson in lessons)
    update = (count["confirmed"] - count["dismissed"] + count["added"]) / max(len(lessons), 1)
    return table.model_copy(update={"monitor": _scaled(table.monitor, 1 + update)})


class Vote(NamedTuple):
    """What a verdict says of one series' alert line."""

    series: Series
    weight: float
    pull: float  # from -1, lower the line, to 1, raise it; 0 where the expert agrees
    holds: int  # 1 or -1 where a full step in that direction would undo an agreement


def bounded_step(table: ThresholdTable, lessons: Sequence[Lesson]) -> ThresholdTable:
    """One small step on verdicts that no earlier step has used: up for false alarms, down for misses."""
    votes = [vote for lesson in lessons if lesson.reason is None for vote in _votes(table, lesson)]
    if not any(vote.pull for vote in votes):
        return table
    pull, weight = _tally(votes)
    return ThresholdTable(
        monitor=_scaled(table.monitor, _factor(pull / (weight + MONITOR_PRIOR), STEP)),
        variables=_refined(table.variables, votes, "variable", pull / weight, VARIABLE_PRIOR),
        entities=_refined(table.entities, votes, "entity", pull / weight, ENTITY_PRIOR),
    )


def _votes(table: ThresholdTable, lesson: Lesson) -> Iterator[Vote]:
    traces = lesson.case.traces
    alarms = traces.column("level") == ALARM
    heights = traces.peak(traces.column("score")) / table.lows(traces.series)
    # The line may have moved since: an alarm that it no longer raises is mended already.
    raised = (traces.peak(alarms.astype(float)) > 0) & (heights > 1)
    alerted = np.array(lesson.case.alerted, bool)
    # An alerted incident is judged by its alerted members.
    members = np.flatnonzero((alerted | ~alerted.any()) & (heights > 0))
    for member in members.tolist():
        height = float(heights[member])
        pull, holds = 0.0, 0
        if lesson.significant and raised[member]:
            holds = int(height < exp(STEP))
            if lesson.kind == "modified" and lesson.window:
                times = traces.times[alarms]
                too_wide = np.sign([lesson.window.start - times.min(), times.max() - lesson.window.end])
                pull = EDGE * float(too_wide.sum())
        elif lesson.significant:
            pull = -min(height, 1)  # the farther from the line, the less a step can do about it
        elif raised[member] and alerted[member]:
            pull = 1 / height
        else:
            holds = -int(exp(-STEP) < height <= 1)
        yield Vote(traces.series[member], 1 / len(members), pull, holds)


def _tally(votes: Sequence[Vote]) -> tuple[float, float]:
    """The net pull and the weight. Agreements that a step would undo can stop it, but start none."""
    pull = sum(vote.weight * vote.pull for vote in votes)
    direction = 1 if pull > 0 else -1
    held = sum(vote.weight for vote in votes if vote.holds == direction)
    return direction * max(abs(pull) - held, 0), sum(vote.weight for vote in votes)


def _factor(pull: float, limit: float) -> float:
    return exp(min(max(GAIN * pull, -limit), limit))


def _refined(
    factors: Mapping[str, float], votes: Sequence[Vote], level: str, pooled: float, prior: float
) -> dict[str, float]:
    """Each variable or entity moves by how far its own votes differ from everyone's."""
    groups: defaultdict[str, list[Vote]] = defaultdict(list)
    for vote in votes:
        groups[getattr(vote.series, level)].append(vote)
    moved = dict(factors)
    for name, own in groups.items():
        pull, weight = _tally(own)
        factor = factors.get(name, 1) * _factor((pull - pooled * weight) / (weight + prior), STEP / 2)
        moved[name] = round(min(max(factor, 1 / REFINED), REFINED), 4)
    return {name: factor for name, factor in moved.items() if factor != 1}
