"""Faults that were planted in real cells: how many are found with no verdicts, and what else is alerted.

    python -m benchmarks.harm FOLDER [SEED ...] [--list]

The folder holds `kpiloop.yaml`, and for each seed a folder with `cells.csv.gz` and `faults.csv`.
"""

import argparse
import csv
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from kpiloop.cli.files import read_monitors
from kpiloop.cli.options import MonitorOptions
from kpiloop.domain.anomalies import Anomaly, Incident
from kpiloop.domain.impact import impact_text
from kpiloop.domain.time import DAY, from_datetime, iso
from kpiloop.loop.detect.recordings import detect
from kpiloop.sources.files import FileOptions

TRAFFIC = ("users", "dl_bits")
SHOWS_IN = {
    **dict.fromkeys(("outage", "flapping", "traffic_loss", "traffic_slide"), TRAFFIC),
    **dict.fromkeys(("access_failures", "failure_slide"), ("rrc_success",)),
    "drops": ("drop_rate",),
    "slow_throughput": ("dl_throughput",),
}
WARM_UP = 8 * DAY


class Fault(NamedTuple):
    cell: str
    kind: str
    start: int
    end: int

    def touches(self, anomaly: Anomaly) -> bool:
        return anomaly.entity == self.cell and anomaly.start <= self.end and self.start <= anomaly.end


def faults_in(folder: Path) -> list[Fault]:
    with (folder / "faults.csv").open(newline="") as file:
        return [
            Fault(
                row["cell"],
                row["kind"],
                *(from_datetime(datetime.fromisoformat(row[x])) for x in ("start", "end")),
            )
            for row in csv.DictReader(file)
        ]


def describe(one: Incident) -> str:
    place = f"{one.entity} {one.variable} {one.cause} {iso(one.start)} to {iso(one.end)}"
    return f"{place}, {one.episodes} times, impact {one.impact:.2f}: {impact_text(one)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seeds", nargs="*", help="names of folders; default: all")
    parser.add_argument("--list", action="store_true", help="list what was missed, and the other incidents")
    given = parser.parse_args()
    severities: dict[str, list[int]] = defaultdict(list)  # of each fault's worst anomaly; -1 if it has none
    others: list[Incident] = []
    days = 0.0
    for folder in [given.folder / x for x in given.seeds] or sorted(given.folder.glob("seed-*")):
        options = MonitorOptions(config=given.folder / "kpiloop.yaml")
        [(monitor, [table])] = read_monitors([folder / "cells.csv.gz"], FileOptions(), scoring=options)
        incidents, faults = detect(monitor, [table.grid]).incidents, faults_in(folder)
        anomalies = [member for incident in incidents for member in incident.members]
        for fault in faults:
            found = [x.severity for x in anomalies if fault.touches(x) and x.variable in SHOWS_IN[fault.kind]]
            severities[fault.kind].append(max(found, default=-1))
            if given.list and not any(found):
                print(folder.name, "only low:" if found else "missed:", *fault[:2], iso(fault.start))
        since = table.grid.start + WARM_UP
        days += (table.grid.end - since) / DAY
        others += [
            one
            for one in incidents
            if one.start >= since and not any(fault.touches(x) for fault in faults for x in one.members)
        ]
    if given.list:
        print(*map(describe, others), sep="\n")
    shares = {
        kind: [fmean(x >= least for x in found) for least in (0, 1)] for kind, found in severities.items()
    }
    print(f"{'':16} {'found':>6} {'medium or high':>15}")
    for kind, (share, urgent) in (*shares.items(), ("mean", map(fmean, zip(*shares.values(), strict=True)))):
        print(f"{kind:16} {share:6.2f} {urgent:15.2f}")
    print(f"{'others a day':16} {len(others) / days:6.2f} {sum(x.severity > 0 for x in others) / days:15.2f}")


if __name__ == "__main__":
    main()
