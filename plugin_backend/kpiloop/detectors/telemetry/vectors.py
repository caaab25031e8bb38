"""Telemetry as vectors: each variable's value and its latest change, on one common scale."""

import numpy as np

from kpiloop.domain.arrays import Floats, kernel

LOOKBACK = 3  # a change is from the median of this many samples, so that a spike counts once
TINY, HUGE = 1e-20, 1e18  # beyond any measurement, and their ratio still fits float32
RARE = 0.01  # the share of values at each end that the usual range leaves out
FENCE = 30  # a rare value this many usual ranges away does not stretch the unit any further
MAX_UNITS = 1e3
STEADY = 1e-3  # a constant has no spread, so its unit is this share of its value
BROKEN_CONSTANT = 16.0  # and no move of it counts as more units than this


def with_changes(before: Floats, values: Floats) -> Floats:
    """Time x (values, changes). `before` holds the LOOKBACK samples that came last, and is advanced."""
    past = np.concatenate([before, np.where(np.isinf(values), np.nan, values.clip(-HUGE, HUGE))])
    before[:] = past[-LOOKBACK:]
    first, second, third, now = past[:-3], past[1:-2], past[2:-1], past[3:]
    median = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
    return np.hstack([now, now - median])


def scale_of(vectors: Floats) -> Floats:
    """Each column's centre, unit, and reach in units. A column that was hardly seen has no centre."""
    columns, scale = vectors.T.copy(), np.empty((3, vectors.shape[1]), np.float32)
    columns.sort()
    _scale(columns, scale[0], scale[1], scale[2])
    return scale


@kernel
def _scale(columns: Floats, centres: Floats, units: Floats, reaches: Floats) -> None:
    """The unit is the geometric mean of the standard deviation and a sixth of the range. The first
    alone lets a spiky variable drown the rest; the second alone lets one old spike silence it."""
    for at in range(len(columns)):
        ordered, count = columns[at], columns.shape[1]
        while count and np.isnan(ordered[count - 1]):
            count -= 1
        if count < 4:
            centres[at], units[at], reaches[at] = np.nan, 1, 0
            continue
        # One absurd reading at either end is left out, however short the column.
        lowest, highest, rare = np.float64(ordered[1]), np.float64(ordered[count - 2]), int(count * RARE)
        low, centre, high = ordered[rare], ordered[count // 2], ordered[count - 1 - rare]
        if low < high:
            fence = FENCE * (high - low)
            lowest, highest = max(lowest, low - fence), min(highest, high + fence)
        total = squares = 0.0
        for row in range(count):
            offset = min(max(ordered[row], lowest), highest) - centre
            total, squares = total + offset, squares + offset * offset
        unit = np.sqrt(np.sqrt(squares / count - (total / count) ** 2) * (highest - lowest) / 6)
        centres[at], reaches[at] = centre, MAX_UNITS if unit else BROKEN_CONSTANT
        units[at] = max(unit if unit else abs(centre) * STEADY, TINY)


def scaled(vectors: Floats, scale: Floats, weights: Floats) -> Floats:
    """In weighted units from the centre."""
    units = np.empty_like(vectors)
    _apply(vectors, scale[0], scale[1], scale[2], weights, units)
    return units


@kernel
def _apply(
    vectors: Floats, centre: Floats, unit: Floats, reach: Floats, weights: Floats, out: Floats
) -> None:
    for at in range(len(vectors)):
        for column in range(len(weights)):
            value, most = (vectors[at, column] - centre[column]) / unit[column], reach[column]
            value = most if value > most else value  # unlike min and max, this keeps NaN
            out[at, column] = weights[column] * (-most if value < -most else value)
