"""Settled stretches in which an entity or a variable had no sample, and in which some may yet arrive."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Double, cast, delete, func, select, tuple_, update

from kpiloop.store.database import upsert
from kpiloop.store.tables import gaps


class Gap(NamedTuple):
    entity: str
    start: int
    end: int  # just past it
    variable: str = ""  # if so, no entity had this variable, and `entity` is one on which to look for it


GAPS = select(gaps.c.entity, gaps.c.start, gaps.c.end, gaps.c.variable)


def add(db: Connection, monitor: str, new: Sequence[Gap]) -> None:
    """One that starts where another ends is joined to it."""
    if new:
        query = GAPS.where(gaps.c.monitor == monitor, gaps.c.end == min(gap.start for gap in new))
        starts = {(x.entity, x.variable, x.end): x.start for x in db.execute(query)}
        joined = [x._replace(start=starts.get((x.entity, x.variable, x.start), x.start)) for x in new]
        _save(db, monitor, joined)


def replace(db: Connection, monitor: str, old: Gap, parts: Sequence[Gap]) -> None:
    db.execute(
        delete(gaps).filter_by(monitor=monitor, entity=old.entity, start=old.start, variable=old.variable)
    )
    _save(db, monitor, parts)


def _save(db: Connection, monitor: str, some: Sequence[Gap]) -> None:
    upsert(db, gaps, [gap._asdict() | {"monitor": monitor} for gap in some])


def pick(db: Connection, monitor: str, now: int, most: int) -> list[Gap]:
    """The next to read again. Long and recent ones come round most often."""
    waited = func.abs(now - func.coalesce(gaps.c.read, gaps.c.start)) + 1
    urgency = cast(gaps.c.end - gaps.c.start, Double) * waited / (func.abs(now - gaps.c.end) + 1)
    query = GAPS.where(gaps.c.monitor == monitor).order_by(urgency.desc()).limit(most)
    if chosen := [Gap(*row) for row in db.execute(query)]:
        these = tuple_(*GAPS.selected_columns).in_(chosen)
        db.execute(update(gaps).where(gaps.c.monitor == monitor, these).values(read=now))
    return chosen


def during(db: Connection, monitor: str, start: int, end: int) -> list[Gap]:
    query = GAPS.where(gaps.c.monitor == monitor, gaps.c.end > start, gaps.c.start < end)
    return [Gap(*row) for row in db.execute(query)]


def expire(db: Connection, monitor: str, before: int) -> None:
    db.execute(delete(gaps).where(gaps.c.monitor == monitor, gaps.c.end <= before))
