"""Scoring one entity's past again: for charts, for a verdict's evidence, and to correct a baseline."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from kpiloop.detectors.contract import Samples, Scores, State
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.loop.detect.feedback import Feedback, Reviewed, Span
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.detect.stream import Stream
from kpiloop.store import incidents, monitors, verdicts, works

MOST_REBUILT = 200  # entities in one cycle


def feedback_for(
    db: Connection,
    monitor: Monitor,
    grid: Grid,
    groups: Sequence[str],
    offset: int,
    ongoing: Sequence[tuple[int, int]] = (),
) -> Feedback:
    since = grid.start - monitor.gap
    found = incidents.reviewed(
        db, monitor.name, groups, since, grid.end, [incident for incident, _ in ongoing]
    )
    excluded, resets, reviewed = [], [], []
    for incident, member in ((one, member) for one in found for member in one.members):
        if member.reviewed_end is None or member.cause != "deviation":
            continue
        dismissed, ids = incident.status == "dismissed", (incident.id, member.id)
        if member.reviewed_peak:
            said = dismissed, incident.muted and not dismissed
            reviewed.append(Reviewed(member.series, member.reviewed_end, member.reviewed_peak, *said))
        if not dismissed and (member.alerted or not incident.alerted):
            span = member if incident.window_start is None else incident
            goes_on = (member.open or ids in ongoing) and not incident.muted
            excluded.append(Span(member.series, span.start, span.end, ids if goes_on else None))
    for incident in incidents.new_normals(db, monitor.name, groups, grid.start - offset, grid.end - offset):
        at = (incident.reset_at or 0) + offset
        resets += [Span(member.series, at, at) for member in incident.members if member.cause == "deviation"]
    return Feedback(excluded, resets, reviewed, works.planned(db, monitor, since))


def locate(scorer: Scorer, name: str) -> tuple[Entity, Feed]:
    with scorer.store.read() as db:
        row = monitors.entity(db, scorer.name, name)
    return Entity(name, row.tags), scorer.feed_of(row.feed)


def history(scorer: Scorer, feed: Feed, entity: Entity, variable: str, start: int, end: int) -> Grid:
    """One variable, or all if none is named, with enough before `start` for the detector to be ready."""
    start, end = (feed.floor(scorer.monitor, moment) for moment in (start - scorer.detector.memory, end))
    if feed.extent:
        start, end = (min(max(moment, feed.extent[0]), feed.extent[1]) for moment in (start, end))
    variables = (variable,) if variable else scorer.detector.variables
    values = np.full((1, max(end - start, 0) // scorer.monitor.step, len(variables)), np.nan, np.float32)
    volumes = values.copy()
    if start < end:
        grid = feed.source.read(start, end, entity)
        for column, name in enumerate(variables):
            if entity in grid.entities and name in grid.variables:
                at = grid.entities.index(entity), slice(None), grid.variables.index(name)
                values[0, :, column] = grid.values[at]
                volumes[0, :, column] = np.nan if grid.volumes is None else grid.volumes[at]
    return Grid([entity], variables, start, scorer.monitor.step, values, volumes)


def rescore(scorer: Scorer, feed: Feed, grid: Grid) -> tuple[Scores, State]:
    monitor, (entity,) = scorer.monitor, grid.entities
    with scorer.store.read() as db:
        model = scorer.models.current(db).model
        feedback = feedback_for(db, monitor, grid, [monitor.group_of(entity)], feed.offset)
    detector, stream, series = scorer.detector, scorer.streams.get(feed.name), grid.variables
    state = stream.state_of(entity) if stream and not monitor.runs else scorer.nominal.begin([entity])
    detector, series = (detector.only(series), series) if monitor.kind == "kpi" else (detector, ("",))
    state = detector.rewound(state)
    return detector.score(
        state, _samples(scorer, grid, feedback), model.thresholds_for([entity.name], series)
    ), state


def _samples(scorer: Scorer, grid: Grid, feedback: Feedback) -> Samples:
    marks = feedback.marks(grid, {grid.entities[0].name: 0})
    return Samples.of(
        feedback.without_works(grid)[0], marks, scorer.monitor.calendar.clock(grid.times, grid.step)
    )


def rebuild(scorer: Scorer, feed: Feed, stream: Stream) -> None:
    """Take out of baselines what a verdict or planned works have since shown not to be normal."""
    if scorer.monitor.kind != "kpi":
        return
    applied = stream.applied
    with scorer.store.read() as db:
        latest = verdicts.latest(db)
        given = verdicts.after(db, scorer.name, applied.verdict) if latest > applied.verdict else []
        recent = works.planned(db, scorer.monitor, stream.settled - stream.detector.memory)
    planned = [one for one in recent if (one.id or 0) > applied.works]
    names = {
        member.entity
        for verdict in given
        if verdict.kind not in ("dismissed", "undo")
        for member in verdict.frozen
        if member.cause == "deviation" and (member.alerted or not verdict.alerted)
    }
    for one in planned:
        if one.start < stream.settled:
            names.update(entity.name for entity in stream.entities if one.cover(entity, one.variable))
    applied.stale = sorted(names.union(applied.stale) & stream.rows.keys())
    applied.verdict = max([latest, *(verdict.id for verdict in given)])
    applied.works = max([applied.works, *(one.id or 0 for one in planned)])
    for name in applied.stale[:MOST_REBUILT]:
        entity = stream.entities[stream.rows[name]]
        grid = history(scorer, feed, entity, "", stream.settled, stream.settled)
        if grid.length and not np.isnan(grid.values).all():
            stream.set_state(entity, rescore(scorer, feed, grid)[1])
    del applied.stale[:MOST_REBUILT]
