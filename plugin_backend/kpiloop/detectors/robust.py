"""The default KPI detector: a median profile, three forecasts, and each series' own yardstick."""

from typing import Any

import numpy as np

from kpiloop.detectors.contract import EXCLUDE, RESET, Detector, Samples, Scores, State
from kpiloop.domain.arrays import Floats, kernel
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

DEPTH = 5
FORECAST = np.dtype(
    [
        (name, "f4")
        for name in "level ref cov var scale up down peak_up peak_down record_up record_down".split()
    ]
)
RUNNING = np.dtype(
    [
        (name, "f4")
        for name in "seen settled last flat week_cov week_var mean swing state quiet away rough smooth".split()
    ]
)
SIGNALS = (
    *(f"{name}{k}" for k in range(3) for name in ("z", "tail", "record")),
    *("relative", "swing", "position", "outside", "flat", "rough", "smooth", "known", "gain"),
)


class Robust(Detector):
    kind = "kpi"
    signals = SIGNALS
    thresholds = Thresholds(3.0, 6.0, 12.0)

    def __init__(self, step: int, variables: tuple[str, ...], options: Any) -> None:
        super().__init__(step, variables, options)
        self.per_day = DAY // step
        self.slots = min(self.per_day, 1440)
        self.training = max(3 * DAY, 5 * step)
        self.memory = 21 * DAY

    def fresh(self, entities: int) -> State:
        shape = entities, len(self.variables)
        return {
            "recent": np.full((*shape, self.slots, 2, DEPTH), np.nan, np.float32),
            "weekly": np.zeros((*shape, 7, self.slots), np.float32),
            "noise": np.ones((*shape, min(self.slots, 24)), np.float32),
            "forecasts": np.zeros((*shape, 3, len(FORECAST)), np.float32),
            "running": np.zeros((*shape, len(RUNNING)), np.float32),
        }

    def score(self, state: State, samples: Samples, thresholds: Floats) -> Scores:
        clock, shape = samples.clock, samples.values.shape
        score, expected, spread = np.full((3, *shape), np.nan, np.float32)
        level = np.zeros(shape, np.int8)
        signals = np.empty((*shape, len(SIGNALS)), np.float32)
        slot = clock.slot * self.slots // self.per_day
        _score(
            samples.values,
            samples.marks,
            slot,
            slot * min(self.slots, 24) // self.slots,
            clock.day_off.astype(np.int64),
            np.where(clock.holiday, -1, clock.weekday),
            self.per_day,
            self.training // self.step,
            1 / max(3 * self.per_day, 10) ** np.array([0.2, 0.55, 1.0]),
            thresholds,
            state["recent"],
            state["weekly"],
            state["noise"],
            state["forecasts"].view(FORECAST)[..., 0],
            state["running"].view(RUNNING)[..., 0],
            score,
            level,
            signals,
            expected,
            spread,
        )
        return Scores(score, level, signals, expected, spread)


@kernel
def _median(a: float, b: float, c: float, d: float, e: float) -> float:
    if np.isnan(e):
        if np.isnan(c):
            return a if np.isnan(b) else (a + b) / 2
        if np.isnan(d):
            return max(min(a, b), min(max(a, b), c))
        return (max(min(a, b), min(c, d)) + min(max(a, b), max(c, d))) / 2
    low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return max(min(low, high), min(max(low, high), e))


