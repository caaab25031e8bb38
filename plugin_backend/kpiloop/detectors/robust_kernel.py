"""The default KPI detector, sample by sample.

In one file, because Numba's cache does not notice a change to a kernel that is called from another.
"""

from math import floor, isfinite, isnan, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from kpiloop.detectors.contract import EXCLUDE, RESET
from kpiloop.domain.arrays import kernel
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

Record = Any  # one element of an array of RECENT, FORECAST or RUNNING


def _fields(*names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.float32) for name in names])


RECENT = _fields("a", "b", "c", "d", "e")  # a slot's last values, newest first
FORECAST = _fields(
    *("level", "anchor"),  # moving averages of the values and of the profile
    *("cov", "var"),  # their ratio is how much of the profile's shape comes true
    "scale",  # the mean absolute error
)
RUNNING = _fields(
    *("seen", "settled", "turn"),  # samples learnt: in all, on the first day, and in this cycle
    *("mean", "swing", "former"),  # swing is the mean distance from the mean; former, the mean before a shift
    *("last", "flat", "stuck", "fractional"),  # repeats of the last value: in a row, and as a share
    *("week_cov", "week_var"),  # as for a forecast, of what is special about weekdays
    *("sustained", "rough", "calm", "busy"),  # see SIGNALS
    *("state", "quiet", "age", "away"),  # the level; samples since it was earned, in this anomaly, in alarm
    *("rise", "top_rise", "next_rise", "fall", "top_fall", "next_fall"),  # this cycle's, and the two greatest
)
SIGNALS = (
    *("jump", "shift", "deviation"),  # signed errors of the forecasts from the last samples, hours and days
    "sustained",  # a moving average of the deviation
    "rough",  # and of the jump's size
    "record",  # the error against the greatest of the last weeks
    "relative",  # against the value itself
    "swing",  # against the series' ordinary ups and downs
    "position",  # the value's distance from the mean, in swings
    "flat",  # repeats of one value
    "calm",  # days since the last alarm
    "busy",  # anomalies a day
)
HOURS = 24
CLIP = 4.0  # no sample teaches more than an error of this many scales would
GATE = 4.1  # the score that opens an anomaly, unless the alert line comes near it
LINGER = 0.64  # the share of that which keeps it open


class Pace(NamedTuple):
    """Durations are in steps."""

    day: int
    cycle: int
    training: int
    patience: int  # how long an unreviewed alarm lasts before it is taken for the new normal
    rates: tuple[float, float, float]  # of the three forecasts
    caution: float  # divides every score
    habit: float  # the share of a series' recurring peaks that counts as its noise


