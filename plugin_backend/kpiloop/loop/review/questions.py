"""Today's questions. A verdict re-ranks a bounded shortlist at once; a cycle renews the shortlist."""

from dataclasses import dataclass, field
from threading import Lock
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, select

from kpiloop.domain.anomalies import Incident
from kpiloop.domain.time import DAY
from kpiloop.domain.verdicts import Instance, Question
from kpiloop.learning.active.queries import ask
from kpiloop.loop.update.examples import RECENT, examples, instances
from kpiloop.loop.watch import Watch
from kpiloop.store import incidents, listing, monitors, verdicts
from kpiloop.store.listing import NEWEST, STRONGEST
from kpiloop.store.tables import incidents as table

SHORTLIST_DAYS = 3
# From each shelf, the strongest and the newest. The newest are a fair sample of the rest.
SHORTLIST = {"queue": (50, 50), "held_back": (70, 30)}


@dataclass
class _Desk:
    lock: Lock = field(default_factory=Lock)
    cycles: int = -1
    shortlist: dict[tuple[int, int, int], Instance] = field(default_factory=dict)
    basis: object = None
    questions: list[Question] = field(default_factory=list)
    left: int = 0


_desks: WeakKeyDictionary[Watch, _Desk] = WeakKeyDictionary()


def questions(db: Connection, watch: Watch) -> tuple[list[Question], int]:
    """The questions in order, and how many the day's budget still allows."""
    desk, state = _desks.setdefault(watch, _Desk()), monitors.state(db, watch.name)
    if state.version is None:
        return [], watch.monitor.learning.budget
    with desk.lock:
        basis = state.cycles, state.version, verdicts.latest(db)
        if basis != desk.basis:
            current, settings = watch.current(db), watch.monitor.learning
            if desk.cycles != state.cycles:
                desk.shortlist, desk.cycles = (
                    _shortlist(db, watch, current.layout, desk.shortlist),
                    state.cycles,
                )
            ids = [instance.incident for instance in desk.shortlist.values()]
            # Firing alerts come first in the queue anyway.
            waiting = select(table.c.id).where(
                table.c.id.in_(ids), table.c.verdict.is_(None), table.c.size > 0
            )
            unanswered = set(db.scalars(waiting.where(~table.c.firing)))
            shortlist = [instance for instance in desk.shortlist.values() if instance.incident in unanswered]
            left = max(settings.budget - verdicts.answered(db, watch.name, watch.clock() - DAY), 0)
            taught = examples(db, watch, current.layout, RECENT) if left and shortlist else []
            desk.questions = (
                ask(current.model, shortlist, taught, settings, left) if left and shortlist else []
            )
            desk.basis, desk.left = basis, left
        return desk.questions, desk.left


def asked_by(watch: Watch, incident: int) -> str:
    """The strategy that put this incident among the questions, if one did."""
    desk = _desks.get(watch)
    return next((one.strategy for one in desk.questions if one.incident == incident), "") if desk else ""


def _shortlist(
    db: Connection, watch: Watch, layout: str, before: dict[tuple[int, int, int], Instance]
) -> dict[tuple[int, int, int], Instance]:
    """Keyed so that an instance that has not grown stays the same object."""
    found: dict[tuple[int, int, int], Incident] = {}
    since = max(listing.newest(db, watch.name, shelf) for shelf in SHORTLIST) - SHORTLIST_DAYS * DAY
    for shelf, counts in SHORTLIST.items():
        on_shelf = [table.c.monitor == watch.name, table.c.shelf == shelf, table.c.verdict.is_(None)]
        strong = listing.listed(db, [*on_shelf, table.c.seen >= since], [STRONGEST, table.c.id], counts[0])
        new = listing.listed(db, on_shelf, [NEWEST], counts[1])
        found |= {(one.id, one.reach, one.size): one for one in (*strong, *new)}
    changed = incidents.with_members(db, [incident for key, incident in found.items() if key not in before])
    made = {instance.incident: instance for instance in instances(db, changed, layout)}
    return {key: instance for key in sorted(found) if (instance := before.get(key) or made.get(key[0]))}
