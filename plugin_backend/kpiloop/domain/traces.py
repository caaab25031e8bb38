"""What was seen during anomalies, sample by sample: all that the classifier judges and learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints

# A detector's word on a sample. A candidate lies below the alert line, but is worth remembering.
NORMAL, CANDIDATE, ALARM = 0, 1, 2
ALMOST_NOTHING = 0.15  # of the expected value: a series that falls below this has an outage
NAMED = 3  # contributing variables
# And the word on its harm, if any: too small to alert, known harm, or past a hard limit.
HARMLESS, HARMFUL, BREACH = -1, 1, 2


class Series(NamedTuple):
    entity: str
    variable: str  # empty for telemetry, where the variables form one vector


@dataclass(frozen=True)
class Traces:
    """Many traces end to end, a row for each observed sample. A row depends on nothing later.

    Columns:
      score, level    the detector's score, and NORMAL, CANDIDATE or ALARM
      <signal>        each of the detector's own signals
      peers           the share of the other entities that had an anomaly of this variable at that time
      siblings        the share of this entity's other variables that had one
      level_changed   1 if the anomaly has not recovered, should it end with this sample
      folded          how many more samples the row stands for, in the middle of a very long trace
      kpi:            observed, expected, spread
                      harm: HARMLESS, HARMFUL, BREACH or 0; failures: those beyond the usual, if counted
                      cost: the share of its service that is lost; size: that service, in typical ones
      telemetry:      observed:<variable>, expected:<variable>, spread:<variable>, share:<variable>
    """

    series: Sequence[Series]
    offsets: Ints  # trace i is rows offsets[i] up to offsets[i + 1], and is never empty
    times: Ints
    columns: tuple[str, ...]
    rows: Floats

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, index: int) -> "Traces":
        first, last = self.offsets[index], self.offsets[index + 1]
        offsets = np.array([0, last - first])
        return Traces(
            [self.series[index]], offsets, self.times[first:last], self.columns, self.rows[first:last]
        )

    @property
    def first(self) -> Ints:
        return self.offsets[:-1]

    @property
    def last(self) -> Ints:
        return self.offsets[1:] - 1

    @cached_property
    def owner(self) -> Ints:
        """The trace that each row belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def column(self, name: str) -> Floats:
        """NaN where the column is absent, as in traces from another detector."""
        if name in self.columns:
            return self.rows[:, self.columns.index(name)]
        return np.full(len(self.rows), np.nan, np.float32)

    def per_variable(self, prefix: str) -> tuple[tuple[str, ...], Floats]:
        """Telemetry's variables, and their `observed`, `expected`, `spread` or `share` columns."""
        found = {
            name.partition(":")[2]: at
            for at, name in enumerate(self.columns)
            if name.startswith(f"{prefix}:")
        }
        return tuple(found), self.rows[:, list(found.values())]

    def contributions(self) -> list[tuple[str, float]]:
        """Telemetry's variables and their shares of all these rows, the greatest first."""
        variables, shares = self.per_variable("share")
        weights = np.nan_to_num(self.column("score")) + 1e-9  # the worst moments say most about the cause
        means = np.average(np.nan_to_num(shares), axis=0, weights=weights) if variables else np.empty(0)
        return [(variables[at], float(means[at])) for at in np.argsort(-means) if means[at] > 0]

    def contributors(self) -> str:
        """The main ones in words, such as `cpu (62%), memory (30%)`."""
        found = self.contributions()[:NAMED]
        return ", ".join(f"{name} ({share:.0%})" for name, share in found if share >= found[0][1] / 5)

    def peak(self, values: Floats) -> Floats:
        """The greatest of each trace's values."""
        return np.fmax.reduceat(values, self.first) if len(self) else values

    def mean(self, values: Floats) -> Floats:
        """The mean of each trace's known values."""
        if not len(self):
            return values
        known = ~np.isnan(values)
        total = np.add.reduceat(np.where(known, values, 0), self.first, dtype=np.float64)
        count = np.add.reduceat(known, self.first, dtype=np.int64)
        mean: Floats = total / np.where(count, count, np.nan)
        return mean

    def keep(self, rows: Flags) -> "Traces":
        """Only these rows, and the traces that still have one."""
        counts = np.bincount(self.owner[rows], minlength=len(self))
        kept = np.flatnonzero(counts)
        return replace(
            self,
            series=[self.series[index] for index in kept.tolist()],
            offsets=np.concatenate([[0], np.cumsum(counts[kept])]),
            times=self.times[rows],
            rows=self.rows[rows],
        )

    @staticmethod
    def join(parts: Sequence["Traces"]) -> "Traces":
        """End to end, with the columns of all of them."""
        layouts = dict.fromkeys(part.columns for part in parts)
        columns = tuple(dict.fromkeys(name for layout in layouts for name in layout))
        rows = [
            part.rows if part.columns == columns else np.column_stack([part.column(name) for name in columns])
            for part in parts
        ]
        lengths = [part.offsets[1:] - part.offsets[:-1] for part in parts]
        return Traces(
            [series for part in parts for series in part.series],
            np.cumsum(np.concatenate([[0], *lengths]), dtype=np.int64),
            np.concatenate([np.empty(0, np.int64), *(part.times for part in parts)]),
            columns,
            np.concatenate([np.empty((0, len(columns)), np.float32), *rows]),
        )
