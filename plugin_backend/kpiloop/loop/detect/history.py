"""Reading an entity's past, and what the store says of it: for charts, evidence and rescoring."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from kpiloop.detectors.contract import Samples, Scores
from kpiloop.domain.anomalies import MISSING
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY
from kpiloop.loop.detect.feedback import Feedback, Reviewed, Span
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.store import incidents, monitors, works

LONGEST_OPEN = 90 * DAY


def feedback_for(
    db: Connection,
    monitor: Monitor,
    grid: Grid,
    groups: Sequence[str],
    offset: int,
    ongoing: Sequence[tuple[int, int]] = (),
    entity: str | None = None,
) -> Feedback:
    """With an `entity`, what concerns only others may be left out."""
    since = grid.start - monitor.gap
    found = incidents.reviewed(
        db, monitor.name, groups, since, grid.end, [incident for incident, _ in ongoing], entity
    )
    excluded, resets, reviewed = [], [], []
    core = {member.id for incident in found for member in incident.core}
    for incident, member in ((one, member) for one in found for member in one.members):
        if member.reviewed_end is None or member.cause != "deviation":
            continue
        dismissed, ids = incident.status == "dismissed", (incident.id, member.id)
        if member.reviewed_peak:
            said = dismissed, incident.muted and not dismissed
            reviewed.append(Reviewed(member.series, member.reviewed_end, member.reviewed_peak, *said))
        if not dismissed and member.id in core:
            span = member if incident.window_start is None else incident
            goes_on = (member.open or ids in ongoing) and not incident.muted
            excluded.append(Span(member.series, span.start, span.end, ids if goes_on else None))
    for incident in incidents.new_normals(db, monitor.name, groups, grid.start - offset, grid.end - offset):
        at = (incident.reset_at or 0) + offset
        resets += [Span(x.series, at, at) for x in incident.core if x.cause in ("deviation", "slide")]
    closed = {x.entity for one in found if one.muted for x in one.members if x.open and x.cause in MISSING}
    return Feedback(excluded, resets, reviewed, works.planned(db, monitor, since), closed)


def history_start(
    db: Connection, scorer: Scorer, feed: Feed, final: int, entities: Sequence[str] | None = None
) -> int:
    """From when a detector must read to score on from `final`.

    That is from before any anomaly that is still open, or it would take an outage for normal.
    """
    monitor, detector = scorer.monitor, scorer.detector
    opened = max(incidents.open_since(db, monitor.name, entities) or final, final - LONGEST_OPEN)
    # Training anew on only the latest samples would learn their drifts and faults as normal.
    needed = detector.training + detector.memory + (detector.reach if entities else 0)
    history = monitor.history or (DAY if monitor.runs else needed)
    return feed.floor(monitor, min(final, opened) - history)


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
        one = feed.read_variable if variable else None
        grid = one(start, end, entity, variable) if one else feed.source.read(start, end, entity)
        for column, name in enumerate(variables):
            if entity in grid.entities and name in grid.variables:
                at = grid.entities.index(entity), slice(None), grid.variables.index(name)
                values[0, :, column] = grid.values[at]
                volumes[0, :, column] = np.nan if grid.volumes is None else grid.volumes[at]
    return Grid([entity], variables, start, scorer.monitor.step, values, volumes)


def scores_of(scorer: Scorer, feed: Feed, grid: Grid) -> Scores:
    monitor, (entity,) = scorer.monitor, grid.entities
    with scorer.store.read() as db:
        model = scorer.models.current(db).model
        feedback = feedback_for(
            db, monitor, grid, [monitor.group_of(entity)], feed.offset, entity=entity.name
        )
    detector, stream, series = scorer.detector, scorer.streams.get(feed.name), grid.variables
    state = stream.state_of(entity) if stream and not monitor.runs else scorer.nominal.begin([entity])
    detector, series = (detector.only(series), series) if monitor.kind == "kpi" else (detector, ("",))
    thresholds = model.thresholds_for([entity.name], series)
    return detector.score(detector.rewound(state), _samples(scorer, grid, feedback), thresholds)


def _samples(scorer: Scorer, grid: Grid, feedback: Feedback) -> Samples:
    marks = feedback.marks(grid, {grid.entities[0].name: 0})
    return Samples.of(
        feedback.without_works(grid)[0], marks, scorer.monitor.calendar.clock(grid.times, grid.step)
    )
