"""Samples at any times, put onto a regular grid. Files, InfluxQL and Flux all come through here."""

from collections.abc import Collection

import numpy as np

from kpiloop.domain.arrays import Floats, Ints
from kpiloop.domain.errors import InvalidInput

MOST_SERIES = 2_000_000
MOST_VALUES = 1_000_000_000  # in one grid: 4 GB


def check_size(entities: int, length: int, variables: int) -> None:
    if entities * variables > MOST_SERIES:
        raise InvalidInput(
            f"{entities:,} entities of {variables:,} variables are over the limit of {MOST_SERIES:,} series; "
            "take fewer entities or variables at a time"
        )
    if entities * length * variables > MOST_VALUES:
        raise InvalidInput(
            f"{entities * variables:,} series of {length:,} periods are over the limit of "
            f"{MOST_VALUES:,} values; take a shorter time or a longer step"
        )


def place(
    rows: Ints, periods: Ints, samples: Floats, shape: tuple[int, int], summed: Collection[int] = ()
) -> Floats:
    """Entities x time x columns, from each sample's entity row and period.

    Samples that share a period are averaged, or added up in the `summed` columns. What is not finite
    is missing.
    """
    width, size = samples.shape[1], shape[0] * shape[1]
    check_size(*shape, width)
    slots = rows.astype(np.int64) * shape[1] + periods
    placed = np.full((size, width), np.nan, np.float32)
    taken = np.zeros(size, np.bool_)
    taken[slots] = True
    with np.errstate(invalid="ignore", over="ignore"):
        if np.count_nonzero(taken) == len(slots):
            placed[slots] = samples
        else:
            for index, column in enumerate(samples.T):
                known = np.isfinite(column)
                total = np.bincount(slots[known], column[known], size)
                count = np.bincount(slots[known], minlength=size)
                placed[:, index] = total / (np.minimum(count, 1) if index in summed else count)
    placed[np.isinf(placed)] = np.nan
    return placed.reshape(*shape, width)
