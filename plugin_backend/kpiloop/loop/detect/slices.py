"""Scoring a stretch of a feed slice by slice, and storing what each slice holds."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from kpiloop.domain.anomalies import FEED
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.works import Works, under_works
from kpiloop.loop.detect import late
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.findings import Scan
from kpiloop.loop.detect.history import feedback_for
from kpiloop.loop.detect.reconcile import Scanned, close_unreached, combine_recent, reconcile
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.detect.stream import Stream
from kpiloop.loop.models import Current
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

    def score(self, grid: Grid, settle: int, now: int | None = None) -> Callable[[], None]:
        """Gives the function that stores what was found, which no longer needs the grid's memory.

        `now` comes with the feed's newest slice.
        """
        scorer, stream, monitor = self.scorer, self.stream, self.scorer.monitor
        live, new = now is not None and self.feed.extent is None, now is not None or grid.end > self.final
        past = now is None and grid.end <= self.decided
        if new and past and self.trained is None:
            self.trained = stream.rows.keys() - stream.never_scored()
        unknown = [entity for entity in grid.entities if not stream.knows(entity)]
        groups = [*{*stream.groups.values(), *map(monitor.group_of, unknown)}, FEED]
        with scorer.store.read() as db:
            current = scorer.models.current(db)
            feedback = feedback_for(db, monitor, grid, groups, self.feed.offset, stream.ongoing)
        if self.whole:  # a run's chart ends where the run does, so its last time is kept up to date
            self._register(grid.entities if monitor.runs else unknown, grid)
        stream.scanning, until, listeners = True, now or grid.end, scorer.listeners if new else ()
        scan = stream.scan(grid, settle, until, current.model, feedback, live, listeners)

        def store() -> None:
            if new:
                under = under_works(feedback.works, stream.entities, until - monitor.step, monitor.step)
                self._store(scan, current, live, past, muted=2 * int(under.sum()) > len(under))
            if new and self.whole:
                self._move_on(scan, feedback.works, past)
            stream.scanning = False

        return store

    def _store(self, scan: Scan, current: Current, live: bool, past: bool, muted: bool) -> None:
        monitor, store = self.scorer.monitor, self.scorer.store
        groups = self.stream.groups | {FEED: FEED} if live else self.stream.groups
        times = monitor.gap, self.decided, self.scorer.clock(), self.feed.offset
        scanned = Scanned(monitor.name, current.layout, scan, groups, *times, past, self.trained, muted)
        reconcile(store, scanned, found := scan.findings(current.model, monitor))
        if any(one.anomaly.alerted for one in found):
            combine_recent(store, monitor, scanned)
        if live:
            close_unreached(store, scanned)

    def _move_on(self, scan: Scan, works: Sequence[Works], past: bool) -> None:
        monitor, self.decided = self.scorer.monitor, max(self.decided, scan.end)
        with self.scorer.store.write() as db:
            monitors.move(db, monitor.name, self.feed.name, scan.settled, self.decided)
            if not (past or self.feed.extent or monitor.runs):
                late.note_gaps(db, self.stream, scan, works, self.scorer.clock())

    def _register(self, entities: Sequence[Entity], grid: Grid) -> None:
        monitor = self.scorer.monitor
        for some in batches(entities, 1000):
            with self.scorer.store.write() as db:
                monitors.register(db, monitor, self.feed.name, some, grid.start, grid.end)
                if self.stream.cycled and not (self.feed.extent or monitor.runs):
                    new = [entity for entity in some if entity.name not in self.stream.rows]
                    late.await_past(db, monitor, new, grid.start, self.scorer.clock())
