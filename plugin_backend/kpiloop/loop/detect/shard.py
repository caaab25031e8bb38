"""A block of entities that is scored on one core, apart from the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

import numpy as np

from kpiloop.detectors.contract import EXCLUDE, Detector, Samples, State
from kpiloop.domain.arrays import Flags, Floats, Ints, kernel
from kpiloop.domain.calendar import Clock
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.traces import NORMAL
from kpiloop.loop.detect.columns import gather
from kpiloop.loop.detect.feedback import Feedback, columns_of

NEVER = -(2**62)
# The planes of a track: the time of each series' latest sample, latest score, and latest sample
# if that was in an anomaly.
SEEN, SCORED, ACTIVE = 0, 1, 2
STARTS, CONTINUES = 1, 2

Listener = Callable[[Grid, Floats, Floats], None]  # told the samples, their expected values and spreads


class Rows(NamedTuple):
    """The samples that lie in anomalies."""

    key: Ints  # entity x series, flattened
    times: Ints
    continues: Flags
    values: Floats

    def at(self, index: Ints | Flags | slice) -> "Rows":
        return Rows(self.key[index], self.times[index], self.continues[index], self.values[index])


@dataclass(frozen=True)
class Scoring:
    """What every shard of one scan shares."""

    detector: Detector
    clock: Clock
    feedback: Feedback
    directions: Floats  # for each series: 1 if only a rise is bad, -1 if only a fall, else 0
    gap: int  # missing samples for longer than this end an anomaly
    settle: int  # how many of the samples are final
    listeners: Sequence[Listener]
    lasting: list[tuple[int, int]] = field(
        default_factory=list
    )  # filled with the spans that outlast `settle`


def take(state: State, rows: Ints | Flags | Sequence[int]) -> State:
    return {name: array[rows] for name, array in state.items()}


@dataclass
class Shard:
    entities: list[Entity]
    state: State
    track: Ints  # entities x series x 3
    lock: Lock = field(default_factory=Lock)

    def __post_init__(self) -> None:
        self.rows = {entity.name: row for row, entity in enumerate(self.entities)}

    @staticmethod
    def new(entities: Sequence[Entity], state: State, series: int) -> "Shard":
        return Shard(list(entities), state, np.full((len(entities), series, 3), NEVER))

    def extend(self, other: "Shard") -> None:
        with self.lock:
            self.state = {
                name: np.concatenate([array, other.state[name]]) for name, array in self.state.items()
            }
            self.track = np.concatenate([self.track, other.track])
            self.entities += other.entities
            self.__post_init__()

    def only(self, kept: Flags) -> "Shard":
        if kept.all():
            return self
        entities = [entity for entity, keep in zip(self.entities, kept, strict=True) if keep]
        return Shard(entities, take(self.state, kept), self.track[kept])

    def score(self, grid: Grid, thresholds: Floats, scoring: Scoring) -> tuple[list[Rows], Ints]:
        """Advance over the final samples, and score the rest on a copy, whose track is given too."""
        marks = scoring.feedback.marks(grid, self.rows)
        self._exclude_ongoing(grid, marks, thresholds, scoring)
        found = []

        def advance(state: State, track: Ints, part: slice) -> None:
            values, times = np.ascontiguousarray(grid.values[:, part]), grid.times[part]
            samples = Samples(values, np.ascontiguousarray(marks[:, part]), scoring.clock[part])
            scores = scoring.detector.score(state, samples, thresholds)
            for listener in scoring.listeners:
                listener(grid.between(times[0], times[-1] + 1), scores.expected, scores.spread)
            deviation = values, scores.expected, scores.spread, scoring.directions
            joins = _follow(track, times, scores.score, scores.level, *deviation, scoring.gap)
            entity, time, series = np.unravel_index(np.flatnonzero(joins), joins.shape)
            key, continues = entity * joins.shape[2] + series, joins[entity, time, series] == CONTINUES
            found.append(Rows(key, times[time], continues, gather(values, scores, entity, time, series)))

        if scoring.settle:
            with self.lock:
                advance(self.state, self.track, slice(scoring.settle))
        track = self.track.copy()
        if scoring.settle < grid.length:
            advance(
                {name: array.copy() for name, array in self.state.items()}, track, slice(scoring.settle, None)
            )
        return found, track

    def _exclude_ongoing(self, grid: Grid, marks: Ints, thresholds: Floats, scoring: Scoring) -> None:
        """Keep a confirmed anomaly out of the baseline until it ends, which a trial on a copy finds."""
        for span in scoring.feedback.excluded:
            if (
                span.lasting
                and span.series.entity in self.rows
                and (columns := columns_of(grid, span.series))
            ):
                row, first = self.rows[span.series.entity], grid.index(span.end + 1)
                trial = marks[[row]]
                trial[0, first:, columns] = EXCLUDE
                samples = Samples(grid.values[[row]], trial, scoring.clock)
                scores = scoring.detector.score(take(self.state, [row]), samples, thresholds[[row]])
                series = columns.start or 0
                over = (scores.level[0, first:, series] == NORMAL) & ~np.isnan(
                    scores.score[0, first:, series]
                )
                last = first + int(over.argmax()) if over.any() else grid.length
                marks[row, first:last, columns] = EXCLUDE
                if last >= scoring.settle:
                    scoring.lasting.append(span.lasting)


@kernel
def _follow(
    track: Ints,
    times: Ints,
    score: Floats,
    level: Ints,
    values: Floats,
    expected: Floats,
    spread: Floats,
    directions: Floats,
    gap: int,
) -> Ints:
    """Mark each sample that STARTS or CONTINUES an anomaly. A short gap does not end one."""
    joins = np.zeros(level.shape, np.int8)
    for e in range(level.shape[0]):
        for t in range(level.shape[1]):
            for s in range(level.shape[2]):
                if np.isnan(score[e, t, s]):
                    if not np.isnan(values[e, t, s]):
                        track[e, s, SEEN] = times[t]
                    continue
                track[e, s, SEEN] = track[e, s, SCORED] = times[t]
                active = level[e, t, s] != NORMAL
                if active:
                    running = times[t] - track[e, s, ACTIVE] <= gap
                    # A change for the better starts nothing, but noise does not cut an anomaly short.
                    better = (expected[e, t, s] - values[e, t, s]) * directions[s]
                    active = not (directions[s] != 0 and better > (spread[e, t, s] if running else 0))
                    if active:
                        joins[e, t, s] = CONTINUES if running else STARTS
                track[e, s, ACTIVE] = times[t] if active else NEVER
    return joins
