"""Reading a source up to now, in slices that fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from kpiloop.domain.digest import digest
from kpiloop.domain.grid import Grid, Recording, Source
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, WEEK

# InfluxDB pays for every series in every query, however short, so its slices are as long as memory allows.
RECORDED_VALUES, QUERIED_VALUES = 8_000_000, 32_000_000
# A feed that stops is waited for this long, from an hour to a week, so that its backlog is scored.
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

    @staticmethod
    def of(grid: Grid, offset: int = 0) -> "Feed":
        """Named by its content, so that a file that has been edited is scored again."""
        checksum = crc32(np.ascontiguousarray(grid.values).data)
        name = digest(grid.start, grid.step, grid.variables, grid.entities, checksum)
        return Feed(Recording(grid), name, (grid.start, grid.end), offset)

    def floor(self, monitor: Monitor, moment: int) -> int:
        return (
            (self.period_start or monitor.floor)(moment)
            if self.extent is None
            else moment - (moment - self.extent[0]) % monitor.step
        )


class Reader:
    def __init__(self, feed: Feed, monitor: Monitor, series: int) -> None:
        """`series` is how many are known so far, if any."""
        self.feed, self.monitor, self.series = feed, monitor, series
        self._last: Grid | None = None
        self._reads = 0

    def frontier(self, known: int, closed: int) -> int:
        """The end of the newest period with a sample. Later ones have not arrived, and are not missing."""
        step = self.monitor.step
        if self.feed.extent:
            return max(min(closed, self.feed.extent[1]), known)
        awaited = min(max(AWAITED_STEPS * step, HOUR), WEEK) // step * step
        given_up = closed - awaited - self.monitor.late_window
        known, end, span = max(known, given_up), closed, 2 * step + self.monitor.late_window
        while end > known:
            # One step's lead reaches back to the checkpoint, so that a usual cycle reads once.
            grid = self._read(max(end - span, known - self.monitor.late_window), end)
            arrived = grid.reported
            if len(arrived):
                return max(grid.start + (int(arrived[-1]) + 1) * step, known)
            end, span = grid.start, self._span()
        return known

    @property
    def in_hand(self) -> int:
        """Where the samples begin that were read to find the frontier, and need not be read again."""
        return self._last.start if self._last else 0

    def unsettled(self, frontier: int, complete: int) -> int:
        """How much may still change: the late window, or more while most entities have delivered nothing."""
        awaited = 0 if self.feed.extent else min(frontier - complete, DAY, self._span())
        return max(self.monitor.late_window, awaited)

    def slices(self, start: int, end: int, stops: Sequence[int] = (), whole: int = 0) -> Iterator[Grid]:
        """The last holds the `whole` time before the end. The next is read while one is being scored."""

        def read(first: int) -> Grid:
            last = first + self._span()
            last = min([end if last + whole >= end else last, *(at for at in stops if at > first)])
            if self._last and self._last.start <= first and last <= self._last.end:
                return self._last.between(first, last)
            return self._read(first, last)

        grid = read(start)
        with ThreadPoolExecutor(1, "read-ahead") as ahead:
            while grid.end < end:
                following = ahead.submit(read, grid.end)
                yield grid
                grid = following.result()
        yield grid

    def _read(self, start: int, end: int) -> Grid:
        grid = self.feed.source.read(start, end)
        self._reads += 1
        self.series = max(self.series, len(grid.entities) * len(grid.variables))
        if grid.entities and self._last is None:
            self._last = grid
        return grid

    def _span(self) -> int:
        most = 3000 if self.monitor.runs else 250_000  # short runs leave a long grid nearly empty
        values = RECORDED_VALUES if self.feed.extent else QUERIED_VALUES
        steps = min(values // self.series, most) if self.series else min(96 + 32 * self._reads, 1024)
        return max(steps * self.monitor.step, self.monitor.late_window + 3 * self.monitor.step)
