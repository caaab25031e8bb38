"""Annotations whose tags are unclear, so that the panel has to ask what was meant."""

from contextlib import suppress
from typing import Any

from sqlalchemy import Connection

from kpiloop.domain.errors import NotFound
from kpiloop.domain.verdicts import LONGEST_PROSE, Opinion
from kpiloop.grafana import tags
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.details import item
from kpiloop.loop.review.verdicts import record_in
from kpiloop.loop.review.views import Doubt, Item
from kpiloop.store import annotations, incidents, verdicts
from kpiloop.store.annotations import Entry

LISTED = 100


def doubts(loop: Loop) -> list[Doubt]:
    """The latest first."""
    with loop.store.read() as db:
        entries = sorted(annotations.unclear(db), key=lambda entry: -entry.end)[:LISTED]
        return [_view(db, loop, entry, entry.doubt) for entry in entries if entry.doubt]


def resolve(loop: Loop, annotation: int, opinion: Opinion | None, author: str) -> None:
    """With no opinion, the tags were no verdict. An answer that is sent twice counts once."""
    with loop.store.write() as db:
        entry = next((one for one in annotations.unclear(db) if one.annotation == annotation), None)
        if entry is None or entry.doubt is None:
            if opinion and not verdicts.by_key(db, opinion.key):
                raise NotFound(
                    f"annotation {annotation} has no unclear tags; somebody may have just answered it"
                )
            return
        if opinion is None and entry.drawn and not tags.status_in(entry.tags):
            entry.tags = [tags.MARKER, tags.IGNORED]
        store_reading(db, loop, entry, entry.doubt["reading"], opinion, author)


def store_reading(
    db: Connection, loop: Loop, entry: Entry, reading: dict[str, Any], opinion: Opinion | None, author: str
) -> None:
    """The verdict and the fact that its tags were read are stored together, so it counts exactly once."""
    if opinion:
        verdict = record_in(db, loop, opinion, author)
        if entry.drawn or (opinion.kind == "added" and entry.made is None):
            # It follows its incident from now on. An added anomaly needs no second region.
            members = verdict.frozen
            first = min(
                x.id for x in members if x.series == members[0].series and x.alerted >= members[0].alerted
            )
            others = [x for x in annotations.of_anomaly(db, first) if x.key != entry.key and not x.drawn]
            entry.monitor, entry.anomaly = verdict.monitor, first
            entry.drawn = opinion.kind != "added" or bool(others)
    entry.reading, entry.unacknowledged, entry.doubt, entry.due = reading, True, None, entry.due + 1
    annotations.save(db, entry)


def _view(db: Connection, loop: Loop, entry: Entry, doubt: dict[str, Any]) -> Doubt:
    choices: dict[int, Item] = {}
    for number in doubt["choices"]:
        with suppress(NotFound):  # it has expired, or its monitor has been removed
            monitor, incident = incidents.get(db, number)
            choices[incident.id] = item(db, loop.monitors[monitor], incident)
    return Doubt(
        annotation=entry.annotation or 0,
        problem=doubt["problem"],
        message=doubt["message"],
        monitor=doubt["monitor"],
        start=entry.start,
        end=entry.end,
        text=doubt["reading"]["typed"][:LONGEST_PROSE],
        choices=list(choices.values()),
    )
