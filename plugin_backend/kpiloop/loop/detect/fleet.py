"""The typical entity of each day, by which impacts are scaled and chronic cells are found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from kpiloop.domain.arrays import Floats, Ints, Records
from kpiloop.domain.kpi_names import is_rate, kind_of

KEPT_DAYS = 100
LEAST_PEERS = 4
LEAST_SIZE = 0.1  # a cell that is down loses its coverage, however little it carries


@dataclass
class Fleet:
    # For each local day, each variable's median size and median week.
    days: dict[int, Floats] = field(default_factory=dict)

    def follow(self, trends: Mapping[int, Records]) -> None:
        """From the trends of all entities."""
        for day, trend in trends.items():
            sizes = np.where(trend["size"] > 0, trend["size"], np.nan)
            self.days[day] = np.array([_median(sizes, 1), _median(trend["week"], LEAST_PEERS)])
        for day in sorted(self.days)[: -max(KEPT_DAYS, len(trends))]:
            del self.days[day]

    def typical(self, day: int) -> Floats:
        return self.days[day if day in self.days else min(self.days, key=lambda known: abs(known - day))]

    def relative(self, sizes: Floats, days: Ints, variables: Ints) -> Floats:
        """Sizes as multiples of the typical one, or one where either is not known.

        Above one they grow ever more slowly, so that one vast entity cannot fill the queue.
        """
        distinct, at = np.unique(days, return_inverse=True)
        if not len(distinct) or not self.days:
            return np.ones_like(sizes)
        typical = np.array([self.typical(day)[0] for day in distinct.tolist()])[at, variables]
        ratio = np.nan_to_num(sizes / typical, nan=1)
        return np.asarray(np.minimum(ratio, 1) + np.log(np.maximum(ratio, 1)))

    def sizes(
        self, own: Floats, days: Ints, keys: Ints, trends: Mapping[int, Records], names: tuple[str, ...]
    ) -> Floats:
        """The relative size of each sample. An availability takes that of its entity's usual traffic."""
        entities, variables = np.divmod(keys, len(names))
        sizes = self.relative(own, days, variables)
        uptime, traffic = _columns(names)
        unsized = np.isin(variables, uptime) & np.isnan(own)
        for day in np.unique(days[unsized]).tolist() if traffic else ():
            at = np.flatnonzero(unsized & (days == day))
            usual = trends[day]["size"][entities[at]]
            usual = np.where(usual > 0, usual, np.nan)
            each = [self.relative(usual[:, x], days[at], np.full(len(at), x)) for x in traffic]
            sizes[at] = np.maximum(np.mean(each, axis=0), LEAST_SIZE)
        return sizes


@cache
def _columns(names: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """Those of the availabilities, and those of traffic."""
    kinds = [(kind_of(name), is_rate(name)) for name in names]
    return (
        [at for at, kind in enumerate(kinds) if kind == ("availability", True)],
        [at for at, kind in enumerate(kinds) if kind == ("traffic", False)],
    )


def _median(values: Floats, least: int) -> Floats:
    """Of each column's known values, if it has enough."""
    ordered, known = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    middle = np.take_along_axis(ordered, np.array([(known - 1) // 2, known // 2]), axis=0).mean(axis=0)
    return np.where(known >= least, middle, np.nan)
