"""The lists. The queue has medium and high alerts, then disputes and questions, then low alerts.

Alerts come by impact. Within each severity, those that are firing come first.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from kpiloop.domain.anomalies import Incident
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.thresholds import SEVERITIES
from kpiloop.domain.verdicts import Question
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.details import item, tag_keys
from kpiloop.loop.review.views import Item, Queue
from kpiloop.store.filters import Filter, Sort
from kpiloop.store.incidents import with_members
from kpiloop.store.listing import Listing

SEVERE, FIRING, ASKED, REST = range(4)
STILL_OPEN = (SEVERE, -len(SEVERITIES) + 1, False, inf)  # just after the high alerts that are firing
USUAL_SORTS: dict[str, Sort] = {"open": "impact", "all": "time"}
REMEMBERED = 2000  # items

_shown = WeakKeyDictionary[Loop, dict[tuple[int, int, str], Item]]()


class Entry(NamedTuple):
    rank: tuple[float, ...]
    monitor: Monitor
    incident: Incident
    why: str = ""


def queue(loop: Loop, wanted: Filter) -> Queue:
    entries: list[Entry] = []
    total, left, more = 0, 0, False
    with loop.store.read() as db:
        for monitor in (loop.monitors[name] for name in dict.fromkeys(wanted.monitor or loop.monitors)):
            listing = Listing(db, monitor, wanted, tag_keys(db, monitor) if wanted.tag else ())
            count, (asked, budget) = listing.count(), loop.questions[monitor.name].today(db)
            feeds = loop.scorers[monitor.name].feeds.values()
            over = all(feed.extent and loop.clock() + feed.offset >= feed.extent[1] for feed in feeds)
            some = _entries(listing, monitor, asked, wanted, over)
            others = sum(x.incident.view != "queue" for x in some) if wanted.view == "queue" else 0
            entries += some
            total, left, more = (
                total + count + others,
                left + budget,
                more or count >= listing.most_counted,
            )
        sort = _sort(wanted)
        entries.sort(key=lambda entry: _rank(entry.incident, sort) if sort else entry.rank)
        page = entries[wanted.offset : wanted.offset + wanted.limit]
        items = _items(db, _shown.setdefault(loop, {}), page)
    return Queue(items=items, total=total, more=more, questions_left=left)


def _items(db: Connection, shown: dict[tuple[int, int, str], Item], page: Sequence[Entry]) -> list[Item]:
    """The top of the queue has the incidents with the most members, and seldom changes."""
    keys = [(entry.incident.id, entry.incident.revision, entry.why) for entry in page]
    known = [shown.get(key) for key in keys]
    with_members(db, [entry.incident for entry, one in zip(page, known, strict=True) if not one])
    items = [one or item(db, x.monitor, x.incident, x.why) for x, one in zip(page, known, strict=True)]
    if len(shown) > REMEMBERED:
        shown.clear()
    shown.update(zip(keys, items, strict=True))
    return items


def _sort(wanted: Filter) -> Sort | None:
    return wanted.sort or USUAL_SORTS.get(wanted.view)


def _rank(incident: Incident, sort: Sort) -> tuple[float, ...]:
    """As the indexes have it, so that pages neither overlap nor skip."""
    first = (incident.impact, incident.seen) if sort == "impact" else (incident.seen, incident.impact)
    return tuple(-x for x in (*first, incident.start, incident.end, incident.severity, incident.id))


def _entries(
    listing: Listing, monitor: Monitor, asked: Sequence[Question], wanted: Filter, over: bool
) -> list[Entry]:
    """In a recording that is `over`, what was firing at its end is no more urgent than the rest."""
    most, sort = wanted.offset + wanted.limit, _sort(wanted)
    if wanted.view == "reviewed" and not sort:
        return [Entry((-(one.verdict or 0),), monitor, one) for one in listing.last_reviewed(most)]
    entries: dict[int, Entry] = {}

    def add(incident: Incident, rank: tuple[float, ...], why: str = "") -> None:
        entries.setdefault(incident.id, Entry(rank, monitor, incident, why))

    usual: Sort = "impact" if wanted.view == "queue" else "time"

    def place(one: Incident, rank: tuple[float, ...]) -> tuple[float, ...]:
        severe = one.view == "queue" and one.severity
        return (SEVERE, -one.severity, over or not one.firing, *_rank(one, usual)) if severe else rank

    if wanted.view == "queue":
        for one in listing.firing(most):
            add(one, place(one, (FIRING, *_rank(one, usual))), "Its alert is firing now.")
        ranks = {question.incident: (rank, question.why) for rank, question in enumerate(asked)}
        for one in listing.among(list(ranks)):
            if one.view != "gone":
                rank, why = ranks[one.id]
                add(one, (*STILL_OPEN, rank) if one.view == "reviewed" else place(one, (ASKED, rank)), why)
        for one in listing.disputed(most):
            add(one, place(one, (ASKED, -1)), "Experts disagree about it.")
    for one in listing.first(sort or usual, most + len(entries)):
        add(one, place(one, (REST, *_rank(one, usual))))
    return list(entries.values())
