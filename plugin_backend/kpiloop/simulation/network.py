"""A simulated LTE network with labelled faults, and harmless look-alikes that are not labelled.

Every KPI is log-normal about a level that follows its cell's load, and events add to its logarithm.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor, Variable
from kpiloop.domain.time import DAY, HOUR, now

CELLS_A_SITE = 3
MOST_SAMPLES = 1_000_000_000
BLOCK = 1_000_000  # samples made at a time, so that the work stays in the processor's cache


class Kpi(NamedTuple):
    name: str
    unit: str
    bad: Literal["up", "down", "both"]
    typical: float  # at a load of one; for a success rate, the share that fails
    load: float  # it goes as the load to this power
    noise: float
    fault: float  # what a typical fault adds to its logarithm
    success: bool = False


KPIS = (
    Kpi("dl_traffic", "GB", "both", 9.0, 1.0, 0.07, -1.3),
    Kpi("connected_users", "users", "both", 85.0, 0.8, 0.05, -1.1),
    Kpi("dl_throughput", "Mbit/s", "down", 24.0, -0.35, 0.05, -0.9),
    Kpi("rrc_success_rate", "%", "down", 0.35, 0.5, 0.10, 1.9, success=True),
    Kpi("drop_rate", "%", "up", 0.45, 0.45, 0.10, 1.7),
    Kpi("handover_success_rate", "%", "down", 1.3, 0.45, 0.09, 1.7, success=True),
    Kpi("ul_traffic", "GB", "both", 1.1, 0.9, 0.08, -1.3),
    Kpi("ul_throughput", "Mbit/s", "down", 4.5, -0.3, 0.06, -0.9),
    Kpi("erab_success_rate", "%", "down", 0.25, 0.5, 0.10, 1.9, success=True),
    Kpi("volte_drop_rate", "%", "up", 0.3, 0.4, 0.12, 1.7),
    Kpi("volte_traffic", "Erl", "both", 3.2, 1.1, 0.08, -1.3),
    Kpi("dl_latency", "ms", "up", 21.0, 0.3, 0.05, 0.9),
    Kpi("dl_block_errors", "%", "up", 6.0, 0.2, 0.04, 0.8),
    Kpi("average_cqi", "", "down", 9.5, -0.05, 0.015, -0.35),
    Kpi("paging_success_rate", "%", "down", 1.8, 0.3, 0.07, 1.4, success=True),
)
TRAFFIC, USERS = 0, 1


class Event(NamedTuple):
    rate: float  # per cell and day
    hours: tuple[float, float]  # how long it lasts
    size: float  # in typical faults; below zero it goes the other way
    kpis: Literal["one", "all"] | tuple[int, ...] = "one"
    starts: tuple[float, float] = (0, 24)  # hours of the day
    shape: Callable[[Floats], Floats] = np.ones_like  # its strength as it runs from 0 to 1
    whole_site: bool = False
    harmless: bool = False


EVENTS = {
    "outlier": Event(0.04, (1, 2), 1.3),
    "level shift": Event(0.05, (4, 14), 1.0),
    "ramp": Event(0.025, (8, 18), 1.2, shape=lambda run: 0.3 + 0.7 * run),
    "oscillation": Event(0.015, (8, 12), 1.1, shape=lambda run: 0.7 + 0.3 * np.cos(8 * np.pi * run)),
    "lost daytime peak": Event(
        0.015, (9, 12), 1.0, (TRAFFIC, USERS), (8, 10), lambda run: 0.5 + 0.5 * np.sin(np.pi * run)
    ),
    "site outage": Event(0.015, (2, 5), 1.8, "all", whole_site=True),
    "crowd": Event(0.18, (2, 3), -0.65, (TRAFFIC, USERS), (16, 21), harmless=True),
    "software download": Event(0.14, (2, 3), -1.1, (TRAFFIC,), (1, 4), harmless=True),
}


@dataclass(frozen=True)
class Simulation:
    grid: Grid
    labels: Flags  # entities x time x variables
    monitor: Monitor


def simulate_network(
    seed: int = 0, days: int = 28, cells: int = 13, step: int = HOUR, end: int | None = None, kpis: int = 6
) -> Simulation:
    """The whole periods of `days` days up to `end`, which is now unless given. Nothing happens in the
    first five days (or first third), on which detectors train."""
    if min(days, cells, kpis, step) < 1 or seed < 0 or DAY % step:
        raise InvalidInput(
            "a simulation needs at least one day, cell and KPI, a step that divides a day, "
            "and a seed of zero or more"
        )
    length = days * DAY // step
    if cells * length * kpis > MOST_SAMPLES:
        raise InvalidInput(
            f"{cells * length * kpis:,} samples are too many; a simulation holds at most {MOST_SAMPLES:,}"
        )
    chosen = [_kpi(index) for index in range(kpis)]
    monitor = Monitor.model_validate(
        {
            "name": "simulated-lte",
            "step": f"{step}ms",
            "measurement": "simulated_lte",
            "entity": "cell",
            "group": "site",
            "variables": {kpi.name: Variable(bad=kpi.bad, unit=kpi.unit) for kpi in chosen},
        }
    )
    start = monitor.floor(now() if end is None else end) - days * DAY
    values = np.zeros((cells, length, kpis), np.float32)
    grid = Grid(
        [monitor.entity_of(_tags(cell, cells)) for cell in range(cells)],
        tuple(monitor.variables),
        start,
        step,
        values,
    )
    random = np.random.default_rng(seed)
    labels = np.zeros(values.shape, bool)
    faults = np.array([kpi.fault for kpi in chosen])
    for event in EVENTS.values():
        where, strength = _occurrences(event, grid, random)
        if event.harmless:
            strength = strength * ~labels[where]  # or it would hide the fault
        else:
            labels[where] = True
        values[where] = np.where(strength, strength * faults[where[2]], values[where])
    _add_usual_behaviour(grid, chosen, monitor.calendar.clock(grid.times, step).day_off, random)
    return Simulation(grid, labels, monitor)


def _kpi(index: int) -> Kpi:
    """Past the end of the list, the same KPIs again under numbered names."""
    lap, kpi = index // len(KPIS), KPIS[index % len(KPIS)]
    return kpi._replace(name=f"{kpi.name}_{lap + 1}") if lap else kpi


def _tags(cell: int, cells: int) -> dict[str, str]:
    site, sector = divmod(cell, CELLS_A_SITE)
    name = f"S{site + 1:0{max(len(str(cells // CELLS_A_SITE + 1)), 2)}}"
    return {"cell": f"{name}-{'ABC'[sector]}", "site": name}


def _occurrences(
    event: Event, grid: Grid, random: np.random.Generator
) -> tuple[tuple[Ints, Ints, Ints], Floats]:
    """The cell, time and KPI of each sample that events of this kind touch, and how strongly."""
    cells, length, kpis = grid.values.shape
    first = grid.start + min(5 * DAY, (grid.end - grid.start) // 3)
    count = int(np.ceil(event.rate * cells * (grid.end - first) / DAY))
    # Spread evenly over the days, so that a small network has something to show on each.
    day = (first + (np.arange(count) + random.random(count)) / count * (grid.end - first)) // DAY
    begin = (day * DAY + random.uniform(*event.starts, count) * HOUR - grid.start) // grid.step
    samples = np.maximum(np.round(random.uniform(*event.hours, count) * HOUR / grid.step), 1).astype(int)
    size = event.size * random.uniform(0.8, 1.2, count)

    cell = random.integers(cells, size=(count, 1))
    if event.whole_site:
        cell = cell - cell % CELLS_A_SITE + np.arange(CELLS_A_SITE)
    if event.kpis == "one":
        kpi = random.integers(kpis, size=(count, 1))
    else:
        kpi = np.tile(np.arange(kpis) if event.kpis == "all" else event.kpis, (count, 1))

    owner = np.repeat(np.arange(count), samples)
    elapsed = np.arange(len(owner)) - np.repeat(np.cumsum(samples) - samples, samples)
    at_cell, at_time, at_kpi, strength = np.broadcast_arrays(
        cell[owner, :, None],
        (begin[owner].astype(int) + elapsed)[:, None, None],
        kpi[owner, None, :],
        (size[owner] * event.shape((elapsed + 0.5) / samples[owner]))[:, None, None],
    )
    inside = (at_cell < cells) & (at_kpi < kpis) & (at_time >= grid.index(first)) & (at_time < length)
    return (at_cell[inside], at_time[inside], at_kpi[inside]), strength[inside]


def _daily_load(hour: Floats, midday: Floats | float, evening: Floats | float) -> Floats:
    def peak(at: float, sharpness: float) -> Floats:
        height: Floats = np.exp(sharpness * (np.cos((hour - at) * np.pi / 12) - 1))
        return height

    return 0.2 + midday * peak(12, 2.2) + evening * peak(20, 3.0)


def _add_usual_behaviour(grid: Grid, kpis: list[Kpi], day_off: Flags, random: np.random.Generator) -> None:
    """Turn the grid's values from the effects of events into KPIs in their own units."""
    hour = (grid.times + grid.step / 2) % DAY / HOUR
    typical, power, noise = np.array([(np.log(k.typical), k.load, k.noise) for k in kpis], np.float32).T
    ceiling = np.array([100 if kpi.unit == "%" else np.inf for kpi in kpis], np.float32)
    success = np.array([kpi.success for kpi in kpis])
    block = max(BLOCK // grid.values[0].size, 1)
    for first in range(0, len(grid.values), block):
        values = grid.values[first : first + block]
        # Offices are busy at midday and quieter at weekends; homes are busy in the evening.
        offices = random.uniform(0.2, 0.8, (len(values), 1))
        load = np.log(_daily_load(hour, (0.4 + offices) * np.where(day_off, 0.8, 1), 1.3 - offices))
        load += random.normal(0, 0.03, load.shape)
        own_level = random.normal(0, 3, (len(values), 1, len(kpis))) * noise
        values += (typical + own_level).astype(np.float32)
        values += load.astype(np.float32)[:, :, None] * power
        values += random.standard_normal(values.shape, np.float32) * noise
        np.minimum(np.exp(values, out=values), ceiling, out=values)
        values[:, :, success] = 100 - values[:, :, success]
