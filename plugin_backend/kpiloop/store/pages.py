"""What paging asks of the store. Incidents come without their members."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from kpiloop.domain.anomalies import Incident
from kpiloop.store.database import counter, set_counter
from kpiloop.store.incidents import SUMMARIES
from kpiloop.store.tables import anomalies, decisions, incidents, monitors, versions


def monitor_names(db: Connection) -> Sequence[str]:
    """Also of those that have left the config."""
    return db.scalars(select(monitors.c.name).order_by(monitors.c.name)).all()


def firing(db: Connection, monitor: str, since: int) -> list[Incident]:
    query = SUMMARIES.where(incidents.c.monitor == monitor, incidents.c.firing, incidents.c.seen >= since)
    return [Incident(*row) for row in db.execute(query)]


def raised(
    db: Connection, monitor: str, after: int, through: int, fresh: int, since: int, step: int
) -> list[Incident]:
    """Unreviewed incidents whose alert went on in these entries of the decision log, made after `since`.

    Only for samples that were at most `fresh` old then, and that closed after the monitor's first start.
    """
    started = select(func.min(versions.c.at)).where(versions.c.monitor == monitor).scalar_subquery()
    switched = select(decisions.c.anomaly).where(
        decisions.c.id.between(after + 1, through),
        decisions.c.monitor == monitor,
        decisions.c.on,
        decisions.c.made >= since,
        decisions.c.made - decisions.c.at <= fresh,
        decisions.c.at + step > started,
    )
    owners = select(anomalies.c.incident).where(anomalies.c.id.in_(switched), ~anomalies.c.withdrawn)
    query = SUMMARIES.where(incidents.c.id.in_(owners), incidents.c.status == "unreviewed")
    return [Incident(*row) for row in db.execute(query)]


def last_decision(db: Connection) -> int:
    return db.scalar(select(func.max(decisions.c.id))) or 0


def cursor(db: Connection, monitor: str) -> int:
    """The last decision that paging has seen."""
    return counter(db, f"paged {monitor}")


def move_cursor(db: Connection, monitor: str, decision: int) -> None:
    set_counter(db, f"paged {monitor}", decision)
