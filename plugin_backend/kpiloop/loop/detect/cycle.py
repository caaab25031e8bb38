"""One cycle of a monitor: read what is new, score it, and store the anomalies."""

import logging
from importlib.metadata import version
from pathlib import Path
from time import monotonic

from kpiloop.domain.anomalies import FEED
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import cause_of
from kpiloop.domain.grid import Grid
from kpiloop.domain.time import DAY
from kpiloop.loop.detect import checkpoint
from kpiloop.loop.detect.coverage import LISTED, unscored
from kpiloop.loop.detect.feedback import Applied
from kpiloop.loop.detect.feeds import Feed, Reader
from kpiloop.loop.detect.reconcile import Cycle, close_unreached, reconcile
from kpiloop.loop.detect.rescore import feedback_for, rebuild
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.detect.stream import Stream
from kpiloop.store import monitors, verdicts, works
from kpiloop.store.database import batches

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 300


def cycle(scorer: Scorer) -> None:
    """A failure is noted for the status view, and raised. The next cycle catches up."""
    with scorer.cycling:
        began = monotonic()
        try:
            scorer.prepare()
            for feed in scorer.feeds.values():
                _catch_up(scorer, feed)
            _note_coverage(scorer, monotonic() - began)
            save_checkpoints(scorer, CHECKPOINT_SECONDS)
        except Exception as error:
            with scorer.store.write() as db:
                monitors.note(db, scorer.name, error=cause_of(error), progress=None)
            raise


def save_checkpoints(scorer: Scorer, interval: float = 0) -> None:
    """Recordings need none: they are quick to score again."""
    for name, stream in scorer.streams.items():
        settled, when = stream.saved
        if scorer.feeds[name].extent is None and stream.settled != settled and monotonic() - when >= interval:
            checkpoint.save(*_checkpoint(scorer), stream, scorer.nominal.shared)
            stream.saved = stream.settled, monotonic()


def _checkpoint(scorer: Scorer) -> tuple[Path, str]:
    """Its path, and a fingerprint of all that must be the same for it to be used."""
    monitor, detector, store = scorer.monitor, scorer.detector, scorer.store
    settings = monitor.model_dump_json(exclude={"learning", "works", "history", "holidays"})
    state = [(name, array.shape, array.dtype.str) for name, array in detector.fresh(0).items()]
    code = version("kpiloop"), checkpoint.FORMAT, state, detector.signals
    origins = [feed.floor(monitor, 0) for feed in scorer.feeds.values()]
    fingerprint = digest(code, store.identity, settings, detector.variables, origins)
    return store.data_dir / f"{monitor.name}.checkpoint", fingerprint


def _catch_up(scorer: Scorer, feed: Feed) -> None:
    monitor, stream = scorer.monitor, scorer.streams.get(feed.name)
    closed = feed.floor(monitor, scorer.clock() + feed.offset)
    if feed.extent and (
        closed <= feed.extent[0] or (stream and stream.cycled > feed.extent[1] + monitor.gap)
    ):
        return
    with scorer.store.read() as db:
        stored = monitors.position(db, scorer.name, feed.name)
    if stream is None:
        stream = scorer.streams[feed.name] = _open(scorer, feed, closed, stored[0] if stored else None)
    rebuild(scorer, feed, stream)
    try:
        _read_and_score(scorer, feed, stream, stored, closed)
    except BaseException:
        if stream.scanning:
            del scorer.streams[feed.name]  # it has moved past what the store holds
        raise
    if not (stream.entities or stored or feed.extent):
        del scorer.streams[feed.name]  # nothing yet: history that is loaded later must still be read


def _open(scorer: Scorer, feed: Feed, closed: int, stored: int | None) -> Stream:
    monitor, detector = scorer.monitor, scorer.detector
    history = monitor.history or (DAY if monitor.runs else detector.training + detector.memory)
    start = feed.extent[0] if feed.extent else feed.floor(monitor, min(closed, stored or closed) - history)
    stream = Stream(monitor, detector, start, scorer.nominal.begin)
    with scorer.store.read() as db:
        planned = max((one.id or 0 for one in works.planned(db, monitor, start)), default=0)
        stream.applied = Applied(verdicts.latest(db), planned)
    if feed.extent is None and stored is not None:
        shared = checkpoint.restore(*_checkpoint(scorer), stream, stored)
        if shared is not None:
            scorer.nominal.shared, stream.saved = shared, (stream.settled, monotonic())
    return stream


