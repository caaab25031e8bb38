"""Notes on incidents. They teach nothing, and are no part of the verdict log."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from kpiloop.domain.anomalies import Incident
from kpiloop.store.database import batches, new_ids
from kpiloop.store.tables import incidents, notes


class Note(NamedTuple):
    id: int
    incident: int
    author: str
    at: int
    text: str


def of_incidents(db: Connection, ids: Sequence[int]) -> defaultdict[int, list[Note]]:
    """Oldest first."""
    found = defaultdict(list)
    for some in batches(ids):
        for row in db.execute(select(notes).where(notes.c.incident.in_(some)).order_by(notes.c.id)):
            found[row.incident].append(Note(*row))
    return found


def add(db: Connection, incident: int, author: str, at: int, text: str) -> Note:
    note = Note(new_ids(db, notes, 1)[0], incident, author, at, text)
    db.execute(notes.insert(), note._asdict())
    _republish(db, incident)
    return note


def remove(db: Connection, number: int) -> None:
    if incident := db.scalar(delete(notes).filter_by(id=number).returning(notes.c.incident)):
        _republish(db, incident)


def follow_merges(db: Connection, changed: Sequence[Incident]) -> None:
    keepers = {one.id: one.merged_into for one in changed if one.merged_into}
    for incident in of_incidents(db, list(keepers)):
        keeper = keepers[incident]
        for _ in keepers:  # its keeper may have been merged too
            keeper = keepers.get(keeper, keeper)
        db.execute(update(notes).filter_by(incident=incident).values(incident=keeper))


def _republish(db: Connection, incident: int) -> None:
    db.execute(update(incidents).filter_by(id=incident).values(unpublished=incidents.c.unpublished + 1))
