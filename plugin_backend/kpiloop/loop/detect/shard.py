"""Scoring one shard of the entities: a function of plain values, which any thread or process can run."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kpiloop.detectors.contract import EXCLUDE, Detector, Samples, State
from kpiloop.detectors.kpi.harm import Assessed
from kpiloop.domain.arrays import Flags, Floats, Ints, Records, kernel
from kpiloop.domain.calendar import Clock
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.traces import NORMAL
from kpiloop.loop.detect.columns import gather
from kpiloop.loop.detect.feedback import Feedback

# The planes of `latest`: when each series last had a sample, and a score, and when it last had a sample
# if that was in an anomaly. Minus infinity if it never has.
SEEN, SCORED, ACTIVE = 0, 1, 2
STARTS, CONTINUES, RESUMES = 1, 2, 3
AT_ONCE = 500_000  # samples; a detector's results take some 100 bytes for each

Begin = Callable[[Sequence[Entity]], State]  # gives new entities their state


@dataclass(frozen=True)
class Shard:
    """Never changed in place, so another thread may read it during a cycle."""

    names: list[str]  # of its entities
    state: State
    latest: Floats  # entities x series x 3

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    def state_of(self, name: str) -> State:
        return take(self.state, [self.rows[name]])

    def of(self, entities: Sequence[Entity], begin: Begin, series: int) -> "Shard":
        """With just these entities, of which the new ones come last."""
        names = [entity.name for entity in entities]
        kept = self if names == self.names else self.only(set(names))
        if not (new := entities[len(kept.names) :]):
            return kept
        state, latest = begin(new), np.full((len(new), series, 3), -np.inf)
        if kept.names:
            state = {name: np.concatenate([array, state[name]]) for name, array in kept.state.items()}
            latest = np.concatenate([kept.latest, latest])
        return Shard(names, state, latest)

    def only(self, names: Container[str]) -> "Shard":
        rows = [row for row, name in enumerate(self.names) if name in names]
        return Shard([self.names[row] for row in rows], take(self.state, rows), self.latest[rows])

    def with_rows(self, others: Iterable["Shard"], names: Container[str]) -> "Shard":
        """With the others' rows in place of its own, for these entities."""
        changed = self
        for other in others:
            if shared := [name for name in other.names if name in names and name in self.rows]:
                ours, theirs = [self.rows[x] for x in shared], [other.rows[x] for x in shared]
                changed = self.copy() if changed is self else changed
                for name, array in other.state.items():
                    changed.state[name][ours] = array[theirs]
                changed.latest[ours] = other.latest[theirs]
        return changed

    def copy(self) -> "Shard":
        state = {name: array.copy() for name, array in self.state.items()}
        return replace(self, state=state, latest=self.latest.copy())


EMPTY = Shard([], {}, np.zeros((0, 0, 3)))


@dataclass(frozen=True)
class Scoring:
    """The settings that every shard of one scan shares."""

    detector: Detector
    clock: Clock
    feedback: Feedback
    gap: int  # missing samples for longer than this end an anomaly, unless it is harmful
    settle: int  # how many of the samples are final
    with_bands: bool = False


class Rows(NamedTuple):
    """The samples that lie in anomalies."""

    key: Ints  # entity x series, flattened
    times: Ints
    joins: Ints  # STARTS, CONTINUES or RESUMES
    values: Floats

    def at(self, index: Ints | Flags | slice) -> "Rows":
        return Rows(*(column[index] for column in self))  # type: ignore[arg-type]


class Scored(NamedTuple):
    names: list[str]  # of the entities, in the order of all that follows
    rows: list[Rows]
    latest: Floats  # as of the newest sample
    settled: Floats  # the same, as of the last final one
    sampled: Flags  # entities x time x variables: there is a sample, and it is not under planned works
    muted: Flags  # entities x time: under planned works
    ongoing: list[tuple[int, int]]  # the confirmed anomalies that outlast the final samples
    bands: list[tuple[Grid, Floats, Floats]]  # samples with their expected values and spreads, if asked for
    trends: dict[int, Records]  # of a kpi monitor, by local day


