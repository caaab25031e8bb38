"""Missing data as a symptom: one silent entity among live ones, or a dead feed."""

from collections.abc import Sequence

import numpy as np

from kpiloop.detectors.contract import State
from kpiloop.domain.anomalies import FEED, Anomaly
from kpiloop.domain.arrays import Flags, Floats, Ints, kernel
from kpiloop.domain.calendar import Clock
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.time import DAY, HOUR

# An entity is expected at an hour of a working day, or of a day off, once it has been watched at that
# hour for a few days and nearly always reported. So one that sleeps every night is not missed.
LEAST_DAYS, REMEMBERED_DAYS, RELIABLE = 2.0, 14.0, 0.9
HABITUAL = 12 * HOUR  # a longer silence is no night's sleep, and teaches nothing
GONE = 2 * DAY  # after this, an entity is not missed until it has reported again
MEDIUM, HIGH = 1, 2


class Silence:
    def __init__(self, state: State | None = None) -> None:
        self.state = state or {
            "habit": np.zeros((0, 48, 2), np.float32),  # presence, and days watched
            "missed": np.zeros(0, np.int64),  # steps in a row for each entity, or -1 once it is gone
            "dead": np.zeros(1, np.int64),  # steps in a row at which most entities were missing
        }
        self.dead_steps = 0  # `dead` at the newest sample

    def admit(self, count: int) -> None:
        for name in ("habit", "missed"):
            array = self.state[name]
            self.state[name] = np.concatenate([array, np.zeros((count, *array.shape[1:]), array.dtype)])

    def keep(self, kept: Flags) -> None:
        for name in ("habit", "missed"):
            self.state[name] = self.state[name][kept]

    def follow(self, grid: Grid, present: Flags, muted: Flags, clock: Clock, settle: int, grace: int) -> Ints:
        """Each entity's missed steps in a row, before the grid and at each sample."""
        runs = np.empty((len(present), grid.length + 1), np.int32)
        runs[:, 0] = self.state["missed"]
        samples = present, muted, _hours(clock, grid.step), grid.step, grace, runs
        _count_missed(self.state["habit"], self.state["missed"], self.state["dead"], *samples, 0, settle)
        habit, missed, dead = (self.state[name].copy() for name in ("habit", "missed", "dead"))
        _count_missed(habit, missed, dead, *samples, settle, grid.length)
        self.dead_steps = int(dead[0])
        return runs

    def due(self, clock: Clock, step: int) -> int:
        """At how many of these times the feed usually has samples."""
        usual = self.state["habit"][:, :, 0].max(axis=0, initial=0).reshape(2, 24) >= RELIABLE
        # Until both kinds of day have been watched, one stands in for the other.
        usual = np.where(usual.any(axis=1, keepdims=True), usual, usual[::-1])
        return int(usual.ravel()[_hours(clock, step)].sum())


def _hours(clock: Clock, step: int) -> Ints:
    hours: Ints = clock.slot * step // HOUR + 24 * clock.day_off
    return hours


def silent_entities(entities: Sequence[Entity], grid: Grid, runs: Ints, grace: int) -> list[Anomaly]:
    last = runs >= grace
    last[:, :-1] &= runs[:, 1:] <= 0
    found = []
    for row, column in zip(*(axis.tolist() for axis in np.nonzero(last)), strict=True):
        end = grid.start + (column - 1) * grid.step
        start, still = end - (int(runs[row, column]) - 1) * grid.step, column == grid.length
        found.append(
            Anomaly(
                entities[row].name,
                "",
                "silent",
                start,
                end,
                MEDIUM,
                0,
                None,
                None,
                True,
                still,
                ending=None if still else "recovered",
            )
        )
    return found


def dead_feed(start: int, end: int) -> Anomaly:
    return Anomaly(FEED, "", "dead_feed", start, end, HIGH, 0, None, None, alerted=True, open=True)


@kernel
def _count_missed(
    habit: Floats,
    missed: Ints,
    dead: Ints,
    present: Flags,
    muted: Flags,
    hours: Ints,
    step: int,
    grace: int,
    runs: Ints,
    first: int,
    last: int,
) -> None:
    due, days = np.zeros(len(missed), np.bool_), min(step / HOUR, 1.0)
    for t in range(first, last):
        hour, expected, arrived = hours[t], 0, 0
        for e in range(len(missed)):
            usual = habit[e, hour, 0] >= RELIABLE and habit[e, hour, 1] >= LEAST_DAYS
            due[e] = usual and missed[e] >= 0 and not muted[e, t]
            expected += due[e]
            arrived += due[e] and present[e, t]
        live = 2 * arrived >= expected
        dead[0] = 0 if live else dead[0] + 1
        for e in range(len(missed)):
            if present[e, t] or muted[e, t]:
                missed[e] = 0
            elif missed[e] >= grace:
                missed[e] = missed[e] + 1 if (missed[e] - grace) * step < GONE else -1
            elif missed[e] >= 0:
                # While the feed is dead, no more entities are blamed for it.
                missed[e] = missed[e] + 1 if due[e] and (live or missed[e] > 0) else 0
            runs[e, t + 1] = missed[e]
            teaches = present[e, t] or (habit[e, hour, 1] > 0 and 0 <= missed[e] * step <= HABITUAL)
            if teaches and not muted[e, t] and (live or arrived > 0):
                habit[e, hour, 1] = min(habit[e, hour, 1] + days, REMEMBERED_DAYS)
                habit[e, hour, 0] += (present[e, t] - habit[e, hour, 0]) * days / habit[e, hour, 1]