@kernel
def _clip(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


@kernel
def _score(  # type: ignore[no-untyped-def]
    values, marks, slots, hours, off, weekdays, per_day, training, rates, thresholds,
    recent, weekly, noise, forecasts, running, score, level, signals, expected, spread,
):  # fmt: skip
    block = max(per_day, 7)
    for e in range(values.shape[0]):
        for v in range(values.shape[2]):
            s = running[e, v]
            low = thresholds[e, v, 0]
            for t in range(values.shape[1]):
                x = float(values[e, t, v])
                if not np.isfinite(x):
                    continue
                slot, kind, weekday, hour = slots[t], off[t], weekdays[t], hours[t]
                learn = not marks[e, t, v] & EXCLUDE
                reset = marks[e, t, v] & RESET or (learn and s.away > max(3 * per_day, 5))
                if reset:
                    recent[e, v] = np.nan
                    weekly[e, v] = 0
                    s.settled = s.away = s.state = 0
                use = kind if not np.isnan(recent[e, v, slot, kind, 0]) else 1 - kind
                a, b, c = recent[e, v, slot, use, 0], recent[e, v, slot, use, 1], recent[e, v, slot, use, 2]
                d, g = recent[e, v, slot, use, 3], recent[e, v, slot, use, 4]
                median = _median(a, b, c, d, g)
                known = 0.0
                least, most = np.inf, -np.inf
                for i in range(DEPTH):
                    known += not np.isnan(recent[e, v, slot, kind, i])
                    for j in range(2):
                        past = recent[e, v, slot, j, i]
                        least = past if past < least else least
                        most = past if past > most else most
                if np.isnan(median):
                    if learn:
                        recent[e, v, slot, kind, 0] = x
                        s.settled += 1
                        s.mean += (x - s.mean) / min(s.settled, per_day)
                        for k in range(3):
                            f = forecasts[e, v, k]
                            f.level += max(rates[k], 1 / s.settled) * (x - f.level)
                            f.ref = f.level
                        s.last = x
                    if s.seen + per_day >= training:
                        score[e, t, v], expected[e, t, v] = 0, x
                        spread[e, t, v] = 4 * forecasts[e, v, 1].scale
                        for i in range(signals.shape[3]):
                            signals[e, t, v, i] = 0
                    continue
                week = weekly[e, v, weekday, slot] if weekday >= 0 else 0.0
                profile = median + week * max(0.0, min(1.5, (s.week_cov + 0.02) / (s.week_var + 0.04)))
                n = s.seen + 1
                slow = max(1 / n, 1 / (7 * block))
                bins = noise.shape[2]
                around = noise[e, v, hour - 1] + noise[e, v, hour + 1 if hour + 1 < bins else 0]
                shape = 0.25 + 0.45 * noise[e, v, hour] + 0.15 * around
                doubt = 1 + 0.7 / (1 + known * known)
                young = n < 0.5 * block + 2
                total, sign, usual, unit, mid, yard = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
                for k in range(3):
                    f = forecasts[e, v, k]
                    gain = max(0.0, min(1.1, (f.cov + 0.01) / (f.var + 0.01)))
                    lift = profile - f.ref
                    forecast = f.level + gain * lift
                    error = x - forecast
                    floor = max(5e-4 * abs(forecast), 1e-6 * abs(x), 1e-30)
                    if error > 0 and x == np.floor(x):
                        floor = max(floor, 0.3)
                    scale = max(f.scale * shape, floor)
                    z = error / scale
                    size = abs(z)
                    tail = 2.5 + (f.up if z > 0 else f.down)
                    record = max(tail, (f.record_up if z > 0 else f.record_down) / scale)
                    signals[e, t, v, 3 * k] = z
                    signals[e, t, v, 3 * k + 1] = z / tail
                    signals[e, t, v, 3 * k + 2] = z / record
                    total *= size / tail
                    sign += 1 if z > 0 else -1
                    if k == 1:
                        usual, unit, mid, yard = forecast, scale, z, tail
                        signals[e, t, v, 17] = gain
                    if not learn:
                        f.level += rates[k] * gain * lift
                        f.ref += rates[k] * lift
                        continue
                    kept = error if young else _clip(error, 4 * scale)
                    norm = 1 / max(scale, abs(lift) * 0.2, abs(kept) * 0.2)
                    f.cov += slow * ((gain * lift + kept) * lift * norm * norm - f.cov)
                    f.var += slow * (lift * lift * norm * norm - f.var)
                    f.level += rates[k] * (gain * lift + kept)
                    f.ref += rates[k] * lift
                    f.scale += slow * (abs(kept) - f.scale)
                    if not young:
                        if z > 0:
                            f.peak_up = max(f.peak_up, size)
                            f.record_up = max(f.record_up, error if s.state == NORMAL else 0)
                        else:
                            f.peak_down = max(f.peak_down, size)
                            f.record_down = max(f.record_down, -error if s.state == NORMAL else 0)
                    if int(n) % block == 0:
                        rate = max(block / (n + block), 0.1)
                        f.up += rate * (min(max(f.peak_up - 2.5, 0.0), 2 * f.up + 2.5) - f.up)
                        f.down += rate * (min(max(f.peak_down - 2.5, 0.0), 2 * f.down + 2.5) - f.down)
                        f.peak_up = f.peak_down = 0
                        f.record_up *= 0.93
                        f.record_down *= 0.93
                far = signals[e, t, v, 7]
                value = total ** (1 / 3) / doubt if abs(sign) == 3 else 0.0
                if s.state != NORMAL:
                    value = max(value, 0.8 * abs(far) / doubt)
                s.flat = s.flat + 1 if x == s.last else 0
                s.smooth += 0.2 * (_clip(far, 3.0) - s.smooth)
                s.rough += 0.1 * (min(abs(signals[e, t, v, 0]), 8.0) - s.rough)
                s.last = x
                if s.seen + per_day >= training:
                    if value >= low or (s.state == ALARM and value >= 0.6 * low):
                        s.state, s.quiet = ALARM, 0
                    elif value >= 0.5 * low or (s.state != NORMAL and value >= 0.35 * low):
                        s.state, s.quiet = CANDIDATE, 0
                    elif s.state != NORMAL and s.quiet < 0.5 / rates[0] - 1:
                        s.state, s.quiet = CANDIDATE, s.quiet + 1
                    else:
                        s.state = NORMAL
                    score[e, t, v], level[e, t, v] = value, s.state
                    expected[e, t, v], spread[e, t, v] = usual, unit * yard * low / 2
                    swing = max(s.swing, unit)
                    signals[e, t, v, 9] = (x - usual) / (abs(x) + abs(usual) + 1e-30)
                    signals[e, t, v, 10] = (x - usual) / swing
                    signals[e, t, v, 11] = (x - s.mean) / swing
                    signals[e, t, v, 12] = (max(x - most, 0.0) + min(x - least, 0.0)) / (unit * yard)
                    signals[e, t, v, 13] = s.flat
                    signals[e, t, v, 14] = s.rough
                    signals[e, t, v, 15] = s.smooth
                    signals[e, t, v, 16] = known
                if not learn:
                    continue
                s.seen = n if n < 1000 * block else n - 100 * block
                s.away = s.away + 1 if s.state == ALARM else max(s.away - 2, 0)
                clean = x if young else usual + _clip(mid, 4.0) * unit
                s.mean += slow * (clean - s.mean)
                s.swing += slow * (abs(clean - s.mean) - s.swing)
                if forecasts[e, v, 1].scale > 0:
                    ratio = min(abs(mid), 4.0) * unit / forecasts[e, v, 1].scale
                    noise[e, v, hour] += min(0.1, 0.1 * bins / per_day) * (
                        min(ratio, 8.0) - noise[e, v, hour]
                    )
                if weekday >= 0 and use == kind:
                    base = max(forecasts[e, v, 2].scale * shape, unit)
                    rest = week + _clip(x - median - week, 3 * base)
                    s.week_cov += slow * (_clip(rest / base, 5.0) * _clip(week / base, 5.0) - s.week_cov)
                    s.week_var += slow * (_clip(week / base, 5.0) ** 2 - s.week_var)
                    weekly[e, v, weekday, slot] += 0.4 * (rest - week)
                for i in range(DEPTH - 1, 0, -1):
                    recent[e, v, slot, kind, i] = recent[e, v, slot, kind, i - 1]
                recent[e, v, slot, kind, 0] = x