def take(state: State, rows: Ints | Flags | Sequence[int]) -> State:
    return {name: array[rows] for name, array in state.items()}


def score_shard(
    shard: Shard, grid: Grid, thresholds: Floats, scoring: Scoring, begin: Begin
) -> tuple[Shard, Scored]:
    """The shard of the grid's entities after the final samples, and what was found in all the samples."""
    shard = shard.of(grid.entities, begin, thresholds.shape[1])
    grid, muted = scoring.feedback.without_works(grid)
    marks = scoring.feedback.marks(grid, shard.rows)
    ongoing = _exclude_ongoing(shard, grid, marks, thresholds, scoring)
    rows, bands, trends = [], [], {}

    def advance(moved: Shard, part: slice) -> None:
        times = grid.times[part]
        stretch = grid.between(times[0], times[-1] + 1)
        samples = Samples.of(stretch, marks[:, part], scoring.clock[part])
        values = samples.values
        scores = scoring.detector.score(moved.state, samples, thresholds)
        if isinstance(scores, Assessed):
            trends.update(scores.trends)
        if scoring.with_bands:
            bands.append((stretch, scores.expected, scores.spread))
        joins = _joins(moved.latest, times, scores.score, scores.level, values, scoring.gap)
        inside = np.flatnonzero(joins > 0)
        entity, time, series = np.unravel_index(inside, joins.shape)
        key = entity * joins.shape[2] + series
        rows.append(Rows(key, times[time], joins.take(inside), gather(values, scores, inside)))

    def after(before: Shard, first: int, last: int) -> Shard:
        moved = before.copy() if first < last else before
        steps = max(AT_ONCE // (len(shard.names) * len(grid.variables)), 1)
        for at in range(first, last, steps):
            advance(moved, slice(at, min(at + steps, last)))
        return moved

    settled = after(shard, 0, scoring.settle)
    newest = after(settled, scoring.settle, grid.length)
    found = rows, newest.latest, settled.latest, ~np.isnan(grid.values), muted, ongoing, bands, trends
    return settled, Scored(shard.names, *found)


def _exclude_ongoing(
    shard: Shard, grid: Grid, marks: Ints, thresholds: Floats, scoring: Scoring
) -> list[tuple[int, int]]:
    """Keep confirmed anomalies out of the baseline until they end, which a trial on a copy finds."""
    ongoing = []
    for _, span, row, columns in scoring.feedback.spans_in(grid, shard.rows):
        if span.ongoing:
            trial, first = marks[[row]], grid.index(span.end + 1)
            trial[0, first:, columns] = EXCLUDE
            samples = Samples.of(grid.of(slice(row, row + 1)), trial, scoring.clock)
            scores = scoring.detector.score(take(shard.state, [row]), samples, thresholds[[row]])
            series = columns.start or 0
            over = (scores.level[0, first:, series] == NORMAL) & ~np.isnan(scores.score[0, first:, series])
            last = first + int(over.argmax()) if over.any() else grid.length
            marks[row, first:last, columns] = EXCLUDE
            if last >= scoring.settle:
                ongoing.append(span.ongoing)
    return ongoing


@kernel
def _joins(
    latest: Floats,
    times: Ints,
    score: Floats,
    level: Ints,
    values: Floats,
    gap: int,
) -> Ints:
    """Mark each sample that STARTS an anomaly, CONTINUES one, or RESUMES one after a long gap."""
    joins = np.zeros(level.shape, np.int8)
    for e in range(level.shape[0]):
        for t in range(level.shape[1]):
            for s in range(level.shape[2]):
                if np.isnan(score[e, t, s]):
                    if not np.isnan(values[e, t, s]):
                        latest[e, s, SEEN] = times[t]
                    continue
                latest[e, s, SEEN] = latest[e, s, SCORED] = times[t]
                active = level[e, t, s] != NORMAL
                if active:
                    since = times[t] - latest[e, s, ACTIVE]
                    joins[e, t, s] = CONTINUES if since <= gap else RESUMES if since < np.inf else STARTS
                latest[e, s, ACTIVE] = times[t] if active else -np.inf
    return joins
