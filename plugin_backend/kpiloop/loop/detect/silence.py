"""Missing data as a symptom: one silent entity among live ones, or a dead feed."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from kpiloop.detectors.contract import State
from kpiloop.domain.anomalies import FEED, Anomaly, Cause, Ending
from kpiloop.domain.arrays import Flags, Floats, Ints, kernel, runs_of
from kpiloop.domain.calendar import Clock
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR
from kpiloop.domain.works import Works, under_works
from kpiloop.loop.detect.findings import Finding

# An entity is due at an hour of a working day, or of a day off, once it has been seen at that hour for a
# few days and nearly always reported. So one that sleeps every night is not missed.
LEAST_DAYS, REMEMBERED_DAYS, RELIABLE = 2.0, 14.0, 0.9
HABITUAL = 12 * HOUR  # a longer silence is no night's sleep, and teaches nothing
MOSTLY = 0.5  # the share that makes an hour due in such a silence, for an entity that loses many samples
OUTAGES_KEPT = 1000


class Counts(NamedTuple):
    """What is kept of each entity."""

    habit: Floats  # for each of 48 hours: the share of it in which the entity reports, and the days seen
    idle: Ints  # steps since its last sample
    missed: Ints  # how many of those were due
    silent: Ints  # steps since the first that was due


class Silence:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.step = monitor, monitor.step
        # Until the late window has passed, a missing sample may still come.
        self.grace = max(monitor.late_window // monitor.step + 1, 2)
        self.state: State = _blank(0)._asdict() | {
            "dead": np.zeros(1, np.int64),  # steps in a row at which most entities were missing
            "outages": np.zeros((0, 2), np.int64),  # the start and end of each such stretch so far
        }
        self.whole: Silence | None = None  # of the whole feed, if this one follows only some entities

    @property
    def overdue(self) -> Flags:
        overdue: Flags = self.state["missed"] >= self.grace
        return overdue

    def admit(self, count: int) -> None:
        for name, blank in _blank(count)._asdict().items():
            self.state[name] = np.concatenate([self.state[name], blank])

    def keep(self, kept: Flags) -> None:
        for name in Counts._fields:
            self.state[name] = self.state[name][kept]

    def adopt(self, rows: Sequence[int], other: "Silence", theirs: Sequence[int]) -> None:
        before = self.state["idle"][rows]
        for name in Counts._fields:
            self.state[name][rows] = other.state[name][theirs]
        # One that is still behind with the rest of the feed has not stopped later than they did.
        self.state["idle"][rows] = np.where(self.state["idle"][rows] > 0, before, 0)

    def follow(
        self,
        grid: Grid,
        present: Flags,
        muted: Flags,
        clock: Clock,
        settle: int,
        works: Sequence[Works],
        now: int | None,
    ) -> list[Finding]:
        """Advance over the `settle` final samples. With `now`, a feed that has stopped is found too."""
        counts, dead = Counts(*(self.state[name] for name in Counts._fields)), self.state["dead"]
        lengths = np.empty((len(present), grid.length + 1), np.int32)  # of each overdue silence so far
        lengths[:, 0] = counts.silent * self.overdue
        live = self.whole.was_live(grid.times) if self.whole else np.zeros(grid.length, bool)
        samples = present, muted, _hours(clock, grid.step), live, lengths, grid.step, self.grace
        _count(counts, dead, *samples, 0, settle)
        self._note_outages(grid.start, ~live[:settle])
        dead = dead.copy()
        _count(deepcopy(counts), dead, *samples, settle, grid.length)
        found = self._silent(grid, lengths, muted)
        if now is not None and dead[0] + self._due(np.arange(grid.end, now, grid.step), works) >= self.grace:
            start = grid.end - int(dead[0]) * grid.step
            found.append(self._finding(FEED, "dead_feed", start, now - grid.step, start, None))
        return found

    def was_live(self, times: Ints) -> Flags:
        live: Flags = np.searchsorted(self.state["outages"].ravel(), times, "right") % 2 == 0
        return live

    def _note_outages(self, start: int, dead: Flags) -> None:
        _, first, last = runs_of(dead[None])
        edges = np.append(self.state["outages"], start + np.column_stack([first, last]) * self.step)
        edges, count = np.unique(edges, return_counts=True)
        self.state["outages"] = edges[count == 1].reshape(-1, 2)[-OUTAGES_KEPT:]  # those that meet are joined

    def _due(self, times: Ints, works: Sequence[Works]) -> int:
        """At how many of these times the feed usually has samples."""
        times = times[~under_works(works, [Entity(FEED)], times, self.step)[0]]
        share = MOSTLY if len(times) * self.step > HABITUAL else RELIABLE
        usual = self.state["habit"][:, :, 0].max(axis=0, initial=0).reshape(2, 24) >= share
        # Until both kinds of day have been seen, one stands in for the other.
        usual = np.where(usual.any(axis=1, keepdims=True), usual, usual[::-1])
        return int(usual.ravel()[_hours(self.monitor.calendar.clock(times, self.step), self.step)].sum())

    def _silent(self, grid: Grid, lengths: Ints, muted: Flags) -> list[Finding]:
        found = []
        for row, first, after in zip(*(column.tolist() for column in runs_of(lengths > 0)), strict=True):
            noticed, end = (grid.start + (column - 1) * grid.step for column in (first, after - 1))
            start = end - (int(lengths[row, after - 1]) - 1) * grid.step
            ending: Ending | None = None
            if after <= grid.length:
                ending = "muted" if muted[row, after - 1] else "recovered"
            found.append(self._finding(grid.entities[row].name, "silent", start, end, noticed, ending))
        return found

    def _finding(
        self, entity: str, cause: Cause, start: int, end: int, noticed: int, ending: Ending | None
    ) -> Finding:
        """`cost_missing` gives it its severity."""
        anomaly = Anomaly(entity, "", cause, start, end, 0, 0, None, None, True, not ending, ending=ending)
        on = max(noticed, start + (self.grace - 1) * self.step)
        return Finding(anomaly, [(on, True), *([(end + self.step, False)] if ending else [])], start)


def _blank(entities: int) -> Counts:
    return Counts(np.zeros((entities, 48, 2), np.float32), *(np.zeros(entities, np.int64) for _ in range(3)))


def _hours(clock: Clock, step: int) -> Ints:
    hours: Ints = clock.slot * step // HOUR + 24 * clock.day_off
    return hours


@kernel
def _is_due(share: float, days: float, idle: int) -> bool:
    """One day's absence is an outage and no habit, or a silence would excuse itself."""
    usually = share >= (MOSTLY if idle > HABITUAL else RELIABLE)
    return days >= LEAST_DAYS - 0.01 and (usually or (share > 0.6 and (1 - share) * days < 1.01))


