"""Running totals, such as an interface's octets: telling them from their history, and taking their rates."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.time import DAY, MINUTE
from kpiloop.domain.words import some

WRAP = 2.0**32
LEAST_CHANGES = 12
RISES_A_RESET, RISES_A_DIP = 8, 50  # at least; a reset loses over half of the value, and a dip less


def described(names: Collection[str]) -> str:
    return f"running totals, judged by their increase in each step: {some(sorted(names))}"


def reach(step: int) -> int:
    """Two readings that lie further apart give no rate: it would be the mean of other times of day."""
    return max(3 * step // 2, 10 * MINUTE)


class Readings:
    """Points in any order, each with its time and the number of its series, counted from zero."""

    def __init__(self, series: Ints, times: Ints) -> None:
        self.series, self.times = series.astype(np.int64), times

    @cached_property
    def _order(self) -> Ints | slice:
        before, after = self.series[:-1], self.series[1:]
        in_order = ((after > before) | ((after == before) & (self.times[1:] >= self.times[:-1]))).all()
        return slice(None) if in_order else np.lexsort((self.times, self.series))

    @cached_property
    def _edges(self) -> Ints:
        """Where each series starts in that order, and where the last ends."""
        return np.searchsorted(self.series[self._order], np.arange(self.series.max(initial=0) + 2))

    def are_totals(self, field: pl.Series) -> Flags | None:
        """For each series; or None if it is too early to say. One that shows too little goes with most."""
        values = _numbers(field)[self._order]
        at = np.flatnonzero(np.isfinite(values))
        values, edges = values[at] if len(at) < len(values) else values, np.searchsorted(at, self._edges)
        before, after, some = values[:-1], values[1:], np.diff(edges) > 0

        def total(flags: Flags) -> Ints:
            flags, totals = np.append(flags, False), np.zeros(len(some), np.int64)
            flags[edges[1:] - 1] = False  # from one series to the next
            totals[some] = np.add.reduceat(flags, edges[:-1][some], dtype=np.int32)
            return totals

        rises, falls = total(after > before), total(after < before)
        shown = rises + falls >= LEAST_CHANGES
        # Within less than a day, traffic may do nothing but rise.
        first, last = self.times[self._order][at[np.array([edges[:-1][shown], edges[1:][shown] - 1])]]
        shown[shown] = last - first >= DAY
        found = shown & (2 * falls <= rises)
        if found.any():
            fell = (after < before) & ~_may_wrap(before, after)
            resets, dips = total(fell & (after < before / 2)), total(fell & (after >= before / 2))
            found &= (
                (RISES_A_RESET * resets <= rises) & (RISES_A_DIP * dips <= rises) & (total(after < 0) == 0)
            )
        return np.where(shown, found, 2 * found.sum() > shown.sum()) if shown.any() else None

    def rates(self, field: pl.Series, periods: Ints, step: int, only: Flags | None = None) -> pl.Series:
        """The increase in a step, at each series' last point in each period; or `only` for some series.

        It is missing after a reset, since nobody knows how far the count had come.
        """
        values = _numbers(field)
        at = np.arange(len(values))[self._order][np.isfinite(values)[self._order]]
        at = at[(np.diff(self.series[at], append=-1) != 0) | (np.diff(periods[at], append=-1) != 0)]
        before, after, elapsed = values[at[:-1]], values[at[1:]], np.diff(self.times[at])
        wraps, near = _may_wrap(before, after), (np.diff(self.series[at]) == 0) & (elapsed <= reach(step))
        rate = np.where(near, (after - before + WRAP * wraps) * (step / elapsed.clip(1)), np.nan)
        # A reset looks like a wrap, but would make a burst.
        burst = ~(rate <= 3 * np.append(np.nan, rate)[:-1])
        result = np.full(len(values), np.nan) if only is None else np.where(only[self.series], np.nan, values)
        taken = (rate >= 0) & ~(wraps & burst) & (True if only is None else only[self.series[at[1:]]])
        result[at[1:][taken]] = rate[taken]
        return pl.Series(field.name, result, nan_to_null=True)


def _may_wrap(before: Floats, after: Floats) -> Flags:
    return (after < WRAP / 2) & (before >= WRAP / 2) & (before < WRAP)


def _numbers(field: pl.Series) -> Floats:
    return field.cast(pl.Float64).to_numpy()
