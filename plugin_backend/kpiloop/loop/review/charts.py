"""A series against its expected behaviour, with the incidents on it."""

from dataclasses import replace

import numpy as np
from tsdownsample import MinMaxDownsampler

from kpiloop.domain.arrays import Floats, Ints
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.time import WEEK, format_duration
from kpiloop.domain.traces import Series
from kpiloop.loop.detect.history import history, rescore
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.review.views import Chart, Region
from kpiloop.store import incidents, monitors
from kpiloop.store.blobs import unpack_grids

MOST_STEPS, USUAL_STEPS = 300_000, 2016


def chart(scorer: Scorer, name: str, variable: str, start: int | None, end: int | None, points: int) -> Chart:
    """With no times, the entity's latest stretch."""
    monitor, step, note = scorer.monitor, scorer.monitor.step, ""
    with scorer.store.read() as db:
        row = monitors.entity(db, scorer.name, name)
        monitors.check_variable(db, scorer.name, variable)
    if start is not None and end is not None and end < start:
        raise InvalidInput("the end must not be before the start")
    entity, feed = Entity(name, row.tags), scorer.feed_of(row.feed)
    newest = scorer.clock() + feed.offset
    if monitor.runs:
        newest = min(newest, row.last)
    elif feed.extent:
        newest = min(newest, feed.extent[1])
    end = newest if end is None else min(end + step, newest)
    if monitor.runs:
        start = max(start or 0, row.first)
    elif start is None:
        start = end - min(USUAL_STEPS * step, max(2 * WEEK, 90 * step))
    if end - start > MOST_STEPS * step:
        start, note = (
            end - MOST_STEPS * step,
            f"Only the last {format_duration(MOST_STEPS * step)} are shown.",
        )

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
            (kept, "The source lacks these samples; this is what a verdict kept.")
            if kept
            else (grid, note or "No samples in this time range.")
        )

    column = grid.variables.index(variable)
    observed = grid.values[0, :, column]
    expected = spread = np.full_like(observed, np.nan)
    if grid.length:
        scores = rescore(scorer, feed, grid)
        expected, spread = scores.expected[0, :, column], scores.spread[0, :, column]
    known = np.flatnonzero(~np.isnan(observed))
    first, last = grid.index(start), grid.index(end)
    if monitor.runs and len(known):
        first, last = max(first, int(known[0])), min(last, int(known[-1]) + 1)
    shown = first + _thinned(observed[first:last], points)
    return Chart.model_construct(
        unit=monitor.variable(variable).unit,
        step=step,
        times=grid.times[shown].tolist(),
        observed=_numbers(observed[shown]),
        expected=_numbers(expected[shown]),
        lower=_numbers((expected - spread)[shown]),
        upper=_numbers((expected + spread)[shown]),
        regions=[Region.model_validate(region._asdict()) for region in found],
        note=note,
    )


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
