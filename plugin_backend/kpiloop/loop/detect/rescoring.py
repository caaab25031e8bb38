"""Scoring some entities again from their history, after a verdict, an undo, planned works or late samples.

Their baselines and incidents then follow from the log as it stands, whatever it held before.
"""

from collections.abc import Sequence

from kpiloop.domain.grid import Entity
from kpiloop.loop.detect.feeds import Feed, Reader
from kpiloop.loop.detect.history import history_start
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.detect.slices import Slices
from kpiloop.loop.detect.stream import Stream
from kpiloop.store import monitors, rescoring
from kpiloop.store.rescoring import Request

MOST_ENTITIES = 200  # that are scored apart from the rest in one cycle


def rescore(scorer: Scorer, feed: Feed, stream: Stream) -> bool:
    """Says whether so many entities wait that the whole feed was set back instead, to be read again."""
    monitor, store, settled = scorer.monitor, scorer.store, stream.settled
    with store.read() as db:
        requests = rescoring.pending(db, monitor.name, feed.name)
    if not requests:
        return False
    since = _since(requests, settled)
    if len(since) > max(MOST_ENTITIES, len(stream.entities) // 2) and not monitor.runs:
        with store.write() as db:
            monitors.set_back(db, monitor.name, feed.name, feed.floor(monitor, min(since.values())))
            rescoring.remove(db, requests)
        scorer.checkpoint.unlink(missing_ok=True)
        return True
    postponed = set(list(since)[MOST_ENTITIES:])
    with store.read() as db:
        entities = monitors.named(db, monitor.name, since.keys() - postponed)
    together: dict[tuple[int, str], list[Entity]] = {}
    for name, entity in sorted(entities.items()):
        together.setdefault((feed.floor(monitor, since[name]), name * monitor.runs), []).append(entity)
    for (final, _), some in together.items():
        _score_apart(scorer, feed, stream, some, final)
    done = [request for request in requests if request.entity not in postponed]
    with store.write() as db:
        if feed.extent:
            rescoring.remove(db, done)
        else:
            rescoring.mark_done(db, done)
    stream.cycled = stream.settled  # a recording that has ended has its newest samples scored again too
    return False


def _since(requests: Sequence[Request], settled: int) -> dict[str, int]:
    """For each entity, from when its anomalies are revised. Unsettled samples are scored again anyway."""
    since: dict[str, int] = {}
    for one in requests:
        if one.since < settled:
            since[one.entity] = min(since.get(one.entity, settled), one.since if one.revise else settled)
    return since


def _score_apart(scorer: Scorer, feed: Feed, stream: Stream, entities: Sequence[Entity], final: int) -> None:
    monitor, names, end = scorer.monitor, [entity.name for entity in entities], stream.settled
    with scorer.store.read() as db:
        if monitor.runs:
            first, last = monitors.extents(db, monitor.name, names)[names[0]]
            start, end = feed.floor(monitor, first), min(end, feed.floor(monitor, last) + 2 * monitor.gap)
        else:
            start = history_start(db, scorer, feed, final, names)
    if feed.extent:
        start, end = max(start, feed.extent[0]), min(end, feed.extent[1])
    if start >= end:
        return
    scratch = stream.scratch(start)
    slices = Slices(scorer, feed, scratch, max(final, start), stream.settled, whole=False)
    reader = Reader(feed.of_only(entities), monitor, len(entities) * len(scorer.detector.variables))
    for grid in reader.slices(start, end, [final]):
        store = slices.score(grid, grid.end)
        store()
    if end == stream.settled:
        stream.adopt(scratch)
