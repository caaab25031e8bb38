"""A series against its expected behaviour, with the incidents on it."""

from dataclasses import dataclass, replace

import numpy as np
from tsdownsample import MinMaxDownsampler

from kpiloop.domain.arrays import Floats, Ints
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import WEEK, format_duration
from kpiloop.domain.traces import Series
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.history import history, scores_of
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.review.views import Chart, Region
from kpiloop.store import incidents, monitors
from kpiloop.store.blobs import unpack_grids

MOST_STEPS, USUAL_STEPS = 300_000, 2016


@dataclass(frozen=True)
class Scored:
    """One entity's samples against what was expected, each as steps x variables."""

    monitor: Monitor
    grid: Grid
    expected: Floats
    spread: Floats

    def between(self, variable: str, start: int, end: int) -> tuple[Ints, Floats, Floats, Floats]:
        """Times, observed, expected and spread."""
        at = slice(self.grid.index(start), self.grid.index(end)), self.grid.variables.index(variable)
        return self.grid.times[at[0]], self.grid.values[0][at], self.expected[at], self.spread[at]

    def chart(self, variable: str, start: int, end: int, points: int) -> Chart:
        times, observed, expected, spread = self.between(variable, start, end)
        first, last, known = 0, len(times), np.flatnonzero(~np.isnan(observed))
        if self.monitor.runs and len(known):
            first, last = int(known[0]), int(known[-1]) + 1
        shown = first + _thinned(observed[first:last], points)
        return Chart.model_construct(
            unit=self.monitor.variable(variable).unit,
            step=self.monitor.step,
            times=times[shown].tolist(),
            observed=_numbers(observed[shown]),
            expected=_numbers(expected[shown]),
            lower=_numbers((expected - spread)[shown]),
            upper=_numbers((expected + spread)[shown]),
            regions=[],
            note="",
        )


def scored(scorer: Scorer, feed: Feed, grid: Grid) -> Scored:
    if not grid.length:
        return Scored(scorer.monitor, grid, grid.values[0], grid.values[0])
    scores = scores_of(scorer, feed, grid)
    return Scored(scorer.monitor, grid, scores.expected[0], scores.spread[0])


def newest(scorer: Scorer, feed: Feed) -> int:
    """There are no samples from this time on."""
    now = scorer.clock() + feed.offset
    return min(now, feed.extent[1]) if feed.extent else now


def chart(scorer: Scorer, name: str, variable: str, start: int | None, end: int | None, points: int) -> Chart:
    """With no times, the entity's latest samples."""
    monitor, step, note = scorer.monitor, scorer.monitor.step, ""
    with scorer.store.read() as db:
        row = monitors.entity(db, scorer.name, name)
        monitors.check_variable(db, scorer.name, variable)
    if start is not None and end is not None and end < start:
        raise InvalidInput("the end must not be before the start")
    entity, feed = Entity(name, row.tags), scorer.feed_of(row.feed)
    last = min(newest(scorer, feed), row.last) if monitor.runs else newest(scorer, feed)
    end = last if end is None else min(end + step, last)
    if monitor.runs:
        start = max(start or 0, row.first)
    elif start is None:
        start = end - min(USUAL_STEPS * step, max(2 * WEEK, 90 * step))
    if end - start > MOST_STEPS * step:
        start = end - MOST_STEPS * step
        note = f"Only the last {format_duration(MOST_STEPS * step)} are shown."

    series = Series(name, variable if monitor.kind == "kpi" else "")
    with scorer.store.read() as db:
        found = incidents.on_series(db, scorer.name, monitor.group_of(entity), series, start, end)
    try:
        grid = history(scorer, feed, entity, series.variable, start, end)
    except Unavailable as error:
        grid, note = Grid([entity], (variable,), start, step, np.zeros((1, 0, 1), np.float32)), str(error)
    if np.isnan(grid.between(start, end).values).all():
        kept = _kept(scorer, entity, variable, [region.incident for region in found])
        grid, note = (
            (kept, "The source no longer has these samples. This copy was saved with a verdict.")
            if kept
            else (grid, note or "No samples in this time range.")
        )
    drawn = scored(scorer, feed, grid).chart(variable, start, end, points)
    drawn.regions, drawn.note = [Region.of(region) for region in found], note
    return drawn


def _kept(scorer: Scorer, entity: Entity, variable: str, ids: list[int]) -> Grid | None:
    with scorer.store.read() as db:
        grids = [grid for context in incidents.contexts(db, ids) for grid in unpack_grids(context)]
    usable = (variable,) if scorer.monitor.kind == "kpi" else scorer.detector.variables if grids else ()
    fitting = (
        x for x in grids if (x.entities[0], x.step, x.variables) == (entity, scorer.monitor.step, usable)
    )
    return next((replace(grid, entities=[entity]) for grid in fitting), None)


def _thinned(values: Floats, points: int) -> Ints:
    """The least and the greatest of each bucket, so that spikes survive. An empty bucket stays a gap."""
    kept = MinMaxDownsampler().downsample(np.ascontiguousarray(values), n_out=points - points % 2)
    return np.unique(kept).astype(np.int64)


def _numbers(values: Floats) -> list[float | None]:
    """To the seven digits that a sample has, so that 99.7 is not sent as 99.69999694824219."""
    wide = values.astype(np.float64)
    with np.errstate(all="ignore"):
        scale = 10 ** (6 - np.floor(np.log10(np.where(wide == 0, 1, np.abs(wide)))))
        rounded = np.round(wide * scale) / scale  # NaN where it was infinite
    return [number if number == number else None for number in rounded.tolist()]
