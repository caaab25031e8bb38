"""Listing incidents: what is open, what waits for review, what was held back, and what has a verdict."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, bindparam, func, or_, select

from kpiloop.domain.anomalies import Incident
from kpiloop.domain.monitor import Monitor
from kpiloop.store.filters import Condition, Filter, Sort, counting, matching
from kpiloop.store.incidents import REVIEWED, SUMMARIES
from kpiloop.store.tables import incidents, verdicts

Clauses = tuple[ColumnElement[Any], ...]

MOST_COUNTED, MOST_COUNTED_AHEAD = 20_000, 150
NEWEST, STRONGEST = incidents.c.seen.desc(), incidents.c.peak.desc()
# Each is the whole of an index, so that it is read in order and no two incidents tie.
ORDERS = {
    sort: tuple(incidents.c[name].desc() for name in (*names, "start", "end", "severity", "id"))
    for sort, names in {"time": ("seen", "impact"), "impact": ("impact", "seen")}.items()
}
LAST_REVIEWED = incidents.c.verdict.desc()
OURS = incidents.c.monitor == bindparam("monitor")
AMONG = incidents.c.id.in_(bindparam("ids", expanding=True))
VIEWS: dict[str, Condition] = {view: incidents.c.view == view for view in ("queue", "held_back", "reviewed")}
UNREVIEWED, SINCE = incidents.c.verdict.is_(None), incidents.c.seen >= bindparam("since")
# Adding nothing keeps SQLite from walking a whole list's index where another way reads far fewer rows.
OURS_UNINDEXED = incidents.c.monitor + "" == bindparam("monitor")
QUEUED_UNINDEXED = incidents.c.view + "" == "queue"
LONG_OPEN = (
    select(incidents.c.id)
    .join(verdicts, verdicts.c.id == incidents.c.verdict)
    .where(OURS, incidents.c.open)
    .where(verdicts.c.at <= bindparam("before"))
    .order_by(incidents.c.impact.desc(), incidents.c.id)
    .limit(bindparam("most"))
)
ASKABLE = select(incidents.c.id).where(AMONG, UNREVIEWED, incidents.c.size > 0, ~incidents.c.firing)


class Listing:
    """One monitor's incidents of one view that match a filter, without their members."""

    def __init__(self, db: Connection, monitor: Monitor, wanted: Filter, tags: Sequence[str]) -> None:
        self.db, (self.matching, few, costly) = db, matching(db, monitor, wanted, tags)
        self.most_counted = wanted.offset + wanted.limit + MOST_COUNTED_AHEAD if costly else MOST_COUNTED
        self.monitor, self.ours = monitor.name, (OURS_UNINDEXED if few else OURS, *self.matching)
        views = VIEWS if wanted.view == "all" else (wanted.view,)
        parts = [incidents.c.open if view == "open" else VIEWS[view] for view in views]
        whole = or_(*parts) if parts[1:] else parts[0]
        self.parts = [whole] if few else parts  # an index is in order only within one view
        self.in_view = (*self.ours, whole)

    def count(self) -> int:
        return self.db.scalar(_count(self.in_view, self.most_counted), {"monitor": self.monitor}) or 0

    def first(self, sort: Sort, most: int) -> list[Incident]:
        """At least the first `most`, for the caller to order."""
        return [one for part in self.parts for one in self._find((*self.ours, part), ORDERS[sort], most)]

    def firing(self, most: int) -> list[Incident]:
        return self._find((*self.ours, QUEUED_UNINDEXED, incidents.c.firing), ORDERS["impact"], most)

    def last_reviewed(self, most: int) -> list[Incident]:
        return self._find((*self.in_view, REVIEWED), (LAST_REVIEWED,), most)

    def disputed(self, most: int) -> list[Incident]:
        return self._find((*self.ours, incidents.c.disputed), (), most)

    def among(self, ids: Sequence[int]) -> list[Incident]:
        return _find(self.db, (*self.matching, AMONG), (), most=len(ids), ids=ids) if ids else []

    def _find(self, conditions: Clauses, order: Clauses, most: int) -> list[Incident]:
        return _find(self.db, conditions, order, monitor=self.monitor, most=most)


def _find(db: Connection, conditions: Clauses, order: Clauses, **values: object) -> list[Incident]:
    return [Incident(*row) for row in db.execute(_first(conditions, order), values).all()]


# Building a statement costs more than running it, and a list with no filter always has the same clauses.
@lru_cache(64)
def _first(conditions: Clauses, order: Clauses) -> Executable:
    # Choosing the ids first sorts index entries, and not whole rows.
    ids = select(incidents.c.id).where(*conditions).order_by(*order).limit(bindparam("most")).correlate(None)
    return SUMMARIES.where(incidents.c.id.in_(ids)).order_by(*order)


@lru_cache(16)
def _count(conditions: Clauses, most: int) -> Executable:
    return counting(select(incidents.c.id).where(*conditions), most)


def unreviewed(db: Connection, monitor: str, view: str, since: int, strong: int, new: int) -> list[Incident]:
    """The strongest since a time, and then the newest."""
    waiting, by_peak = (OURS, VIEWS[view], UNREVIEWED), (STRONGEST, incidents.c.id)
    strongest = _find(db, (*waiting, SINCE), by_peak, monitor=monitor, since=since, most=strong)
    return strongest + _find(db, waiting, (NEWEST,), monitor=monitor, most=new)


def long_open(db: Connection, monitor: str, before: int, most: int) -> list[int]:
    """Open incidents whose verdict was given before this time, the worst first."""
    return list(db.scalars(LONG_OPEN, {"monitor": monitor, "before": before, "most": most}))


def askable(db: Connection, ids: Sequence[int]) -> set[int]:
    """Those with no verdict, less the firing ones, which come first in the queue anyway."""
    return set(db.scalars(ASKABLE, {"ids": ids}).all())


def newest(db: Connection, monitor: str, view: str) -> int:
    query = select(func.max(incidents.c.seen)).where(incidents.c.monitor == monitor, incidents.c.view == view)
    return db.scalar(query) or 0


def alerts_by_period(db: Connection, monitor: str, since: int, period: int) -> list[tuple[int, int]]:
    alerts = (
        select((incidents.c.seen - incidents.c.seen % period).label("period"))
        .where(
            incidents.c.monitor == monitor,
            incidents.c.view.in_(["queue", "reviewed"]),
            incidents.c.seen >= since,
            incidents.c.alerted,
        )
        .subquery()
    )
    query = select(alerts.c.period, func.count()).group_by(alerts.c.period).order_by(alerts.c.period)
    return [(start, number) for start, number in db.execute(query)]
