"""What `kpiloop demo` shows."""

from dataclasses import replace

from kpiloop.domain import time
from kpiloop.domain.time import DAY, HOUR
from kpiloop.service.sandbox import Sandbox
from kpiloop.simulation.flights import simulate_flights
from kpiloop.simulation.network import simulate_network
from kpiloop.store.database import Store

PAST_DAYS, FUTURE_DAYS = 21, 30
PAST_FLIGHTS, FLIGHTS_A_DAY = 18, 2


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
