"""What happens to the simulated network: faults, which are labelled, and harmless look-alikes."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.grid import Grid
from kpiloop.domain.time import DAY, HOUR

CELLS_A_SITE = 3
TRAFFIC, USERS, SET_UPS, DROPS = 0, 1, 3, 4  # places among the KPIs


class Event(NamedTuple):
    rate: float  # per cell and day; per day if it takes a region
    hours: tuple[float, float]  # how long it lasts
    size: float  # in typical faults; below zero it goes the other way
    kpis: Literal["one", "all"] | tuple[int, ...] = "one"
    starts: tuple[float, float] = (0, 24)  # hours of the day
    shape: Callable[[Floats], Floats] = np.ones_like  # its strength as it runs from 0 to 1
    takes: Literal["busy cell", "quiet cell", "site", "region"] = "busy cell"
    harmless: bool = False


def _slide(run: Floats) -> Floats:
    return run


def _pulses(run: Floats) -> Floats:
    return (4 * run % 1 < 0.12).astype(float)


EVENTS = {
    "outlier": Event(0.04, (1, 2), 1.3),
    "level shift": Event(0.05, (4, 14), 1.0),
    "ramp": Event(0.025, (8, 18), 1.2, shape=lambda run: 0.3 + 0.7 * run),
    "oscillation": Event(0.015, (8, 12), 1.1, shape=lambda run: 0.7 + 0.3 * np.cos(8 * np.pi * run)),
    "lost daytime peak": Event(
        0.015, (9, 12), 1.0, (TRAFFIC, USERS), (8, 10), lambda run: 0.5 + 0.5 * np.sin(np.pi * run)
    ),
    "site outage": Event(0.015, (2, 5), 1.8, "all", takes="site"),
    "core fault": Event(0.06, (2, 3), 1.4, (SET_UPS,), (8, 20), takes="region"),
    "flapping": Event(0.005, (36, 48), 2.2, (TRAFFIC, USERS), (8, 10), _pulses),
    "traffic slide": Event(0.003, (240, 336), 1.0, (TRAFFIC, USERS), shape=_slide),
    "drop slide": Event(0.003, (240, 336), 1.3, (DROPS,), shape=_slide),
    "quiet fault": Event(0.005, (24, 48), 2.2, (SET_UPS,), takes="quiet cell"),
    "crowd": Event(0.18, (2, 3), -0.65, (TRAFFIC, USERS), (16, 21), harmless=True),
    "software download": Event(0.14, (2, 3), -1.1, (TRAFFIC,), (1, 4), harmless=True),
    "blip": Event(0.3, (1, 1), 0.35, harmless=True),
}


def occurrences(
    event: Event, grid: Grid, quiet: Flags, random: np.random.Generator
) -> tuple[tuple[Ints, Ints, Ints], Floats]:
    """The cell, time and KPI of each sample that events of this kind touch, and how strongly."""
    cells, length, kpis = grid.values.shape
    first = grid.start + min(5 * DAY, (grid.end - grid.start) // 3)
    expected = event.rate * (1 if event.takes == "region" else cells) * (grid.end - first) / DAY
    # Even a small network gets each kind of short event.
    count = round(expected) if event.hours[0] >= 24 or event.takes == "region" else int(np.ceil(expected))
    eligible = np.flatnonzero(quiet if event.takes == "quiet cell" else ~quiet)
    count *= len(eligible) > 0
    # Spread evenly over the days, so that a small network has something to show on each.
    day = (first + (np.arange(count) + random.random(count)) / count * (grid.end - first)) // DAY
    begin = (day * DAY + random.uniform(*event.starts, count) * HOUR - grid.start) // grid.step
    samples = np.maximum(np.round(random.uniform(*event.hours, count) * HOUR / grid.step), 1).astype(int)
    size = event.size * random.uniform(0.8, 1.2, count)

    together = {"site": CELLS_A_SITE, "region": CELLS_A_SITE * max(4, cells // 60)}.get(event.takes, 1)
    cell = random.choice(eligible, (count, 1)) // together * together + np.arange(together)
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
    inside &= strength != 0
    return (at_cell[inside], at_time[inside], at_kpi[inside]), strength[inside]
