"""One cycle of a monitor: read what is new, score it, and store the anomalies."""

import logging
from time import monotonic

from kpiloop.domain.errors import cause_of
from kpiloop.domain.time import iso
from kpiloop.domain.workers import Worker
from kpiloop.loop.detect import checkpoint, late
from kpiloop.loop.detect.coverage import LISTED, stopped, unscored
from kpiloop.loop.detect.feeds import Feed, Reader, awaited
from kpiloop.loop.detect.history import history_start
from kpiloop.loop.detect.progress import Progress
from kpiloop.loop.detect.rescoring import rescore
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.detect.slices import Slices
from kpiloop.loop.detect.stream import Stream
from kpiloop.store import monitors, works

log = logging.getLogger(__name__)


def cycle(scorer: Scorer) -> None:
    """A failure is noted for the status view, and raised. The next cycle catches up."""
    with scorer.cycling:
        began = monotonic()
        try:
            scorer.prepare()
            for feed in scorer.feeds.values():
                _catch_up(scorer, feed)
            _note_coverage(scorer, monotonic() - began)
            checkpoint.save_checkpoints(scorer, when_due=True)
        except Exception as error:
            with scorer.store.write() as db:
                monitors.note(db, scorer.name, error=cause_of(error), progress=None, workers=_workers(scorer))
            raise


def _catch_up(scorer: Scorer, feed: Feed) -> None:
    monitor = scorer.monitor
    closed = feed.floor(monitor, scorer.clock() + feed.offset)
    if feed.extent and closed <= feed.extent[0]:
        return
    stored = _position(scorer, feed, closed)
    stream = scorer.streams.get(feed.name)
    if stream is None or stream.shards.lost:
        stream = _open(scorer, feed, closed, stored)
    if stored and stream.settled >= feed.floor(monitor, stored[0]):
        if feed.extent is None:
            late.look_back(scorer, feed.read_by(stream.shards), stream)
        if rescore(scorer, feed, stream):
            stored = _position(scorer, feed, closed)
            del stream, scorer.streams[feed.name]  # so that memory does not hold two
            stream = _open(scorer, feed, closed, stored)
    if feed.extent and stream.cycled > feed.extent[1] + monitor.gap:
        return
    try:
        _read_and_score(scorer, feed, stream, stored, closed)
    finally:
        # It has moved past what the store holds, or has nothing yet, and history may still be loaded.
        if stream.scanning or not (stream.entities or stored or feed.extent):
            del scorer.streams[feed.name]


def _position(scorer: Scorer, feed: Feed, closed: int) -> tuple[int, int] | None:
    """Up to when the stored anomalies are final, and up to when they go."""
    with scorer.store.read() as db:
        stored = monitors.position(db, scorer.name, feed.name)
    if stored and stored[0] > closed and feed.extent is None:
        log.warning(
            "%s: the clock has gone back from %s, so the latest samples are scored again",
            scorer.name,
            iso(stored[1]),
        )
        stored = closed - awaited(scorer.monitor), closed - scorer.monitor.gap
        scorer.streams.pop(feed.name, None)
        with scorer.store.write() as db:
            monitors.move(db, scorer.name, feed.name, *stored)
    return stored


def _open(scorer: Scorer, feed: Feed, closed: int, stored: tuple[int, int] | None) -> Stream:
    if scorer.streams.pop(feed.name, None):
        log.warning("%s: the cluster has lost shards, so kpiloop goes on from the checkpoint", scorer.name)
    stream = checkpoint.restore(scorer, feed, stored[0]) if stored and feed.extent is None else None
    if stream is None:
        with scorer.store.read() as db:
            start = (
                feed.extent[0]
                if feed.extent
                else history_start(db, scorer, feed, stored[0] if stored else closed)
            )
        stream = Stream(scorer.monitor, scorer.detector, start, scorer.nominal.begin, feed.shards())
    scorer.streams[feed.name] = stream
    return stream


def _read_and_score(
    scorer: Scorer, feed: Feed, stream: Stream, stored: tuple[int, int] | None, closed: int
) -> None:
    monitor, start = scorer.monitor, stream.settled
    final, decided = (feed.floor(monitor, stored[0]), stored[1]) if stored else (start, start)
    reader = Reader(feed.read_by(stream.shards), monitor, stream.series)
    frontier = reader.frontier(max(stream.frontier, final), closed, searched=bool(stream.cycled))
    if not (stream.entities or stored):
        start = final = stream.settled = stream.frontier = reader.beginning(start, frontier)
    slices, began = Slices(scorer, feed, stream, final, decided), monotonic()
    wait, progress = reader.longest_wait, Progress(scorer, start, frontier)
    is_behind = frontier - start > wait + 2 * monitor.gap and feed.extent is None
    for grid in reader.slices(start, frontier, [final], wait, progress.note if is_behind else None):
        if not (grid.entities or stream.entities or stored):
            stream.settled = stream.frontier = grid.end
            progress.begin_at(grid.end)
            continue
        if grid.end == frontier:
            # The late window counts from where most entities are: one that is ahead costs them nothing.
            settle = (grid.delivered if wait > monitor.late_window else frontier) - monitor.late_window
            store = slices.score(grid, max(settle, frontier - wait, stream.settled, final), closed)
        else:
            store = slices.score(grid, grid.end)
        del grid  # the next is being read
        store()
        if stream.frontier < frontier:
            progress.note(stream.frontier)
            if monotonic() - began > checkpoint.SHORTEST_INTERVAL:
                checkpoint.save_checkpoints(scorer, when_due=True)
            if scorer.stopping.is_set():
                return
    stream.cycled = closed


def _workers(scorer: Scorer) -> list[Worker]:
    return [worker for feed in scorer.feeds.values() for worker in feed.workers()]


def _note_coverage(scorer: Scorer, seconds: float) -> None:
    monitor, streams = scorer.monitor, list(scorer.streams.values())
    newest = max((stream.delivered for stream in streams if stream.entities), default=None)
    live = [stream for name, stream in scorer.streams.items() if scorer.feeds[name].extent is None]
    problems = [problem for feed in scorer.feeds.values() for problem in feed.problems()]
    with scorer.store.write() as db:
        planned = works.planned(db, monitor, (newest or 0) - monitor.gap)
        problems += [problem for stream in live for problem in stopped(stream, planned)]
        left_out = [("", "", problem) for problem in problems]
        found = [
            unscored(stream, planned, stream.delivered - monitor.gap)
            for stream in streams
            if not monitor.runs
        ]
        monitors.note(
            db,
            monitor.name,
            cycled=scorer.clock(),
            cycles=(monitors.state(db, monitor.name).cycles or 0) + 1,
            seconds=seconds,
            newest=newest,
            progress=None,
            error="",
            workers=_workers(scorer),
            series=sum(stream.series for stream in streams),
            unscored_count=sum(count for count, _ in found),
            unscored=[*left_out, *(reason for _, reasons in found for reason in reasons)][:LISTED],
        )
