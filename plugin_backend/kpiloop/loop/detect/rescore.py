"""Scoring one entity's past again: for charts, for a verdict's evidence, and to mend a baseline."""

import numpy as np

from kpiloop.detectors.contract import Samples, Scores, State
from kpiloop.domain.grid import Entity, Grid
from kpiloop.loop.detect.feedback import Feedback
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.stream import Stream
from kpiloop.loop.watch import Watch
from kpiloop.store import monitors, verdicts

MOST_REBUILT = 200  # entities in one cycle


def locate(watch: Watch, name: str) -> tuple[Entity, Feed]:
    with watch.store.read() as db:
        row = monitors.entity(db, watch.name, name)
    return Entity(name, row.tags), watch.feed_of(row.feed)


def history(watch: Watch, feed: Feed, entity: Entity, variable: str, start: int, end: int) -> Grid:
    """One variable, or all if none is named, with enough before `start` for the detector to be ready."""
    start, end = (feed.floor(watch.monitor, moment) for moment in (start - watch.detector.memory, end))
    if feed.extent:
        start, end = (min(max(moment, feed.extent[0]), feed.extent[1]) for moment in (start, end))
    variables = (variable,) if variable else watch.detector.variables
    values = np.full((1, max(end - start, 0) // watch.monitor.step, len(variables)), np.nan, np.float32)
    if start < end:
        grid = feed.source.read(start, end, entity)
        for column, name in enumerate(variables):
            if entity in grid.entities and name in grid.variables:
                values[0, :, column] = grid.values[grid.entities.index(entity), :, grid.variables.index(name)]
    return Grid([entity], variables, start, watch.monitor.step, values)


def rescore(watch: Watch, feed: Feed, grid: Grid) -> tuple[Scores, State]:
    monitor, (entity,) = watch.monitor, grid.entities
    with watch.store.read() as db:
        model = watch.current(db).model
        feedback = watch.feedback(db, grid, [monitor.group_of(entity)], feed.offset)
    detector, stream, series = watch.detector, watch.streams.get(feed.name), grid.variables
    state = stream.state_of(entity) if stream and not monitor.runs else watch.nominal.begin([entity])
    detector, series = (detector.only(series), series) if monitor.kind == "kpi" else (detector, ("",))
    state = detector.rewound(state)
    return detector.score(
        state, _samples(watch, grid, feedback), model.thresholds_for([entity.name], series)
    ), state


def _samples(watch: Watch, grid: Grid, feedback: Feedback) -> Samples:
    values = np.where(feedback.muted(grid)[:, :, None], np.float32(np.nan), grid.values)
    marks = feedback.marks(grid, {grid.entities[0].name: 0})
    return Samples(np.ascontiguousarray(values), marks, watch.monitor.calendar.clock(grid.times, grid.step))


def rebuild(watch: Watch, feed: Feed, stream: Stream) -> None:
    """Take out of baselines what a verdict or planned works have since shown not to be normal."""
    if watch.monitor.kind != "kpi":
        return
    heeded = stream.heeded
    with watch.store.read() as db:
        latest = verdicts.latest(db)
        given = verdicts.after(db, watch.name, heeded.verdict) if latest > heeded.verdict else []
        recent = watch.works(db, stream.settled - stream.detector.memory)
    planned = [works for works in recent if (works.id or 0) > heeded.works]
    names = {
        member.entity
        for verdict in given
        if verdict.kind not in ("dismissed", "undo")
        for member in verdict.frozen
        if member.cause == "deviation" and (member.alerted or not verdict.alerted)
    }
    for works in planned:
        if works.start < stream.settled:
            names.update(entity.name for entity in stream.entities if works.cover(entity))
    heeded.stale = sorted(names.union(heeded.stale) & stream.rows.keys())
    heeded.verdict = max([latest, *(verdict.id for verdict in given)])
    heeded.works = max([heeded.works, *(works.id or 0 for works in planned)])
    for name in heeded.stale[:MOST_REBUILT]:
        entity = stream.entities[stream.rows[name]]
        grid = history(watch, feed, entity, "", stream.settled, stream.settled)
        if grid.length and not np.isnan(grid.values).all():
            stream.restate(entity, rescore(watch, feed, grid)[1])
    del heeded.stale[:MOST_REBUILT]
