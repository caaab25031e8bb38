"""One cycle of a monitor: read what is new, score it, and store the anomalies."""

import logging
from importlib.metadata import version
from time import monotonic

from kpiloop.domain.anomalies import FEED
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import cause_of
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.time import DAY
from kpiloop.loop.detect import checkpoint
from kpiloop.loop.detect.coverage import LISTED, unscored
from kpiloop.loop.detect.feedback import Feedback, Heeded
from kpiloop.loop.detect.feeds import Feed, Reader
from kpiloop.loop.detect.findings import Scan
from kpiloop.loop.detect.reconcile import Cycle, close_strays, reconcile
from kpiloop.loop.detect.rescore import rebuild
from kpiloop.loop.detect.stream import Stream
from kpiloop.loop.watch import Current, Watch
from kpiloop.store import monitors, verdicts
from kpiloop.store.database import batches

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 300


def cycle(watch: Watch) -> None:
    """A failure is noted for the status view, and raised. The next cycle catches up."""
    with watch.cycling:
        began = monotonic()
        try:
            watch.prepare()
            for feed in watch.feeds.values():
                _follow(watch, feed)
            _note_coverage(watch, monotonic() - began)
            save_checkpoints(watch, CHECKPOINT_SECONDS)
        except Exception as error:
            with watch.store.write() as db:
                monitors.note(db, watch.name, error=cause_of(error), progress=None)
            raise


def save_checkpoints(watch: Watch, interval: float = 0) -> None:
    """Recordings need none: they are quick to score again."""
    for name, stream in watch.streams.items():
        settled, when = stream.saved
        if watch.feeds[name].extent is None and stream.settled != settled and monotonic() - when >= interval:
            path = watch.store.data_dir / f"{watch.name}.checkpoint"
            checkpoint.save(path, _fingerprint(watch), stream, watch.nominal.shared)
            stream.saved = stream.settled, monotonic()


def _fingerprint(watch: Watch) -> str:
    monitor, detector = watch.monitor, watch.detector
    settings = monitor.model_dump_json(exclude={"learning", "works", "history", "holidays"})
    state = [(name, array.shape, array.dtype.str) for name, array in detector.fresh(0).items()]
    code = version("kpiloop"), state, detector.signals
    return digest(code, watch.store.identity, settings, detector.variables, monitor.floor(0))


def _follow(watch: Watch, feed: Feed) -> None:
    monitor = watch.monitor
    closed = feed.floor(monitor, watch.clock() + feed.offset)
    if feed.extent and closed <= feed.extent[0]:
        return
    stream = watch.streams.get(feed.name)
    if stream and feed.extent and stream.heard > feed.extent[1] + monitor.gap:
        return
    with watch.store.read() as db:
        stored = monitors.position(db, watch.name, feed.name)
    if stream is None:
        stream = watch.streams[feed.name] = _open(watch, feed, closed, stored[0] if stored else None)
    # After a rebuild, what is in the store already is scored again only to train the detector.
    final, decided = (
        (feed.floor(monitor, stored[0]), stored[1]) if stored else (stream.settled, stream.settled)
    )
    rebuild(watch, feed, stream)

    reader = Reader(feed, monitor, stream.track[:, :, 0].size)
    start = stream.settled
    frontier = reader.frontier(max(stream.frontier, final), closed)
    unsettled = reader.unsettled(frontier, stream.starving_since or frontier)
    stops = [final, reader.in_hand] if decided <= reader.in_hand <= frontier - unsettled else [final]
    for grid in reader.slices(start, frontier, stops, unsettled):
        last = grid.end == frontier
        if not (grid.entities or stream.entities or stored):
            stream.settled = stream.frontier = grid.end
            if last and feed.extent is None:
                del watch.streams[feed.name]  # nothing yet: history that is loaded later must still be read
                return
            continue
        settle = max(min(grid.end, frontier - unsettled), stream.settled, min(final, grid.end))
        new = last or grid.end > final
        try:
            scan = _score(watch, feed, stream, grid, settle, closed if last else None, heard=new)
            if new:
                _store(watch, feed, stream, *scan, decided, last)
        except BaseException:
            del watch.streams[feed.name]  # it has moved past what the store holds
            raise
        if not last:
            decided = max(decided, grid.end)
            _note_progress(watch, (grid.end - start) / (frontier - start))
            if watch.stopping.is_set():
                return
    stream.heard = closed


