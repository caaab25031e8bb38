"""The default KPI detector's memory of deviations that keep coming: peaks, jobs and month ends."""

from math import sqrt
from typing import Any

import numpy as np

from kpiloop.detectors.kpi.robust_state import FALL, HUGE, PERIODS, RISE, Forecast, Record, Tuning
from kpiloop.domain.arrays import Ints, inlined

ALL_HOURS = 2**24 - 1


@inlined
def end_day(s: Record, now: Record, k: Tuning) -> None:
    """Rank the day's peaks, and find the hours of the new day in which deviations recur."""
    for side in range(2):
        if s.month_end:
            s.month_ends[side, s.month_end - 1] = s.today[side] if s.long[0] else 0
        if not s.age:  # an anomaly leaves one peak, however long it lasts
            highest, peak = k.fade * s.highest[side], s.today[side]
            s.second[side] = max(k.fade * s.second[side], min(highest, peak))
            s.highest[side], s.today[side] = max(highest, peak), 0
        for period in range(PERIODS):
            s.peaks[side, period] *= sqrt(k.fade)
    # A series that hardly ever moves has no usual error, but its blips have a usual size.
    s.blip = k.sparse * s.repeats**2 * max(s.second[RISE], s.second[FALL])
    for _ in range(min(now.day - s.day, len(s.long))):
        _shift(s.unusual)
        _shift(s.long)
    # Daily: near this time, on five of the last six days. Weekly: on the last two.
    missed_once = missed_twice = 0
    for ago in range(1, 7):
        # A job that starts around midnight may run twice on one day, and not at all on the next.
        hours = np.int64(s.unusual[ago])
        missed = ~_near(s.unusual[ago + 1] | hours, hours, s.unusual[ago - 1] | hours, k.wander)
        missed_twice |= missed_once & missed
        missed_once |= missed
    hours = np.int64(s.long[7] & s.long[14])
    s.recurring = (~missed_twice | _near(hours, hours, hours, np.int64(1))) & ALL_HOURS
    s.day, s.month_end = now.day, now.month_end


@inlined
def _near(before: Any, hours: Any, after: Any, by: Any) -> Any:
    """The hours of a day that lie within `by` of those given, for it and for the days around it."""
    hours = before >> 16 | hours << 8 | after << 32
    for _ in range(by):
        hours |= hours << 1 | hours >> 1
    return hours >> 8


@inlined
def _shift(days: Ints) -> None:
    for ago in range(len(days) - 1, 0, -1):
        days[ago] = days[ago - 1]
    days[0] = 0


@inlined
def is_recurring(s: Record, now: Record, f: Forecast, x: float, k: Tuning) -> bool:
    """Whether such deviations come at this time, or a job that the profile expects has not come yet."""
    side = np.int64(RISE if x > f.expected else FALL)
    outage, size = 0 <= x < k.nothing * f.lowest, 0.0
    if now.month_end and not outage:
        size = min(s.month_ends[side, 0], s.month_ends[side, 1])
    if s.recurring >> now.hour & 1:
        floor = min(s.floor[now.before], s.floor[now.period], s.floor[now.after])
        if side == FALL and x >= (floor if outage else floor - f.unit):
            size = HUGE
        elif not outage:
            size = max(size, _peak(s, now, side))
    return bool(abs(x - f.expected) < k.recurring * size)


@inlined
def _peak(s: Record, now: Record, side: Any) -> Any:
    return max(s.peaks[side, now.before], s.peaks[side, now.period], s.peaks[side, now.after])


@inlined
def remember(s: Record, now: Record, f: Forecast, x: float, alarming: bool, recurs: bool, k: Tuning) -> None:
    """Note when the series deviates, and how far. An outage of over half a day never becomes usual."""
    if 2 * s.outage >= k.day:
        return
    changed = s.changed == now.day  # the rest of that day still counts as a deviation
    residual = x - (f.former if changed else f.slow)
    side = np.int64(RISE if residual > 0 else FALL)
    # What a peak excuses may only slowly raise it, or a fault that builds up would excuse itself.
    most = _peak(s, now, side) * (1 + 2 * k.noise) if recurs else HUGE
    s.peaks[side, now.period] = max(s.peaks[side, now.period], min(abs(residual), most))
    if not s.outage:
        s.today[side] = max(s.today[side], abs(residual))
    elif s.recurring >> now.hour & 1:
        s.floor[now.period] = min(s.floor[now.period], x / 2)
    # A job leaves no residual where the profile happens to expect it.
    unusual = alarming or recurs or changed or abs(x - s.mean) > k.far * max(s.swing, f.unit)
    s.run = s.run + 1 if unusual else 0
    if unusual:
        s.unusual[0] |= 1 << now.hour
        s.long[0] |= (48 * s.run >= k.day) << now.hour  # half an hour
