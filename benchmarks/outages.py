"""Real outages: the hours in which a cell of lte-5-cells was not fully available.

python -m benchmarks.outages DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, iso
from kpiloop.domain.traces import Series
from kpiloop.evaluation.metrics import runs
from kpiloop.evaluation.replay import Labelled, replay
from kpiloop.sources.files import FileOptions, grids, read

AVAILABILITY = "CELL_AVAILABILITY_RATIO"
DEPTHS = {"under 0.5": 0.5, "0.5 to 0.95": 0.95, "0.95 to 1": 1.0}  # of an outage's worst hour

if __name__ == "__main__":
    (table,) = grids(read([Path(sys.argv[1], "cells/lte-5-cells")], FileOptions()), align=True)
    whole, column = table.grid, table.grid.variables.index(AVAILABILITY)
    availability = whole.values[:, :, column]
    others = tuple(name for name in whole.variables if name != AVAILABILITY)
    blind = replace(whole, variables=others, values=np.delete(whole.values, column, axis=2))
    print(
        "| KPIs | Actions a day |",
        " | ".join(f"Found, {depth}" for depth in DEPTHS),
        "| Other alerts a day |",
    )
    print("|---" * (len(DEPTHS) + 3) + "|")
    missed = []
    for name, grid, budget in (("All", whole, 0), ("All", whole, 10), ("All but availability", blind, 0)):
        result = replay(
            Monitor.model_validate({"name": "cells", "step": "1h"}),
            [Labelled(grid, availability < 1)],
            budget=budget,
        )
        found: dict[str, list[bool]] = {depth: [] for depth in DEPTHS}
        for entity, hours in zip(grid.entities, availability, strict=True):
            alerted = result.alerts.of(Series(entity.name, ""))
            for first, last in runs(hours < 1):
                if first * grid.step >= result.warmup:
                    worst, seen = hours[first:last].min(), bool(alerted[first:last].any())
                    found[next(depth for depth, limit in DEPTHS.items() if worst < limit)].append(seen)
                    if not seen and grid is whole and not budget:
                        missed.append(
                            f"{entity.name} {iso(grid.times[first])}: {last - first} h, down to {worst:.3f}"
                        )
        rate = result.quality().false_alarms / (result.days - result.warmup // DAY)
        print(
            f"| {name} | {budget} |",
            " | ".join(f"{sum(x)} of {len(x)}" for x in found.values()),
            f"| {rate:.1f} |",
        )
    print("\nMissed with all KPIs and no verdicts:", *missed, sep="\n")
