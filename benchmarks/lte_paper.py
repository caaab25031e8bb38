"""The LTE paper's experiment through the real loop: python -m benchmarks.lte_paper DATA

DATA holds cells/lte-58-cells. The paper's detector trains for five days on 13 cells x 6 KPIs and starts
from the wrong thresholds. A simulated expert, whose truth is the same detector at the target thresholds,
reviews everything each day, and the thresholds are updated daily.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kpiloop import detectors
from kpiloop.detectors.contract import Samples
from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY
from kpiloop.domain.traces import ALARM
from kpiloop.evaluation.history import KINDS, daily_quality, daily_thresholds
from kpiloop.evaluation.metrics import Quality
from kpiloop.evaluation.replay import Labelled, Result, replay
from kpiloop.loop.monitors import Loop
from kpiloop.sources import files
from kpiloop.store.verdicts import tally

TARGET = Thresholds(0.27, 0.33, 0.43)
ABOVE = Thresholds(0.3, 0.4, 0.5)  # the paper's table 1
BELOW = Thresholds(0.24, 0.27, 0.37)  # about as far on the other side
TRAINING, UPDATES = 5, 5  # days
CELLS = 13
KPIS = ("avg_users", "avg_active_users", "dl_pdcp_bits", "ul_pdcp_bits", "k04", "k09")
EVERYTHING = 200  # actions a day: the most that a monitor allows
METRICS = {
    "Accuracy": "accuracy",
    "Error rate": "error_rate",
    "FPR": "false_positive_rate",
    "Precision": "precision",
    "Recall": "recall",
}


@dataclass(frozen=True)
class Run:
    name: str
    result: Result
    verdicts: Sequence[Counter[str]]  # so far, at each update

    @property
    def afterwards(self) -> Quality:
        return self.result.quality(since=(TRAINING + UPDATES) * DAY)

    @property
    def settled(self) -> Floats:
        """The thresholds after the fifth update."""
        return daily_thresholds(self.result)[UPDATES]


def monitor_at(thresholds: Thresholds, rule: str = "bounded") -> Monitor:
    return Monitor.model_validate(
        {
            "name": "lte-paper",
            "step": "1h",
            "timezone": "Asia/Shanghai",
            "detector": {"name": "paper", "training": f"{TRAINING}d", **thresholds._asdict()},
            "learning": {"classifier": "none", "update": rule},
        }
    )


def truth(grid: Grid) -> Flags:
    monitor = monitor_at(TARGET)
    detector, (cells, _, kpis) = detectors.build(monitor, grid.variables), grid.values.shape
    clock = monitor.calendar.clock(grid.times, grid.step)
    samples = Samples(grid.values, np.zeros(grid.values.shape, np.uint8), clock)
    thresholds = np.tile(np.array(TARGET, np.float32), (cells, kpis, 1))
    alarms: Flags = detector.score(detector.fresh(cells), samples, thresholds).level == ALARM
    return alarms


def run(name: str, grid: Grid, start: Thresholds, rule: str = "bounded", budget: int = EVERYTHING) -> Run:
    monitor, data, counts = monitor_at(start, rule), [Labelled(grid, truth(grid))], []

    def count(loop: Loop, day: int, days: int) -> None:
        """Near misses that are asked about and dismissed are left out: the paper asks about none."""
        so_far: Counter[str] = Counter()
        with loop.store.read() as db:
            for row in tally(db, monitor.name, DAY):
                so_far[row.kind] += row.verdicts if row.alerted or row.kind != "dismissed" else 0
        counts.append(so_far)

    result = replay(monitor, data, TRAINING * DAY, budget, additions=budget, each_day=count)
    return Run(name, result, counts[TRAINING - 1 : -1])


def part(grid: Grid, cells: Sequence[int], kpis: Sequence[str]) -> Grid:
    values = grid.values[list(cells)][:, :, [grid.variables.index(kpi) for kpi in kpis]]
    entities = [grid.entities[cell] for cell in cells]
    return replace(grid, entities=entities, variables=tuple(kpis), values=np.ascontiguousarray(values))


def drawn(grid: Grid, seed: int) -> Grid:
    """Other cells and other KPIs than the main experiment's, leaving out those that never change."""
    random = np.random.default_rng(seed)
    varying = grid.values.std(axis=1).mean(axis=0) > 0
    others = [kpi for kpi, varies in zip(grid.variables, varying, strict=True) if varies and kpi not in KPIS]
    cells = random.choice(np.arange(CELLS, len(grid.entities)), CELLS, replace=False)
    return part(grid, sorted(cells), random.choice(others, len(KPIS), replace=False).tolist())


