"""Listing incidents: what waits for review, what was held back, and what has a verdict."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, exists, func, or_, select

from kpiloop.domain.anomalies import FEED, Incident
from kpiloop.domain.verdicts import Name, Request, Time
from kpiloop.store.incidents import SUMMARIES
from kpiloop.store.tables import anomalies, entity_tags, incidents

Many = Annotated[list[Name], Field(max_length=1000)]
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

    def conditions(self, monitor: str, tags: Sequence[str], kpi: bool) -> list[ColumnElement[bool]]:
        """Filters that do not apply to the monitor, such as cells to a fleet of drones, are passed over."""
        conditions = [incidents.c.monitor == monitor]
        if self.start is not None:
            conditions.append(incidents.c.end >= self.start)
        if self.end is not None:
            conditions.append(incidents.c.start <= self.end)
        member: list[ColumnElement[bool]] = []
        for key in tags:
            if values := [tag.removeprefix(f"{key}:") for tag in self.tag if tag.startswith(f"{key}:")]:
                tagged = (
                    entity_tags.c.monitor == monitor,
                    entity_tags.c.tag == key,
                    entity_tags.c.value.in_(values),
                )
                member.append(anomalies.c.entity.in_(select(entity_tags.c.entity).where(*tagged)))
        if self.variable and kpi:
            member.append(anomalies.c.variable.in_([*self.variable, ""]))
        if member:
            has_member = exists().where(
                anomalies.c.incident == incidents.c.id, ~anomalies.c.withdrawn, *member
            )
            conditions.append(or_(incidents.c.entity == FEED, has_member))
        return conditions


def listed(
    db: Connection,
    conditions: Sequence[ColumnElement[bool]],
    order: Sequence[ColumnElement[object]],
    most: int,
) -> list[Incident]:
    """Without their members."""
    return [Incident(*row) for row in db.execute(SUMMARIES.where(*conditions).order_by(*order).limit(most))]


def count(db: Connection, conditions: Sequence[ColumnElement[bool]]) -> int:
    return db.scalar(select(func.count()).select_from(incidents).where(*conditions)) or 0


def newest(db: Connection, monitor: str, shelf: str) -> int:
    query = select(func.max(incidents.c.seen)).where(
        incidents.c.monitor == monitor, incidents.c.shelf == shelf
    )
    return db.scalar(query) or 0


def alerts_by_period(db: Connection, monitor: str, since: int, period: int) -> list[tuple[int, int]]:
    alerts = (
        select((incidents.c.seen - incidents.c.seen % period).label("period"))
        .where(
            incidents.c.monitor == monitor,
            incidents.c.shelf.in_(["queue", "reviewed"]),
            incidents.c.seen >= since,
            incidents.c.alerted,
        )
        .subquery()
    )
    query = select(alerts.c.period, func.count()).group_by(alerts.c.period).order_by(alerts.c.period)
    return [(start, number) for start, number in db.execute(query)]
