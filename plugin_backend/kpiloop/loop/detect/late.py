"""Samples that arrive after their time was settled: backlogs, and runs that are uploaded afterwards.

Each stretch in which an entity had no sample, or no entity had one of a variable, is kept as a gap.
Some are read again in every cycle.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from kpiloop.domain.arrays import Flags, runs_of
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import MINUTE, WEEK
from kpiloop.domain.works import Works, under_works
from kpiloop.loop.detect.feeds import Feed, Reader
from kpiloop.loop.detect.findings import Scan
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.detect.shard import SEEN
from kpiloop.loop.detect.stream import Stream
from kpiloop.store import gaps, monitors, rescoring
from kpiloop.store.gaps import Gap

PROBES = 10  # gaps that are read in one cycle
FEW = 50  # entities that are read one by one
SCORED_STEPS = 50_000
NOTICED = 4  # times as old as what is scored


def oldest_scored(monitor: Monitor) -> int:
    """The age up to which late samples are scored."""
    return WEEK if monitor.runs else min(WEEK, SCORED_STEPS * monitor.step)


def _oldest_noticed(monitor: Monitor, now: int) -> int:
    return monitor.floor(now - NOTICED * oldest_scored(monitor))


def note_gaps(db: Connection, stream: Stream, scan: Scan, works: Sequence[Works], now: int) -> None:
    """Those among the samples that this scan settled."""
    monitor, step = stream.monitor, stream.monitor.step
    skipped = max(_oldest_noticed(monitor, now) - scan.start, 0) // step
    first = scan.start + skipped * step
    found = [
        Gap(stream.entities[row].name, x, y) for row, x, y in _runs(scan.absent[:, skipped:], first, step)
    ]
    for column in np.flatnonzero(scan.lacking.any(axis=1)).tolist():
        seen, variable = stream.latest_settled[:, column, SEEN], stream.variables[column]
        if np.isfinite(seen.max()):
            entity, lacking = stream.entities[seen.argmax()], scan.lacking[column, skipped:]
            muted = under_works(works, [entity], first + np.arange(len(lacking)) * step, step, [variable])
            found += [Gap(entity.name, x, y, variable) for _, x, y in _runs(lacking & ~muted, first, step)]
    gaps.add(db, monitor.name, found)


def _runs(flags: Flags, first: int, step: int) -> list[tuple[int, int, int]]:
    """The row, start and end of each run, if the columns are the times from `first`."""
    rows, starts, ends = runs_of(flags)
    return list(
        zip(rows.tolist(), (first + starts * step).tolist(), (first + ends * step).tolist(), strict=True)
    )


def await_past(db: Connection, monitor: Monitor, entities: Sequence[Entity], first: int, now: int) -> None:
    """An entity that is new to us may come with a backlog."""
    since = monitor.floor(now - oldest_scored(monitor))
    gaps.add(db, monitor.name, [Gap(entity.name, since, first) for entity in entities if since < first])


def look_back(scorer: Scorer, feed: Feed, stream: Stream) -> None:
    """Ask for the entities whose samples have come late to be scored again."""
    now = scorer.clock()
    if not scorer.monitor.runs:
        _probe_gaps(scorer, feed, now)
    elif abs(now - stream.looked_back) >= MINUTE:
        _find_runs(scorer, feed, stream.settled, now)
        stream.looked_back = now


def _probe_gaps(scorer: Scorer, feed: Feed, now: int) -> None:
    """Once one gap has been filled, all at the same time probably have."""
    monitor, store = scorer.monitor, scorer.store
    with store.write(durable=False) as db:
        gaps.expire(db, monitor.name, _oldest_noticed(monitor, now))
        chosen = gaps.pick(db, monitor.name, now, PROBES)
        entities = monitors.named(db, monitor.name, (gap.entity for gap in chosen))
    for gap in chosen:
        if _fill(scorer, feed.of_only([entities[gap.entity]]), gap, [gap], now):
            with store.read() as db:
                others = gaps.during(db, monitor.name, gap.start, gap.end)
                entities = monitors.named(db, monitor.name, (other.entity for other in others))
            # Apart, since a cluster's read of all entities does not tell variables from each other.
            for some in [x for x in others if x.variable], [x for x in others if not x.variable]:
                wanted = list({entities[other.entity] for other in some})
                whole = len(wanted) > FEW and not some[0].variable
                _fill(scorer, feed if whole else feed.of_only(wanted), gap, some, now)
            return


def _fill(scorer: Scorer, feed: Feed, span: Gap, some: Sequence[Gap], now: int) -> bool:
    """Read a span, and take the samples that it has out of these gaps. Says whether there were any."""
    monitor, step = scorer.monitor, scorer.monitor.step
    arrived: dict[Gap, list[int]] = {}
    for grid in Reader(feed, monitor, 0).slices(span.start, span.end) if some else ():
        for gap, times in _samples_in(grid, some):
            arrived.setdefault(gap, []).extend(times)
    oldest = monitor.floor(now - oldest_scored(monitor))
    for gap, times in arrived.items():
        absent = ~np.isin(np.arange(gap.start, gap.end, step), times)
        left = [gap._replace(start=x, end=y) for _, x, y in _runs(absent[None], gap.start, step)]
        recent = [time for time in times if time >= oldest]
        with scorer.store.write(durable=False) as db:
            gaps.replace(db, monitor.name, gap, left)
            monitors.count_late(db, monitor.name, len(recent), len(times) - len(recent))
            if recent:
                names = (
                    [x.name for x in monitors.all_entities(db, monitor.name)]
                    if gap.variable
                    else [gap.entity]
                )
                rescoring.request(db, monitor.name, names, recent[0])
    return bool(arrived)


def _samples_in(grid: Grid, some: Sequence[Gap]) -> list[tuple[Gap, list[int]]]:
    rows, found = {entity.name: row for row, entity in enumerate(grid.entities)}, []
    for gap in (gap for gap in some if gap.entity in rows):
        part = grid.of(slice(rows[gap.entity], rows[gap.entity] + 1)).between(gap.start, gap.end)
        if gap.variable:
            part = replace(part, values=part.values[:, :, [name == gap.variable for name in grid.variables]])
        if times := part.times[part.reported].tolist():
            found.append((gap, times))
    return found


def _find_runs(scorer: Scorer, feed: Feed, settled: int, now: int) -> None:
    monitor, step = scorer.monitor, scorer.monitor.step
    spans = feed.source.spans(_oldest_noticed(monitor, now), settled)
    nominal = monitor.nominal.span(monitor.timezone) if monitor.nominal else (0, 0)
    with scorer.store.write() as db:
        known = monitors.extents(db, monitor.name, [entity.name for entity in spans])
        for entity, (first, last) in spans.items():
            since, until = known.get(entity.name, (last + step, first))
            unseen = (max(since - first, 0) + max(last + step - until, 0) * (entity.name in known)) // step
            if unseen and not monitor.is_nominal(entity) and not nominal[0] <= first < nominal[1]:
                monitors.register(db, monitor, feed.name, [entity], first, max(last + step, until))
                recent = first >= now - oldest_scored(monitor)
                monitors.count_late(db, monitor.name, unseen * recent, unseen * (not recent))
                if recent:
                    rescoring.request(db, monitor.name, [entity.name], first)
