"""The default KPI detector, sample by sample.

In one file, because Numba's cache does not notice a change to a kernel that is called from another.
"""

from math import isfinite, isnan, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from kpiloop.detectors.contract import EXCLUDE, RESET
from kpiloop.domain.arrays import Floats, Ints, kernel
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

Record = Any  # of the type RECENT, FORECAST or RUNNING, or an array of them


def _fields(*names: str, kind: type = np.float64) -> Any:
    return np.dtype([(name, kind) for name in names])


RECENT = _fields("a", "b", "c", "d", "e", kind=np.float32)  # a slot's last values, newest first
FORECAST = _fields(
    *("level", "anchor"),  # moving averages of the values and of the profile
    *("cov", "var", "gain"),  # the gain, cov over var, is how much of the profile's shape comes true
    "scale",  # the mean absolute error
)
RUNNING = _fields(
    *("seen", "settled", "turn"),  # samples learnt: in all, on the first day, and in this cycle
    *("mean", "swing", "former"),  # swing is the mean distance from the mean; former, the mean before a shift
    *("last", "flat", "stuck", "fractional"),  # repeats of the last value: in a row, and as a share
    *("week_cov", "week_var"),  # as for a forecast, of what is special about weekdays
    *("sustained", "rough", "calm", "busy"),  # see SIGNALS
    *("state", "quiet", "age", "away"),  # the level; samples since it was earned, in this anomaly, in alarm
    *(
        "side",
        "crossings",
        "last_score",
    ),  # of this anomaly: its last sign, how often that changed, its last score
    "high",  # samples in a row that lie far above the forecast
    "reach",  # the greatest magnitude of late
    *("rise", "top_rise", "next_rise", "fall", "top_fall", "next_fall"),  # the latest, and the two greatest
)
# All zero outside anomalies.
SIGNALS = (
    *("jump", "shift", "deviation"),  # signed errors of the forecasts from the last samples, hours and days
    "record",  # the deviation against the greatest of the last weeks
    "swing",  # and against the series' ordinary ups and downs
    "position",  # the value's distance from the mean, in swings
    "relative",  # the deviation against the value itself
    "sustained",  # a moving average of the deviation
    "rough",  # and of the jump's size
    "flat",  # repeats of one value
    "busy",  # anomalies a day
    "calm",  # days since the last alarm
)
HOURS = 24
TRAINED, SETTLED = 0, 1  # the ticks at which a series' training ends, and its first day at a new level
TINY, HUGE = 1e-30, 1e6
UNCERTAINTY = (3.7, 1.35, 1.14, 1.07, 1.04, 1.03)  # divides the score, by how many values the slot has
RISES, FALLS = 0.045, 0.03  # the share of a series' recurring peaks that counts as its noise
CLIP = 5.0  # no sample teaches more than an error of this many scales would
JOB = 4.0  # a weekday that stands out by this many scales has a job of its own
GATE = 4.1  # the score that opens an anomaly, unless the alert line comes near it
HOLD = 0.64  # the share of that which keeps it open


class Residual(NamedTuple):
    """A forecast, its usual error, and how many of those the sample is off."""

    value: float
    unit: float
    z: float


class Spans(NamedTuple):
    """Durations are in steps."""

    day: int
    cycle: int
    training: int
    shift: int  # how long an unreviewed alarm lasts before it is taken for the new normal
    rates: tuple[float, float, float]  # of the three forecasts
    divisor: float  # divides the score of a rise
    peak_share: float  # RISES, and more among many KPIs


class Slot(NamedTuple):
    own: Record  # this time of day's last values, on this kind of day
    other: Record  # and on the other kind
    day_off: int
    size: int  # how many of its own values it has
    lowest: float  # the second lowest of them


Errors = tuple[Residual, Residual, Residual]  # of the forecasts from the last samples, hours and days
Given = tuple[Floats, Ints, Floats]  # values, marks and alert lines
Arrays = tuple[Record, Floats, Floats, Record, Record, Ints]  # in the order of `Robust.fresh`
Results = tuple[Floats, Ints, Floats, Floats, Floats]  # in the order of `Scores`


