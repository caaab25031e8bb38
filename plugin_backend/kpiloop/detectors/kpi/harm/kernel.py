"""Harm, sample by sample.

What is worse than a tolerated value is added up, and what is better is taken off again: Page's CUSUM
(Biometrika 41, 1954). At one it is an alarm, which lasts until the sum is back at zero.
"""

from math import exp, isfinite, isnan, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from kpiloop.detectors.contract import EXCLUDE, RESET
from kpiloop.domain.arrays import Flags, Floats, Ints, inlined, kernel, record_type
from kpiloop.domain.time import HOUR
from kpiloop.domain.traces import ALARM, BREACH, CANDIDATE, HARMFUL, HARMLESS, NORMAL

Record = Any  # of one of the types below or of RULE, or an array of them

TOTALS = (
    *("day_off", "total", "weight", "hours"),  # the day's values, weighted by their volumes or hours
    *("alarmed", "excluded", "reset"),  # its hours in alarm; whether verdicts marked any sample so
)
SERIES = record_type(
    *("maximum", "fractional"),  # the greatest value; whether a volume had a fraction, and so is no count
    *("before", "error_before"),  # the value and `error` before an anomaly
    "first_fall",  # in that anomaly's first hour, as a share of the expected value
    "both_signs",  # it usually has both, so no value is twice as bad as another
    *("seen", "mean", "volume"),  # hours learnt, and the means of the value and of its volume
    *("noise", "error"),  # mean errors: of the profile, in logarithms, and of the detector, as a share
    *("workdays", "days_off"),  # hours learnt into each half of the profile
    *("cusum", "alarm_hours", "depth"),  # the last is how much worse than usual those hours were
    *("running", "excess"),  # samples in the detector's anomaly, and their failures or cost
    *("pooled", "pooled_volume", "breached"),  # what the limits have gathered, and last found
    *("day", *TOTALS),
)
SLOT = record_type("usual", "noise")  # of a profile: an hour of a working day or of a day off
CLOSED_DAY = record_type("closed", *TOTALS, "side", "full", "counted", "size")
# `cost` is the share of the series' service that is lost, and `size` how much service that is.
EVIDENCE = record_type("harm", "cost", "size", "failures")

WORSE = 2.0  # a value up to this many times worse than usual is tolerated
NOISE = 3.5  # and so is one within this many mean errors of the profile
FAILING, FLOOR = 0.005, 0.05  # differences below these say nothing: a share of attempts, and of the mean
HARMFUL_FAILURES = 25.0
HARMFUL_HOURS = 0.2  # of the whole of the mean
ATTEMPTS = 2500.0  # an hour: what a bare count of failures is taken to be out of
GLITCH = 10.0  # times the mean: no more than this is learnt from one sample
ALARMING = 0.5  # in an alarm, the sum alerts from this much
LATCH = 0.1  # a detector's alarm that has cost this many hours stays on until it recovers
PROFILE_DAYS, MEAN_HOURS = 5.0, 168.0  # what the profile and the means remember
POOLED_NOISE = 0.7  # no hour of the day counts as calmer than this share of all hours
DISCOUNT = 0.1  # what may be no harm costs this much less,
FADING = 6.0  # and in all as much as in so many hours
STEADY, STEADY_SHARE = 0.1, 0.01  # at these mean errors, the loss of a series with no counts is half believed


class Reading(NamedTuple):
    side: float  # 1 if a rise is worse, -1 if a fall is
    full: float  # 1 or 100 for a share of attempts or of time, else 0
    counted: bool  # it is a share, and its volume counts the attempts
    floor: float
    sign: float  # a negative series, such as a power in dBm, is read by its magnitude


class Sample(NamedTuple):
    x: float
    volume: float  # NaN if it has none
    hours: float
    expected: float  # by the detector; NaN while that trains


