"""The default KPI detector, sample by sample. `s` is a series' record, `now` a TIME, and `x` the value.

In one file, because Numba's cache does not notice a change to a kernel that is called from another.
"""

from math import isfinite, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from kpiloop.detectors.contract import EXCLUDE, RESET
from kpiloop.detectors.kpi.robust_state import FALL, GUESSED, PERIODS, RISE, SEEN_ONCE, UNSEEN, Tuning
from kpiloop.domain.arrays import Flags, Floats, Ints, kernel
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

Record = Any  # of robust_state, or an array of them
TINY, HUGE, MAX_SCORE = 1e-30, 1e30, 1e6
ALL_HOURS = 2**24 - 1


class Forecast(NamedTuple):
    profile: float
    values: tuple[float, float, float]  # quick, medium and slow
    units: tuple[float, float, float]
    former: float  # the level before a change, or else the slow forecast
    expected: float  # the nearest value between those two
    lowest: float  # what a fall is measured from
    other_days: float  # the slow forecast for the other kind of day


@kernel
def _clip(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


@kernel
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def _beside(period: int, k: Tuning) -> tuple[int, int]:
    last = min(PERIODS, k.day) - 1
    return period - 1 if period else last, period + 1 if period < last else 0


@kernel
def _widen(hours: int, by: int) -> int:
    for _ in range(by):
        hours = (hours | hours << 1 | hours >> 1 | hours << 23 | hours >> 23) & ALL_HOURS
    return hours


@kernel
def _begin(s: Record, now: Record, x: float, k: Tuning) -> None:
    s.trained, s.day = s.trained or now.tick + k.training, now.day
    s.recent = s.anchor = s.mean = x
    s.seen = s.count = s.total = s.residual = 0
    for at in range(3):
        s.units[at] = abs(x) / 20
    for period in range(PERIODS):
        s.noise[period], s.floor[period] = 1, HUGE


@kernel
def _end_slot(s: Record, slot: Record, twin: Record, k: Tuning) -> None:
    """Learn the slot that has passed."""
    mean = s.total / s.count
    if slot.visits < SEEN_ONCE:
        slot.mean = mean
    elif slot.visits > SEEN_ONCE:
        slot.mean += max(1 / slot.visits, k.profile) * s.residual / s.count
    elif abs(slot.mean - mean) < k.clip * s.units[2]:
        slot.mean = (slot.mean + mean) / 2
    else:  # one of the two visits was an outlier
        slot.mean = _median(slot.mean, mean, s.recent)
    slot.visits = _median(SEEN_ONCE, slot.visits + 1, 255)
    if twin.visits == UNSEEN:
        twin.mean, twin.visits = mean, GUESSED
    s.total = s.residual = s.count = 0


@kernel
def _end_day(s: Record, now: Record, k: Tuning) -> None:
    """Rank the day's peaks, and find the hours of the new day in which deviations recur."""
    for side in (RISE, FALL):
        if s.month_end:
            s.month_ends[side, s.month_end - 1] = s.today[side] if s.long[s.day % 14] else 0
        if not s.age:  # an anomaly leaves one peak, however long it lasts
            highest, peak = k.fade * s.highest[side], s.today[side]
            s.second[side] = max(k.fade * s.second[side], min(highest, peak))
            s.highest[side], s.today[side] = max(highest, peak), 0
        for period in range(PERIODS):
            s.peaks[side, period] *= sqrt(k.fade)
    # Daily: within four hours of this time, on five of the last six days. Weekly: on the last two.
    missed_once = missed_twice = 0
    for day in range(now.day - 6, now.day):
        missed = ~_widen(np.int64(s.unusual[day % 7]), 4)
        missed_twice |= missed_once & missed
        missed_once |= missed
    weekly = np.int64(s.long[now.day % 14] & s.long[(now.day - 7) % 14])
    s.recurring = ~missed_twice & ALL_HOURS | _widen(weekly, 1)
    s.unusual[now.day % 7] = s.long[now.day % 14] = 0
    s.day, s.month_end = now.day, now.month_end


@kernel
def _forecast(s: Record, slot: Record, twin: Record, now: Record, x: float, k: Tuning) -> Forecast:
    profile, recent = np.float64(slot.mean if slot.visits else s.anchor), np.float64(s.recent)
    if s.visits <= SEEN_ONCE < slot.visits:
        s.anchor = recent - s.medium
    s.visits = slot.visits
    quick, medium, slow = recent + profile - s.anchor, profile + s.medium, profile + s.slow
    # Where the profile is uncertain, anything between it and the latest values is expected.
    if s.visits < SEEN_ONCE:
        quick = medium = slow = x if s.outage and x > k.nothing * recent else _median(x, recent, quick)
    elif slot.visits == SEEN_ONCE:
        quick, medium, slow = _median(x, recent, quick), _median(x, recent, medium), _median(x, recent, slow)

    before, after = _beside(now.period, k)
    noise = 1 + k.local * (s.noise[now.period] / 2 + (s.noise[before] + s.noise[after]) / 4 - 1)
    # A series that hardly ever moves has no usual error, but its blips have a usual size.
    least = max(k.precision * abs(slow), k.sparse * s.repeats**2 * max(s.second[RISE], s.second[FALL]))
    if not s.fractional and x > slow - 0.9:  # a count cannot rise by less than one
        least = max(least, 1.0)
    if max(least, s.units[0]) < TINY:
        least = max(abs(x) / 100, TINY)
    unit = max(s.units[0] * noise, least)
    units = unit, max(s.units[1] * noise, least), max(s.units[2] * noise, least)
    former = np.float64(slot.former) if s.change and now.day - s.changed < k.former else slow
    units = (unit, unit, unit) if s.visits < SEEN_ONCE else units
    lowest = min(slow if s.visits > SEEN_ONCE else min(recent, profile), former)
    other_days = twin.mean + s.slow if twin.visits > SEEN_ONCE else np.inf
    return Forecast(
        profile, (quick, medium, slow), units, former, _median(x, slow, former), lowest, other_days
    )


@kernel
def _errors(f: Forecast, x: float) -> tuple[float, float, float]:
    return (x - f.values[0]) / f.units[0], (x - f.values[1]) / f.units[1], (x - f.expected) / f.units[2]


@kernel
def _score(s: Record, f: Forecast, x: float, floor: float, k: Tuning) -> float:
    """The geometric mean of the errors, weighted by how visible the change is on a chart."""
    error, unit = x - f.expected, f.units[2]
    if (
        abs(error) <= 2 * unit and not 0 <= x < floor / 2 and not s.low
    ):  # most samples, and far below any alert line
        return abs(error) / unit / 2
    jump, shift, deviation = _errors(f, x)
    score = np.cbrt(abs(jump * shift * deviation)) if jump * error > 0 and shift * error > 0 else 0.0
    if s.low:  # on a noisy series, only its length tells a deep fall from a lull
        score = max(score, abs(deviation) * sqrt(sqrt(s.low)))
    if 0 <= x < floor:  # a sleeping cell is only a few units off, so a fall also counts on a log scale
        left = min(x + floor / 50, floor)
        score += k.fall * (floor * log(floor / left) - (floor - left)) / unit
    relative = _median(0.03, abs(error) / (abs(x) + abs(f.expected) + TINY), 0.5)
    weight = 1.5 * (relative * sqrt(unit / max(s.swing, unit))) ** k.visibility
    peaks = s.second[RISE if error > 0 else FALL] * k.peaks
    return float(min(score * weight / sqrt(1 + (peaks / unit) ** 2), MAX_SCORE))


@kernel
def _usual_size(s: Record, now: Record, side: int, k: Tuning) -> float:
    """The size of the deviations that recur at this time, if any do."""
    size = min(s.month_ends[side, 0], s.month_ends[side, 1]) if now.month_end else 0.0
    if s.recurring >> now.hour & 1:
        before, after = _beside(now.period, k)
        size = max(size, s.peaks[side, before], s.peaks[side, now.period], s.peaks[side, after])
    return float(size)


@kernel
def _judge(s: Record, now: Record, f: Forecast, x: float, line: float, k: Tuning) -> tuple[float, bool]:
    """The score, less what the calendar explains, and whether the sample is a recurring deviation."""
    error, outage = x - f.expected, _has_fallen(s, f, x, k.nothing)
    floor = min(s.floor[now.period], f.lowest) if outage or s.visits > SEEN_ONCE else 0.0
    s.low = s.low + (s.level != ALARM or not s.low) if _has_fallen(s, f, x, k.low) else 0
    back = abs(x - f.values[2]) > max(2 * abs(x - f.former), 3 * min(f.units[2], s.former_units[2]))
    s.back = s.back + 1 if back and x > min(s.floor[now.period], f.former) - 6 * f.units[2] else 0
    score, recurs = _score(s, f, x, floor, k), False
    if score >= k.candidate * line and not s.outage and not s.age:
        size = _usual_size(s, now, RISE if error > 0 else FALL, k)
        skipped = s.recurring >> now.hour & 1 and s.floor[now.period] <= x < f.expected  # a job came late
        recurs = skipped or abs(error) < k.recurring * size
    if recurs or s.back or not (outage or now.tick >= s.trained):
        return min(score, 1.0), recurs
    # A series that slides onto the other kind of day's profile has a holiday that nobody named.
    holiday = not s.age and abs(x - f.other_days) < max(2 * f.units[2], abs(error) / 3)
    s.holiday = s.holiday + 1 if holiday else 0
    first_weekend = s.visits == GUESSED and error < 0 and not s.changed
    return min(score, 0.9 * line) if (
        s.holiday >= k.holiday or first_weekend
    ) and not outage else score, False


@kernel
def _has_fallen(s: Record, f: Forecast, x: float, share: float) -> bool:
    """Whether a steady series has fallen below this share of its baseline."""
    return bool(0 <= x < share * f.lowest and s.mean > 2 * s.units[2] and s.seen >= 6)


@kernel
def _grade(s: Record, f: Forecast, x: float, score: float, line: float, k: Tuning) -> float:
    """Move the level, and give the score that it went by. An alarm is easier to keep than to raise."""
    # An outage lasts through the night, when the baseline is near zero too.
    if s.outage and x <= max(2 * k.nothing * f.lowest, 3 * s.observed):
        s.outage += 1
        s.observed += (min(x, k.nothing * s.mean) - s.observed) / 10
        return max(score, line)
    held = s.level == ALARM and (x - f.expected) * (s.observed - s.expected) > 0
    if score >= (k.hold * line if held else line):
        s.level, s.quiet = ALARM, 0
    elif score >= k.candidate * line:
        s.level, s.quiet = CANDIDATE, 0
    elif s.level != NORMAL and 3 * k.quick * s.quiet < 1:  # a short lull does not split an anomaly
        s.level, s.quiet = CANDIDATE, s.quiet + 1
    else:
        s.level, s.age, s.accepted = NORMAL, 0, False
    s.outage = s.level == ALARM and _has_fallen(s, f, x, k.nothing)
    if s.age or s.level == ALARM:
        s.age = 1 if s.outage else s.age + 1
        s.observed += (x - s.observed) / min(s.age, 3)
        s.expected += (f.values[2] - s.expected) / min(s.age, 3)
    return score


@kernel
def _fades_away(s: Record, f: Forecast, x: float, k: Tuning) -> bool:
    """Whether an alarm ends here because the forecasts have followed the series, which has not come back."""
    if not s.age or 3 * k.quick * s.quiet < 1:
        return False
    side = np.sign(s.observed - s.expected)
    return bool(min((x - f.expected) * side / 3, (f.values[0] - f.expected) * side * 2) > f.units[2])


@kernel
def _remember(s: Record, now: Record, f: Forecast, x: float, unusual: bool, k: Tuning) -> None:
    """Note when the series deviates, and how far. An outage of over half a day never becomes usual."""
    if 2 * s.outage >= k.day:
        return
    changed = s.changed == now.day  # the rest of that day still counts as a deviation
    residual = x - (f.former if changed else f.values[2])
    side = RISE if residual > 0 else FALL
    s.peaks[side, now.period] = max(s.peaks[side, now.period], abs(residual))
    if not s.outage:
        s.today[side] = max(s.today[side], abs(residual))
    # A job leaves no residual where the profile happens to expect it.
    unusual = unusual or changed or abs(x - s.mean) > k.far * max(s.swing, f.units[2])
    s.run = s.run + 1 if unusual else 0
    if unusual:
        s.unusual[now.day % 7] |= 1 << now.hour
        s.long[now.day % 14] |= (48 * s.run >= k.day) << now.hour  # half an hour


@kernel
def _restart(s: Record, x: float, profile: float) -> None:
    s.recent, s.anchor = x, profile
    s.age = s.outage = s.back = s.reset = s.total = s.residual = s.count = 0


@kernel
def _accept(s: Record, slots: Record, now: Record, f: Forecast, x: float, k: Tuning) -> None:
    """Take the present level as the baseline, and keep the former one. The profile is learnt again."""
    observed, expected = (x, f.values[2]) if s.reset else (np.float64(s.observed), np.float64(s.expected))
    ratio = observed / expected if observed >= 0 and expected > 0 else 1.0
    further = (observed - expected) * s.change > 0 and now.day - s.changed < k.former
    for slot in slots:
        if not further:
            slot.former = slot.mean + s.slow if slot.visits else s.mean
        slot.mean, slot.visits = _clip(slot.mean * ratio, HUGE), min(slot.visits, GUESSED)
    for period in range(PERIODS):
        s.floor[period] *= min(ratio, 1.0)
    for at in range(3):
        s.former_units[at] = s.former_units[at] if further else s.units[at]
        s.units[at] = min(s.units[at] * _median(1.0, ratio, 10.0), HUGE)
    if not further:
        s.former_mean, s.former_swing = s.mean, s.swing
    s.changed, s.change = now.day, observed - expected
    s.mean, s.medium, s.slow, s.level = s.mean + s.change, 0, 0, NORMAL
    _restart(s, x, _clip(f.profile * ratio, HUGE))


@kernel
def _restore(s: Record, slots: Record, f: Forecast, x: float, k: Tuning) -> None:
    """The series is back at its former level."""
    s.mean, s.swing = s.former_mean, s.former_swing
    for slot in slots:
        slot.mean, slot.visits = slot.former, SEEN_ONCE + (s.seen > 7 * k.day)
    s.medium, s.slow, s.change = x - f.former, x - f.former, 0
    for at in range(3):
        s.units[at] = s.former_units[at]
    _restart(s, x, f.former)


@kernel
def _limit(s: Record, k: Tuning) -> float:
    """The greatest error that is learnt from, in units. At first the units are only a guess."""
    return k.clip if s.seen > k.day else 3 * k.clip


@kernel
def _follow(s: Record, f: Forecast, x: float, k: Tuning) -> None:
    """Move the level of the last samples, which is no part of the baseline."""
    s.recent += k.quick * (f.values[0] + _clip(x - f.values[0], _limit(s, k) * f.units[0]) - s.recent)
    s.anchor += k.quick * (f.profile - s.anchor)


@kernel
def _learn(s: Record, now: Record, f: Forecast, x: float, recurs: bool, k: Tuning) -> None:
    """Recurring deviations slowly move the profile, but are no part of the noise."""
    s.seen = min(s.seen + 1, 2**30)
    limit, rate = _limit(s, k), max(1 / (s.seen + 1), k.scale)
    jump = _clip(x - (s.recent + f.profile - s.anchor), limit * f.units[0])
    clean = f.values[2] + _clip(x - f.values[2], limit * f.units[2])
    if not recurs and s.visits != GUESSED:
        s.units[0] += rate * (abs(jump) - s.units[0])
    if s.visits < SEEN_ONCE and s.seen <= k.day:
        s.units[1] = s.units[2] = s.units[0]
    elif not recurs and s.visits >= SEEN_ONCE:
        shift = _clip(x - f.profile - s.medium, limit * f.units[1])
        deviation = _clip(x - f.profile - s.slow, limit * f.units[2])
        rate = max(1 / max(s.seen - k.day + 2, 2), k.scale)  # the first day had no profile to err from
        s.medium, s.slow = s.medium + k.medium * shift, s.slow + k.slow * deviation
        s.units[1] += rate * (abs(shift) - s.units[1])
        s.units[2] += rate * (abs(deviation) - s.units[2])
        noise = min(abs(jump) / (s.units[0] + TINY), 2 * k.clip)
        s.noise[now.period] += k.noise * min(PERIODS / k.day, 1.0) * (noise - s.noise[now.period])
    s.mean += rate * (clean - s.mean)
    s.swing += rate * (abs(clean - s.mean) - s.swing)
    s.repeats, s.last = s.repeats + rate * ((x == s.last) - s.repeats), x
    floor = s.floor[now.period]
    s.floor[now.period] = min(x, floor + k.floor * min(PERIODS / k.day, 1.0) * (clean - floor))
    s.slot, s.twin, s.count = now.slot, now.twin, s.count + 1
    s.total, s.residual = s.total + x, s.residual + clean - f.profile


@kernel
def advance(
    k: Tuning,
    given: tuple[Record, Floats, Ints, Floats],
    state: tuple[Record, Record],
    out: tuple[Floats, Ints, Floats, Floats, Floats, Flags],
) -> None:
    (times, values, marks, lines), (series, profile) = given, state
    scores, levels, signals, expected, spread, changed = out
    for e in range(values.shape[0]):
        for t in range(values.shape[1]):
            now = times[t]
            for v in range(values.shape[2]):
                x, s, learn = np.float64(values[e, t, v]), series[e, v], not marks[e, t, v] & EXCLUDE
                if marks[e, t, v] & RESET:
                    s.reset = s.seen > 0  # it waits for the next sample, if this one is missing
                if not isfinite(x) or not (learn or s.seen):
                    continue
                x, line, was = _clip(x, HUGE), np.float64(lines[e, v]), s.level
                s.fractional = s.fractional or x != np.floor(x)
                if not s.seen or (s.seen == 1 and 0 < abs(x) < 1e-6 * abs(s.recent)):  # or it began absurdly
                    _begin(s, now, x, k)
                if s.count and (now.slot != s.slot or now.day != s.day):
                    _end_slot(s, profile[e, v, s.slot], profile[e, v, s.twin], k)
                if now.day != s.day:
                    _end_day(s, now, k)

                slot, twin = profile[e, v, now.slot], profile[e, v, now.twin]
                f = _forecast(s, slot, twin, now, x, k)
                if s.reset:
                    _accept(s, profile[e, v], now, f, x, k)
                    f = _forecast(s, slot, twin, now, x, k)
                score, recurs = _judge(s, now, f, x, line, k)
                score = _grade(s, f, x, score, line, k)
                if now.tick >= s.trained or s.level != NORMAL or was != NORMAL:
                    scores[e, t, v], levels[e, t, v] = score, s.level
                    expected[e, t, v] = max(f.expected, 0.0) if min(x, s.mean) >= 0 else f.expected
                    spread[e, t, v] = line / 2 * f.units[2]
                if s.level != NORMAL:
                    for at, error in enumerate(_errors(f, x)):
                        signals[e, t, v, at] = _clip(error, MAX_SCORE)
                    changed[e, t, v] = _fades_away(s, f, x, k) or s.accepted

                if learn:
                    _remember(s, now, f, x, recurs or score >= line, k)
                if s.back >= 3:
                    _restore(s, profile[e, v], f, x, k)
                elif s.age >= k.shift and s.level == ALARM:
                    changed[e, t, v] = s.accepted = True
                    _accept(s, profile[e, v], now, f, x, k)
                elif s.outage and s.visits < SEEN_ONCE:  # if it is like this next time too, it is normal
                    slot.mean, slot.visits = x, GUESSED
                elif s.level != ALARM and not s.back:
                    if learn:
                        _learn(s, now, f, x, recurs, k)
                    _follow(s, f, x, k)
