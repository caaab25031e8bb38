"""The review queue: firing alerts, then disputes and questions, then the other alerts, newest first."""

from sqlalchemy import Connection

from kpiloop.domain.anomalies import Incident
from kpiloop.loop.review.details import item, tag_keys
from kpiloop.loop.review.questions import questions
from kpiloop.loop.review.views import Queue
from kpiloop.loop.watch import Loop, Watch
from kpiloop.store import listing
from kpiloop.store.incidents import with_members
from kpiloop.store.listing import MOST_COUNTED, NEWEST, STRONGEST, Filter
from kpiloop.store.tables import incidents

FIRING, ASKED, REST = range(3)
Entry = tuple[tuple[float, ...], Watch, Incident, str]


def queue(loop: Loop, wanted: Filter) -> Queue:
    entries: list[Entry] = []
    total = left = 0
    with loop.store.read() as db:
        for watch in map(loop.watch, dict.fromkeys(wanted.monitor or loop.watches)):
            some, count, budget = _entries(db, watch, wanted)
            entries, total, left = entries + some, total + count, left + budget
        entries.sort(key=lambda entry: entry[0])
        page = entries[wanted.offset : wanted.offset + wanted.limit]
        with_members(db, [incident for _, _, incident, _ in page])
    items = [item(watch, incident, why) for _, watch, incident, why in page]
    return Queue(items=items, total=total, more=total >= MOST_COUNTED, questions_left=left)


def _entries(db: Connection, watch: Watch, wanted: Filter) -> tuple[list[Entry], int, int]:
    most = wanted.offset + wanted.limit
    matching = wanted.conditions(watch.monitor, tag_keys(db, watch) if wanted.tag else ())
    ours = incidents.c.monitor == watch.name
    shelved = [ours, *matching, incidents.c.shelf == wanted.view]
    total, (asked, left) = listing.count(db, shelved), questions(db, watch)
    if wanted.view == "reviewed":
        latest = listing.listed(
            db, [*shelved, incidents.c.verdict.is_not(None)], [incidents.c.verdict.desc()], most
        )
        return [((-(one.verdict or 0),), watch, one, "") for one in latest], total, left
    entries: dict[int, Entry] = {}
    if wanted.view == "queue":
        firing = [*shelved, incidents.c.firing]
        for one in listing.listed(db, firing, [incidents.c.severity.desc(), STRONGEST], most):
            entries[one.id] = (FIRING, -one.severity, -one.peak), watch, one, "Its alert is firing now."
        ranks = {question.incident: (rank, question.why) for rank, question in enumerate(asked)}
        for one in (
            listing.listed(db, [*matching, incidents.c.id.in_(ranks)], [], len(ranks)) if ranks else ()
        ):
            total += one.shelf == "held_back"
            if one.shelf in ("queue", "held_back"):
                entries.setdefault(one.id, ((ASKED, ranks[one.id][0]), watch, one, ranks[one.id][1]))
        for one in listing.listed(db, [ours, *matching, incidents.c.disputed], [], most):
            entries.setdefault(one.id, ((ASKED, -1), watch, one, "Experts disagree about it."))
    for one in listing.listed(db, shelved, [NEWEST], most + len(entries)):
        entries.setdefault(one.id, ((REST, -one.seen), watch, one, ""))
    return list(entries.values()), total, left
