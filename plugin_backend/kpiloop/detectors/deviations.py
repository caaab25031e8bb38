"""What a deviation is like, in terms that compare between entities: evidence for the classifier."""

import numpy as np

from kpiloop.detectors.contract import State
from kpiloop.domain.arrays import Floats, Ints, kernel

SIGNALS = ("breadth", "suddenness", "rise", "lately", "novelty", "habit", "routine")
ROUNDING = 1e-5  # units
SLOTS = 96
LATELY = 30  # samples


def blank(variables: int) -> State:
    return {"trend": np.zeros(2), "blame": np.zeros(variables), "profile": np.zeros((2, SLOTS))}


def describe(
    own: State,
    vectors: Floats,
    units: Floats,
    nearest: Floats,
    weights: Floats,
    heights: Floats,
    ages: Ints,
    period: int,
) -> tuple[Floats, Floats, Floats]:
    """Each variable's expected value and share of the squared distance, and the signals."""
    expected, shares = np.empty((2, len(vectors), len(own["blame"])), np.float32)
    signals = np.empty((len(vectors), len(SIGNALS)), np.float32)
    centre, unit = own["scale"][0], own["scale"][1] / np.where(weights, weights, 1)
    _compare(vectors, units, nearest, centre, unit, expected, shares, signals)
    _recall(heights, ages, period, own["trend"], own["blame"], own["profile"], shares, signals)
    return expected, shares, signals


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
        total = sudden = rise = 0.0
        for variable in range(width):
            square = furthest = 0.0
            for column in range(variable, 2 * width, width):
                gap = units[at, column] - nearest[at, column]
                if abs(gap) > ROUNDING:
                    off = vectors[at, column] - centre[column] - nearest[at, column] * unit[column]
                    furthest = off if abs(off) > abs(furthest) else furthest
                    square, rise = square + gap * gap, rise + gap * abs(gap)
                    sudden += gap * gap * (column >= width)
            expected[at, variable], shares[at, variable] = vectors[at, variable] - furthest, square
            total += square
        focus = 0.0
        for variable in range(width):
            shares[at, variable] = shares[at, variable] / total if total else 1 / width
            focus += shares[at, variable] ** 2
        signals[at, 0] = 1 / focus if total else 0
        signals[at, 1] = sudden / total if total else 0
        signals[at, 2] = rise / total if total else 0


@kernel
def _recall(
    heights: Floats,
    ages: Ints,
    period: int,
    trend: Floats,
    blame: Floats,
    profile: Floats,
    shares: Floats,
    signals: Floats,
) -> None:
    width = len(blame)
    for at in range(len(heights)):
        height = min(heights[at], 4.0)
        habit = blamed = 0.0
        for variable in range(width):
            share = shares[at, variable]
            habit += share * blame[variable]
            blamed += blame[variable]
            blame[variable] += (share * min(height, 1.0) ** 2 - blame[variable]) / (3 * period)
        slot = ages[at] % period * SLOTS // period
        today = ages[at] // period % 2
        if ages[at] % period == 0:
            profile[today] = 0
        profile[today, slot] = max(profile[today, slot], height)
        signals[at, 3] = trend[0]
        signals[at, 4] = (height + 0.1) / (trend[1] + 0.1)
        signals[at, 5] = habit / (blamed + 1e-6)
        signals[at, 6] = profile[1 - today, slot]
        trend[0] += (height - trend[0]) / LATELY
        trend[1] += (height - trend[1]) / (period / 4)