@inlined
def _reading(rule: Record, s: Record) -> Reading:
    # A known rate stays a share if one period's counters disagree.
    full, side, highest = rule.full, rule.side or -1.0, s.maximum if rule.amount else s.mean
    if isnan(full) and side > 0:
        full = 1.0 if s.maximum <= 1.001 and s.mean < 0.1 else 100.0
    elif isnan(full):
        full = 1.0 if highest <= 1.02 else 100.0 if s.mean > 90 or not rule.amount else 0.0
    if not rule.side and s.volume > 0 and s.mean < full / 2:
        side = 1.0
    failing = s.mean if side > 0 else full - s.mean
    # Without counts or a unit, a small value may be anything. And a share is mostly near its best.
    ambiguous = side > 0 and isnan(rule.full) and not s.volume > 0
    if ambiguous or not full or highest > 1.02 * full or failing > full * (0.5 if rule.side else 0.1):
        floor = max(FLOOR * abs(s.mean), HARMFUL_FAILURES / 5 if rule.failures and rule.amount else 1e-30)
        return Reading(side, 0.0, False, floor, -1.0 if s.mean < 0 else 1.0)
    return Reading(side, full, s.volume > 0 and not s.fractional, FAILING, 1.0)


@inlined
def _part(r: Reading, x: float) -> float:
    """A share is read by the part of it that fails, and any other value as it is."""
    share = x * (0.01 if r.full > 1 else r.sign)
    return max(1 - share if r.full and r.side < 0 else share, 0.0)


@inlined
def _worsening(r: Reading, x: float, usual: float) -> float:
    """The logarithm of how many times worse than usual."""
    new, old = _part(r, x) + r.floor, _part(r, usual) + r.floor
    z = (new - old) / (new + old)  # most samples are near the usual, where this is much quicker
    worse = z * (30 - 8 * z * z) / (15 - 9 * z * z) if abs(z) < 0.6 else log(new / old)
    return worse if r.full else worse * r.side * r.sign


@inlined
def _worsened(r: Reading, usual: float, worsening: float) -> float:
    y = worsening if r.full else worsening * r.side * r.sign
    times = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24)))) if abs(y) < 0.5 else exp(y)
    part = max((_part(r, usual) + r.floor) * times - r.floor, 0.0)
    return r.sign * part if not r.full else r.full * (part if r.side > 0 else 1 - part)


@inlined
def _weight(s: Record, now: Sample) -> float:
    """A rate in an idle period says little."""
    return min(now.volume / s.volume, 1.0) if s.volume > 0 and now.volume >= 0 else 1.0


@inlined
def _beyond(r: Reading, s: Record, now: Sample, usual: float, noise: float) -> float:
    """What a sample adds to the sum. In an alarm, one that is under half as bad takes from it."""
    if r.counted:
        limit = _worsened(r, usual, s.depth / 2 if s.alarm_hours else log(WORSE))
        return r.side * (now.x - limit) / r.full * now.volume / HARMFUL_FAILURES
    limit = _worsened(
        r, usual, min(s.depth / 2, log(WORSE)) if s.alarm_hours else max(NOISE * noise, log(WORSE))
    )
    scale = WORSE * max(_part(r, now.x), _part(r, limit)) if r.full or r.side > 0 else abs(s.mean)
    beyond = r.side * (now.x - limit) / (r.full or 1.0) / max(scale, r.floor)
    # A few good samples end an alarm at any step.
    return (
        beyond
        * _weight(s, now)
        * (sqrt(now.hours) if s.alarm_hours and beyond < 0 else now.hours)
        / HARMFUL_HOURS
    )


@inlined
def _cost(rule: Record, r: Reading, s: Record, now: Sample, expected: float) -> float:
    """The share of its service that a series loses, less what is doubtful where the config is silent."""
    x, whole = now.x, r.full or max(abs(now.x), abs(expected), 1e-30)
    lost = min(abs(x - expected) / whole, 1.0)
    fading = (1 + max(s.running - 1, 0) * now.hours / FADING) ** -2
    if (x - expected) * r.side < 0:  # for the better, or a rise in what may be traffic or errors
        return float(fading * lost * DISCOUNT * (DISCOUNT if rule.side or r.full else lost**3))
    if r.full and (rule.service or r.counted):  # the root, so that one failure in 25 weighs a fifth
        return float(rule.weight * sqrt(lost))
    most = 1.0
    if rule.failures and not r.full:  # one failure is many times the usual none, and still only one
        out_of = ATTEMPTS * now.hours if rule.amount else 1.0 if s.maximum <= 1 else 100.0
        most = sqrt(abs(x - expected) / out_of)
    if rule.declared:
        return min(lost, most)
    known = min(s.seen / MEAN_HOURS, 1.0)  # a young baseline has not seen all that is usual
    if rule.service:  # traffic that fails to rise may be a holiday; a sudden fall is not
        sudden = lost if x <= 0 else min(s.first_fall, lost) ** 2
        return float(known * (sudden + (lost - sudden) * DISCOUNT * fading))
    trust = max(1 / (1 + (s.error_before / (STEADY_SHARE if r.full else STEADY)) ** 2), DISCOUNT)
    return float(min(known * trust * (lost if r.full else lost**4 if rule.side else fading * lost**8), most))


