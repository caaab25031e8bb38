"""Planned works."""

from dataclasses import fields

from sqlalchemy import Connection, bindparam, select, update

from kpiloop.domain.errors import NotFound
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.works import Works
from kpiloop.store.database import new_ids, upsert
from kpiloop.store.tables import works

STANDING = select(*(works.c[field.name] for field in fields(Works))).where(
    works.c.monitor == bindparam("monitor"), works.c.end > bindparam("since"), ~works.c.cancelled
)


def planned(db: Connection, monitor: Monitor, since: int) -> list[Works]:
    """Those that end after this time, from the config and from the store."""
    configured = (Works(one.tags, *one.span(monitor.timezone), one.note) for one in monitor.works)
    stored = db.execute(STANDING, {"monitor": monitor.name, "since": since})
    return [*(one for one in configured if one.end > since), *(Works(*row) for row in stored)]


def add(db: Connection, monitor: str, key: str, one: Works) -> int:
    """Works that are sent again under one key are revised."""
    number: int = db.scalar(select(works.c.id).filter_by(key=key)) or new_ids(db, works, 1)[0]
    row = {"id": number, "key": key, "monitor": monitor, "tags": dict(one.tags), "cancelled": False}
    upsert(db, works, [vars(one) | row])
    return number


def by_key(db: Connection, key: str) -> Works | None:
    row = db.execute(select(*STANDING.selected_columns).where(works.c.key == key, ~works.c.cancelled)).first()
    return Works(*row) if row else None


def cancel(db: Connection, number: int) -> tuple[str, Works]:
    """Gives them with their monitor."""
    step = update(works).filter_by(id=number).values(cancelled=True)
    row = db.execute(step.returning(works.c.monitor, *STANDING.selected_columns)).first()
    if row is None:
        raise NotFound(f"there are no planned works with the id {number}")
    return row.monitor, Works(*row[1:])