@kernel
def _clip(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


@kernel
def _two_greatest(top: float, second: float, new: float) -> tuple[float, float]:
    return max(top, new), max(second, min(top, new))


@kernel
def _typical(past: Record, x: float) -> tuple[float, float, int]:
    """A slot's median, its second lowest value if it has three, and how many it has.

    Of two values, the nearer counts.
    """
    if isnan(past.c):
        count = 0 if isnan(past.a) else 1 if isnan(past.b) else 2
        return (past.b if abs(x - past.b) < abs(x - past.a) else past.a), 0.0, count
    if isnan(past.d):
        median = max(min(past.a, past.b), min(max(past.a, past.b), past.c))
        return median, median, 3
    one, other = max(min(past.a, past.b), min(past.c, past.d)), min(max(past.a, past.b), max(past.c, past.d))
    low, high = min(one, other), max(one, other)
    if isnan(past.e):
        return (low + high) / 2, low, 4
    return max(low, min(high, past.e)), min(low, max(past.e, min(past.a, past.b, past.c, past.d))), 5


@kernel
def _profile(s: Record, median: float, week: float, unit: float, x: float) -> float:
    if abs(week) > JOB * unit:  # a weekly job is no anomaly, and neither is its absence
        return median + (week if abs(x - median - week) < abs(x - median) else 0.0)
    return float(median + week * max(0.0, min(1.5, (s.week_cov + 0.02) / (s.week_var + 0.04))))


@kernel
def _residual(f: Record, s: Record, profile: float, shape: float, slack: float, x: float) -> Residual:
    """A constant or a sparse count cannot bring the unit to zero."""
    value = f.level + f.gain * (profile - f.anchor)
    unit = max(f.scale * shape + slack, 5e-4 * abs(value))
    if not s.fractional and x > value - 0.9:
        unit = max(unit, 0.3)
    elif unit < TINY:
        unit = max(0.01 * abs(x), TINY)
    return Residual(value, unit, (x - value) / unit)


@kernel
def _errors(s: Record, fs: Record, x: float, profile: float, shape: float, settling: bool) -> Errors:
    """Only the last few samples say anything about a level that is still settling."""
    soon = near = usual = _residual(fs[0], s, profile, shape, abs(profile - fs[0].anchor) / 2 * settling, x)
    if not settling:
        near, usual = _residual(fs[1], s, profile, shape, 0.0, x), _residual(fs[2], s, profile, shape, 0.0, x)
    s.high = s.high + 1 if usual.z > 6 else 0
    s.rough += 0.1 * (min(abs(soon.z), 8.0) - s.rough)
    return soon, near, usual


@kernel
def _follow(f: Record, profile: float, error: float, rate: float) -> None:
    lift = profile - f.anchor
    f.level += rate * (f.gain * lift + error)
    f.anchor += rate * lift


@kernel
def _learn(f: Record, profile: float, residual: Residual, limit: float, rate: float, slow: float) -> float:
    """Gives the part of the error that it took in."""
    lift, error = profile - f.anchor, _clip(residual.z, limit) * residual.unit
    norm = lift / max(residual.unit, 0.2 * abs(lift), 0.2 * abs(error)) ** 2
    # A true step in the profile, such as a weekend's, may be far greater than the noise.
    came = f.gain * lift + _clip(residual.z * residual.unit, max(abs(error), abs(lift)))
    f.cov += slow * (came * norm - f.cov)
    f.var += slow * (lift * norm - f.var)
    f.scale += slow * (abs(error) - f.scale)
    _follow(f, profile, error, rate)
    f.gain = max(0.0, min(1.1, (f.cov + 0.01) / (f.var + 0.01)))
    return error


@kernel
def _evidence(s: Record, jump: float, shift: float, deviation: float) -> float:
    """Once an anomaly is open, the quicker forecasts have followed it, and the slowest alone keeps it."""
    size = abs(deviation)
    if deviation * s.side < 0 and s.crossings < 2:  # more likely the way back than a new anomaly
        return 0.4 * size
    evidence = 0.83 * size if s.state != NORMAL else 0.0
    if shift * deviation > 0:  # a geometric mean, in which the shift counts twice
        evidence = max(evidence, sqrt(abs(shift) * sqrt(size * abs(jump))))
    if s.sustained * deviation > 0:
        evidence = max(evidence, (1.5 if s.state == ALARM else 1.25) * min(abs(s.sustained), size))
    return evidence


@kernel
def _unexplained(other: Record, x: float, previous: float, usual: float) -> float:
    """A series that drifts along the other kind of day's profile has an unnamed holiday, or a working
    weekend, unless it is nearly dead. Gives the share of the score that remains."""
    median, _, known = _typical(other, x)
    if not known or 0 <= x < usual / 20:
        return 1.0
    return min(0.25 + max(3 * abs(x - median), abs(x - previous)) / (abs(x - usual) + TINY), 1.0)


@kernel
def _weight(s: Record, x: float, usual: float, unit: float, lowest: float, spans: Spans) -> float:
    """How much an error of one unit matters here, as people would see it on a chart."""
    distance = abs(x - usual)
    # Peaks that keep coming are part of the noise; those of a series that is mostly constant are all of it.
    peak, peak_share, divisor = (
        (s.next_rise, spans.peak_share, spans.divisor) if x > usual else (s.next_fall, FALLS, 1.0)
    )
    peaks = peak * max(peak_share, s.stuck**2 / 3) / max(s.high - 1, 1)  # but they excuse no lasting rise
    if x < usual and usual > 0:
        peaks = min(peaks, 0.015 * usual)
        divisor += (spans.divisor**2 - 1) * min(2.5 * unit / usual, 1.0) ** 2  # a lull in a bursty counter
    relative = distance / (abs(x) + abs(usual) + TINY)
    full = 1.0 if usual < 1.01 else 100.0
    if 0.9 * full < usual < 1.01 * full and x <= full:  # a success rate is read by its failures
        relative = max(relative, 0.3 * distance / (abs(full - x) + abs(full - usual) + 0.02 * full))
    visible = max(0.03, min(relative / 0.3, 1.8)) * sqrt(2 * unit / max(s.swing, unit))
    weight = sqrt(sqrt(visible * sqrt(visible))) * unit / sqrt(unit * unit + peaks * peaks) / divisor
    # A fall has a floor, so a sleeping cell is only a few units off: count it on a log scale.
    lowest = min(lowest, usual)
    left = x + max(0.02 * lowest, 1.0 - s.fractional)
    if x >= 0 and left < lowest:
        weight *= 1 + 1.3 * (lowest * log(lowest / left) - (lowest - left)) / max(distance, lowest - x)
    return weight


@kernel
def _grade(s: Record, score: float, deviation: float, line: float, spans: Spans) -> float:
    """Move the level, which is easier to keep than to earn. Gives the score that it went by."""
    gate, grace = min(GATE, 0.85 * line), 1 / spans.rates[0]
    if score >= gate and abs(deviation) > 3 and deviation * s.side <= 0:
        s.side, s.crossings = deviation, s.crossings + 1
    if s.crossings > 2:  # an oscillation passes through the expected value without being over
        score = max(score, 0.75 * s.last_score)
    s.last_score, was = min(score, 1.5 * line), s.state
    hold = max((0.5 if s.age < 2 * grace else 0.35) * line, HOLD * gate)
    if score >= (hold if was == ALARM else line):
        s.state, s.quiet = ALARM, 0
    elif score >= (gate if was == NORMAL else HOLD * gate):
        s.state, s.quiet = CANDIDATE, 0
    elif was != NORMAL and s.quiet < grace / 2:
        s.state, s.quiet = CANDIDATE, s.quiet + 1
    else:
        s.state = s.age = s.side = s.crossings = 0
    if was == ALARM and s.state != ALARM:  # bursts can become usual within the day
        s.top_rise, s.next_rise = _two_greatest(s.top_rise, s.next_rise, s.rise)
        s.rise = 0
    s.age = s.age + 1 if s.state == ALARM or (s.state and score > 0.7 * line) else s.age / 2
    s.calm = 0 if s.state == ALARM else s.calm + 1 / spans.day
    s.busy += spans.rates[2] * ((spans.day if s.state and not was else 0) - s.busy)
    return score


@kernel
def _signals(s: Record, errors: Errors, x: float, calm: float) -> tuple[float, ...]:
    """In the order of SIGNALS."""
    soon, near, usual = errors
    error, swing = x - usual.value, max(s.swing, usual.unit)
    record = max(s.top_rise if error > 0 else s.top_fall, 3 * usual.unit)
    sizes = error / record, error / swing, (x - s.mean) / swing, error / (abs(x) + abs(usual.value) + TINY)
    return soon.z, near.z, usual.z, *sizes, s.sustained, s.rough, s.flat, s.busy, calm


@kernel
def _note_peaks(s: Record, error: float, cycle: int) -> None:
    """An alarm leaves one peak however long it lasts, and one peak is not yet usual."""
    s.rise, s.fall, s.turn = max(s.rise, error), max(s.fall, -error), s.turn + 1
    if s.turn >= cycle and s.state != ALARM:
        s.top_rise, s.next_rise = _two_greatest(0.96 * s.top_rise, 0.96 * s.next_rise, s.rise)
        s.top_fall, s.next_fall = _two_greatest(0.96 * s.top_fall, 0.96 * s.next_fall, s.fall)
        s.rise = s.fall = s.turn = 0


@kernel
def _weekday(s: Record, week: float, rest: float, unit: float, slow: float) -> float:
    """What is special about this slot of the week, after it left `rest` over the median once more."""
    if abs(rest) > 6 * unit and abs(week) > unit and rest * week > 0:
        return rest  # the second week running: a weekly job
    if abs(week) > JOB * unit and abs(rest) < abs(rest - week):
        return week / 2
    step, known = _clip(rest - week, 3 * unit), _clip(week / unit, 5.0)
    s.week_cov += slow * (_clip((week + step) / unit, 5.0) * known - s.week_cov)
    s.week_var += slow * (known * known - s.week_var)
    return week if s.state == ALARM else week + 0.4 * step


@kernel
def _restart(s: Record, fast: Record, mid: Record, far: Record, profile: float, x: float, cycle: int) -> None:
    """Take this sample as the new level, and what was learnt of the noise as a first guess."""
    s.former = s.mean if s.seen and isfinite(s.away) else np.nan
    growth = max(1.0, min(abs(x) / max(abs(s.mean), s.swing, TINY), 10.0))
    for f in (fast, mid, far):
        f.scale, f.gain = f.scale * growth, f.gain if s.seen else 1.0
    fast.level, fast.anchor = x, profile
    s.settled = s.away = s.age = s.state = s.sustained = s.rough = s.flat = s.rise = s.fall = 0
    s.side = s.crossings = 0
    s.seen, s.reach = min(s.seen, 2 * cycle), max(s.reach, abs(x)) if s.seen else abs(x)


@kernel
def _absorb(s: Record, x: float, usual: float, clean: float, slow: float, cycle: int) -> None:
    s.mean += slow * (clean - s.mean)
    s.swing += slow * (abs(clean - s.mean) - s.swing)
    s.stuck += slow * ((s.flat > 0) - s.stuck)
    _note_peaks(s, 0.0 if 0 <= x < usual / 2 else x - usual, cycle)  # an outage is never usual
    s.former += slow / 4 * (s.mean - s.former)
    if s.state != ALARM:
        s.away = max(s.away - 1, 0)
    else:  # a return to the level before a shift is a recovery, and is taken up sooner
        back = min(abs(x - usual - s.former + s.mean), abs(x - usual * s.former / (s.mean + TINY)))
        s.away += 20 if back < abs(x - usual) / 2 else 1


@kernel
def _score(s: Record, x: float, last: float, errors: Errors, slot: Slot, line: float, spans: Spans) -> float:
    """The errors' evidence, weighted, and then corrected for holidays and frozen counters."""
    soon, near, usual = errors
    weight = _weight(s, x, usual.value, usual.unit, slot.lowest, spans)
    score = min(_evidence(s, soon.z, near.z, usual.z) * weight / UNCERTAINTY[slot.size], HUGE)
    if score > 2 and s.state != ALARM:  # lower scores open nothing, and are many
        score *= _unexplained(slot.other, x, last, usual.value)
    if slot.size <= slot.day_off and usual.value / 20 < x < usual.value:  # a first weekend may be quiet
        score = min(score, 0.9 * line)
    if s.flat and x != slot.own.a:  # a frozen counter: as unlikely as that many repeats are
        score = max(score, min(-log(s.stuck + 0.02) * s.flat * min(spans.rates[0], 1 / 3), 12))
    return _grade(s, score, usual.z, line, spans)


@kernel
def _update(s: Record, fs: Record, x: float, base: float, errors: Errors, trained: bool, spans: Spans) -> Any:
    """Learn from one sample. Gives its weight, the slow learning rate, and its error against the usual."""
    (soon, near, usual), (quick, medium, long) = errors, spans.rates
    s.seen += 1
    trust = 1 / sqrt(sqrt(s.age)) if s.age > 1 else 1.0  # a long anomaly teaches less and less
    slow = trust * max(1 / s.seen, 1 / (8 * spans.cycle))
    limit = CLIP if trained or s.seen > spans.cycle // 2 + 1 else np.inf
    _learn(fs[0], base, soon, limit, quick, slow)
    local = abs(_learn(fs[1], base, near, limit, trust * medium, slow)) / (fs[1].scale + TINY)
    clean = usual.value + _learn(fs[2], base, usual, limit, trust * long, slow)
    _absorb(s, x, usual.value, clean, slow, spans.cycle)
    return trust, slow, local


@kernel
def advance(spans: Spans, when: Ints, given: Given, state: Arrays, out: Results) -> None:
    (values, marks, lines), (recent, weekly, noise, forecasts, running, ticks) = given, state
    scores, levels, signals, expected, spread = out
    hours, (quick, medium, long) = noise.shape[2], spans.rates
    for e in range(values.shape[0]):
        for t in range(values.shape[1]):
            tick, at, hour, off, weekday = when[0, t], when[1, t], when[2, t], when[3, t], when[4, t]
            before, after = (hour or hours) - 1, hour + 1 if hour + 1 < hours else 0
            for v in range(values.shape[2]):
                x, s, learn = np.float64(values[e, t, v]), running[e, v], not marks[e, t, v] & EXCLUDE
                if marks[e, t, v] & RESET:
                    s.away = np.inf  # waits for the next sample, if this one is missing
                if not isfinite(x) or not (learn or ticks[e, v, TRAINED]):
                    continue
                fast, mid, far = forecasts[e, v, 0], forecasts[e, v, 1], forecasts[e, v, 2]
                s.fractional = s.fractional or x != np.floor(x)
                s.flat, previous, s.last = s.flat + 1 if x == s.last else 0, s.last, x

                own, other = recent[e, v, at, off], recent[e, v, at, 1 - off]
                median, lowest, count = _typical(own, x)
                if not count:  # the first day off, or a slot that has always been missing
                    median, lowest = _typical(other, x)[0], 0.0
                    median = fast.anchor if isnan(median) else median
                shape = 0.4 + 0.3 * noise[e, v, hour] + 0.15 * (noise[e, v, before] + noise[e, v, after])
                week = weekly[e, v, weekday, at] if weekday >= 0 else 0.0
                profile = _profile(s, median, week, far.scale * shape, x)

                began_absurd = not s.seen and 0 < abs(x) < 1e-9 * s.reach
                if s.away > spans.shift or not ticks[e, v, TRAINED] or began_absurd:
                    ticks[e, v, TRAINED] = ticks[e, v, TRAINED] or tick + spans.training
                    ticks[e, v, SETTLED] = tick + spans.day
                    _restart(s, fast, mid, far, profile, x, spans.cycle)
                settling, trained = tick < ticks[e, v, SETTLED], tick >= ticks[e, v, TRAINED]
                if s.settled and not settling:
                    mid.level = mid.anchor = far.level = far.anchor = s.mean
                    fast.level, fast.anchor, s.settled = _clip(previous, s.reach), _clip(previous, s.reach), 0
                # A counter that wraps must not stay in the profile, or in the scale while that is learnt.
                capped = _clip(x, 10 * s.reach) if s.reach else x
                x = x if trained else np.float64(capped)

                errors = soon, near, usual = _errors(s, (fast, mid, far), x, profile, shape, settling)
                s.sustained += medium * (_clip(usual.z, 8.0) - s.sustained)
                if trained and s.seen >= min(spans.cycle, 12):
                    slot, calm = Slot(own, other, off, count, 0.0 if settling else lowest), s.calm
                    scores[e, t, v] = _score(s, x, previous, errors, slot, lines[e, v], spans)
                    levels[e, t, v] = s.state
                    expected[e, t, v] = max(usual.value, 0.0) if min(x, median, s.mean) >= 0 else usual.value
                    band = usual.unit if settling else max(far.scale * shape, 5e-4 * abs(usual.value))
                    spread[e, t, v] = lines[e, v] / 2 * UNCERTAINTY[count] * band
                    if s.state != NORMAL:
                        for place, signal in enumerate(_signals(s, errors, x, calm)):
                            signals[e, t, v, place] = _clip(signal, HUGE)

                if not learn:
                    _follow(fast, profile, usual.value - soon.value, quick)
                    _follow(mid, profile, usual.value - near.value, medium)
                    _follow(far, profile, 0.0, long)
                    continue
                s.reach = max(abs(capped), s.reach * (1 - long / 8))
                if settling:  # the first day at a new level replaces the profile
                    _follow(fast, profile, _clip(soon.z, CLIP) * soon.unit, quick)
                    s.settled += 1
                    s.mean += (capped - s.mean) / s.settled
                    for old in (own, other):
                        old.a = old.b = old.c = old.d = old.e = np.nan
                    weekly[e, v, :, at], own.a = 0, capped
                    continue
                trust, slow, local = _update(s, (fast, mid, far), capped, profile, errors, trained, spans)
                noise[e, v, hour] += trust * 0.1 * hours / spans.day * (min(local, 8.0) - noise[e, v, hour])
                if when[5, t]:  # the slot's first sample
                    if count and weekday >= 0:
                        weekly[e, v, weekday, at] = _weekday(s, week, capped - median, usual.unit, slow)
                    capped -= profile - median if abs(week) > JOB * usual.unit else 0
                    own.a, own.b, own.c, own.d, own.e = capped, own.a, own.b, own.c, own.d