@kernel
def _clip(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


@kernel
def _typical(past: Record, x: float) -> tuple[float, float, int]:
    """A slot's median, its second lowest value, and how many it has. Of two values, the nearer counts."""
    if isnan(past.c):
        count = 0 if isnan(past.a) else 1 if isnan(past.b) else 2
        return (past.b if abs(x - past.b) < abs(x - past.a) else past.a), min(past.a, past.b), count
    if isnan(past.d):
        median = max(min(past.a, past.b), min(max(past.a, past.b), past.c))
        return median, median, 3
    one, other = max(min(past.a, past.b), min(past.c, past.d)), min(max(past.a, past.b), max(past.c, past.d))
    low, high = min(one, other), max(one, other)
    if isnan(past.e):
        return (low + high) / 2, low, 4
    return max(low, min(high, past.e)), min(low, max(past.e, min(past.a, past.b, past.c, past.d))), 5


@kernel
def _gain(f: Record) -> float:
    return float(max(0.0, min(1.1, (f.cov + 0.01) / (f.var + 0.01))))


@kernel
def _forecast(f: Record, s: Record, profile: float, shape: float, x: float) -> tuple[float, float]:
    """The forecast and its unit of error, which a constant or a sparse count cannot bring to zero."""
    value = f.level + _gain(f) * (profile - f.anchor)
    least = 0.3 if not s.fractional and (x > value or abs(value) < 0.9) else 1e-30
    return value, max(f.scale * shape, 5e-4 * abs(value), 1e-3 * abs(x - value), least)


@kernel
def _follow(f: Record, profile: float, error: float, rate: float) -> None:
    lift = profile - f.anchor
    f.level += rate * (_gain(f) * lift + error)
    f.anchor += rate * lift


@kernel
def _learn(f: Record, profile: float, error: float, unit: float, rate: float, slow: float) -> None:
    lift = profile - f.anchor
    came = _gain(f) * lift + error
    norm = lift / max(unit, 0.2 * abs(lift), 0.2 * abs(error)) ** 2
    _follow(f, profile, error, rate)
    f.cov += slow * (came * norm - f.cov)
    f.var += slow * (lift * norm - f.var)
    f.scale += slow * (abs(error) - f.scale)


@kernel
def _weight(s: Record, x: float, usual: float, unit: float, lowest: float, habit: float) -> float:
    """How much an error of one unit matters here, as people would see it on a chart."""
    distance = abs(x - usual)
    # Peaks that keep coming are part of the noise; those of a series that is mostly constant are all of it.
    habitual = (s.next_rise if x > usual else s.next_fall) * max(habit, s.stuck**2 / 3)
    if x < usual and usual > 0:
        habitual = min(habitual, (0.1 - 0.07 * s.stuck) * usual)  # an outage is never a habit
    relative = distance / (abs(x) + abs(usual) + 1e-30)
    full = 1.0 if usual < 1.01 else 100.0
    if 0.9 * full < usual < 1.01 * full and x <= full:  # a success rate is read by its failures
        relative = max(relative, 0.3 * distance / (abs(full - x) + abs(full - usual) + 0.02 * full))
    visible = sqrt(sqrt(max(0.03, min(relative / 0.3, 2.0)) * sqrt(2 * unit / max(s.swing, unit))))
    weight = visible * unit / sqrt(unit * unit + habitual * habitual)
    # A fall has a floor, so a sleeping cell is only a few units off: count it on a log scale.
    left = x + max(0.02 * lowest, 1.0 - s.fractional)
    if x >= 0 and left < lowest:
        weight *= 1 + (lowest * log(lowest / left) - (lowest - left)) / max(distance, lowest - x)
    return weight


@kernel
def _grade(s: Record, score: float, line: float, grace: float) -> None:
    """Easier to keep than to earn, so that neither the alarm nor the anomaly flaps."""
    gate = min(GATE, 0.85 * line)
    if score >= line or (
        s.state == ALARM and score >= max((0.5 if s.age < 2 * grace else 0.35) * line, LINGER * gate)
    ):
        s.state, s.quiet = ALARM, 0
    elif score >= (gate if s.state == NORMAL else LINGER * gate):
        s.state, s.quiet = CANDIDATE, 0
    elif s.state != NORMAL and s.quiet < grace / 2:
        s.state, s.quiet = CANDIDATE, s.quiet + 1
    else:
        s.state = NORMAL


@kernel
def _note_peaks(s: Record, error: float, cycle: int) -> None:
    """An anomaly leaves one peak however long it lasts, and one peak is not yet a habit."""
    s.rise, s.fall, s.turn = max(s.rise, error), max(s.fall, -error), s.turn + 1
    if s.turn >= cycle and s.state != ALARM:
        s.next_rise = max(0.96 * s.next_rise, min(0.96 * s.top_rise, s.rise))
        s.next_fall = max(0.96 * s.next_fall, min(0.96 * s.top_fall, s.fall))
        s.top_rise, s.top_fall = max(0.96 * s.top_rise, s.rise), max(0.96 * s.top_fall, s.fall)
        s.rise = s.fall = s.turn = 0


@kernel
def _weekday(s: Record, week: float, rest: float, unit: float, slow: float) -> float:
    """What is special about this slot of the week, after it left `rest` over the median once more."""
    if abs(rest) > 6 * unit and abs(week) > unit and rest * week > 0:
        return rest  # the second week running: a weekly job
    if abs(week) > CLIP * unit and abs(rest) < abs(rest - week):
        return week / 2
    step, known = _clip(rest - week, 3 * unit), _clip(week / unit, 5.0)
    s.week_cov += slow * (_clip((week + step) / unit, 5.0) * known - s.week_cov)
    s.week_var += slow * (known * known - s.week_var)
    return week + 0.4 * step


@kernel
def advance(  # type: ignore[no-untyped-def]
    pace, when, values, marks, lines, recent, weekly, noise, forecasts, running, ticks,
    scores, levels, signals, expected, spread,
):  # fmt: skip
    """`ticks` holds when each series' training ends, and when the day that it takes as its profile does."""
    hours, (quick, medium, long) = noise.shape[2], pace.rates
    for e in range(values.shape[0]):
        for t in range(values.shape[1]):
            tick, slot, hour, off, weekday = when[t, 0], when[t, 1], when[t, 2], when[t, 3], when[t, 4]
            before, after = (hour or hours) - 1, hour + 1 if hour + 1 < hours else 0
            for v in range(values.shape[2]):
                x = np.float64(values[e, t, v])
                s, learn = running[e, v], not marks[e, t, v] & EXCLUDE
                if marks[e, t, v] & RESET:
                    s.away = np.inf  # waits for the next sample, if this one is missing
                if not isfinite(x) or not (learn or ticks[e, v, 0]):
                    continue
                fast, mid, far = forecasts[e, v, 0], forecasts[e, v, 1], forecasts[e, v, 2]
                if x != floor(x):
                    s.fractional = 1

                past = recent[e, v, slot, off]
                median, lowest, known = _typical(past, x)
                if not known:
                    median, lowest = _typical(recent[e, v, slot, 1 - off], x)[0], 0.0
                    median = fast.anchor if isnan(median) else median
                shape = 0.4 + 0.3 * noise[e, v, hour] + 0.15 * (noise[e, v, before] + noise[e, v, after])
                week = weekly[e, v, weekday, slot] if weekday >= 0 else 0.0
                if abs(week) > CLIP * far.scale * shape:
                    profile = median + (week if abs(x - median - week) < abs(x - median) else 0.0)
                else:
                    profile = median + week * max(0.0, min(1.5, (s.week_cov + 0.02) / (s.week_var + 0.04)))

                if s.away > pace.patience or not ticks[e, v, 0]:
                    ticks[e, v, 0], ticks[e, v, 1] = ticks[e, v, 0] or tick + pace.training, tick + pace.day
                    s.former = s.mean if s.seen and isfinite(s.away) else np.nan
                    growth = max(1.0, min(abs(x) / max(abs(s.mean), s.swing, 1e-30), 10.0))
                    fast.scale, mid.scale, far.scale = (
                        growth * fast.scale, growth * mid.scale, growth * far.scale
                    )  # fmt: skip
                    fast.level, fast.anchor = x, profile
                    s.settled = s.away = s.age = s.state = s.sustained = s.rough = s.flat = 0
                    s.rise = s.fall = 0
                    s.seen = min(s.seen, 2 * pace.cycle)
                settling = tick < ticks[e, v, 1]
                if s.settled and not settling:
                    fast.level = fast.anchor = mid.level = mid.anchor = far.level = far.anchor = s.mean
                    fast.level = fast.anchor = s.last
                    s.settled = 0

                soon, soon_unit = _forecast(fast, s, profile, shape, x)
                if settling:  # only the last few samples say anything about the new level
                    soon_unit += abs(profile - fast.anchor) / 2
                    near, near_unit, usual, unit, lowest = soon, soon_unit, soon, soon_unit, 0.0
                else:
                    near, near_unit = _forecast(mid, s, profile, shape, x)
                    usual, unit = _forecast(far, s, profile, shape, x)
                jump, shift, deviation = (x - soon) / soon_unit, (x - near) / near_unit, (x - usual) / unit
                s.sustained += medium * (_clip(deviation, 8.0) - s.sustained)
                s.rough += 0.1 * (min(abs(jump), 8.0) - s.rough)
                s.flat = s.flat + 1 if x == s.last else 0

                if tick >= ticks[e, v, 0] and s.seen >= min(pace.cycle, 12):
                    line, size = lines[e, v], abs(deviation)
                    doubt = (3.7, 1.35, 1.14, 1.07, 1.04, 1.03)[known] * pace.caution
                    evidence = 0.8 * size if s.state != NORMAL else 0.0
                    if shift * deviation > 0:  # a geometric mean, with weights 4, 3 and 1
                        evidence = max(evidence, sqrt(abs(shift) * sqrt(size * sqrt(size * abs(jump)))))
                    if s.sustained * deviation > 0:
                        evidence = max(evidence, 1.3 * min(abs(s.sustained), size))
                    score = evidence * _weight(s, x, usual, unit, lowest, pace.habit) / doubt
                    if s.flat and x != past.a:  # a frozen counter: as unlikely as that many repeats are
                        surprise = -log(s.stuck + 0.02) * s.flat * min(quick, 1 / 3)
                        score = max(score, min(0.75 * surprise, 12.0))
                    was = s.state
                    _grade(s, score, line, 1 / quick)
                    s.busy += long * ((pace.day if s.state and not was else 0) - s.busy)
                    swing, top = max(s.swing, unit), s.top_rise if x > usual else s.top_fall
                    scores[e, t, v], levels[e, t, v] = score, s.state
                    expected[e, t, v] = max(usual, 0.0) if min(x, median, s.mean) >= 0 else usual
                    spread[e, t, v] = (
                        line / 2 * doubt * max(unit if settling else far.scale * shape, 5e-4 * abs(usual))
                    )
                    for at, signal in enumerate((
                        jump, shift, deviation, np.float64(s.sustained), np.float64(s.rough),
                        (x - usual) / max(top, 3 * unit), (x - usual) / (abs(x) + abs(usual) + 1e-30),
                        (x - usual) / swing, (x - s.mean) / swing,
                        np.float64(s.flat), s.calm / pace.day, np.float64(s.busy),
                    )):  # fmt: skip
                        signals[e, t, v, at] = signal
                    s.calm = 0 if s.state == ALARM else s.calm + 1
                    if s.state == ALARM or (s.state != NORMAL and score > 0.7 * line):
                        s.age += 1
                    else:
                        s.age = s.age / 2 if s.state != NORMAL else 0

                if not learn:
                    _follow(fast, profile, usual - soon, quick)
                    _follow(mid, profile, usual - near, medium)
                    _follow(far, profile, 0.0, long)
                elif settling:
                    _follow(fast, profile, _clip(jump, CLIP) * soon_unit, quick)
                    s.settled += 1
                    s.mean += (x - s.mean) / s.settled
                    for kind in range(2):
                        old = recent[e, v, slot, kind]
                        old.a = old.b = old.c = old.d = old.e = np.nan
                    for day in range(7):
                        weekly[e, v, day, slot] = 0
                    past.a = x
                else:
                    s.seen += 1
                    # The longer an anomaly lasts, the less each of its samples teaches.
                    trust = 1 / sqrt(sqrt(s.age)) if s.age > 1 else 1.0
                    slow = trust * max(1 / s.seen, 1 / (7 * pace.cycle))
                    limit = CLIP if s.seen > pace.cycle // 2 + 1 else np.inf
                    shift, kept = _clip(shift, limit) * near_unit, _clip(deviation, limit) * unit
                    _learn(fast, profile, _clip(jump, limit) * soon_unit, soon_unit, quick, slow)
                    _learn(mid, profile, shift, near_unit, trust * medium, slow)
                    _learn(far, profile, kept, unit, trust * long, slow)
                    s.mean += slow * (usual + kept - s.mean)
                    s.swing += slow * (abs(usual + kept - s.mean) - s.swing)
                    s.stuck += slow * ((x == s.last) - s.stuck)
                    if mid.scale > 0:
                        ratio = min(abs(shift) / mid.scale, 8.0)
                        noise[e, v, hour] += trust * 0.1 * hours / pace.day * (ratio - noise[e, v, hour])
                    _note_peaks(s, x - usual, pace.cycle)
                    if s.state != ALARM:
                        s.away = max(s.away - 1, 0)
                    else:  # a return to the level before a shift is a recovery, and is taken up sooner
                        s.away += 24 if abs(x - s.former) < abs(x - usual) / 2 else 1
                    if when[t, 5]:  # the slot's first sample
                        if known and weekday >= 0:
                            weekly[e, v, weekday, slot] = _weekday(s, week, x - median, unit, slow)
                        past.a, past.b, past.c, past.d, past.e = x, past.a, past.b, past.c, past.d
                s.last = x
