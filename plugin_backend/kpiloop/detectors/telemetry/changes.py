"""What needs no model: how sudden each variable's change is, and whether it has frozen."""

from math import tau
from typing import Any, NamedTuple

import numpy as np

from kpiloop.detectors.contract import State
from kpiloop.detectors.telemetry.tuning import Spans, Tuning
from kpiloop.detectors.telemetry.vectors import HUGE, STEADY, TINY, median_of_three
from kpiloop.domain.arrays import Flags, Floats, Records, as_records, inlined, kernel, record_type

DAYS, SLOTS = 4, 96  # whose greatest changes are kept, and the parts of each
TURNS = (tau, 360.0)
RESOLUTION = 1e-6  # of float32, as a share of the value
STOPPED = 2  # in `Changes.frozen`: it stays at zero, which it never came near in training

_median = inlined(median_of_three)

# For each variable: what is learnt of it, and what is kept of its latest samples.
HABITS = record_type(
    *("square", "count"),  # the mean square of its changes, and of how many
    *("step_square", "step_count"),  # the same while a commanded step is followed
    *("moves", "steps"),  # how often it has moved, and how often after holding still
    "longest",  # run of repeats
    "zeros",  # samples in training that lay within a usual change of zero
    *("least", "greatest"),
    "turn",  # the angle at which it wraps, or 0
    dtype=float,
)
LATEST = record_type(
    *("first", "second", "third"),  # its values, the newest last
    *("origin", "away"),  # where it was before its last jump, and for how many more samples that counts
    "square",  # the mean square of its changes lately
    *("repeats", "frozen"),
    *("missed", "interval"),  # the steps since its last sample, and usually between two
    dtype=float,
)


class Changes(NamedTuple):
    """Each is time x variables. The floats are NaN where the value is missing, but a variable that is
    sampled more slowly than the rest holds its level between samples."""

    level: Floats  # the value; NaN for an angle, which has no level
    reference: Floats  # the median of the three values before
    sudden: Floats  # the change from that, divided by its scale
    frozen: Floats  # 1 if it has repeated itself for too long, or STOPPED, or else 0
    apart: Flags  # a long gap or a huge jump parts it from the values before
    stepping: Flags  # by time alone: a commanded step is being followed


def blank_model(variables: int, daily: bool) -> State:
    return {
        "habits": np.zeros((variables, len(HABITS))),
        # Each variable's greatest change in each slot of today and of the days before.
        "peaks": np.zeros((DAYS, SLOTS * daily, variables), np.float32),
        "today": np.zeros(1, np.int64),
    }


def blank_recent(variables: int) -> State:
    return {"latest": np.zeros((variables, len(LATEST))), "settling": np.zeros(1)}


def habits_of(own: State) -> Records:
    return as_records(own["habits"], HABITS)


def follow(
    own: State, values: Floats, days: Floats, marks: tuple[Flags, Flags], tuning: Tuning, spans: Spans
) -> Changes:
    """`days` are local days since 1970, with the time of day as their fraction, or NaN if unknown.

    `marks` say which samples are excluded, and which may be learnt from.
    """
    level, reference, sudden, frozen = np.full((4, *values.shape), np.nan, np.float32)
    found = Changes(
        level, reference, sudden, frozen, np.zeros(values.shape, bool), np.zeros(len(values), bool)
    )
    state = habits_of(own), as_records(own["latest"], LATEST), own["peaks"], own["today"], own["settling"]
    _follow(values, days, marks, bool(own["fits"]), tuning, spans, state, found)
    return found


@kernel
def _follow(
    values: Floats,
    days: Floats,
    marks: tuple[Flags, Flags],
    trained: bool,
    tuning: Tuning,
    spans: Spans,
    state: Any,
    out: Changes,
) -> None:
    (excluded, learning), (habits, latests, peaks, today, settling) = marks, state
    level, reference, sudden, frozen, apart, stepping = out
    routine, known = np.zeros(len(habits), np.float32), (-1, -1)
    for at in range(len(values)):
        day = slot = -1
        if peaks.shape[1] and days[at] == days[at]:
            day, slot = int(np.floor(days[at])), int(days[at] % 1 * SLOTS)
            if (day, slot) != known:
                _routine(peaks, today, day, slot, routine)
                known = day, slot

        settling[0] = max(settling[0] - 1, 0)
        for column in range(0 if settling[0] else len(habits)):
            latest, value = latests[column], values[at, column]
            stepped = latest.repeats >= tuning.window and np.isfinite(value) and value != latest.third
            # In training, a value's first move is taken for a step, so that one is enough to learn from.
            if stepped and (_is_command(habits[column], tuning) or not (trained or habits[column].moves)):
                settling[0] = 2 * tuning.window
        # However many values step, half of the samples at least are judged in full.
        stepping[at] = settling[0] > tuning.window

        for column in range(len(habits)):
            habit, latest, value = habits[column], latests[column], np.float64(values[at, column])
            if not np.isfinite(value):
                latest.missed += 1
                if latest.missed < latest.interval and not habit.turn:
                    level[at, column], frozen[at, column] = latest.third, latest.frozen
                continue
            value = min(max(value, -HUGE), HUGE)
            habit.longest *= 1 - learning[at] / spans.archive  # so that one old freeze is forgotten
            frozen[at, column] = latest.frozen = _frozen(value, habit, latest, learning[at], trained, tuning)
            gap = _resume(value, latest)
            jump = value - latest.third
            change = _change(value, habit, latest)
            variance = _variance(value, tuning.routine * routine[column], stepping[at], habit, latest, tuning)
            _learn(change**2, variance, stepping[at], habit, latest, learning[at], tuning, spans)
            square = _away(value, change, variance, latest, tuning, spans)
            ready = habit.count > 2 * tuning.window  # else too few changes say what is usual
            sudden[at, column] = np.sqrt(square / (variance + square / tuning.most**2)) if ready else 0
            level[at, column], reference[at, column] = np.nan if habit.turn else value, value - change
            apart[at, column] = gap > spans.smoothing or jump**2 > tuning.most**2 * variance
            if slot >= 0 and not excluded[at]:  # a fault that comes each day is no routine
                peaks[day % DAYS, slot, column] = max(peaks[day % DAYS, slot, column], abs(change))


