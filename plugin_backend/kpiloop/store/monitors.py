"""What the store keeps about each monitor: its progress and its entities."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, case, delete, literal_column, select, update

from kpiloop.domain.errors import InvalidInput, NotFound
from kpiloop.domain.grid import Entity
from kpiloop.domain.monitor import Monitor
from kpiloop.store.database import batches, upsert
from kpiloop.store.tables import Whole, deliveries, entities, entity_tags, monitors, positions

STATE = select(*(column for column in monitors.c if column.name != "unscored")).where(
    monitors.c.name == bindparam("monitor")
)
ENTITY = select(entities).where(
    entities.c.monitor == bindparam("monitor"), entities.c.name == bindparam("name")
)
_NEW = literal_column("excluded.first", Whole)
EARLIER = case((entities.c.first > _NEW, _NEW), else_=entities.c.first)


def state(db: Connection, monitor: str) -> Row[Any]:
    return db.execute(STATE, {"monitor": monitor}).one()


def note(db: Connection, monitor: str, **values: object) -> None:
    upsert(db, monitors, [{"name": monitor, **values}])


def unscored(db: Connection, monitor: str) -> list[list[str]]:
    return db.scalar(select(monitors.c.unscored).where(monitors.c.name == monitor)) or []


def position(db: Connection, monitor: str, feed: str) -> tuple[int, int] | None:
    """Up to when the feed's anomalies are final, and up to when they are stored."""
    query = select(positions.c.settled, positions.c.frontier).filter_by(monitor=monitor, feed=feed)
    row = db.execute(query).first()
    return (row.settled, row.frontier) if row else None


def move(db: Connection, monitor: str, feed: str, settled: int, frontier: int) -> None:
    upsert(db, positions, [{"monitor": monitor, "feed": feed, "settled": settled, "frontier": frontier}])


def set_back(db: Connection, monitor: str, feed: str, settled: int) -> None:
    db.execute(update(positions).filter_by(monitor=monitor, feed=feed).values(settled=settled))


def count_late(db: Connection, monitor: str, scored: int, too_old: int) -> None:
    before = state(db, monitor)
    late, too_late = (before.late_samples or 0) + scored, (before.too_late_samples or 0) + too_old
    note(db, monitor, late_samples=late, too_late_samples=too_late)


def register(db: Connection, of: Monitor, feed: str, found: Sequence[Entity], first: int, last: int) -> None:
    monitor, shared = of.name, {"monitor": of.name, "feed": feed, "first": first, "last": last}
    rows = [
        shared | {"name": x.name, "group": of.group_of(x), "tags": dict(x.tags), "words": _words(x)}
        for x in found
    ]
    upsert(db, entities, rows, first=EARLIER)
    for names in batches([entity.name for entity in found]):
        db.execute(
            delete(entity_tags).where(entity_tags.c.monitor == monitor, entity_tags.c.entity.in_(names))
        )
    tags = [
        {"monitor": monitor, "entity": entity.name, "tag": tag, "value": value}
        for entity in found
        for tag, value in entity.tags.items()
    ]
    upsert(db, entity_tags, tags)


def _words(entity: Entity) -> str:
    return "\n".join(["", entity.name, *entity.tags.values(), ""]).casefold()


def check_variable(db: Connection, monitor: str, variable: str) -> None:
    if variable not in (known := state(db, monitor).variables or []):
        raise InvalidInput(f"variable: {variable!r} is not one of {', '.join(known)}")


def entity(db: Connection, monitor: str, name: str) -> Row[Any]:
    row = db.execute(ENTITY, {"monitor": monitor, "name": name}).first()
    if row is None:
        raise NotFound(f"the monitor {monitor} has no entity called {name!r}")
    return row


def named(db: Connection, monitor: str, names: Iterable[str]) -> dict[str, Entity]:
    return {row.name: Entity(row.name, row.tags) for row in _rows(db, monitor, names)}


def groups(db: Connection, monitor: str, names: Iterable[str]) -> dict[str, str]:
    return {row.name: row.group for row in _rows(db, monitor, names)}


def extents(db: Connection, monitor: str, names: Iterable[str]) -> dict[str, tuple[int, int]]:
    """From when and until when each run has been read."""
    return {row.name: (row.first, row.last) for row in _rows(db, monitor, names)}


def _rows(db: Connection, monitor: str, names: Iterable[str]) -> Iterator[Row[Any]]:
    for some in batches(list(set(names))):
        yield from db.execute(
            select(entities).where(entities.c.monitor == monitor, entities.c.name.in_(some))
        )


def all_entities(
    db: Connection, monitor: str, search: str = "", most: int | None = None, in_tags: bool = False
) -> list[Entity]:
    query = (
        select(entities.c.name, entities.c.tags)
        .filter_by(monitor=monitor)
        .order_by(entities.c.name)
        .limit(most)
    )
    if search:
        searched, text = (entities.c.words, search.casefold()) if in_tags else (entities.c.name, search)
        query = query.where(searched.icontains(text, autoescape=True))
    return [Entity(*row) for row in db.execute(query)]


def in_group(db: Connection, monitor: str, group: str) -> list[str]:
    query = select(entities.c.name).filter_by(monitor=monitor, group=group)
    return sorted(db.scalars(query))


def registered(db: Connection, monitor: str) -> list[tuple[Entity, int]]:
    """Every entity, with a time by which it had reported."""
    rows = db.execute(select(entities).where(entities.c.monitor == monitor))
    return [(Entity(row.name, row.tags), row.last) for row in rows]


def note_delivery(db: Connection, name: str, **values: object) -> None:
    upsert(db, deliveries, [{"name": name, "backlog": 0, "error": ""}], replace=False)
    db.execute(update(deliveries).filter_by(name=name).values(values))


def all_deliveries(db: Connection) -> Sequence[Row[Any]]:
    return db.execute(select(deliveries).order_by(deliveries.c.name)).all()