def _read_and_score(
    scorer: Scorer, feed: Feed, stream: Stream, stored: tuple[int, int] | None, closed: int
) -> None:
    """Without a checkpoint, the samples before `final` are scored again only to train the detector."""
    start = stream.settled
    final, decided = (feed.floor(scorer.monitor, stored[0]), stored[1]) if stored else (start, start)
    reader = Reader(feed, scorer.monitor, stream.series)
    frontier = reader.frontier(max(stream.frontier, final), closed)
    unsettled = reader.unsettled(frontier, stream.dead_since or frontier)
    stops = [final, reader.in_hand] if decided <= reader.in_hand <= frontier - unsettled else [final]
    for grid in reader.slices(start, frontier, stops, unsettled):
        if not (grid.entities or stream.entities or stored):
            stream.settled = stream.frontier = grid.end
            continue
        last = grid.end == frontier
        settle = max(min(grid.end, frontier - unsettled), stream.settled, min(final, grid.end))
        _score(
            scorer, feed, stream, grid, settle, closed if last else None, decided, last or grid.end > final
        )
        if not last:
            decided = max(decided, grid.end)
            _note_progress(scorer, (grid.end - start) / (frontier - start))
            if scorer.stopping.is_set():
                return
    stream.cycled = closed


def _score(
    scorer: Scorer,
    feed: Feed,
    stream: Stream,
    grid: Grid,
    settle: int,
    now: int | None,
    decided: int,
    new: bool,
) -> None:
    """`now` comes with the newest slice. One that is not `new` only trains the detector."""
    monitor, store, live = scorer.monitor, scorer.store, now is not None and feed.extent is None
    known = {monitor.group_of(entity) for entity in (*stream.entities, *grid.entities)}
    with store.read() as db:
        current = scorer.models.current(db)
        feedback = feedback_for(db, monitor, grid, list(known), feed.offset, stream.applied.ongoing)
    _register(scorer, feed, stream, grid)
    stream.scanning = True
    listeners = scorer.listeners if new else ()
    scan = stream.scan(grid, settle, now or grid.end, current.model, feedback, live, listeners)
    if new:
        groups = {one.name: monitor.group_of(one) for one in stream.entities} | ({FEED: FEED} if live else {})
        facts = Cycle(
            monitor.name, current.layout, scan, groups, monitor.gap, decided, scorer.clock(), feed.offset
        )
        reconcile(store, facts, scan.findings(current.model, monitor.step))
        if live:
            close_unreached(store, facts)
        with store.write() as db:
            monitors.move(db, monitor.name, feed.name, scan.settled, max(scan.end, decided))
    stream.scanning = False


def _register(scorer: Scorer, feed: Feed, stream: Stream, grid: Grid) -> None:
    # A run's chart ends where the run does, so its last time is kept up to date.
    changed = [entity for entity in grid.entities if scorer.monitor.runs or not stream.knows(entity)]
    for some in batches(changed, 1000):
        with scorer.store.write() as db:
            monitors.register(db, scorer.monitor, feed.name, some, grid.start, grid.end)


def _note_progress(scorer: Scorer, done: float) -> None:
    with scorer.store.write() as db:
        before = monitors.state(db, scorer.name).progress or 0
        monitors.note(db, scorer.name, progress=done, error="")
    if int(done * 10) != int(before * 10):
        log.info("%s: %d%% of history read", scorer.name, done * 100)


def _note_coverage(scorer: Scorer, seconds: float) -> None:
    monitor, streams = scorer.monitor, list(scorer.streams.values())
    newest = max((stream.frontier for stream in streams if stream.entities), default=None)
    left_out = [("", "", problem) for feed in scorer.feeds.values() for problem in feed.problems()]
    with scorer.store.write() as db:
        planned = works.planned(db, monitor, (newest or 0) - monitor.gap)
        found = [
            unscored(stream, planned, stream.frontier - monitor.gap) for stream in streams if not monitor.runs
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
            series=sum(stream.series for stream in streams),
            unscored_count=sum(count for count, _ in found),
            unscored=[*left_out, *(reason for _, reasons in found for reason in reasons)][:LISTED],
        )