@kernel
def _count(
    counts: Counts,
    dead: Ints,
    present: Flags,
    muted: Flags,
    hours: Ints,
    live: Flags,
    lengths: Ints,
    step: int,
    grace: int,
    first: int,
    last: int,
) -> None:
    """Fills in `live` and `lengths`. A time at which the feed is known to be live stays so."""
    habit, idle, missed, silent = counts
    due, days = np.zeros(len(idle), np.bool_), min(step / HOUR, 1.0)
    for t in range(first, last):
        hour, expected, arrived = hours[t], 0, 0
        for e in range(len(idle)):
            due[e] = _is_due(habit[e, hour, 0], habit[e, hour, 1], idle[e] * step) and not muted[e, t]
            expected += due[e]
            arrived += due[e] and present[e, t]
        live[t] |= 2 * arrived >= expected
        dead[0] = 0 if live[t] else dead[0] + 1
        for e in range(len(idle)):
            if present[e, t] or muted[e, t]:
                idle[e] = missed[e] = silent[e] = 0
            else:
                idle[e] += 1
            # An entity that stopped with most of the feed is not blamed, but one that stops later is.
            own = live[t] or missed[e] > 0 or (arrived > 0 and idle[e] < dead[0])
            missed[e] += idle[e] > 0 and due[e] and own
            silent[e] += missed[e] > 0
            lengths[e, t + 1] = silent[e] if missed[e] >= grace else 0
            teaches = present[e, t] or (own and habit[e, hour, 1] > 0 and idle[e] * step <= HABITUAL)
            if teaches and not muted[e, t]:
                habit[e, hour, 1] = min(habit[e, hour, 1] + days, REMEMBERED_DAYS)
                habit[e, hour, 0] += (present[e, t] - habit[e, hour, 0]) * days / habit[e, hour, 1]