@inlined
def _size(rule: Record, r: Reading, s: Record, value: float, volume: float) -> float:
    if s.volume > 0:  # a slow transfer takes longer, and is no larger
        return volume if r.counted else min(volume, s.volume)
    return abs(value) if rule.amount and not r.full and r.side < 0 else np.nan


@inlined
def _breached(rule: Record, s: Record, now: Sample) -> float:
    """The limit that is breached, or NaN. Samples under `min_volume` are gathered until they reach it."""
    x = now.x
    if isnan(rule.below) and isnan(rule.above):
        return np.nan
    if now.volume < rule.min_volume:
        s.pooled, s.pooled_volume = s.pooled + x * now.volume, s.pooled_volume + now.volume
        if s.pooled_volume < rule.min_volume:
            return rule.below if s.breached < 0 else rule.above if s.breached > 0 else np.nan
        x = np.float64(s.pooled / s.pooled_volume)
    s.pooled = s.pooled_volume = 0
    s.breached = -1 if x < rule.below else 1 if x > rule.above else 0
    return rule.below if s.breached < 0 else rule.above if s.breached > 0 else np.nan


@inlined
def _screen(rule: Record, r: Reading, s: Record, now: Sample, usual: float, noise: float) -> tuple[int, int]:
    """The highest level that a sample of the detector's anomaly may keep, and if it is HARMLESS."""
    better = (now.expected - now.x) * r.side
    if (rule.declared or r.counted) and better > 0:  # starts nothing, but noise does not cut an anomaly short
        return (CANDIDATE if s.running and _worsening(r, now.x, usual) > -noise else NORMAL), 0
    if s.running * now.hours <= 1:
        s.first_fall = max(s.first_fall, (s.before - now.x) / max(now.expected, 1e-30))
    s.running += 1
    if r.counted:
        s.excess += abs(better) / r.full * now.volume
    elif rule.declared:
        s.excess += _cost(rule, r, s, now, now.expected) * _weight(s, now) * now.hours
    if abs(better) < rule.min_change or (r.counted and s.excess < HARMFUL_FAILURES):
        return CANDIDATE, HARMLESS
    ordinary = _worsening(r, now.x, usual) * sqrt(_weight(s, now) * s.running) < NOISE * noise
    return (CANDIDATE if noise and ordinary else ALARM), 0


@inlined
def _accumulate(s: Record, now: Sample, worse: float, gain: float, latch: bool) -> int:
    """Move the sum, and give the level that it calls for."""
    s.cusum = 1.0 if latch and not s.alarm_hours and worse > 0 else min(max(s.cusum + gain, 0.0), 1.0)
    if s.cusum < 1 and not (s.alarm_hours and s.cusum > 0):
        s.alarm_hours = s.depth = 0
        return CANDIDATE if gain > 0 and s.cusum > 0.25 else NORMAL
    s.alarm_hours += now.hours
    if gain > 0 or not s.depth:
        s.depth += (worse - s.depth) * now.hours / s.alarm_hours
    return ALARM if s.cusum >= ALARMING else CANDIDATE


@inlined
def _learning_rate(now: Sample, seen: float) -> float:
    return now.hours / seen if seen < MEAN_HOURS else now.hours * (1 / MEAN_HOURS)


