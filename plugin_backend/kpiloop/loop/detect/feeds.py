"""Reading a source up to now, in slices that fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from kpiloop.domain.digest import digest
from kpiloop.domain.grid import Entity, Grid, Recording, Source
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, WEEK
from kpiloop.domain.workers import Worker
from kpiloop.loop.detect.shards import Shards
from kpiloop.sources.grid import MOST_SERIES

# InfluxDB pays for every series in every query, however short, so its slices are as long as memory allows.
RECORDED_VALUES, QUERIED_VALUES = 8_000_000, 38_000_000
WORTH_A_SLICE = 2_000_000  # values
# In a slice of more series than one machine takes. Up to there a cluster cuts the same, to give the same ids.
CLUSTER_STEPS = 64
# How far back a cycle looks for the newest sample: from an hour to a week.
AWAITED_STEPS = 2000


@dataclass(frozen=True)
class Feed:
    """A source whose entities share a clock. A live monitor has one; files may need several."""

    source: Source
    name: str = "live"
    extent: tuple[int, int] | None = None  # of a recording
    offset: int = 0  # the data's time less the loop's, which a replay sets apart
    problems: Callable[[], list[str]] = list  # what the source leaves out, and why
    period_start: Callable[[int], int] | None = None  # of a live source that follows its stamps
    totals: Callable[[], list[str]] = list  # the fields that it reads as running totals
    read_variable: Callable[[int, int, Entity, str], Grid] | None = None  # if quicker than reading all
    earliest: Callable[[int, int, Entity], int] | None = None  # if quicker than reading empty slices
    received: Callable[[], int] = int  # a count of values that rises while a long read is under way
    shards: Callable[[], Shards] = Shards  # makes a place for those of a new stream
    workers: Callable[[], list[Worker]] = list  # of the cluster on which that place is

    @staticmethod
    def of(grid: Grid, offset: int = 0) -> "Feed":
        """Named by its content, so that a file that has been edited is scored again."""
        checksum = crc32(np.ascontiguousarray(grid.values).data)
        name = digest(grid.start, grid.step, grid.variables, grid.entities, checksum)
        return Feed(Recording(grid), name, (grid.start, grid.end), offset)

    def read_by(self, shards: Shards) -> "Feed":
        return replace(self, source=shards.reading(self.source))

    def of_only(self, entities: Sequence[Entity]) -> "Feed":
        return replace(self, source=_Some(self.source, entities))

    def floor(self, monitor: Monitor, moment: int) -> int:
        return (
            (self.period_start or monitor.floor)(moment)
            if self.extent is None
            else moment - (moment - self.extent[0]) % monitor.step
        )


@dataclass(frozen=True)
class _Some:
    """A few of a source's entities, read one by one."""

    source: Source
    entities: Sequence[Entity]

    def variables(self) -> tuple[str, ...]:
        return self.source.variables()

    def read(self, start: int, end: int, entity: Entity | None = None) -> Grid:
        grids = [self.source.read(start, end, one) for one in self.entities if entity in (None, one)]
        volumes = [grid.volumes for grid in grids if grid.volumes is not None]
        return replace(
            grids[0],
            entities=[one for grid in grids for one in grid.entities],
            values=np.concatenate([grid.values for grid in grids]),
            volumes=np.concatenate(volumes) if volumes else None,
        )

    def spans(self, start: int, end: int) -> dict[Entity, tuple[int, int]]:
        return {one: span for one, span in self.source.spans(start, end).items() if one in self.entities}


def awaited(monitor: Monitor) -> int:
    return (
        min(max(AWAITED_STEPS * monitor.step, HOUR), WEEK) // monitor.step * monitor.step
        + monitor.late_window
    )


