"""Today's questions. A verdict re-ranks a bounded shortlist at once; a cycle renews the shortlist."""

from math import ceil
from threading import Lock

from sqlalchemy import Connection

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, Now
from kpiloop.domain.verdicts import STILL_OPEN, Instance, Question
from kpiloop.learning.active.queries import ask
from kpiloop.loop.models import Current, Models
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
                self._questions, self._left = self._choose(db, current)
                self._basis = basis
            return self._questions, self._left

    def strategy_of(self, db: Connection, incident: int) -> str:
        """The strategy that put this incident among the questions, if one did."""
        if self._basis is None:  # since a restart; the store gives the same questions again
            self.today(db)
        return next((one.strategy for one in self._questions if one.incident == incident), "")

    def _choose(self, db: Connection, current: Current) -> tuple[list[Question], int]:
        now, budget = self.clock(), self.settings.budget
        answered = verdicts.answered(db, self.name, now - DAY)
        left = max(budget - len(answered), 0)
        # Open incidents leave half of the budget to learning.
        again = min(left, ceil(budget / 2) - answered.count(STILL_OPEN))
        still_open = listing.long_open(db, self.name, now - ASK_AGAIN, again) if again > 0 else []
        asked = [Question(incident, STILL_OPEN, STILL_OPEN_WHY) for incident in still_open]
        if left > len(asked) and self._shortlist:
            waiting = listing.askable(db, [one.incident for one in self._shortlist.values()])
            shortlist = [one for one in self._shortlist.values() if one.incident in waiting]
            examples = self.examples.standing(db, current.layout, RECENT)
            asked += ask(current.model, shortlist, examples, self.settings, left - len(asked))
        return asked, left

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
