"""The default KPI detector's constants, and the records that it keeps. All zeros is a new series."""

from typing import NamedTuple

import numpy as np

from kpiloop.domain.time import DAY


class Tuning(NamedTuple):
    """Every constant that was chosen on data. A unit is a forecast's usual error."""

    day: int  # in steps, as are the next two
    training: int
    shift: int  # an alarm that lasts this long is a change of level
    quick: float  # learning rates: of the level of the last samples,
    medium: float  # of the last hours,
    slow: float  # of the last day,
    scale: float  # and of the units

    profile: float = 0.25  # the learning rates, by the day, of the profile,
    noise: float = 0.1  # of the noise at a time of day,
    floor: float = 0.03  # and of the lowest value at a time of day
    clip: float = 4.0  # no sample teaches more than an error of this many units would
    local: float = 0.6  # how far a unit follows the noise at its time of day
    precision: float = 5e-4  # the least unit, as a share of the value
    visibility: float = 0.3  # the power of the relative change in the score
    peaks: float = 0.05  # the share of the second highest daily peak that counts as noise,
    sparse: float = 0.45  # and on a series that hardly ever moves
    fade: float = 0.96  # what remains of a peak after a day
    fall: float = 1.0  # the weight of the log scale for falls toward zero
    low: float = 0.6  # a fall below this share of the baseline scores more the longer it lasts,
    nothing: float = 0.15  # and one below this share is an outage
    recurring: float = 2.0  # a recurring deviation is normal up to this many times its earlier size
    far: float = 4.5  # this many swings from the mean is a deviation, whatever the profile says
    holiday: int = 3  # samples on the other kind of day's profile that make a holiday
    candidate: float = 0.55  # the share of the alert line that makes a candidate,
    hold: float = 0.5  # and that keeps an alarm on
    former: int = 35  # days for which the level before a change is remembered

    @classmethod
    def at(cls, step: int) -> "Tuning":
        day = DAY // step
        cycle = max(day, 4)  # at long steps, a day holds too few samples to learn from
        rates = (6 * cycle) ** -0.3, (6 * cycle) ** -0.55, 1 / cycle, 1 / (3 * cycle)
        return cls(day, max(3 * day, 5), round(12 * (day / 24) ** 0.2), *rates)


PERIODS = 12  # of a day, for noise, peaks and the floor
RISE, FALL = 0, 1
F32, I32 = np.float32, np.int32

# Where a sample falls in the calendar. Its slot's twin is the same time on the other kind of day.
TIME = np.dtype(
    [("tick", np.int64)]
    + [(name, I32) for name in ("slot", "twin", "period", "hour", "day")]
    + [("month_end", I32)]  # on a month's last day, 1 or 2 by turns; else 0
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
        *((name, F32) for name in ("medium", "slow")),  # averages of the residuals from the profile
        ("units", F32, 3),  # mean absolute errors: quick, medium and slow
        *((name, F32) for name in ("mean", "swing")),  # of the values, and of their distance from that
        *((name, F32) for name in ("last", "repeats")),  # the last value, and the share that repeat it
        ("noise", F32, PERIODS),  # the quick forecast's error, in units
        ("floor", F32, PERIODS),  # the lowest value of late
        # The slot that is being filled.
        *((name, I32) for name in ("slot", "twin", "count")),
        *((name, F32) for name in ("total", "residual")),
        # The greatest residuals, for RISE and FALL.
        *((name, F32, 2) for name in ("today", "highest", "second")),
        ("peaks", F32, (2, PERIODS)),
        ("month_ends", F32, (2, 2)),
        # Hours of the day, as bits: those with a deviation, by weekday; with a long one, over two weeks.
        ("unusual", I32, 7),
        ("long", I32, 14),
        *((name, I32) for name in ("recurring", "run")),  # today's hours; unusual samples in a row
        # The anomaly, in samples: since its first alarm, since its last high score, and in an outage.
        *((name, I32) for name in ("age", "quiet", "outage")),
        *((name, F32) for name in ("observed", "expected")),  # averages since its first alarm
        # The latest change of level: its day and size, what was before it, and samples at the former level.
        ("changed", I32),
        *((name, F32) for name in ("change", "former_mean", "former_swing")),
        ("former_units", F32, 3),
        ("back", I32),
        # Samples in a row: far below the baseline, and on the other kind of day's profile.
        *((name, I32) for name in ("low", "holiday")),
        *((name, np.int8) for name in ("level", "fractional", "reset")),
        ("accepted", np.int8),  # the level has changed, and no normal sample has followed yet
        ("visits", np.uint8),  # of the latest sample's slot
    ],
    align=True,
)
