import numpy as np
import pytest

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY, SECOND
from kpiloop.learning.rationales.parser import parse
from kpiloop.loop.detect.recordings import detect
from kpiloop.simulation.flights import HARMLESS, SIGNIFICANT, simulate_flights

END = 20_000 * DAY
FLEET = simulate_flights(200, 80, seed=1, nominal=10, end=END)


def channel(flight, name):
    return flight.grid.values[0, :, flight.grid.variables.index(name)]


def test_a_fleet_has_the_flights_that_were_asked_for_and_a_monitor_that_describes_them():
    assert (len(FLEET.nominal), len(FLEET.flights)) == (10, 200)
    assert sum(flight.significant for flight in FLEET.flights) == 80
    assert len({flight.event for flight in FLEET.flights}) == len(SIGNIFICANT + HARMLESS)
    assert FLEET.monitor.runs
    for flight in (*FLEET.nominal, *FLEET.flights):
        assert flight.grid.variables == tuple(FLEET.monitor.variables)
        assert flight.grid.step == FLEET.monitor.step < SECOND
        assert flight.grid.end <= END
        assert np.isfinite(flight.grid.values).all()


def test_nominal_flights_mow_back_and_forth_clear_of_obstacles():
    for flight in FLEET.nominal:
        assert not flight.significant
        assert channel(flight, "yaw_rate").max() > 20 and channel(flight, "yaw_rate").min() < -20  # noqa: PT018
        assert channel(flight, "separation").min() > 7


def test_a_significant_flight_loses_separation_in_its_window_and_has_a_readable_rationale():
    for flight in (flight for flight in FLEET.flights if flight.significant):
        times = flight.grid.times[flight.labels]
        assert (times[0], times[-1]) == (flight.window.start, flight.window.end)
        assert channel(flight, "separation")[flight.labels].min() < 5
        assert parse(flight.rationale, flight.grid.variables).clauses


def test_harmless_flights_show_each_sign_of_a_collision_too():
    harmless = [flight for flight in FLEET.flights if not flight.significant]
    assert np.mean([channel(flight, "separation").min() < 3 for flight in harmless]) > 0.2
    assert np.mean([channel(flight, "altitude").min() < 1 for flight in harmless]) > 0.2
    assert np.mean([channel(flight, "throttle").max() > 0.8 for flight in harmless]) > 0.1


def test_a_seed_gives_one_fleet_which_fits_on_one_clock():
    fleet, again, other = (simulate_flights(3, 1, seed, nominal=2, end=END) for seed in (5, 5, 6))
    grid, last = fleet.grid(), fleet.flights[-1].grid
    np.testing.assert_array_equal(grid.values, again.grid().values)
    np.testing.assert_array_equal(grid.between(last.start, last.end).values[-1], last.values[0])
    assert not np.array_equal(last.values, other.flights[-1].grid.values)


def test_the_fleets_monitor_alerts_on_significant_flights_and_on_harmless_ones_too():
    fleet = simulate_flights(12, 4, nominal=15, end=END)
    incidents = detect(fleet.monitor, [fleet.grid()]).incidents
    alerted = {member.entity for incident in incidents for member in incident.members}
    found = [flight.significant for flight in fleet.flights if flight.grid.entities[0].name in alerted]
    assert found.count(True) == 4
    assert found.count(False) >= 4


def test_more_significant_flights_than_flights_are_refused():
    with pytest.raises(InvalidInput, match="no more significant"):
        simulate_flights(3, 4)
