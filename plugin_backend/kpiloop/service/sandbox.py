"""The loop on recordings, with a clock that a visitor moves: what `demo` and `review` serve."""

from collections.abc import Sequence
from threading import Lock

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.monitors import Loop
from kpiloop.service import reviewed
from kpiloop.store.database import Store


class Sandbox:
    def __init__(
        self,
        store: Store,
        recorded: Sequence[tuple[Monitor, Sequence[Grid]]],
        hidden: int,
        simulated: bool = False,
    ) -> None:
        """The clock stands `hidden` before the end of the data, and can be advanced up to that end."""
        self.simulated, self._advancing = simulated, Lock()
        self._end = max(grid.end for _, grids in recorded for grid in grids)
        self._now = max(self._end - hidden, store.recall("clock", 0))
        self.loop = Loop(
            store, [(monitor, [Feed.of(grid) for grid in grids]) for monitor, grids in recorded], self.clock
        )

    @property
    def can_advance(self) -> bool:
        return self._now < self._end

    def clock(self) -> int:
        return min(self._now, self._end)

    def catch_up(self) -> None:
        for scorer in self.loop.scorers.values():
            cycle(scorer)
        reviewed.save(self.loop)

    def advance(self, author: str) -> None:
        """Learn from the day's verdicts, then score the next day."""
        with self._advancing:
            if not self.can_advance:
                raise InvalidInput("there are no more days of data")
            for updater in self.loop.updaters.values():
                updater.update(author)
            self._now += DAY
            self.loop.store.remember("clock", self._now)
            self.catch_up()
