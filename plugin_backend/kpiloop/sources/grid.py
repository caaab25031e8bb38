"""Samples at any times, put onto a regular grid. Files, InfluxQL and Flux all come through here."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Floats, Ints
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Aggregate

MOST_SERIES = 2_000_000
MOST_VALUES = 1_000_000_000  # in one grid: 4 GB
AT_ONCE = 250_000  # values that are turned from columns to rows, which then stay in the cache


def check_size(entities: int, length: int, variables: int) -> None:
    if entities * variables > MOST_SERIES:
        raise InvalidInput(
            f"{entities:,} entities of {variables:,} variables are over the limit of {MOST_SERIES:,} series; "
            "take fewer entities or variables at a time, or serve them on a cluster"
        )
    if entities * length * variables > MOST_VALUES:
        raise InvalidInput(
            f"{entities * variables:,} series of {length:,} periods are over the limit of "
            f"{MOST_VALUES:,} values; take a shorter time or a longer step"
        )


def place(
    rows: Ints,
    periods: Ints,
    samples: pl.DataFrame,
    shape: tuple[int, int],
    aggregates: Sequence[Aggregate] = (),
) -> Floats:
    """Entities x time x columns, from each sample's entity row and period. What is not finite is missing.

    Samples that share a period are averaged, unless each column has an aggregate. `last` goes by order.
    """
    width, size = samples.width, shape[0] * shape[1]
    check_size(*shape, width)
    slots = rows.astype(np.int64) * shape[1] + periods
    placed = np.full((size, width), np.nan, np.float32)
    taken = np.zeros(size, np.bool_)
    taken[slots] = True
    with np.errstate(invalid="ignore", over="ignore"):
        if np.count_nonzero(taken) == len(slots) and "count" not in aggregates:
            for first in range(0, len(slots), count := AT_ONCE // (width + 1) + 1):
                placed[slots[first : first + count]] = _numbers(samples[first : first + count])
        else:
            for index, column in enumerate(_numbers(samples).T):
                known = ~np.isnan(column)
                how = aggregates[index] if aggregates else "mean"
                placed[:, index] = _aggregated(slots[known], column[known], size, how)
            placed[np.isinf(placed)] = np.nan
    return placed.reshape(*shape, width)


def _numbers(samples: pl.DataFrame) -> Floats:
    numbers = samples.cast(pl.Float32).to_numpy()
    return np.where(infinite, np.nan, numbers) if (infinite := np.isinf(numbers)).any() else numbers


def _aggregated(slots: Ints, values: Floats, size: int, how: Aggregate) -> Floats:
    result = np.full(size, np.nan)
    if how == "last":
        result[slots] = values
    elif how in ("min", "max"):
        (np.fmin if how == "min" else np.fmax).at(result, slots, values.astype(np.float64))
    else:
        count = np.bincount(slots, minlength=size)
        total = count if how == "count" else np.bincount(slots, values, size)
        result = total / (count if how == "mean" else np.minimum(count, 1))
    return result
