"""Totals over a range of time."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Double, Row, case, cast, func, select

from kpiloop.domain.anomalies import FEED
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY
from kpiloop.store.filters import overlapping
from kpiloop.store.tables import anomalies, entities, incidents, verdicts


def _alerted_or_judged(monitor: Monitor) -> list[ColumnElement[bool]]:
    return [incidents.c.monitor == monitor.name, incidents.c.view.in_(["queue", "reviewed"])]


def _flag(condition: ColumnElement[bool]) -> ColumnElement[int]:
    return case((condition, 1), else_=0)


def worst(db: Connection, monitor: Monitor, start: int, end: int, most: int) -> list[dict[str, Any]]:
    """Entities by impact. Of an entity's KPIs in one incident only the worst counts: they show one loss."""
    anomaly, step = anomalies.c, monitor.step
    inside = case((anomaly.end < end, anomaly.end), else_=end) - case(
        (anomaly.start > start, anomaly.start), else_=start
    )
    # A chronic item's impact is one day's.
    whole = case((anomaly.cause == "chronic", DAY), else_=anomaly.end - anomaly.start + step)
    share = cast(inside + step, Double) / whole
    chosen = [
        *_alerted_or_judged(monitor),
        *overlapping(start, end),
        incidents.c.status != "dismissed",
        anomaly.incident == incidents.c.id,
        anomaly.alerted == incidents.c.alerted,
        anomaly.entity != FEED,
        ~anomaly.withdrawn,
        inside >= 0,
    ]
    impact = func.sum(anomaly.impact * share).label("impact")
    recurs = (incidents.c.episodes > 1) & (incidents.c.entity == anomaly.entity)
    flags = (
        func.max(_flag(anomaly.cause == "chronic")).label("chronic"),
        func.max(_flag(recurs)).label("recurring"),
    )
    kpis = (
        select(anomaly.entity, anomaly.incident, anomaly.variable, impact, *flags)
        .where(*chosen)
        .group_by(anomaly.entity, anomaly.incident, anomaly.variable)
        .subquery()
    )
    each = (
        select(
            kpis.c.entity,
            *(func.max(kpis.c[name]).label(name) for name in ("impact", "chronic", "recurring")),
        )
        .group_by(kpis.c.entity, kpis.c.incident)
        .subquery()
    )
    total, number = func.sum(each.c.impact).label("impact"), func.count().label("incidents")
    marks = (func.max(each.c[name]).label(name) for name in ("chronic", "recurring"))
    ranked = select(each.c.entity, total, number, *marks).group_by(each.c.entity)
    rows = db.execute(ranked.order_by(total.desc(), number.desc(), each.c.entity).limit(most)).all()

    names = [row.entity for row in rows]
    named = select(entities.c.name, entities.c.group).where(
        entities.c.monitor == monitor.name, entities.c.name.in_(names)
    )
    groups = {row.name: row.group for row in db.execute(named)}
    by_kpi = select(anomaly.entity, anomaly.variable, impact).where(
        *chosen, incidents.c.group.in_([FEED, *groups.values()]), anomaly.entity.in_(names)
    )
    mostly = {
        x.entity: x.variable
        for x in db.execute(by_kpi.group_by(anomaly.entity, anomaly.variable).order_by(impact))
    }
    return [row._asdict() | {"group": groups[row.entity], "variable": mostly[row.entity]} for row in rows]


def began(db: Connection, monitor: Monitor, start: int, end: int) -> Row[*tuple[Any, ...]]:
    """Totals of the alerted incidents that began in a time."""
    false_alarm = (incidents.c.status == "dismissed") & verdicts.c.reason.is_(None)
    sums = {
        "time_open": incidents.c.end - incidents.c.start + monitor.step,
        "confirmed": _flag(incidents.c.status.not_in(["unreviewed", "dismissed"])),
        "false_alarms": _flag(false_alarm),
    }
    query = (
        select(
            func.count().label("incidents"),
            *(func.coalesce(func.sum(x), 0).label(name) for name, x in sums.items()),
        )
        .select_from(incidents.outerjoin(verdicts, verdicts.c.id == incidents.c.verdict))
        .where(
            *_alerted_or_judged(monitor),
            *overlapping(start, end - 1),
            incidents.c.start >= start,
            incidents.c.alerted,
        )
    )
    return db.execute(query).one()
