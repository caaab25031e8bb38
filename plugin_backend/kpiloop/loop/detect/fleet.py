"""The typical entity of each day, by which impacts are scaled and chronic cells are found."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kpiloop.domain.arrays import Floats, Ints, Records

KEPT_DAYS = 100
LEAST_PEERS = 4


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


def _median(values: Floats, least: int) -> Floats:
    """Of each column's known values, if it has enough."""
    ordered, known = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    middle = np.take_along_axis(ordered, np.array([(known - 1) // 2, known // 2]), axis=0).mean(axis=0)
    return np.where(known >= least, middle, np.nan)