@inlined
def _routine(peaks: Floats, today: Any, day: int, slot: int, out: Floats) -> None:
    """The change that each variable reached near this time on two of the three days before."""
    for passed in range(min(day - today[0], DAYS)):  # a new day takes the place of the oldest
        for old in range(SLOTS):
            for column in range(len(out)):
                peaks[(day - passed) % DAYS, old, column] = 0
    today[0] = day
    first, second, third = peaks[(day - 1) % DAYS], peaks[(day - 2) % DAYS], peaks[(day - 3) % DAYS]
    for at in range(len(out)):
        out[at] = _median(_near(first, slot, at), _near(second, slot, at), _near(third, slot, at))


@inlined
def _near(peaks: Floats, slot: int, column: int) -> float:
    return float(max(peaks[slot - 1, column], peaks[slot, column], peaks[(slot + 1) % SLOTS, column]))


@inlined
def _is_command(habit: Any, tuning: Tuning) -> bool:
    """A value that only moves in steps."""
    return bool(habit.steps > tuning.command * habit.moves)


@inlined
def _frozen(value: float, habit: Any, latest: Any, learning: bool, trained: bool, tuning: Tuning) -> int:
    habit.zeros += value**2 <= habit.square and learning and not trained
    if not latest.interval:
        return 0
    if value != latest.third:
        if learning:
            habit.moves += 1
            habit.steps += latest.repeats >= tuning.window
            # A sensor that froze once is found nearly as soon the next time, but a habit is learnt.
            habit.longest = max(habit.longest, min(latest.repeats, 2 * habit.longest + 1))
        latest.repeats = 0
        return 0
    latest.repeats += 1
    if learning and not trained:
        habit.longest = max(habit.longest, latest.repeats)
    restless = habit.moves > tuning.restless * habit.longest and not _is_command(habit, tuning)
    if restless and value == 0 and not habit.zeros:
        return STOPPED
    return int(restless and latest.repeats > tuning.frozen * habit.longest + tuning.window)


@inlined
def _resume(value: float, latest: Any) -> float:
    """Start afresh after a gap, and give its length. A variable that is always sampled slowly has none."""
    interval = latest.missed + 1
    gap = interval if interval > 2 * latest.interval else 0.0
    if gap:
        latest.first = latest.second = latest.third = value
    latest.interval, latest.missed = min(interval, 2 * latest.interval + 1), 0
    return float(gap)


@inlined
def _change(value: float, habit: Any, latest: Any) -> float:
    """From the median of the values before, so that a spike counts once. An angle takes the short way."""
    habit.least, habit.greatest = min(habit.least, value), max(habit.greatest, value)
    width = 2 * max(-habit.least, habit.greatest) if habit.least < 0 else habit.greatest
    for full in TURNS:
        rest = full - abs(value - latest.third)
        if rest < full / 8 and rest**2 < 16 * habit.square and width <= full * (1 + STEADY):
            habit.turn = full
    turn = habit.turn = habit.turn if width <= habit.turn * (1 + STEADY) else 0.0
    first, second, third = value - latest.first, value - latest.second, value - latest.third
    latest.first, latest.second, latest.third = latest.second, latest.third, value
    if turn:
        first, second, third = _wrapped(first, turn), _wrapped(second, turn), _wrapped(third, turn)
    return float(_median(first, second, third))


@inlined
def _wrapped(angle: float, turn: float) -> float:
    return (angle + turn / 2) % turn - turn / 2


@inlined
def _variance(value: float, routine: float, stepping: bool, habit: Any, latest: Any, tuning: Tuning) -> float:
    """The square of the greatest change that is usual: ever, lately, at this time of day, or while a
    commanded step is followed."""
    finest = max(abs(value) * (RESOLUTION if habit.square else STEADY), TINY)
    step = tuning.window * (habit.step_square - 2 * habit.square) if stepping else 0.0
    return float(max(habit.square, latest.square, routine**2, finest**2, step))


@inlined
def _learn(
    square: float,
    variance: float,
    stepping: bool,
    habit: Any,
    latest: Any,
    learning: bool,
    tuning: Tuning,
    spans: Spans,
) -> None:
    if stepping:
        if learning:
            habit.step_count = min(habit.step_count + 1, spans.archive)
            habit.step_square += (square - habit.step_square) / habit.step_count
        return
    bounded = min(square, tuning.most**2 * variance) if habit.square else square
    latest.square += (bounded - latest.square) / tuning.lately
    if learning:
        habit.count = min(habit.count + 1, spans.archive)
        habit.square += (bounded - habit.square) / habit.count


@inlined
def _away(value: float, change: float, variance: float, latest: Any, tuning: Tuning, spans: Spans) -> float:
    """The square of a change, or less if it leads back to where the last jump came from."""
    latest.away = max(latest.away - 1, 0)
    square, away = change**2, (value - latest.origin) ** 2 if latest.away else np.inf
    if away >= square > tuning.jump**2 * variance:
        latest.origin, latest.away = value - change, spans.period
    elif away < tuning.jump**2 * variance:  # it is back, though its change shows for one more sample
        latest.away = min(latest.away, 2)
    return float(min(square, away))
