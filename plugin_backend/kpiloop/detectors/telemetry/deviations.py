"""What a deviation is like: which variables are to blame, and scale-free evidence for the classifier."""

from typing import NamedTuple

import numpy as np

from kpiloop.detectors.contract import State
from kpiloop.domain.arrays import Floats, Ints, kernel

SIGNALS = (
    "breadth",  # how many variables share the deviation
    "suddenness",  # the share of it that lies in their changes and not in their values
    "lately",  # the mean height of the latest samples
    "novelty",  # the height against that of the last few hours
    "habit",  # how far the same variables were to blame in the last few periods
    "routine",  # the height at this time of the period before
)
BREADTH, SUDDENNESS, LATELY, NOVELTY, HABIT, ROUTINE = range(len(SIGNALS))
LATEST = 30  # samples
SLOTS = 96  # of a period
TALLEST = 4.0  # one wild height must not colour the signals for long
ROUNDING = 1e-5  # units


class Blame(NamedTuple):
    expected: Floats
    shares: Floats  # of the squared gap to the nearest nominal point
    signals: Floats


def blank(variables: int) -> State:
    return {
        "means": np.zeros(2),  # of the height, over the latest samples and over a quarter of a period
        "blamed": np.zeros(variables),
        # Each slot's greatest height in odd and in even periods, and which period that was.
        "peaks": np.zeros((2, SLOTS), np.float32),
        "dates": np.zeros((2, SLOTS), np.int64),
    }


def compare(vectors: Floats, units: Floats, nearest: Floats, centre: Floats, unit: Floats) -> Blame:
    """`units` are the vectors on the scale of `nearest`. Signals that need the past are left to `recall`."""
    expected, shares = np.empty((2, len(vectors), vectors.shape[1] // 2), np.float32)
    signals = np.zeros((len(vectors), len(SIGNALS)), np.float32)
    _compare(vectors, units, nearest, centre, unit, expected, shares, signals)
    return Blame(expected, shares, signals)


def recall(own: State, blame: Blame, heights: Floats, ticks: Ints, period: int) -> None:
    """Fill in the signals that compare with the entity's past, and add to that past."""
    past = own["means"], own["blamed"], own["peaks"], own["dates"]
    _recall(np.minimum(heights, TALLEST), ticks, period, *past, blame.shares, blame.signals)


@kernel
def _compare(
    vectors: Floats,
    units: Floats,
    nearest: Floats,
    centre: Floats,
    unit: Floats,
    expected: Floats,
    shares: Floats,
    signals: Floats,
) -> None:
    """The nearest point gives a variable a value and a change. Whichever is further off sets `expected`."""
    width = shares.shape[1]
    for at in range(len(vectors)):
        total = sudden = 0.0
        for variable in range(width):
            square = furthest = 0.0
            for column in (variable, width + variable):
                gap = units[at, column] - nearest[at, column]
                if abs(gap) > ROUNDING:
                    off = vectors[at, column] - centre[column] - nearest[at, column] * unit[column]
                    furthest = off if abs(off) > abs(furthest) else furthest
                    square += gap * gap
                    sudden += gap * gap * (column >= width)
            expected[at, variable], shares[at, variable] = vectors[at, variable] - furthest, square
            total += square
        focus = 0.0
        for variable in range(width):
            shares[at, variable] = shares[at, variable] / total if total else 1 / width
            focus += shares[at, variable] * shares[at, variable]
        if total:
            signals[at, BREADTH], signals[at, SUDDENNESS] = 1 / focus, sudden / total


@kernel
def _recall(
    heights: Floats,
    ticks: Ints,
    period: int,
    means: Floats,
    blamed: Floats,
    peaks: Floats,
    dates: Ints,
    shares: Floats,
    signals: Floats,
) -> None:
    for at in range(len(heights)):
        height = heights[at]
        signals[at, LATELY], signals[at, NOVELTY] = means[0], (height + 0.1) / (means[1] + 0.1)
        means[0] += (height - means[0]) / LATEST
        means[1] += (height - means[1]) / (period / 4)

        same, total, weight = 0.0, 1e-6, min(height * height, 1.0)
        for variable in range(len(blamed)):
            same, total = same + shares[at, variable] * blamed[variable], total + blamed[variable]
            blamed[variable] += (shares[at, variable] * weight - blamed[variable]) / (3 * period)
        signals[at, HABIT] = same / total

        date, slot = ticks[at] // period, ticks[at] % period * SLOTS // period
        now, before = date % 2, 1 - date % 2
        signals[at, ROUTINE] = peaks[before, slot] if dates[before, slot] == date - 1 else 0
        if dates[now, slot] != date or height > peaks[now, slot]:
            peaks[now, slot], dates[now, slot] = height, date