def print_table(rows: Sequence[Sequence[str]]) -> None:
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print(f"| {' | '.join(row)} |")
    print()


def table_2(runs: Sequence[Run]) -> list[list[str]]:
    return [
        ["After five updates", *(one.name for one in runs)],
        *([name, *(f"{getattr(x.afterwards, key):.4f}" for x in runs)] for name, key in METRICS.items()),
        ["Thresholds", *(" / ".join(f"{value:.3g}" for value in one.settled) for one in runs)],
    ]


def elsewhere(grid: Grid, seeds: Sequence[int]) -> list[list[str]]:
    rows = [["Other cells and KPIs", "Low after five updates", "Precision", "Recall", "Both at least 0.95"]]
    for name, start in (("From above", ABOVE), ("From below", BELOW)):
        runs = (run(name, drawn(grid, seed), start) for seed in seeds)
        found = np.array([(one.settled[0], one.afterwards.precision, one.afterwards.recall) for one in runs])
        spans = (f"{np.median(x):.3f} ({x.min():.3f} to {x.max():.3f})" for x in found.T)
        rows.append([name, *spans, f"{(found[:, 1:] >= 0.95).all(axis=1).sum()} of {len(found)}"])
    return rows


def draw(runs: Sequence[Run], folder: Path) -> None:
    """The paper's figures 4 to 6, with a panel for each run."""
    from matplotlib.figure import Figure

    def verdicts(one: Run) -> dict[str, Floats]:
        return {kind: np.array([so_far[kind] for so_far in one.verdicts]) for kind in KINDS}

    def thresholds(one: Run) -> dict[str, Floats]:
        return dict(zip(Thresholds._fields, daily_thresholds(one.result).T, strict=True))

    def metrics(one: Run) -> dict[str, Floats]:
        days = daily_quality(one.result)
        lines = {name: np.array([getattr(day, key) for day in days]) for name, key in METRICS.items()}
        lines["Precision"][[not day.true_positives + day.false_positives for day in days]] = np.nan
        lines["Recall"][[not day.events for day in days]] = np.nan
        return lines

    folder.mkdir(parents=True, exist_ok=True)
    for lines, label in ((verdicts, "Verdicts so far"), (thresholds, "Threshold"), (metrics, "On the day")):
        figure = Figure(figsize=(10, 3), layout="constrained")
        for axes, one in zip(figure.subplots(1, len(runs)), runs, strict=True):
            for name, values in lines(one).items():
                axes.plot(np.arange(len(values)), values, label=name)
            if lines is thresholds:
                for index, target in enumerate(TARGET):
                    axes.axhline(target, color=f"C{index}", linestyle=":", linewidth=1)
                if one.result.monitor.learning.update == "paper":
                    axes.set_yscale("log")
            axes.axvline(UPDATES, color="0.8", zorder=0)
            axes.set(title=one.name, xlabel="Daily updates so far")
            axes.spines[["top", "right"]].set_visible(False)
        figure.axes[0].set_ylabel(label)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
        figure.savefig(folder / f"lte-{lines.__name__}.png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds cells/lte-58-cells")
    parser.add_argument("--figures", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    parser.add_argument("--draws", type=int, default=5, help="repeats on other cells and KPIs")
    arguments = parser.parse_args()

    (table,) = files.grids(files.read([arguments.data / "cells" / "lte-58-cells"], files.FileOptions()))
    grid = part(table.grid, range(CELLS), KPIS)
    learning = [
        run("Default rule, from above", grid, ABOVE),
        run("Default rule, from below", grid, BELOW),
        run("Printed rule, from above", grid, ABOVE, "paper"),
    ]
    print_table(table_2([run("No feedback", grid, ABOVE, budget=0), *learning]))
    draw(learning, arguments.figures)
    if arguments.draws:
        print_table(elsewhere(table.grid, range(arguments.draws)))


if __name__ == "__main__":
    main()