@inlined
def _learn_profile(r: Reading, s: Record, slot: Record, now: Sample, worse: float, learnt: float) -> None:
    """Noise is learnt in an alarm's first day too, so a cell that sleeps every night stops alarming."""
    if isnan(slot.usual):
        slot.usual, slot.noise = now.x, 0.0
        return
    days = min(int(learnt) // 24 + 1, PROFILE_DAYS)
    alpha = min(now.hours, 1.0) / days
    limit = max(log(WORSE), NOISE * slot.noise) if learnt >= 72 else log(GLITCH)
    error = min(abs(worse), limit)
    if learnt >= 24:
        slot.noise += alpha * (error - slot.noise)
    if learnt >= 24 and not s.alarm_hours:
        s.noise += min(_learning_rate(now, max(s.seen - 23, 1)), 1.0) * (error - s.noise)
    if not s.alarm_hours:
        slot.usual = _worsened(r, slot.usual, alpha * max(-limit, min(limit, worse)))


@inlined
def _plausible(rule: Record, s: Record, x: float) -> float:
    """Failures are rare, and may well be many times their mean."""
    most = GLITCH * abs(s.mean)
    return max(-most, min(most, x)) if most and rule.side <= 0 else x


@inlined
def _learn_means(rule: Record, s: Record, now: Sample) -> None:
    s.seen += now.hours
    alpha = _learning_rate(now, s.seen)
    if not rule.service:
        guess = s.before if isnan(now.expected) else now.expected
        error = abs(now.x - guess) / (abs(now.x) + abs(guess) + 1e-30)
        s.error += min(4 * alpha, 1.0) * (error - s.error)
    if now.volume > 0:
        volume = min(now.volume, GLITCH * s.volume) if s.seen > 24 and s.volume else now.volume
        s.volume += alpha * (volume - s.volume)
        alpha *= volume / s.volume
    s.both_signs = s.both_signs or now.x * s.mean < 0
    s.mean += alpha * (_plausible(rule, s, now.x) - s.mean)


@inlined
def _close_day(rule: Record, s: Record, day: Record) -> None:
    r = _reading(rule, s)
    day.closed, day.day_off, day.total, day.weight, day.hours = 1, s.day_off, s.total, s.weight, s.hours
    day.alarmed, day.excluded, day.reset = s.alarmed, s.excluded, s.reset
    day.side, day.full, day.counted = r.side, r.full, r.counted
    day.size = _size(rule, r, s, s.mean, s.volume) if s.seen else np.nan
    s.total = s.weight = s.hours = s.alarmed = s.excluded = s.reset = 0


@inlined
def _reset(s: Record) -> None:
    s.seen = s.workdays = s.days_off = s.cusum = s.alarm_hours = s.depth = s.running = s.excess = 0
    s.mean, s.both_signs, s.reset = 0, 0, 1


@kernel
def with_enough(values: Floats, volumes: Floats, rules: Record) -> Floats:
    """What the detector is shown: a sample under `min_volume` is missing."""
    shown = np.empty_like(values)
    for e in range(values.shape[0]):
        for t in range(values.shape[1]):
            for v in range(values.shape[2]):
                shown[e, t, v] = np.nan if volumes[e, t, v] < rules[v].min_volume else values[e, t, v]
    return shown


@kernel
def advance(
    step: int,
    rules: Record,
    clock: tuple[int, Ints, Flags, Ints],
    samples: tuple[Floats, Floats, Ints],
    thresholds: tuple[Floats, float],
    state: tuple[Record, Record],
    results: tuple[Floats, Ints, Floats, Record, Record],
) -> None:
    """Revise a detector's results in place. Learning moves the thresholds from their default."""
    (values, volumes, marks), (low, default_threshold), (series, profiles) = samples, thresholds, state
    scores, levels, expected, evidence, days = results
    (first_day, dates, days_off, slots), hours = clock, step / HOUR
    for e in range(values.shape[0]):
        for t in range(values.shape[1]):
            day, day_off, hour = dates[t], int(days_off[t]), slots[t] * step // HOUR
            for v in range(values.shape[2]):
                s, rule, x = series[e, v], rules[v], np.float64(values[e, t, v])
                if s.day != day:
                    _close_day(rule, s, days[day - first_day, e, v])
                    s.day, s.day_off = day, day_off
                if marks[e, t, v] & RESET:
                    _reset(s)
                    for at in range(48 if rule.declared else 0):
                        profiles[e, int(rule.profile), at].usual = np.nan
                volume = np.float64(volumes[e, t, v]) if len(volumes) else np.nan
                if not isfinite(x):
                    if volume == 0 and rule.full and (s.alarm_hours or s.breached):
                        # A period with no attempts is neither a gap nor a recovery, so the alarm goes on.
                        levels[e, t, v], scores[e, t, v], expected[e, t, v] = CANDIDATE, 0.0, np.nan
                        evidence[e, t, v].harm = HARMFUL if s.cusum >= ALARMING or s.breached else 0
                        evidence[e, t, v].failures = np.nan
                    continue
                now, learn = Sample(x, volume, hours, expected[e, t, v]), not marks[e, t, v] & EXCLUDE
                s.maximum, s.fractional = max(s.maximum, abs(x)), s.fractional or volume > np.floor(volume)
                weight = volume if volume >= 0 else hours
                s.total, s.weight, s.hours = (
                    s.total + _plausible(rule, s, x) * weight,
                    s.weight + weight,
                    s.hours + hours,
                )
                s.excluded = s.excluded or not learn
                level, limit = levels[e, t, v], _breached(rule, s, now)
                if level == NORMAL and isnan(limit) and not (rule.declared or s.volume):
                    s.running = 0
                    if learn:
                        _learn_means(rule, s, now)
                    s.before, s.error_before, s.first_fall = x, s.error, 0
                    continue

                r, harm, threshold = _reading(rule, s), 0, low[e, v]
                profiled, off = rule.declared and not r.counted, day_off
                if s.alarm_hours and (s.days_off if off else s.workdays) < 48:
                    off = 1 - off  # an alarm outlasts the first weekend too
                usual, noise, ready = float(s.mean), 0.0, False
                learnt = s.days_off if off else s.workdays
                if profiled:
                    slot = profiles[e, int(rule.profile), 24 * off + hour]
                    usual, noise = slot.usual, slot.noise
                    ready = learnt >= 48 and not (isnan(usual) or s.both_signs)
                    noise = max(noise, POOLED_NOISE * s.noise) if ready else 0.0
                elif r.counted and volume >= 0:
                    ready = s.seen >= 24
                    if not s.alarm_hours and (now.expected - usual) * r.side > 0:
                        usual = now.expected  # such as the failures of every busy hour
                if level == CANDIDATE and not s.running and scores[e, t, v] < threshold / 2:
                    level = NORMAL  # the quiet end of an anomaly that was for the better
                if level != NORMAL:
                    most, harm = _screen(rule, r, s, now, usual, noise)
                    if most < ALARM:
                        level, scores[e, t, v] = min(level, most), min(scores[e, t, v], 0.9 * threshold)
                if level == NORMAL:
                    s.running = s.excess = 0
                worse = _worsening(r, x, usual) if profiled or ready else 0.0
                if ready and isnan(scores[e, t, v]):
                    scores[e, t, v] = 0.0
                if ready and (s.cusum or level == ALARM or worse > log(WORSE)):
                    gain = _beyond(r, s, now, usual, noise) * default_threshold / threshold
                    gain = -abs(gain) if abs(x - usual) < rule.min_change else gain
                    by_cusum = _accumulate(s, now, worse, gain, level == ALARM and s.excess >= LATCH)
                    if by_cusum != NORMAL and not (usual - now.expected) * r.side > 0:
                        expected[e, t, v] = usual
                    if by_cusum == ALARM:
                        times = max(worse / log(WORSE), 1.0)
                        harm, scores[e, t, v] = HARMFUL, max(scores[e, t, v], threshold * sqrt(times))
                    level = max(level, by_cusum)
                if not isnan(limit):
                    level, harm = ALARM, BREACH
                    scores[e, t, v] = scores[e, t, v] if scores[e, t, v] > threshold else threshold
                    if not (expected[e, t, v] - limit) * s.breached < 0:
                        expected[e, t, v] = limit
                levels[e, t, v] = level
                s.alarmed += hours * (level == ALARM)
                if level != NORMAL:
                    found, guess = evidence[e, t, v], expected[e, t, v]
                    found.harm, found.size = harm, _size(rule, r, s, guess, volume)
                    found.cost = _cost(rule, r, s, now, guess)
                    found.failures = r.side * (x - guess) / r.full * volume if r.counted else np.nan

                if learn and profiled and s.alarm_hours < 24 and off == day_off:
                    _learn_profile(r, s, profiles[e, int(rule.profile), 24 * off + hour], now, worse, learnt)
                    s.days_off, s.workdays = s.days_off + hours * off, s.workdays + hours * (1 - off)
                if learn and not s.alarm_hours:
                    _learn_means(rule, s, now)
                if level == NORMAL:
                    s.before, s.error_before, s.first_fall = x, s.error, 0
