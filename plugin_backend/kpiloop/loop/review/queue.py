"""The review queue: firing alerts, then disputes and questions, then the other alerts, newest first."""

from typing import NamedTuple

from sqlalchemy import Connection

from kpiloop.domain.anomalies import Incident
from kpiloop.domain.monitor import Monitor
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.details import item, tag_keys
from kpiloop.loop.review.views import Queue
from kpiloop.loop.update.questions import Questions
from kpiloop.store.incidents import with_members
from kpiloop.store.listing import MOST_COUNTED, Filter, Listing

FIRING, ASKED, REST = range(3)


class Entry(NamedTuple):
    rank: tuple[float, ...]
    monitor: Monitor
    incident: Incident
    why: str = ""


def queue(loop: Loop, wanted: Filter) -> Queue:
    entries: list[Entry] = []
    total = left = 0
    with loop.store.read() as db:
        for name in dict.fromkeys(wanted.monitor or loop.monitors):
            some, count, budget = _entries(db, loop.monitors[name], loop.questions[name], wanted)
            entries, total, left = entries + some, total + count, left + budget
        entries.sort(key=lambda entry: entry.rank)
        page = entries[wanted.offset : wanted.offset + wanted.limit]
        with_members(db, [entry.incident for entry in page])
    items = [item(entry.monitor, entry.incident, entry.why) for entry in page]
    return Queue(items=items, total=total, more=total >= MOST_COUNTED, questions_left=left)


def _entries(
    db: Connection, monitor: Monitor, questions: Questions, wanted: Filter
) -> tuple[list[Entry], int, int]:
    most = wanted.offset + wanted.limit
    listing = Listing(db, monitor, wanted, tag_keys(db, monitor) if wanted.tag else ())
    total, (asked, left) = listing.count(), questions.today(db)
    if wanted.view == "reviewed":
        return (
            [Entry((-(one.verdict or 0),), monitor, one) for one in listing.last_reviewed(most)],
            total,
            left,
        )
    entries: dict[int, Entry] = {}

    def add(incident: Incident, rank: tuple[float, ...], why: str = "") -> None:
        entries.setdefault(incident.id, Entry(rank, monitor, incident, why))

    if wanted.view == "queue":
        for one in listing.firing(most):
            add(one, (FIRING, -one.severity, -one.peak), "Its alert is firing now.")
        ranks = {question.incident: (rank, question.why) for rank, question in enumerate(asked)}
        for one in listing.among(list(ranks)):
            total += one.view == "held_back"
            if one.view in ("queue", "held_back"):
                add(one, (ASKED, ranks[one.id][0]), ranks[one.id][1])
        for one in listing.disputed(most):
            add(one, (ASKED, -1), "Experts disagree about it.")
    for one in listing.newest(most + len(entries)):
        add(one, (REST, -one.seen))
    return list(entries.values()), total, left
