"""Telemetry as vectors: each variable's value and its latest change, on one common scale."""

from typing import Any

import numpy as np

from kpiloop.domain.arrays import Floats, kernel

LOOKBACK = 3  # a change is from the median of this many samples, so that a spike counts once
TINY, HUGE = 1e-20, 1e18  # beyond any measurement, and their ratio still fits float32
RARE = 0.01  # the share of values at each end that the usual range leaves out
FENCE = 30  # a rare value this many usual ranges away does not stretch the scale any further
MAX_REACH = 1e3  # the greatest standardised value
STEADY = 1e-3  # a constant has no spread, so its scale is this share of its value
BROKEN_CONSTANT = 16.0  # and its standardised value is at most this


def median_of_three(first: Any, second: Any, third: Any) -> Any:
    """Of numbers or of arrays."""
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))


def with_changes(before: Floats, values: Floats) -> Floats:
    """Time x (values, changes). `before` holds the LOOKBACK samples that came last, and is advanced."""
    past = np.concatenate([before, np.where(np.isinf(values), np.nan, values.clip(-HUGE, HUGE))])
    before[:] = past[-LOOKBACK:]
    first, second, third, now = past[:-3], past[1:-2], past[2:-1], past[3:]
    return np.hstack([now, now - median_of_three(first, second, third)])


def scaling_of(vectors: Floats) -> Floats:
    """Each column's centre, scale, and greatest standardised value. One hardly seen has no centre."""
    columns, scaling = vectors.T.copy(), np.empty((3, vectors.shape[1]), np.float32)
    columns.sort()
    _scaling(columns, scaling[0], scaling[1], scaling[2])
    return scaling


@kernel
def _scaling(columns: Floats, centres: Floats, scales: Floats, reaches: Floats) -> None:
    """The scale is the geometric mean of the standard deviation and a sixth of the range. The first
    alone lets a spiky variable drown the rest; the second alone lets one old spike silence it."""
    for at in range(len(columns)):
        ordered, count = columns[at], columns.shape[1]
        while count and np.isnan(ordered[count - 1]):
            count -= 1
        if count < 4:
            centres[at], scales[at], reaches[at] = np.nan, 1, 0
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
        scale = np.sqrt(np.sqrt(squares / count - (total / count) ** 2) * (highest - lowest) / 6)
        centres[at], reaches[at] = centre, MAX_REACH if scale else BROKEN_CONSTANT
        scales[at] = max(scale if scale else abs(centre) * STEADY, TINY)


def scaled(vectors: Floats, scaling: Floats, weights: Floats) -> Floats:
    """Standardised and weighted."""
    out = np.empty_like(vectors)
    _apply(vectors, scaling[0], scaling[1], scaling[2], weights, out)
    return out


@kernel
def _apply(
    vectors: Floats, centre: Floats, scale: Floats, reach: Floats, weights: Floats, out: Floats
) -> None:
    for at in range(len(vectors)):
        for column in range(len(weights)):
            value, most = (vectors[at, column] - centre[column]) / scale[column], reach[column]
            value = most if value > most else value  # unlike min and max, this keeps NaN
            out[at, column] = weights[column] * (-most if value < -most else value)
