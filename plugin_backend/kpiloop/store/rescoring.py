"""Requests to score entities again. Each is kept until a checkpoint holds its result."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from kpiloop.store.database import batches, new_ids, upsert
from kpiloop.store.tables import entities, rescoring


class Request(NamedTuple):
    id: int
    entity: str
    since: int  # the first sample that is affected
    revise: bool  # its stored anomalies too, and not only its baseline


def request(db: Connection, monitor: str, names: Iterable[str], since: int, revise: bool = True) -> None:
    distinct = sorted(set(names))
    numbered = zip(new_ids(db, rescoring, len(distinct)), distinct, strict=True)
    upsert(
        db,
        rescoring,
        [Request(*one, since, revise)._asdict() | {"monitor": monitor, "done": False} for one in numbered],
    )


def pending(db: Connection, monitor: str, feed: str) -> list[Request]:
    query = select(*(rescoring.c[name] for name in Request._fields)).where(
        rescoring.c.monitor == monitor,
        ~rescoring.c.done,
        entities.c.monitor == monitor,
        entities.c.name == rescoring.c.entity,
        entities.c.feed == feed,
    )
    return [Request(*row) for row in db.execute(query.order_by(rescoring.c.id))]


def waiting(db: Connection, monitor: str) -> frozenset[int]:
    return frozenset(db.scalars(select(rescoring.c.id).filter_by(monitor=monitor, done=False)))


def mark_done(db: Connection, requests: Sequence[Request]) -> None:
    for ids in batches([one.id for one in requests]):
        db.execute(update(rescoring).where(rescoring.c.id.in_(ids)).values(done=True, revise=False))


def remove(db: Connection, requests: Sequence[Request]) -> None:
    for ids in batches([one.id for one in requests]):
        db.execute(delete(rescoring).where(rescoring.c.id.in_(ids)))


def checkpoint_saved(db: Connection, monitor: str) -> None:
    db.execute(delete(rescoring).where(rescoring.c.monitor == monitor, rescoring.c.done))


def checkpoint_restored(db: Connection, monitor: str) -> None:
    """What was done since it was saved has to be done again."""
    db.execute(update(rescoring).filter_by(monitor=monitor).values(done=False))
