"""How far a monitor has come in reading its history, and how long the rest will take."""

import logging
from time import monotonic

from kpiloop.domain.time import SECOND, roughly
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.store import monitors

log = logging.getLogger(__name__)


class Progress:
    def __init__(self, scorer: Scorer, start: int, end: int) -> None:
        self.scorer, self.end, self._logged = scorer, end, -1
        self.begin_at(start)

    def begin_at(self, start: int) -> None:
        """Times before the first sample are quickly read, and say nothing of the rest."""
        self.start = self.reached = start
        self._began = monotonic()

    def note(self, reached: int) -> None:
        if reached <= self.reached:
            return
        scorer, self.reached = self.scorer, reached
        done = min((reached - self.start) / (self.end - self.start), 0.99)
        left = int((monotonic() - self._began) * (1 - done) / done * SECOND)
        with scorer.store.write(durable=False) as db:
            monitors.note(db, scorer.name, progress=done, ready=scorer.clock() + left, error="")
        if int(done * 10) > self._logged:
            self._logged = int(done * 10)
            log.info("%s: %d%% of history read, about %s left", scorer.name, done * 100, roughly(left))
