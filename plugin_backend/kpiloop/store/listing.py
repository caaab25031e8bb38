"""Listing incidents: what is open, what waits for review, what was held back, and what has a verdict."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select

from kpiloop.domain.anomalies import Incident
from kpiloop.domain.monitor import Monitor
from kpiloop.store.filters import Filter, Sort, count, matching
from kpiloop.store.incidents import SUMMARIES
from kpiloop.store.tables import incidents, verdicts

MOST_COUNTED, MOST_COUNTED_AHEAD = 20_000, 150
NEWEST, STRONGEST = incidents.c.seen.desc(), incidents.c.peak.desc()
# Each is the whole of an index, so that it is read in order and no two incidents tie.
ORDERS = {
    sort: [incidents.c[name].desc() for name in (*names, "start", "end", "severity", "id")]
    for sort, names in {"time": ("seen", "impact"), "impact": ("impact", "seen")}.items()
}
LONG_OPEN = (
    select(incidents.c.id)
    .join(verdicts, verdicts.c.id == incidents.c.verdict)
    .where(incidents.c.monitor == bindparam("monitor"), incidents.c.open)
    .where(verdicts.c.at <= bindparam("before"))
    .order_by(incidents.c.impact.desc(), incidents.c.id)
    .limit(bindparam("most"))
)
ASKABLE = select(incidents.c.id).where(
    incidents.c.id.in_(bindparam("ids", expanding=True)),
    incidents.c.verdict.is_(None),
    incidents.c.size > 0,
    ~incidents.c.firing,
)


class Listing:
    """One monitor's incidents of one view that match a filter, without their members."""

    def __init__(self, db: Connection, monitor: Monitor, wanted: Filter, tags: Sequence[str]) -> None:
        self.db, (self.matching, few, costly) = db, matching(db, monitor, wanted, tags)
        self.most_counted = wanted.offset + wanted.limit + MOST_COUNTED_AHEAD if costly else MOST_COUNTED
        self.ours = [
            (_unindexed(incidents.c.monitor) if few else incidents.c.monitor) == monitor.name,
            *self.matching,
        ]
        views = ("queue", "held_back", "reviewed") if wanted.view == "all" else (wanted.view,)
        parts = [incidents.c.open if view == "open" else incidents.c.view == view for view in views]
        self.parts = [or_(*parts)] if few else parts  # an index is in order only within one view
        self.in_view = [*self.ours, or_(*parts)]

    def count(self) -> int:
        return count(self.db, select(incidents.c.id).where(*self.in_view), self.most_counted)

    def first(self, sort: Sort, most: int) -> list[Incident]:
        """At least the first `most`, for the caller to order."""
        return [
            one for part in self.parts for one in _first(self.db, most, [*self.ours, part], *ORDERS[sort])
        ]

    def firing(self, most: int) -> list[Incident]:
        queued = _unindexed(incidents.c.view) == "queue"
        return _first(self.db, most, [*self.ours, queued, incidents.c.firing], *ORDERS["impact"])

    def last_reviewed(self, most: int) -> list[Incident]:
        verdict = incidents.c.verdict
        return _first(self.db, most, [*self.in_view, verdict.is_not(None)], verdict.desc())

    def disputed(self, most: int) -> list[Incident]:
        return _first(self.db, most, [*self.ours, incidents.c.disputed])

    def among(self, ids: Sequence[int]) -> list[Incident]:
        return _first(self.db, len(ids), [*self.matching, incidents.c.id.in_(ids)]) if ids else []


def _unindexed(column: ColumnElement[str]) -> ColumnElement[str]:
    """Keeps SQLite from walking a whole list's index where another way reads far fewer rows."""
    return column + ""


def _first(
    db: Connection, most: int, conditions: Sequence[ColumnElement[bool]], *order: ColumnElement[object]
) -> list[Incident]:
    # Choosing the ids first sorts index entries, and not whole rows.
    ids = select(incidents.c.id).where(*conditions).order_by(*order).limit(most).correlate(None)
    return [Incident(*row) for row in db.execute(SUMMARIES.where(incidents.c.id.in_(ids)).order_by(*order))]


def unreviewed(db: Connection, monitor: str, view: str, since: int, strong: int, new: int) -> list[Incident]:
    """The strongest since a time, and then the newest."""
    waiting = [incidents.c.monitor == monitor, incidents.c.view == view, incidents.c.verdict.is_(None)]
    strongest = _first(db, strong, [*waiting, incidents.c.seen >= since], STRONGEST, incidents.c.id)
    return strongest + _first(db, new, waiting, NEWEST)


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
