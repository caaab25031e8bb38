"""The default KPI detector and learner on real data, through the replay, beside the paper's and River's.

    python -m benchmarks.kpi DATA [--seeds N] [--only SET ...] [--plot FILE.png]

DATA is a folder that holds kpi/huawei-core-kpi, kpi/microsoft-cloud, kpi/aiops2018 and cells/lte-58-cells.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from time import process_time
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measure import report
from kpiloop.cli.files import read_monitors
from kpiloop.domain.anomalies import Incident
from kpiloop.domain.arrays import Floats
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, WEEK
from kpiloop.evaluation.metrics import Quality
from kpiloop.evaluation.replay import Labelled, replay
from kpiloop.loop.detect.recordings import detect
from kpiloop.sources.files import FileOptions

# The best composite and sample F1 of the simple methods that were tuned on each set's own labels.
TO_BEAT = {"huawei-core-kpi": (0.54, 0.53), "microsoft-cloud": (0.67, 0.40), "aiops2018": (0.86, 0.35)}
CELLS = "lte-58-cells"
PAPER, RIVER, ALONE = "Paper's detector", "River's GaussianScorer, hindsight", "Default, no verdicts"
LEARNT, MISLED, FEW = "Default, 10 actions a day", "  one verdict in ten wrong", "  3 actions a day"
EXPERTS: dict[str, dict[str, Any]] = {LEARNT: {}, MISLED: {"mistakes": 0.1}, FEW: {"budget": 3}}


class Figures(NamedTuple):
    composite_f1: float
    sample_f1: float
    event_recall: float
    false_alarms: float
    median_delay: float

    @classmethod
    def mean(cls, runs: Sequence[Quality]) -> "Figures":
        return cls(*(fmean(getattr(run, name) or 0 for run in runs) for name in cls._fields))


def river_scores(values: Floats, step: int) -> Floats:
    from river.anomaly import GaussianScorer

    scorer, scores = GaussianScorer(window_size=WEEK // step), []
    for value in values.tolist():
        scores.append(scorer.score_one(None, value))
        scorer.learn_one(None, value)
    return np.array(scores)


def river_with_hindsight(data: Sequence[Labelled]) -> Quality:
    """At the one threshold that every label of the set shows to be best."""
    scores, truth = [], []
    for grid, labels in data:
        for values, own in zip(grid.values[:, :, 0], labels.reshape(len(labels), -1), strict=True):
            known = np.flatnonzero(~np.isnan(values))
            scored = known >= WEEK // grid.step
            scores += [river_scores(values[known], grid.step)[scored], [0]]  # no run spans two series
            truth += [own[known][scored], [False]]
    every, labelled = np.concatenate(scores), np.concatenate(truth)
    cuts = np.unique(np.quantile(every, 1 - np.geomspace(0.2, 1e-4, 60)))
    return max((Quality.of(every >= cut, labelled) for cut in cuts), key=lambda one: one.composite_f1)


def measure(folder: Path, seeds: int) -> dict[str, Figures]:
    ((monitor, tables),) = read_monitors([folder], FileOptions(), align=True, on_time=False)
    data = [Labelled(table.grid, table.labels) for table in tables if table.labels is not None]
    paper = Monitor(name="paper", step=f"{monitor.step}ms", detector="paper")  # type: ignore[arg-type]
    print(f"\n{folder.name:36} composite F1  sample F1  event recall  false alarms  delay  CPU s")
    ways = {
        ALONE: lambda seed: replay(monitor, data, budget=0).quality(),
        **{
            name: lambda seed, expert=expert: replay(monitor, data, seed=seed, **expert).quality()
            for name, expert in EXPERTS.items()
        },
        PAPER: lambda seed: replay(paper, data, budget=0).quality(),
        RIVER: lambda seed: river_with_hindsight(data),
    }
    found = {}
    for name, way in ways.items():
        began, count = process_time(), seeds if name in EXPERTS else 1
        found[name] = Figures.mean([way(seed) for seed in range(count)])
        row = "{:36} {:12.3f} {:10.3f} {:13.3f} {:13.0f} {:6.1f} {:6.0f}"
        print(row.format(name, *found[name], (process_time() - began) / count), flush=True)
    return found


def compare(sets: dict[str, dict[str, Figures]]) -> None:
    alone, learnt, misled, few = (
        fmean(found[name].composite_f1 for found in sets.values()) for name in (ALONE, *EXPERTS)
    )
    print(f"\nOver {', '.join(sets)}")
    report("Mean composite F1", f"{learnt:.3f}", "0.82", learnt >= 0.82)
    report("  with no verdicts", f"{alone:.3f}", "0.63", alone >= 0.63)
    for name, mean in ((MISLED, misled), (FEW, few)):
        met = learnt > alone and mean - alone >= (learnt - alone) / 2
        report(name, f"{mean:.3f}, a gain of {mean - alone:.3f} against {learnt - alone:.3f}", "half", met)
    for name, found in sets.items():
        ours, paper, start = found[LEARNT], found[PAPER], found[ALONE].composite_f1
        print(name)
        for what, value, bound, higher in (
            ("composite F1", ours.composite_f1, max(TO_BEAT[name][0], start), True),
            ("sample F1", ours.sample_f1, TO_BEAT[name][1], True),
            ("event recall", ours.event_recall, paper.event_recall, True),
            ("false alarms", ours.false_alarms, paper.false_alarms / 5, False),
            ("median delay", ours.median_delay, paper.median_delay, False),
        ):
            target = f"at {'least' if higher else 'most'} {bound:.4g}"
            report(f"  {what}", f"{value:.4g}", target, value >= bound if higher else value <= bound)


def workload(folder: Path, picture: Path | None) -> None:
    """Overlapping anomalies on one cell are one incident."""
    ((monitor, (table,)),) = read_monitors([folder], FileOptions(timezone="Asia/Shanghai"))
    grid = table.grid
    incidents = [one for one in detect(monitor, [grid]).incidents if one.start >= grid.start + WEEK]
    days = (grid.end - grid.start - WEEK) // DAY
    daily = np.bincount([(one.start - grid.start - WEEK) // DAY for one in incidents], minlength=days)
    print(
        f"\n{folder.name}, {len(grid.entities)} cells x {len(grid.variables)} KPIs, from day 8, no verdicts: "
        f"{daily.mean():.1f} incidents a day (median {np.median(daily):.0f}, most {daily.max()})"
    )
    if picture:
        plot(grid, incidents, picture)


def plot(grid: Grid, incidents: Sequence[Incident], picture: Path) -> None:
    """The strongest member of each of 24 incidents, picked at random."""
    from matplotlib.figure import Figure

    figure, names = Figure((18, 12), layout="tight"), [entity.name for entity in grid.entities]
    picked = np.random.default_rng(0).permutation(len(incidents))
    for axes, one in zip(figure.subplots(8, 3).flat, (incidents[at] for at in picked), strict=False):
        values = grid.values[names.index(one.entity), :, grid.variables.index(one.variable)]
        during = np.arange(grid.index(one.start), grid.index(one.end + 1))
        axes.plot(values, linewidth=0.6)
        axes.plot(during, values[during], "r.")
        axes.set_title(f"{one.entity} {one.variable}: score {one.peak:.0f}, {one.size} KPIs", size=9)
    figure.savefig(picture, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=[*TO_BEAT, CELLS], default=[*TO_BEAT, CELLS])
    parser.add_argument("--plot", type=Path, help="draw a sample of the cells' incidents")
    given = parser.parse_args()
    if sets := {
        name: measure(given.data / "kpi" / name, given.seeds) for name in TO_BEAT if name in given.only
    }:
        compare(sets)
    if CELLS in given.only:
        workload(given.data / "cells" / CELLS, given.plot)


if __name__ == "__main__":
    main()
