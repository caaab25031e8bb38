"""The loop on recordings, with a clock that a visitor moves: what `demo` and `review` serve."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

from kpiloop.domain import time
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.monitors import Loop
from kpiloop.service import reviewed
from kpiloop.simulation.flights import simulate_flights
from kpiloop.simulation.network import simulate_network
from kpiloop.store.database import Store

PAST_DAYS, FUTURE_DAYS = 21, 30
PAST_FLIGHTS, FLIGHTS_A_DAY = 18, 2


class Sandbox:
    def __init__(
        self,
        store: Store,
        recorded: Sequence[tuple[Monitor, Sequence[Grid]]],
        held_back: int,
        simulated: bool = False,
    ) -> None:
        """The clock stands `held_back` before the end of the data, and can be advanced up to that end."""
        self.simulated, self._advancing = simulated, Lock()
        self._end = max(grid.end for _, grids in recorded for grid in grids)
        self._now = max(self._end - held_back, store.recall("clock", 0))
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


def demo(store: Store) -> Sandbox:
    """Simulated cells and drones. A store that has been used before carries on with the same ones."""
    end = store.recall("simulated until", time.now() // DAY * DAY + 10 * HOUR - DAY)
    store.remember("simulated until", end)
    network = simulate_network(days=PAST_DAYS + FUTURE_DAYS, end=end)
    today = end - FUTURE_DAYS * DAY
    count = PAST_FLIGHTS + FLIGHTS_A_DAY * FUTURE_DAYS
    fleet = simulate_flights(count, count // 3, end=today)
    flights = [flight.grid for flight in (*fleet.nominal, *fleet.flights)]
    flown = len(fleet.nominal) + PAST_FLIGHTS
    # One an hour so far, and then a few a day.
    takeoffs = [
        today + (n - flown) * HOUR if n < flown else today + (n - flown) * DAY // FLIGHTS_A_DAY + HOUR
        for n in range(len(flights))
    ]
    drones = fleet.monitor.model_copy(
        update={"nominal": None, "nominal_runs": tuple(x.grid.entities[0].name for x in fleet.nominal)}
    )
    recorded = [
        (network.monitor, [network.grid]),
        (drones, [replace(grid, start=at) for grid, at in zip(flights, takeoffs, strict=True)]),
    ]
    return Sandbox(store, recorded, FUTURE_DAYS * DAY, simulated=True)
