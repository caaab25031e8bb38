"""The default KPI detector, sample by sample. `s` is a series' record, `now` a TIME, and `x` the value."""

from math import isfinite, log, sqrt
from typing import Any

import numpy as np

from kpiloop.detectors.contract import EXCLUDE, RESET
from kpiloop.detectors.kpi.robust_recurrence import end_day, is_recurring, remember
from kpiloop.detectors.kpi.robust_state import (
    FALL,
    GUESSED,
    HUGE,
    PERIODS,
    RISE,
    SEEN_ONCE,
    UNSEEN,
    Forecast,
    Record,
    Tuning,
)
from kpiloop.domain.arrays import Flags, Floats, Ints, inlined, kernel
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

TINY, MAX_SCORE = 1e-30, 1e6
NEAR = 3.0  # units within which a value is at a level
EXCUSED = -(2**30)  # a count of repeats that will never reach the line
SMALL = 6.0  # a count with this mean is zero by chance once in 400 samples
FEW = 3  # samples that show a series to be at one


@inlined
def _clip(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


@inlined
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@inlined
def _begin(s: Record, now: Record, x: float, k: Tuning) -> None:
    s.trained, s.day = s.trained or now.tick + k.training, now.day
    s.recent = s.anchor = s.mean = x
    s.seen = s.count = s.total = s.residual = 0
    s.quick_unit = s.unit = abs(x) / 20
    for period in range(PERIODS):
        s.noise[period], s.floor[period] = 1, HUGE


@inlined
def _end_slot(s: Record, slot: Record, twin: Record, k: Tuning) -> None:
    """Learn the slot that has passed."""
    mean = s.total / s.count
    if slot.visits > SEEN_ONCE:
        slot.mean += max(1 / slot.visits, k.profile) * s.residual / s.count
    elif slot.visits < SEEN_ONCE:
        slot.mean = mean
    elif abs(slot.mean - mean) < NEAR * s.unit:
        slot.mean = (slot.mean + mean) / 2
    else:  # one of the two visits was an outlier
        slot.mean = _median(np.float64(slot.mean), mean, np.float64(s.recent))
    slot.visits = max(SEEN_ONCE, min(slot.visits + 1, 255))
    if twin.visits == UNSEEN:
        twin.mean, twin.visits = mean, GUESSED
    s.total = s.residual = s.count = 0


@inlined
def _could_be(s: Record, former: float, x: float, k: Tuning) -> bool:
    """Whether a value is possible at the former level. The present level's unit may be too wide to tell."""
    unit = max(s.former_unit, 0.0 if s.fractional else 1.0)
    outage = s.former_mean > 2 * unit and 0 <= x < k.nothing * former
    return bool(not outage and abs(x - former) < abs(former) / 4 + 2 * NEAR * unit)


@inlined
def _forecast(s: Record, slot: Record, now: Record, x: float, k: Tuning) -> Forecast:
    profile, recent = np.float64(slot.mean if slot.visits else s.anchor), np.float64(s.recent)
    if s.visits <= SEEN_ONCE < slot.visits:
        s.anchor = recent - s.offset
    s.visits = slot.visits
    quick, slow = recent + profile - s.anchor, profile + s.offset
    lowest, unit = slow, s.unit
    if s.visits <= SEEN_ONCE:  # anything between an uncertain profile and the latest values is expected
        quick, slow, lowest = _median(x, recent, quick), _median(x, recent, slow), min(recent, profile)
        if s.visits < SEEN_ONCE:
            quick = slow = x if s.outage and x > k.nothing * recent else quick
            unit = s.quick_unit

    noise = 1 + k.local * (s.noise[now.period] / 2 + (s.noise[now.before] + s.noise[now.after]) / 4 - 1)
    least = max(k.precision * abs(slow), s.blip)
    if not s.fractional and x - slow > -1:  # a count cannot rise by less than one
        least = max(least, 1.0)
    if max(least, s.quick_unit) < TINY:
        least = max(abs(x) / 100, TINY)
    former = expected = slow
    if s.change and now.day - s.changed < k.former:
        former = np.float64(slot.former)
        expected, lowest = _median(quick, slow, former), min(lowest, former)
        if abs(x - former) < abs(x - expected) and _could_be(s, former, x, k):
            expected = former
    # A small count is zero now and then by chance, and its first samples do not show how often.
    chance = now.tick < s.trained and not s.fractional and s.mean < SMALL and s.swing > 0
    lowest = lowest if s.mean > 2 * s.unit and s.seen >= 2 * FEW and x >= 0 and not chance else 0.0
    units = max(s.quick_unit * noise, least), max(unit * noise, least)
    return Forecast(profile, quick, slow, units[0], units[1], former, expected, lowest)


@inlined
def _score(s: Record, now: Record, f: Forecast, x: float, k: Tuning) -> float:
    """A geometric mean of the two errors, weighted by how visible the change is on a chart."""
    error = x - f.expected
    jump, deviation = max((x - f.quick) * np.sign(error), 0.0) / f.quick_unit, abs(error) / f.unit
    # On a noisy series, only its length tells a deep fall from a lull.
    score = sqrt(deviation * max(jump, deviation * sqrt(s.low)))
    floor = min(s.floor[now.period], f.lowest)
    if 0 <= x < floor and (s.visits > SEEN_ONCE or x < k.nothing * f.lowest):
        # A sleeping cell is only a few units off, so a fall also counts on a log scale.
        left = min(x + floor / 50, floor)
        score += k.fall * (floor * log(floor / left) - (floor - left)) / f.unit
    relative = _median(k.faint, abs(error) / (abs(x) + abs(f.expected) + TINY), k.plain)
    score *= k.gain * sqrt(relative * sqrt(_median(k.regular, f.unit / (s.swing + TINY), 1.0)))
    if error > 0 and not s.fractional:  # the events of a noisy count come in bursts
        score /= 1 + min(k.bursts * s.quick_unit / (abs(s.mean) + TINY), 1.0)
    peaks = k.peaks * s.second[RISE if error > 0 else FALL] / f.unit
    return float(min(score / min(sqrt(1 + peaks * peaks), k.noisiest), MAX_SCORE))


@inlined
def _is_back(s: Record, f: Forecast, x: float, k: Tuning) -> bool:
    """At the level before a change, and clearly not at the present one."""
    return bool(
        abs(x - f.slow) > max(2 * abs(x - f.former), NEAR * min(f.unit, s.former_unit))
        and _could_be(s, f.former, x, k)
    )


@inlined
def _is_frozen(s: Record, now: Record, k: Tuning) -> bool:
    """Whether a long run of one value is unusual. That is decided once for the run."""
    usual = s.repeats > s.flat * k.scale + k.seldom or s.recurring >> now.hour & 1 or now.tick < s.trained
    if usual and s.flat == k.frozen:
        s.flat = EXCUSED
    return bool(s.flat > 0)


@inlined
def _judge(s: Record, twin: Record, now: Record, f: Forecast, x: float, line: float, k: Tuning) -> Any:
    """The score, less what the calendar explains, and whether the sample is a recurring deviation."""
    error, outage = x - f.expected, 0 <= x < k.nothing * f.lowest
    s.low = s.low + (s.level != ALARM or not s.low) if 0 <= x < k.low * f.lowest else 0
    s.back = s.back + 1 if s.change and _is_back(s, f, x, k) else 0
    s.flat, s.last = s.flat + 1 if x == s.last else 0, x
    # With no profile yet, the units are too wide for even a zero to reach the line.
    if (outage and not x and s.visits == UNSEEN) or (s.flat >= k.frozen and _is_frozen(s, now, k)):
        return max(_score(s, now, f, x, k), line), False
    if abs(error) <= NEAR * f.unit and not s.low:  # most samples, and far below any alert line
        s.holiday = 0
        return abs(error) / (NEAR * f.unit), False
    score = _score(s, now, f, x, k)
    recurs = (
        max(score, abs(error) / f.unit) >= k.candidate * line and not s.age and is_recurring(s, now, f, x, k)
    )
    if recurs:
        return min(score / 2, k.candidate * line), True
    if s.back or not (outage or now.tick >= s.trained):
        return min(score, 1.0), False
    # A series that slides onto the other kind of day's profile has a holiday that nobody named.
    holiday = abs(x - twin.mean - s.offset) < max(NEAR * f.unit, abs(error) / 2)
    s.holiday = s.holiday + 1 if holiday and twin.visits > SEEN_ONCE and not s.age else 0
    first_weekend = s.visits == GUESSED and error < 0 and not s.changed
    if (s.holiday >= k.holiday or first_weekend) and not outage:
        score = min(score, k.candidate * line)
    return score, False


@inlined
def _grade(s: Record, f: Forecast, x: float, score: float, line: float, k: Tuning) -> float:
    """Move the level, and give the score that it went by. An alarm is easier to keep than to raise."""
    # An outage lasts through the night, when the baseline is near zero too.
    if s.outage and x <= 2 * max(k.nothing * f.lowest, s.observed):
        s.outage += 1
        s.observed += (min(x, k.nothing * s.mean) - s.observed) * k.slow
        return max(score, line)
    held = s.level == ALARM and (x - f.expected) * (s.observed - s.expected) > 0
    if score >= (k.candidate * line if held else line):
        s.level, s.quiet = ALARM, 0
    elif score >= k.candidate * line:
        s.level, s.quiet = CANDIDATE, 0
    elif s.level != NORMAL and s.quiet < k.lull:
        s.level, s.quiet = CANDIDATE, s.quiet + 1
    else:
        s.level, s.age, s.accepted = NORMAL, 0, False
    s.outage = s.level == ALARM and 0 <= x < k.nothing * f.lowest
    if s.age or s.level == ALARM:
        s.age = 1 if s.outage or s.flat >= k.frozen else s.age + 1
        s.observed += (x - s.observed) / min(s.age, FEW)
        s.expected += (f.slow - s.expected) / min(s.age, FEW)
    return score


@inlined
def _fades_away(s: Record, f: Forecast, x: float, k: Tuning) -> bool:
    """Whether an alarm ends here because the quick forecast has followed a series that has not come back."""
    side = np.sign(s.observed - s.expected)
    away = (x - f.expected) * side > NEAR * f.unit and (f.quick - f.expected) * side > f.unit / 2
    return bool(s.age and s.quiet >= k.lull and away)


@inlined
def _restart(s: Record, x: float, profile: float) -> None:
    s.recent, s.anchor, s.flat = x, profile, EXCUSED
    s.age = s.outage = s.back = s.reset = s.total = s.residual = s.count = 0


@inlined
def _accept(s: Record, slots: Record, now: Record, f: Forecast, x: float, k: Tuning) -> None:
    """Take the present level as the baseline, and keep the former one. The profile is learnt again.

    A level that did not last is not kept, or the return from a long surge would read as an outage.
    """
    observed, expected = (x, f.slow) if s.reset else (np.float64(s.observed), np.float64(s.expected))
    ratio = observed / expected if observed >= 0 and expected > 0 else 1.0
    brief = s.change and now.day - s.changed < k.settled
    for at in range(len(slots)):
        slot = slots[at]
        if not brief:
            slot.former = slot.mean + s.offset if slot.visits else s.mean
        slot.mean, slot.visits = _clip(slot.mean * ratio, HUGE), min(slot.visits, GUESSED)
    for period in range(PERIODS):
        s.floor[period] *= min(ratio, 1.0)
    if not brief:
        s.former_mean, s.former_swing, s.former_unit, s.former_quick = s.mean, s.swing, s.unit, s.quick_unit
    growth = _median(0.5, ratio, 10.0)  # noise follows the level, though not all of it
    s.unit, s.quick_unit = min(s.unit * growth, HUGE), min(s.quick_unit * growth, HUGE)
    s.changed, s.change = now.day, observed - expected
    s.mean, s.offset, s.level = s.mean * ratio if ratio < 1 else s.mean + s.change, 0, NORMAL
    _restart(s, x, _clip(f.profile * ratio, HUGE))


@inlined
def _restore(s: Record, slots: Record, f: Forecast, x: float, k: Tuning) -> None:
    """The series is back at its former level."""
    for at in range(len(slots)):
        slots[at].mean, slots[at].visits = slots[at].former, SEEN_ONCE + (s.seen > 7 * k.day)
    s.mean, s.swing, s.unit, s.quick_unit = s.former_mean, s.former_swing, s.former_unit, s.former_quick
    s.offset, s.change = x - f.former, 0
    _restart(s, x, f.former)


@inlined
def _learn(s: Record, now: Record, f: Forecast, x: float, recurs: bool, k: Tuning) -> None:
    """Recurring deviations slowly move the profile, but are no part of the noise."""
    s.seen = min(s.seen + 1, 2**30)
    rate = max(1 / (s.seen + 1), k.scale)
    jump = min(abs(x - (s.recent + f.profile - s.anchor)), k.clip * f.quick_unit)
    clean = f.slow + _clip(x - f.slow, k.clip * f.unit)
    if not recurs and s.visits != GUESSED:
        s.quick_unit += rate * (jump - s.quick_unit)
    if s.visits < SEEN_ONCE and s.seen <= k.day:
        s.unit = s.quick_unit
    elif not recurs and s.visits >= SEEN_ONCE:
        deviation = _clip(x - f.profile - s.offset, k.clip * f.unit)
        rate = max(1 / max(s.seen - k.day + 2, 2), k.scale)  # the first day had no profile to err from
        s.offset += k.slow * deviation
        s.unit += rate * (abs(deviation) - s.unit)
        s.noise[now.period] += k.noise * (min(jump / (s.quick_unit + TINY), k.clip) - s.noise[now.period])
    s.mean += rate * (clean - s.mean)
    s.swing += rate * (abs(clean - s.mean) - s.swing)
    s.repeats += rate * ((s.flat != 0) - s.repeats)
    s.floor[now.period] = min(x, s.floor[now.period] + k.floor * (clean - s.floor[now.period]))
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
                value, s, learn = np.float64(values[e, t, v]), series[e, v], not marks[e, t, v] & EXCLUDE
                if marks[e, t, v] & RESET:
                    s.reset = s.seen > 0  # it waits for the next sample, if this one is missing
                if not isfinite(value) or not (learn or s.seen):
                    continue
                x, line, was = _clip(value, HUGE), np.float64(lines[e, v]), s.level
                if not s.fractional and x != np.floor(x):
                    s.fractional = True
                if not s.seen or (s.seen == 1 and 0 < abs(x) * MAX_SCORE < abs(s.recent)):  # began absurdly
                    _begin(s, now, x, k)
                if s.count and (now.slot != s.slot or now.day != s.day):
                    _end_slot(s, profile[e, v, s.slot], profile[e, v, s.twin], k)
                if now.day != s.day:
                    end_day(s, now, k)

                slot = profile[e, v, now.slot]
                f, score, recurs = _forecast(s, slot, now, x, k), 0.0, False
                if not s.reset:
                    score, recurs = _judge(s, profile[e, v, now.twin], now, f, x, line, k)
                    score = _grade(s, f, x, score, line, k)
                level = NORMAL if s.reset else s.level
                if now.tick >= s.trained or level != NORMAL or was != NORMAL:
                    usual = x if s.reset else f.expected
                    scores[e, t, v], levels[e, t, v], spread[e, t, v] = score, level, line / 2 * f.unit
                    expected[e, t, v] = max(usual, 0.0) if min(x, s.mean) >= 0 else usual
                lasting = level == ALARM and s.age >= k.shift
                if level != NORMAL:
                    signals[e, t, v, 0] = _clip((x - f.quick) / f.quick_unit, MAX_SCORE)
                    signals[e, t, v, 1] = _clip((x - f.expected) / f.unit, MAX_SCORE)
                    s.accepted = s.accepted or lasting
                    changed[e, t, v] = s.accepted or _fades_away(s, f, x, k)

                if learn:
                    remember(s, now, f, x, bool(score >= line), recurs, k)
                if s.reset or lasting:
                    _accept(s, profile[e, v], now, f, x, k)
                elif s.back >= FEW:
                    _restore(s, profile[e, v], f, x, k)
                elif s.outage and s.visits < SEEN_ONCE:  # if it is like this next time too, it is normal
                    slot.mean, slot.visits = x, GUESSED
                elif level != ALARM and not s.back:
                    if learn:
                        _learn(s, now, f, x, recurs, k)
                    # The level of the last samples is no part of the baseline, so it follows in any case.
                    s.recent += k.quick * (f.quick + _clip(x - f.quick, k.clip * f.quick_unit) - s.recent)
                    s.anchor += k.quick * (f.profile - s.anchor)
