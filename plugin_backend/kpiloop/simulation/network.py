"""A simulated LTE network with labelled faults, and harmless look-alikes that are not labelled.

Every KPI is log-normal about a level that follows its cell's load, and events add to its logarithm.
For a rate, that is the chance of a failure: the attempts and the failures are then drawn as whole numbers.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor, Variable
from kpiloop.domain.time import DAY, HOUR, now
from kpiloop.simulation.events import CELLS_A_SITE, DROPS, EVENTS, SET_UPS, occurrences

MOST_SAMPLES = 1_000_000_000
BLOCK = 1_000_000  # samples made at a time, so that the work stays in the processor's cache
QUIET = slice(4, None, 6)  # the cells with a few attempts an hour
CHRONIC = slice(8, None, 40)  # the cells that drop many calls every day
CHRONIC_DROPS = 9.0  # times the usual


class Counters(NamedTuple):
    numerator: str
    denominator: str
    hourly: float  # attempts in a typical cell at a load of one


class Kpi(NamedTuple):
    name: str
    unit: str
    bad: Literal["up", "down", "both"]
    typical: float  # at a load of one; for a success rate, the share that fails
    load: float  # it goes as the load to this power
    noise: float
    fault: float  # what a typical fault adds to its logarithm
    counters: Counters | None = None

    @property
    def is_success(self) -> bool:
        return (self.unit, self.bad) == ("%", "down")

    @property
    def is_amount(self) -> bool:
        return self.unit in ("GB", "users", "Erl")


RRC = Counters("rrc_successes", "rrc_attempts", 4000)
BEARERS = Counters("erab_drops", "erab_releases", 3000)
HANDOVERS = Counters("handover_successes", "handover_attempts", 1500)
KPIS = (
    Kpi("dl_traffic", "GB", "both", 9.0, 1.0, 0.07, -1.3),
    Kpi("connected_users", "users", "down", 85.0, 0.8, 0.05, -1.1),
    Kpi("dl_throughput", "Mbit/s", "down", 24.0, -0.35, 0.05, -0.9),
    Kpi("rrc_success_rate", "%", "down", 0.35, 0.5, 0.10, 1.9, RRC),
    Kpi("drop_rate", "%", "up", 0.45, 0.45, 0.10, 1.7, BEARERS),
    Kpi("handover_success_rate", "%", "down", 1.3, 0.45, 0.09, 1.7, HANDOVERS),
    Kpi("ul_traffic", "GB", "both", 1.1, 0.9, 0.08, -1.3),
    Kpi("ul_throughput", "Mbit/s", "down", 4.5, -0.3, 0.06, -0.9),
    Kpi("erab_success_rate", "%", "down", 0.25, 0.5, 0.10, 1.9),
    Kpi("volte_drop_rate", "%", "up", 0.3, 0.4, 0.12, 1.7),
    Kpi("volte_traffic", "Erl", "both", 3.2, 1.1, 0.08, -1.3),
    Kpi("dl_latency", "ms", "up", 21.0, 0.3, 0.05, 0.9),
    Kpi("dl_block_errors", "%", "up", 6.0, 0.2, 0.04, 0.8),
    Kpi("average_cqi", "", "down", 9.5, -0.05, 0.015, -0.35),
    Kpi("paging_success_rate", "%", "down", 1.8, 0.3, 0.07, 1.4),
)


@dataclass(frozen=True)
class Simulation:
    grid: Grid  # as its monitor reads it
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
            "variables": {kpi.name: _variable(kpi) for kpi in chosen},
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
        np.full_like(values, np.nan) if kpis > SET_UPS else None,
    )
    random = np.random.default_rng(seed)
    sizes, quiet = random.lognormal(0, 0.4, cells), np.zeros(cells, bool)
    quiet[QUIET] = True
    sizes[quiet] /= 150
    labels = np.zeros(values.shape, bool)
    faults = np.array([kpi.fault for kpi in chosen])
    for event in EVENTS.values():
        where, strength = occurrences(event, grid, quiet, random)
        if event.harmless:
            strength = strength * ~labels[where]  # or it would hide the fault
        else:
            labels[where] = True
        values[where] = np.where(strength, strength * faults[where[2]], values[where])
    values[CHRONIC, :, DROPS : DROPS + 1] += np.log(CHRONIC_DROPS)
    day_off = monitor.calendar.clock(grid.times, step).day_off
    block = max(BLOCK // values[0].size, 1)
    for rows in (slice(first, first + block) for first in range(0, cells, block)):
        _add_usual_behaviour(grid.of(rows), chosen, sizes[rows], day_off, random)
    return Simulation(grid, labels, monitor)


def with_counters(grid: Grid) -> Grid:
    """The fields that a simulated network reports: its KPIs, and the raw counters behind its rates."""
    if grid.volumes is None:
        return grid
    names, columns = [*grid.variables], [grid.values]
    for at, kpi in enumerate(KPIS[: len(grid.variables)]):
        if kpi.counters:
            attempts = grid.volumes[..., at]
            names += kpi.counters.numerator, kpi.counters.denominator
            columns += np.nan_to_num(grid.values[..., at] / 100 * attempts).round(), attempts
    return replace(grid, variables=tuple(names), values=np.dstack(columns), volumes=None)


def _kpi(index: int) -> Kpi:
    """Past the end of the list, the same KPIs again under numbered names."""
    lap, kpi = index // len(KPIS), KPIS[index % len(KPIS)]
    return kpi._replace(name=f"{kpi.name}_{lap + 1}", counters=None) if lap else kpi


def _variable(kpi: Kpi) -> Variable:
    formula = kpi.counters and f"100 * {kpi.counters.numerator} / {kpi.counters.denominator}"
    limit = 90 if kpi.counters is RRC else None
    return Variable(bad=kpi.bad, unit=kpi.unit, formula=formula or None, alert_below=limit)


def _tags(cell: int, cells: int) -> dict[str, str]:
    site, sector = divmod(cell, CELLS_A_SITE)
    name = f"S{site + 1:0{max(len(str(cells // CELLS_A_SITE + 1)), 2)}}"
    return {"cell": f"{name}-{'ABC'[sector]}", "site": name}


def _daily_load(hour: Floats, midday: Floats | float, evening: Floats | float) -> Floats:
    def peak(at: float, sharpness: float) -> Floats:
        height: Floats = np.exp(sharpness * (np.cos((hour - at) * np.pi / 12) - 1))
        return height

    return 0.2 + midday * peak(12, 2.2) + evening * peak(20, 3.0)


def _add_usual_behaviour(
    grid: Grid, kpis: list[Kpi], sizes: Floats, day_off: Flags, random: np.random.Generator
) -> None:
    """Turn the grid's values from the effects of events into KPIs in their own units."""
    values, hour = grid.values, (grid.times + grid.step / 2) % DAY / HOUR
    typical, power, noise = np.array([(np.log(k.typical), k.load, k.noise) for k in kpis], np.float32).T
    # Offices are busy at midday and quieter at weekends; homes are busy in the evening.
    offices = random.uniform(0.2, 0.8, (len(values), 1))
    load = np.log(_daily_load(hour, (0.4 + offices) * np.where(day_off, 0.8, 1), 1.3 - offices))
    load += random.normal(0, 0.03, load.shape)
    own_level = random.normal(0, 3, (len(values), 1, len(kpis))) * noise
    own_level += np.log(sizes)[:, None, None] * [kpi.is_amount for kpi in kpis]
    values += (typical + own_level).astype(np.float32)
    values += load.astype(np.float32)[:, :, None] * power
    # The fewer the users, the less their habits average out.
    jitter = (sizes[:, None, None] ** -0.3 * noise).astype(np.float32)
    values += random.standard_normal(values.shape, np.float32) * jitter
    np.exp(values, out=values)
    for at, kpi in enumerate(kpis):
        if kpi.unit == "%":
            values[..., at] = np.minimum(values[..., at], 100)
        if kpi.counters and grid.volumes is not None:
            attempts = random.poisson(np.exp(load) * sizes[:, None] * kpi.counters.hourly * grid.step / HOUR)
            failures = random.binomial(attempts, values[..., at] / 100)
            values[..., at] = 100 * failures / np.where(attempts, attempts, np.nan)
            grid.volumes[..., at] = attempts
        if kpi.is_success:
            values[..., at] = 100 - values[..., at]