def _open(watch: Watch, feed: Feed, closed: int, stored: int | None) -> Stream:
    monitor, detector = watch.monitor, watch.detector
    history = monitor.history or (DAY if monitor.runs else detector.training + detector.memory)
    start = feed.extent[0] if feed.extent else monitor.floor(min(closed, stored or closed) - history)
    stream = Stream(monitor, detector, start, watch.nominal.begin)
    with watch.store.read() as db:
        planned = max((works.id or 0 for works in watch.works(db, start)), default=0)
        stream.heeded = Heeded(verdicts.latest(db), planned)
    if feed.extent is None and stored is not None:
        path = watch.store.data_dir / f"{watch.name}.checkpoint"
        shared = checkpoint.restore(path, _fingerprint(watch), stream, stored)
        if shared is not None:
            watch.nominal.shared, stream.saved = shared, (stream.settled, monotonic())
    return stream


def _score(
    watch: Watch, feed: Feed, stream: Stream, grid: Grid, settle: int, now: int | None, heard: bool
) -> tuple[Scan, Current]:
    """`now` comes with the newest slice. Listeners do not hear what only trains a rebuilt detector."""
    groups = {watch.monitor.group_of(entity) for entity in (*stream.entities, *grid.entities)}
    with watch.store.read() as db:
        current = watch.current(db)
        feedback = watch.feedback(db, grid, list(groups), feed.offset, stream.heeded.lasting)
    _register(watch, feed, stream, grid)
    stream.listeners = watch.on_scores if heard else ()
    live = now is not None and feed.extent is None
    return stream.scan(grid, settle, now or grid.end, current.model, feedback, live), current


def _store(
    watch: Watch, feed: Feed, stream: Stream, scan: Scan, current: Current, decided: int, last: bool
) -> None:
    monitor, store, live = watch.monitor, watch.store, last and feed.extent is None
    groups = {entity.name: monitor.group_of(entity) for entity in stream.entities} | (
        {FEED: FEED} if live else {}
    )
    facts = Cycle(watch.name, current.layout, scan, groups, monitor.gap, decided, watch.clock(), feed.offset)
    reconcile(store, facts, scan.findings(current.model, monitor.step))
    if live:
        close_strays(store, facts)
    with store.write() as db:
        monitors.move(db, watch.name, feed.name, scan.settled, max(scan.end, decided))


def _register(watch: Watch, feed: Feed, stream: Stream, grid: Grid) -> None:
    def known(entity: Entity) -> bool:
        return entity.name in stream.rows and stream.entities[stream.rows[entity.name]].tags == entity.tags

    # A run's chart ends where the run does, so its last time is kept up to date.
    for some in batches(
        [entity for entity in grid.entities if watch.monitor.runs or not known(entity)], 1000
    ):
        with watch.store.write() as db:
            monitors.register(db, watch.monitor, feed.name, some, grid.start, grid.end)


def _note_progress(watch: Watch, done: float) -> None:
    with watch.store.write() as db:
        before = monitors.state(db, watch.name).progress or 0
        monitors.note(db, watch.name, progress=done, error="")
    if int(done * 10) != int(before * 10):
        log.info("%s: %d%% of history read", watch.name, done * 100)


def _note_coverage(watch: Watch, seconds: float) -> None:
    streams = list(watch.streams.values())
    newest = max((stream.frontier for stream in streams if stream.entities), default=None)
    with watch.store.write() as db:
        feedback = Feedback(works=watch.works(db, (newest or 0) - watch.monitor.gap))
        found = [
            unscored(stream, feedback, stream.frontier - watch.monitor.gap)
            for stream in streams
            if not watch.monitor.runs
        ]
        monitors.note(
            db,
            watch.name,
            cycled=watch.clock(),
            cycles=(monitors.state(db, watch.name).cycles or 0) + 1,
            seconds=seconds,
            newest=newest,
            progress=None,
            error="",
            series=sum(stream.track[:, :, 0].size for stream in streams),
            unscored_count=sum(count for count, _ in found),
            unscored=[reason for _, reasons in found for reason in reasons][:LISTED],
        )
