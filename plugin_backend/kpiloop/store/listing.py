"""Listing incidents: what waits for review, what was held back, and what has a verdict."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Select, exists, func, literal, or_, select

from kpiloop.domain.anomalies import FEED, Incident
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.verdicts import Name, Request, Time
from kpiloop.store.incidents import SUMMARIES
from kpiloop.store.tables import anomalies, entities, entity_tags, incidents

Many = Annotated[list[Name], Field(max_length=1000)]
MOST_COUNTED = 20_000
NEWEST, STRONGEST = incidents.c.seen.desc(), incidents.c.peak.desc()


class Filter(Request):
    monitor: Many = Field([], description="None means all")
    view: Literal["queue", "held_back", "reviewed"] = "queue"
    start: Time | None = None
    end: Time | None = None
    tag: Many = Field([], description="key:value. Values of one key are alternatives.")
    variable: Many = []
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0, le=100_000)

    def conditions(self, monitor: Monitor, tags: Sequence[str]) -> list[ColumnElement[bool]]:
        """Filters that do not apply to the monitor, such as cells to a fleet of drones, are passed over."""
        conditions: list[ColumnElement[bool]] = []
        if self.start is not None:
            conditions += [incidents.c.seen >= self.start, incidents.c.end >= self.start]  # one has an index
        if self.end is not None:
            conditions.append(incidents.c.start <= self.end)
        member: list[ColumnElement[bool]] = []
        for key in tags:
            if values := [tag.removeprefix(f"{key}:") for tag in self.tag if tag.startswith(f"{key}:")]:
                tagged = select(entity_tags.c.entity).filter_by(monitor=monitor.name, tag=key)
                tagged = tagged.where(entity_tags.c.value.in_(values))
                conditions.append(incidents.c.id.in_(_of_groups(monitor.name, tagged)))
                member.append(anomalies.c.entity.in_(tagged))
        if self.variable and monitor.kind == "kpi":
            member.append(anomalies.c.variable.in_([*self.variable, ""]))
        if member:
            has_member = exists().where(
                anomalies.c.incident == incidents.c.id, ~anomalies.c.withdrawn, *member
            )
            conditions.append(or_(incidents.c.entity == FEED, has_member))
        return conditions


def _of_groups(monitor: str, names: Select[str]) -> Select[int]:
    """The few incidents that these entities can be in, so that no other's members are looked at."""
    groups = select(entities.c.group).where(entities.c.monitor == monitor, entities.c.name.in_(names))
    found = incidents.alias()
    return select(found.c.id).where(
        found.c.monitor == monitor, found.c.group.in_(groups.union(select(literal(FEED))))
    )


class Listing:
    """One monitor's incidents that match a filter, without their members."""

    def __init__(self, db: Connection, monitor: Monitor, wanted: Filter, tags: Sequence[str]) -> None:
        self.db, self.matching = db, wanted.conditions(monitor, tags)
        self.ours = [incidents.c.monitor == monitor.name, *self.matching]
        self.in_view = [*self.ours, incidents.c.view == wanted.view]

    def count(self) -> int:
        found = select(incidents.c.id).where(*self.in_view).limit(MOST_COUNTED).subquery()
        return self.db.scalar(select(func.count()).select_from(found)) or 0

    def newest(self, most: int) -> list[Incident]:
        return _first(self.db, most, self.in_view, NEWEST)

    def firing(self, most: int) -> list[Incident]:
        return _first(
            self.db, most, [*self.in_view, incidents.c.firing], incidents.c.severity.desc(), STRONGEST
        )

    def last_reviewed(self, most: int) -> list[Incident]:
        verdict = incidents.c.verdict
        return _first(self.db, most, [*self.in_view, verdict.is_not(None)], verdict.desc())

    def disputed(self, most: int) -> list[Incident]:
        return _first(self.db, most, [*self.ours, incidents.c.disputed])

    def among(self, ids: Sequence[int]) -> list[Incident]:
        return _first(self.db, len(ids), [*self.matching, incidents.c.id.in_(ids)]) if ids else []


def _first(
    db: Connection, most: int, conditions: Sequence[ColumnElement[bool]], *order: ColumnElement[object]
) -> list[Incident]:
    return [Incident(*row) for row in db.execute(SUMMARIES.where(*conditions).order_by(*order).limit(most))]


def unreviewed(db: Connection, monitor: str, view: str, since: int, strong: int, new: int) -> list[Incident]:
    """The strongest since a time, and then the newest."""
    waiting = [incidents.c.monitor == monitor, incidents.c.view == view, incidents.c.verdict.is_(None)]
    strongest = _first(db, strong, [*waiting, incidents.c.seen >= since], STRONGEST, incidents.c.id)
    return strongest + _first(db, new, waiting, NEWEST)


def askable(db: Connection, ids: Sequence[int]) -> set[int]:
    """Those with no verdict, less the firing ones, which come first in the queue anyway."""
    waiting = incidents.c.verdict.is_(None), incidents.c.size > 0, ~incidents.c.firing
    return set(db.scalars(select(incidents.c.id).where(incidents.c.id.in_(ids), *waiting)))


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
