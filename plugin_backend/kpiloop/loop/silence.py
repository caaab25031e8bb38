"""Missing data as a symptom: one silent entity among live ones, or a dead feed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kpiloop.domain.anomalies import FEED, Anomaly
from kpiloop.domain.arrays import Flags, Floats, Ints, kernel
from kpiloop.domain.calendar import Clock
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.time import HOUR

# An entity is expected at an hour of a working day, or of a day off, once it has been watched at that
# hour for a few days and nearly always reported. So one that sleeps every night is not missed, and
# one that has gone for good is missed for two days.
LEAST_DAYS, REMEMBERED_DAYS, RELIABLE = 2.0, 14.0, 0.9
MEDIUM, HIGH = 1, 2


@dataclass
class Silence:
    habit: Floats = field(
        default_factory=lambda: np.zeros((0, 48, 2), np.float32)
    )  # presence, and days watched
    missed: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # steps in a row, for each entity
    dead: Ints = field(default_factory=lambda: np.zeros(1, np.int64))  # the same, for the feed

    def admit(self, count: int) -> None:
        self.habit = np.concatenate([self.habit, np.zeros((count, 48, 2), np.float32)])
        self.missed = np.concatenate([self.missed, np.zeros(count, np.int64)])

    def only(self, kept: Flags) -> "Silence":
        return Silence(self.habit[kept], self.missed[kept], self.dead)

    def listen(self, grid: Grid, present: Flags, muted: Flags, clock: Clock, settle: int) -> tuple[Ints, int]:
        """Steps missed in a row: each entity's before the grid and at each sample, and the feed's at last."""
        runs = np.empty((len(self.missed), grid.length + 1), np.int32)
        runs[:, 0] = self.missed
        heard = present, muted, _hours(clock, grid.step), min(grid.step / HOUR, 1.0)
        _listen(self.habit, self.missed, self.dead, *heard, 0, settle, runs)
        dead = self.dead.copy()
        _listen(self.habit.copy(), self.missed.copy(), dead, *heard, settle, grid.length, runs)
        return runs, int(dead[0])

    def due(self, clock: Clock, step: int) -> int:
        """At how many of these times the feed usually has samples."""
        usual = self.habit[:, :, 0].max(axis=0, initial=0).reshape(2, 24) >= RELIABLE
        # Until both kinds of day have been watched, one stands in for the other.
        usual = np.where(usual.any(axis=1, keepdims=True), usual, usual[::-1])
        return int(usual.ravel()[_hours(clock, step)].sum())


def _hours(clock: Clock, step: int) -> Ints:
    hours: Ints = clock.slot * step // HOUR + 24 * clock.day_off
    return hours


def silent_entities(entities: Sequence[Entity], grid: Grid, runs: Ints, grace: int) -> list[Anomaly]:
    last = runs >= grace
    last[:, :-1] &= runs[:, 1:] == 0
    found = []
    for row, column in zip(*(axis.tolist() for axis in np.nonzero(last)), strict=True):
        end = grid.start + (column - 1) * grid.step
        start, still = end - (int(runs[row, column]) - 1) * grid.step, column == grid.length
        found.append(
            Anomaly(entities[row].name, "", "silent", start, end, MEDIUM, 0, None, None, True, still)
        )
    return found


def dead_feed(start: int, end: int) -> Anomaly:
    return Anomaly(FEED, "", "dead_feed", start, end, HIGH, 0, None, None, alerted=True, open=True)


@kernel
def _listen(
    habit: Floats,
    missed: Ints,
    dead: Ints,
    present: Flags,
    muted: Flags,
    hours: Ints,
    days: float,
    first: int,
    last: int,
    runs: Ints,
) -> None:
    due = np.zeros(len(missed), np.bool_)
    for t in range(first, last):
        hour, expected, arrived = hours[t], 0, 0
        for e in range(len(missed)):
            due[e] = habit[e, hour, 0] >= RELIABLE and habit[e, hour, 1] >= LEAST_DAYS and not muted[e, t]
            expected += due[e]
            arrived += due[e] and present[e, t]
        live = 2 * arrived >= expected
        dead[0] = 0 if live else dead[0] + 1
        for e in range(len(missed)):
            # While the feed is dead, no more entities are blamed for it.
            silent = due[e] and not present[e, t] and (live or missed[e] > 0)
            missed[e] = missed[e] + 1 if silent else 0
            runs[e, t + 1] = missed[e]
            if not muted[e, t] and (present[e, t] or habit[e, hour, 1] > 0) and (live or arrived > 0):
                habit[e, hour, 1] = min(habit[e, hour, 1] + days, REMEMBERED_DAYS)
                habit[e, hour, 0] += (present[e, t] - habit[e, hour, 0]) * days / habit[e, hour, 1]
