"""What each rule of the default KPI detector is worth: the detector alone, with that rule turned off.

    python -m benchmarks.ablation DATA [--half tuning|unseen|both]

The F1s are means over the labelled KPI sets. The last column counts how often a cell of lte-58-cells goes
into alarm, on any of its counters, from the eighth day on.
"""

import argparse
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.quality import HALVES, SETS, load
from kpiloop.cli.files import read_monitors
from kpiloop.detectors.contract import Samples
from kpiloop.detectors.kpi.robust import Robust
from kpiloop.domain.arrays import Flags
from kpiloop.domain.calendar import Calendar
from kpiloop.domain.grid import Grid
from kpiloop.domain.time import DAY, WEEK
from kpiloop.domain.traces import ALARM
from kpiloop.evaluation.metrics import Quality
from kpiloop.evaluation.replay import Labelled
from kpiloop.sources.files import FileOptions

NEVER = 2**30
WITHOUT: dict[str, dict[str, Any]] = {
    "All rules": {},
    "A shift ends as a change of level": {"shift": NEVER},
    "The former level is remembered": {"former": 0},
    "Visible changes weigh more": {"faint": 0.25, "plain": 0.25},
    "The quick forecast": {"quick": 0.0},
    "Outliers teach little": {"clip": 1e6},
    "Noise by time of day": {"local": 0.0},
    "Daily peaks are noise": {"peaks": 0.0},
    "Noisy counts burst": {"bursts": 0.0},
    "Blips of a sparse series": {"sparse": 0.0},
    "Recurring deviations": {"recurring": 0.0},
    "Unnamed holidays": {"holiday": NEVER},
    "Falls on a log scale": {"fall": 0.0},
    "Long, deep falls": {"low": 0.0},
    "Outages stay": {"nothing": 0.0},
    "Frozen values": {"frozen": NEVER},
}


def alarms(grid: Grid, changes: dict[str, Any], zone: str = "UTC") -> Flags:
    """Entities x time."""
    detector, (entities, _, variables) = Robust(grid.step, grid.variables, None), grid.values.shape
    detector.tuning = detector.tuning._replace(**changes)
    clock = Calendar(zone).clock(grid.times, grid.step)
    samples = Samples.of(grid, np.zeros(grid.values.shape, np.uint8), clock)
    thresholds = np.tile(np.array(detector.thresholds, np.float32), (entities, variables, 1))
    return np.any(detector.score(detector.fresh(entities), samples, thresholds).level == ALARM, axis=2)


def quality(data: list[Labelled], changes: dict[str, Any]) -> Quality:
    parts = []
    for grid, labels in data:
        scored = ~np.isnan(grid.values[..., 0]) & (grid.times >= grid.start + WEEK)
        for found, truth, at in zip(alarms(grid, changes), labels, scored, strict=True):
            parts.append(Quality.of(found[at], truth[at]))
    return Quality.total(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=HALVES, default="tuning")
    given = parser.parse_args()
    sets = [load(given.data, name, given.half)[1] for name in SETS if SETS[name][0] == "kpi"]
    zone = "Asia/Shanghai"
    ((_, (cells,)),) = read_monitors([given.data / "cells/lte-58-cells"], FileOptions(timezone=zone))
    first, days = WEEK // cells.grid.step, (cells.grid.end - cells.grid.start - WEEK) / DAY
    print(f"{'Without':36} composite F1  event F1  alarms a day")
    for rule, changes in WITHOUT.items():
        found, on = [quality(data, changes) for data in sets], alarms(cells.grid, changes, zone)
        composite, event = fmean(x.composite_f1 for x in found), fmean(x.event_f1 for x in found)
        onsets = np.sum(on[:, first:] & ~on[:, first - 1 : -1])
        print(f"{rule:36} {composite:12.3f} {event:9.3f} {onsets / days:13.0f}", flush=True)


if __name__ == "__main__":
    main()
