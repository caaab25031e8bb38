"""Today's questions. A verdict re-ranks a bounded shortlist at once; a cycle renews the shortlist."""

from threading import Lock

from sqlalchemy import Connection

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, Now
from kpiloop.domain.verdicts import STILL_OPEN, Instance, Question
from kpiloop.learning.active.queries import ask
from kpiloop.loop.models import Models
from kpiloop.loop.update.examples import RECENT, Examples, instances
from kpiloop.store import incidents, listing, monitors, verdicts

ASK_AGAIN = 20 * HOUR  # under a day, so that the same shift is asked the next day
STILL_OPEN_WHY = "Still a problem? It has stayed open since its last verdict."
SHORTLIST_DAYS = 3
# From each view, the strongest and the newest. The newest are a fair sample of the rest.
SHORTLIST = {"queue": (50, 50), "held_back": (70, 30)}


class Questions:
    def __init__(self, monitor: Monitor, clock: Now, models: Models, examples: Examples) -> None:
        self.name, self.settings = monitor.name, monitor.learning
        self.clock, self.models, self.examples = clock, models, examples
        self._lock = Lock()
        self._shortlist: dict[tuple[int, int, int], Instance] = {}
        self._basis: tuple[int, int, int] | None = None  # the cycle, model version and verdict last seen
        self._questions: list[Question] = []
        self._left = 0

    def today(self, db: Connection) -> tuple[list[Question], int]:
        """The questions in order, and how many the day's budget still allows."""
        state = monitors.state(db, self.name)
        if state.version is None:
            return [], self.settings.budget
        with self._lock:
            basis = state.cycles, state.version, verdicts.latest(db)
            if basis != self._basis:
                current = self.models.current(db)
                if self._basis is None or self._basis[0] != state.cycles:
                    self._renew_shortlist(db, current.layout)
                waiting = listing.askable(db, [instance.incident for instance in self._shortlist.values()])
                shortlist = [
                    instance for instance in self._shortlist.values() if instance.incident in waiting
                ]
                left = max(self.settings.budget - verdicts.answered(db, self.name, self.clock() - DAY), 0)
                # Open incidents leave half of the budget to learning.
                free = -(-self.settings.budget // 2) - verdicts.answered(
                    db, self.name, self.clock() - DAY, STILL_OPEN
                )
                again = listing.long_open(db, self.name, self.clock() - ASK_AGAIN, max(min(left, free), 0))
                asked = [Question(incident, STILL_OPEN, STILL_OPEN_WHY) for incident in again]
                if left > len(asked) and shortlist:
                    examples = self.examples.standing(db, current.layout, RECENT)
                    asked += ask(current.model, shortlist, examples, self.settings, left - len(asked))
                self._questions = asked
                self._basis, self._left = basis, left
            return self._questions, self._left

    def strategy_of(self, db: Connection, incident: int) -> str:
        """The strategy that put this incident among the questions, if one did."""
        if self._basis is None:  # since a restart; the store gives the same questions again
            self.today(db)
        return next((one.strategy for one in self._questions if one.incident == incident), "")

    def _renew_shortlist(self, db: Connection, layout: str) -> None:
        """Keyed so that an instance that has not grown stays the same object."""
        before = self._shortlist
        since = max(listing.newest(db, self.name, view) for view in SHORTLIST) - SHORTLIST_DAYS * DAY
        found = {
            (one.id, one.reach, one.size): one
            for view, counts in SHORTLIST.items()
            for one in listing.unreviewed(db, self.name, view, since, *counts)
        }
        changed = incidents.with_members(
            db, [incident for key, incident in found.items() if key not in before]
        )
        made = {instance.incident: instance for instance in instances(db, changed, layout)}
        self._shortlist = {
            key: instance for key in sorted(found) if (instance := before.get(key) or made.get(key[0]))
        }
