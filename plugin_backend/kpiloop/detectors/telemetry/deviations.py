"""What a deviation is like: which variables contribute, and scale-free evidence for the classifier.

Distances are normalised: the control limit is 1.
"""

from typing import NamedTuple

import numpy as np

from kpiloop.detectors.contract import State
from kpiloop.domain.arrays import Floats, Ints, kernel

SIGNALS = (
    "breadth",  # how many variables share the deviation
    "suddenness",  # the share of it that lies in their changes and not in their values
    "lately",  # the mean distance of the latest samples
    "novelty",  # the distance against that of the last few hours
    "habit",  # how far the same variables contributed in the last few periods
    "routine",  # the distance at this time of the period before
)
BREADTH, SUDDENNESS, LATELY, NOVELTY, HABIT, ROUTINE = range(len(SIGNALS))
RECENT = 30  # samples
SLOTS = 96  # of a period
MAX_DISTANCE = 4.0  # one wild distance must not colour the signals for long
ROUNDING = 1e-5  # of a standardised value
History = tuple[Floats, Floats, Floats, Ints]  # in the order of `fresh`


class Deviation(NamedTuple):
    expected: Floats
    shares: Floats  # of the squared gap to the nearest nominal point
    signals: Floats


def fresh(variables: int) -> State:
    return {
        "means": np.zeros(2),  # of the distance, over the latest samples and over a quarter of a period
        "contributed": np.zeros(variables),
        # Each slot's greatest distance in odd and in even periods, and which period that was.
        "peaks": np.zeros((2, SLOTS), np.float32),
        "dates": np.zeros((2, SLOTS), np.int64),
    }


def compare(vectors: Floats, points: Floats, nearest: Floats, centre: Floats, scale: Floats) -> Deviation:
    """`points` are the vectors on the scale of `nearest`. Signals that need the past are left empty."""
    expected, shares = np.empty((2, len(vectors), vectors.shape[1] // 2), np.float32)
    out = Deviation(expected, shares, np.zeros((len(vectors), len(SIGNALS)), np.float32))
    _compare(vectors, points, nearest, centre, scale, out)
    return out


def add_history_signals(own: State, found: Deviation, distances: Floats, ticks: Ints, period: int) -> None:
    """Fill in the signals that compare with the entity's past, and add to that past."""
    past = own["means"], own["contributed"], own["peaks"], own["dates"]
    _history(np.minimum(distances, MAX_DISTANCE), ticks, period, past, found)


@kernel
def _compare(
    vectors: Floats, points: Floats, nearest: Floats, centre: Floats, scale: Floats, out: Deviation
) -> None:
    """The nearest point gives a variable a value and a change. Whichever is further off sets `expected`."""
    (expected, shares, signals), width = out, out.shares.shape[1]
    for at in range(len(vectors)):
        total = sudden = 0.0
        for variable in range(width):
            square = furthest = 0.0
            for column in (variable, width + variable):
                gap = points[at, column] - nearest[at, column]
                if abs(gap) > ROUNDING:
                    off = vectors[at, column] - centre[column] - nearest[at, column] * scale[column]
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
def _history(distances: Floats, ticks: Ints, period: int, past: History, found: Deviation) -> None:
    (means, contributed, peaks, dates), (_, shares, signals) = past, found
    for at in range(len(distances)):
        distance = distances[at]
        signals[at, LATELY], signals[at, NOVELTY] = means[0], (distance + 0.1) / (means[1] + 0.1)
        means[0] += (distance - means[0]) / RECENT
        means[1] += (distance - means[1]) / (period / 4)

        same, total, weight = 0.0, 1e-6, min(distance * distance, 1.0)
        for variable in range(len(contributed)):
            same, total = same + shares[at, variable] * contributed[variable], total + contributed[variable]
            contributed[variable] += (shares[at, variable] * weight - contributed[variable]) / (3 * period)
        signals[at, HABIT] = same / total

        date, slot = ticks[at] // period, ticks[at] % period * SLOTS // period
        now, before = date % 2, 1 - date % 2
        signals[at, ROUTINE] = peaks[before, slot] if dates[before, slot] == date - 1 else 0
        if dates[now, slot] != date or distance > peaks[now, slot]:
            peaks[now, slot], dates[now, slot] = distance, date
