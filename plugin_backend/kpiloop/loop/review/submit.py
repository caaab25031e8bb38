"""Verdicts from a form, a program or a file: refused if they are out of date, repeated or about no data."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from kpiloop.domain.errors import Conflict, InvalidInput, Unavailable
from kpiloop.domain.grid import Entity
from kpiloop.domain.traces import Series
from kpiloop.domain.verdicts import Opinion, Window
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.verdicts import record_in
from kpiloop.store import incidents, monitors, verdicts
from kpiloop.store.verdicts import Verdict


def submit(loop: Loop, opinions: Sequence[Opinion], author: str) -> list[Verdict]:
    """All of them or none. One that is stored already is never refused."""
    with loop.store.read() as db:
        additions = [x for x in opinions if x.kind == "added" and not verdicts.by_key(db, x.key)]
    for one in additions:
        _check_samples(loop.scorers[one.monitor or ""], one)
    keys, recorded = {one.key for one in opinions}, []
    with loop.store.write() as db:
        for one in opinions:
            if not verdicts.by_key(db, one.key):
                _check_not_added(db, loop, one)
                _check_up_to_date(db, one, keys)
            recorded.append(record_in(db, loop, one, author))
    return recorded


def _check_up_to_date(db: Connection, opinion: Opinion, sent_with: set[str]) -> None:
    if opinion.incident is None or opinion.replaces is None:
        return
    standing = verdicts.by_id(db, incidents.get(db, opinion.incident)[1].verdict or 0)
    if standing and standing.key not in {*opinion.replaces, *sent_with}:
        raise Conflict(
            f"{standing.author or 'someone'} has {standing.kind} this incident since you opened it; "
            "look at that verdict before you replace it"
        )


def _check_not_added(db: Connection, loop: Loop, opinion: Opinion) -> None:
    if opinion.kind != "added" or opinion.window is None:
        return
    monitor, window = loop.monitors[opinion.monitor or ""], opinion.window
    row = monitors.entity(db, monitor.name, opinion.entity or "")
    series = Series(row.name, (opinion.variable or "") if monitor.kind == "kpi" else "")
    for region in incidents.on_series(
        db, monitor.name, row.group, series, window.start - monitor.step, window.end
    ):
        covered = region.start - monitor.step < window.start and window.end < region.end + monitor.step
        if covered and region.status == "added":
            raise InvalidInput(
                f"this time was already added, as incident {region.incident}; modify or undo that one"
            )


def _check_samples(scorer: Scorer, opinion: Opinion) -> None:
    """InfluxDB is asked only about a time that kpiloop never read, so that it can hardly delay a verdict."""
    with scorer.store.read() as db:
        row = monitors.entity(db, scorer.name, opinion.entity or "")
    feed, monitor, window = scorer.feed_of(row.feed), scorer.monitor, opinion.window or Window(start=0, end=0)
    last = row.last if monitor.runs else feed.extent[1] if feed.extent else None
    outside = window.end < row.first or (last is not None and window.start >= last)
    if outside != bool(feed.extent):
        entity, start = Entity(row.name, row.tags), feed.floor(monitor, window.start)
        try:
            grid = feed.source.read(start, feed.floor(monitor, window.end) + monitor.step, entity)
        except Unavailable:
            return
        outside = entity not in grid.entities or bool(
            np.isnan(grid.values[grid.entities.index(entity)]).all()
        )
    if outside:
        raise InvalidInput(f"{row.name} has no samples between this start and end; check the dates")
