"""Scoring a stretch of a feed slice by slice, and storing what each slice holds."""

from collections.abc import Container
from dataclasses import dataclass

from kpiloop.domain.anomalies import FEED
from kpiloop.domain.grid import Grid
from kpiloop.domain.works import under_works
from kpiloop.loop.detect import late
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.history import feedback_for
from kpiloop.loop.detect.reconcile import Cycle, close_unreached, combine_recent, reconcile
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.detect.stream import Stream
from kpiloop.store import monitors
from kpiloop.store.database import batches


@dataclass
class Slices:
    scorer: Scorer
    feed: Feed
    stream: Stream
    final: int  # samples before this time are in the store already, and only train the detector
    decided: int  # the decision log is final for samples before this time
    whole: bool = True  # the stream has all of the feed's entities
    trained: Container[str] | None = None  # those of them that had had a score by `final`

    def score(self, grid: Grid, settle: int, now: int | None = None) -> None:
        """`now` comes with the feed's newest slice."""
        scorer, stream, monitor, store = self.scorer, self.stream, self.scorer.monitor, self.scorer.store
        live, new = now is not None and self.feed.extent is None, now is not None or grid.end > self.final
        past = now is None and grid.end <= self.decided
        if new and past and self.trained is None:
            self.trained = stream.rows.keys() - stream.never_scored()
        groups = {monitor.group_of(entity) for entity in (*stream.entities, *grid.entities)}
        with store.read() as db:
            current = scorer.models.current(db)
            feedback = feedback_for(db, monitor, grid, [*groups, FEED], self.feed.offset, stream.ongoing)
        if self.whole:
            self._register(grid)
        stream.scanning = True
        listeners = scorer.listeners if new else ()
        scan = stream.scan(grid, settle, now or grid.end, current.model, feedback, live, listeners)
        if new:
            owners = {one.name: monitor.group_of(one) for one in stream.entities} | (
                {FEED: FEED} if live else {}
            )
            times = monitor.gap, self.decided, scorer.clock(), self.feed.offset
            under = under_works(feedback.works, stream.entities, (now or grid.end) - grid.step, grid.step)
            muted = 2 * int(under.sum()) > len(under)
            facts = Cycle(monitor.name, current.layout, scan, owners, *times, past, self.trained, muted)
            reconcile(store, facts, found := scan.findings(current.model, monitor))
            if any(one.anomaly.alerted for one in found):
                combine_recent(store, monitor, facts)
            if live:
                close_unreached(store, facts)
        if new and self.whole:
            self.decided = max(self.decided, grid.end)
            with store.write() as db:
                monitors.move(db, monitor.name, self.feed.name, settle, self.decided)
                if not (past or self.feed.extent or monitor.runs):
                    late.note_gaps(db, stream, scan, feedback.works, scorer.clock())
        stream.scanning = False

    def _register(self, grid: Grid) -> None:
        # A run's chart ends where the run does, so its last time is kept up to date.
        monitor = self.scorer.monitor
        changed = [entity for entity in grid.entities if monitor.runs or not self.stream.knows(entity)]
        for some in batches(changed, 1000):
            with self.scorer.store.write() as db:
                monitors.register(db, monitor, self.feed.name, some, grid.start, grid.end)
                if self.stream.cycled and not (self.feed.extent or monitor.runs):
                    new = [entity for entity in some if entity.name not in self.stream.rows]
                    late.await_past(db, monitor, new, grid.start, self.scorer.clock())