class Reader:
    def __init__(self, feed: Feed, monitor: Monitor, series: int) -> None:
        """`series` is how many are known so far, if any."""
        self.feed, self.monitor, self.series = feed, monitor, series
        self._newest: Grid | None = None  # as `frontier` read it
        self._reads, self._has_volumes = 0, False

    def frontier(self, known: int, closed: int, searched: bool) -> int:
        """The end of the newest period with a sample. Later ones have not arrived, and are not missing.

        It follows the samples, as the clock may be wrong. Only between runs does it move by itself.
        """
        step, recent = self.monitor.step, closed - awaited(self.monitor)
        if self.feed.extent:
            return max(min(closed, self.feed.extent[1]), known)
        if self.monitor.runs:
            known = max(known, recent)
        end, span = closed, 2 * step + self.monitor.late_window
        while end > (max(known, recent) if searched else known):
            # One step's lead reaches back to the checkpoint, so that a usual cycle reads once.
            grid = self._read(max(end - span, known - self.monitor.late_window), end)
            arrived = grid.reported
            if len(arrived):
                self._newest = grid
                return max(grid.start + (int(arrived[-1]) + 1) * step, known)
            end, span = grid.start, self._span()
        return known

    def beginning(self, start: int, end: int) -> int:
        """A time before which there is no sample, once `frontier` has found some."""
        if self.feed.earliest and self._newest and self.series <= MOST_SERIES:
            return self.feed.earliest(start, end, self._newest.entities[0])
        return start

    @property
    def longest_wait(self) -> int:
        """How long samples stay unsettled at most, while most entities are behind the newest one."""
        steps = (
            0 if self.feed.extent or self.monitor.runs else min(DAY, self._span() // 2) // self.monitor.step
        )
        return max(self.monitor.late_window, steps * self.monitor.step)

    def slices(
        self,
        start: int,
        end: int,
        stops: Sequence[int] = (),
        whole: int = 0,
        tell: Callable[[int], None] | None = None,
    ) -> Iterator[Grid]:
        """The last holds the `whole` time before the end. The next is read while one is being scored.

        During a long wait, `tell` is given the time up to which about all has been received.
        """

        def after(first: int) -> int:
            last, left = first + self._span(), (end - first) // self.monitor.step
            if tell and left * self.series > WORTH_A_SLICE:
                # Nothing is read while the last slice is scored, so they get shorter towards the end.
                last = min(last, first + max(left * 3 // 5, 1) * self.monitor.step)
            return min([end if last + whole >= end else last, *(at for at in stops if at > first)])

        def read(first: int, last: int) -> Grid:
            newest, self._newest = self._newest, None
            if newest and newest.start <= first and last <= newest.end:
                self._newest = newest
                return newest.between(first, last)
            return self._read(first, last)

        def ask(first: int) -> None:
            last = after(first)
            asked.append((first, last, self.feed.received(), ahead.submit(read, first, last)))

        def take() -> Grid:
            first, last, before, future = asked.pop()
            while tell and self.series and wait([future], 1).not_done:
                steps = (self.feed.received() - before) // self.series
                tell(min(first + steps * self.monitor.step, last))
            grid = future.result()
            if last < end:
                ask(last)
            return grid

        if not tell and after(start) == end:  # a usual cycle needs no thread
            yield read(start, end)
            return
        asked: list[tuple[int, int, int, Future[Grid]]] = []
        with ThreadPoolExecutor(1, "read-ahead") as ahead:
            ask(start)
            while asked:
                yield take()  # and keep no hold on it, so that the caller can free it

    def _read(self, start: int, end: int) -> Grid:
        grid = self.feed.source.read(start, end)
        self._reads, self._has_volumes = self._reads + 1, grid.volumes is not None
        self.series = max(self.series, len(grid.entities) * len(grid.variables))
        return grid

    def _span(self) -> int:
        most = 3000 if self.monitor.runs else 250_000  # short runs leave a long grid nearly empty
        # Rates with their volumes take twice the memory of plain fields.
        values = RECORDED_VALUES if self.feed.extent else QUERIED_VALUES // (1 + self._has_volumes)
        steps = min(values // self.series, most) if self.series else min(96 + 32 * self._reads, 1024)
        steps = CLUSTER_STEPS if self.series > MOST_SERIES else steps
        return max(steps * self.monitor.step, self.monitor.late_window + 3 * self.monitor.step)
