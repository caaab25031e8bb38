"""Notes and ticket links, for the next shift."""

from kpiloop.domain.errors import InvalidInput
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.views import NoteView
from kpiloop.store import incidents, notes

MOST_NOTES = 100  # on one incident


def add(loop: Loop, number: int, author: str, text: str) -> NoteView:
    """The same note sent twice counts once."""
    with loop.store.write() as db:
        incident = incidents.get(db, number)[1].id
        known = notes.of_incidents(db, [incident])[incident]
        note = next((one for one in known if (one.author, one.text) == (author, text)), None)
        if note is None and len(known) >= MOST_NOTES:
            raise InvalidInput(f"the incident already has {MOST_NOTES} notes; remove one first")
        return NoteView.of(note or notes.add(db, incident, author, loop.clock(), text))


def remove(loop: Loop, number: int) -> None:
    with loop.store.write() as db:
        notes.remove(db, number)
