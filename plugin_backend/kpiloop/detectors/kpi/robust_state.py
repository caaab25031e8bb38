"""The default KPI detector's constants, and the records that it keeps. All zeros is a new series."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np

from kpiloop.domain.time import DAY
from kpiloop.domain.traces import ALMOST_NOTHING

Record = Any  # of one of the types below, or an array of them
HUGE = 1e30
PERIODS = 12  # of a day, for noise, peaks and the floor


class Tuning(NamedTuple):
    """The constants that were chosen on data. A unit is a forecast's usual error."""

    day: int  # in steps, as are the next four
    training: int
    shift: int  # an alarm that lasts this long is a change of level
    frozen: int  # so many repeats of one value are an alarm, on a series that seldom repeats
    lull: int  # quiet samples that do not yet end an anomaly
    quick: float  # learning rates: of the level of the last samples,
    slow: float  # of the last day,
    scale: float  # of the units,
    noise: float  # of the noise at a time of day,
    floor: float  # and of the lowest value at a time of day

    profile: float = 0.25  # its learning rate, by the day
    clip: float = 6.0  # no sample teaches more than an error of this many units would
    local: float = 0.8  # how far a unit follows the noise at its time of day
    precision: float = 5e-4  # the least unit, as a share of the value
    sparse: float = 0.45  # and as a share of the peaks, on a series that hardly ever moves
    seldom: float = 0.02  # the share of repeats below which a series can be frozen
    gain: float = 2.0  # of the score
    faint: float = 0.08  # no relative change counts as less, since a success rate moves little,
    plain: float = 0.45  # and none as more
    regular: float = 0.25  # nor does the unit count as a smaller share of the swing
    bursts: float = 3.3  # a count's rises weigh half once its unit is the mean divided by this
    peaks: float = 0.03  # the share of the second highest daily peak that counts as noise,
    noisiest: float = 1.6  # and the most that this divides a score by
    fade: float = 0.96  # what remains of a peak after a day
    fall: float = 1.0  # the weight of the log scale for falls toward zero
    low: float = 0.6  # a fall below this share of the baseline scores more the longer it lasts,
    nothing: float = ALMOST_NOTHING  # and one below this share is an outage
    recurring: float = 2.0  # a recurring deviation is normal up to this many times its earlier size,
    wander: int = 4  # and within this many hours of its earlier time
    far: float = 4.5  # this many swings from the mean is a deviation, whatever the profile says
    holiday: int = 3  # samples on the other kind of day's profile that make a holiday
    candidate: float = 0.55  # the share of the alert line that makes a candidate, and keeps an alarm on
    former: int = 35  # days for which the level before a change is remembered,
    settled: int = 7  # if it had lasted so many

    @classmethod
    def at(cls, step: int) -> "Tuning":
        day = DAY // step
        cycle = max(day, 4)  # at long steps, a day holds too few samples to learn from
        quick, visit = (6 * cycle) ** -0.3, min(PERIODS / day, 1.0)
        shift = round(12 * (day / 24) ** 0.2)
        lengths = day, max(3 * day, 5), shift, 2 * shift // 3, ceil(1 / (3 * quick))
        return cls(*lengths, quick, 1 / cycle, 1 / (3 * cycle), 0.1 * visit, 0.03 * visit)


class Forecast(NamedTuple):
    profile: float
    quick: float
    slow: float
    quick_unit: float
    unit: float  # of the slow forecast
    former: float  # the level before a change, or else the slow forecast
    expected: float  # the former level, or how far back to it the series has come
    lowest: float  # what a fall is measured from; zero unless the series is steady


RISE, FALL = 0, 1
F32, I32 = np.float32, np.int32

# Where a sample falls in the calendar. Its slot's twin is the same time on the other kind of day.
# `before` and `after` are the periods beside its own.
TIME = np.dtype(
    [
        *(("tick", np.int64), ("day", I32), ("slot", np.uint16), ("twin", np.uint16)),
        *((name, np.uint8) for name in ("period", "before", "after", "hour")),
        ("month_end", np.uint8),  # on a month's last day, 1 or 2 by turns; else 0
    ],
    align=True,
)

# A time of day. GUESSED is taken from the other kind of day, or from before a change of level.
UNSEEN, GUESSED, SEEN_ONCE = 0, 1, 2
SLOT = np.dtype([("mean", F32), ("former", F32), ("visits", np.uint8)])

SERIES = np.dtype(
    [
        ("trained", np.int64),  # the tick at which training ends
        *((name, I32) for name in ("seen", "day", "month_end")),  # samples learnt; the latest one's TIME
        # The forecasts.
        *((name, F32) for name in ("recent", "anchor")),  # quick averages of the values and the profile
        ("offset", F32),  # a slow average of the residuals from the profile
        *((name, F32) for name in ("quick_unit", "unit")),  # mean absolute errors: quick and slow
        *((name, F32) for name in ("mean", "swing")),  # of the values, and of their distance from that
        *((name, F32) for name in ("last", "repeats")),  # the last value, and the share that repeat it
        ("noise", F32, PERIODS),  # the quick forecast's error, in units
        ("floor", F32, PERIODS),  # the lowest value of late
        # The slot that is being filled.
        *(("slot", np.uint16), ("twin", np.uint16), ("count", I32)),
        *((name, F32) for name in ("total", "residual")),
        # The greatest residuals, for RISE and FALL.
        *((name, F32, 2) for name in ("today", "highest", "second")),
        ("blip", F32),  # the least unit that they call for
        ("peaks", F32, (2, PERIODS)),
        ("month_ends", F32, (2, 2)),
        # Hours of the day, as bits: with a deviation, and with a long one. Today first, then the days before.
        ("unusual", I32, 8),
        ("long", I32, 15),
        *((name, I32) for name in ("recurring", "run")),  # today's hours; unusual samples in a row
        # The anomaly, in samples: since its first alarm, since its last high score, and in an outage.
        *((name, I32) for name in ("age", "quiet", "outage")),
        *((name, F32) for name in ("observed", "expected")),  # averages since its first alarm
        # The latest change of level: its day and size, what was before it, and samples at the former level.
        ("changed", I32),
        *((name, F32) for name in ("change", "former_mean", "former_swing", "former_unit", "former_quick")),
        ("back", I32),
        # Samples in a row: far below the baseline, on the other kind of day's profile, and of one value.
        *((name, I32) for name in ("low", "holiday", "flat")),
        *((name, np.int8) for name in ("level", "fractional", "reset")),
        ("accepted", np.int8),  # the level has changed, and no normal sample has followed yet
        ("visits", np.uint8),  # of the latest sample's slot
    ],
    align=True,
)
