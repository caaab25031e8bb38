"""The detectors against River and PyOD, on one core and the same data.

python -m benchmarks.detectors [DATA]
"""

import sys
from pathlib import Path

import numpy as np
from river.anomaly import GaussianScorer

from benchmarks.measure import report, seconds
from kpiloop import detectors
from kpiloop.detectors.contract import Samples, State
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor, Variable
from kpiloop.domain.time import DAY, WEEK, format_duration
from kpiloop.learning.model import Model
from kpiloop.simulation.network import simulate_network
from kpiloop.sources.files import FileOptions, grids, read

SMD_WARMUP = 17 * DAY


def river_seconds(grid: Grid) -> float:
    """Scoring and learning alone: the values are Python floats already."""
    series = [column[~np.isnan(column)].tolist() for entity in grid.values for column in entity.T]

    def run() -> None:
        for values in series:
            scorer = GaussianScorer(window_size=WEEK // grid.step)
            for value in values:
                scorer.score_one(None, value)
                scorer.learn_one(None, value)

    return seconds(run)


def our_seconds(grid: Grid, since: int = 0, harm: bool = False, **settings: object) -> float:
    """Of the samples from `since` after the start, with the state trained on those before."""
    monitor = Monitor.model_validate({"name": "bench", "step": format_duration(grid.step), **settings})
    detector = (detectors.with_harm if harm else detectors.build)(monitor, grid.variables)
    series = grid.variables if monitor.kind == "kpi" else ("",)
    thresholds = Model(thresholds=detector.thresholds).thresholds_for([x.name for x in grid.entities], series)

    def samples(part: Grid) -> Samples:
        marks = np.zeros(part.values.shape, np.uint8)
        return Samples.of(part, marks, monitor.calendar.clock(part.times, part.step))

    trained = detector.fresh(len(grid.entities))
    if since:
        detector.score(trained, samples(grid.between(grid.start, grid.start + since)), thresholds)
    rest = samples(grid.between(grid.start + since, grid.end))
    states: list[State] = [{name: array.copy() for name, array in trained.items()} for _ in range(4)]
    return seconds(lambda: detector.score(states.pop(), rest, thresholds), runs=4)  # the first may compile


def against_river(name: str, tables: list[Grid], **variables: Variable) -> None:
    count, river = sum(grid.values.size for grid in tables), sum(map(river_seconds, tables))
    report(
        f"River's GaussianScorer on {name}",
        f"{count:,} samples in {river:.2f} s, {count / river / 1e6:.2f} M/s",
    )
    for detector, harm, target in (("robust", False, 20), ("robust", True, 20), ("paper", False, 100)):
        ours = sum(our_seconds(x, harm=harm, detector=detector, variables=variables) for x in tables)
        measured = f"{ours:.3f} s, {count / ours / 1e6:.0f} M/s, {river / ours:.0f}x River"
        report(f"  {detector}{' with impact' * harm}", measured, f"{target}x", river / ours >= target)


def against_pyod(tables: list[Grid]) -> None:
    from pyod.models.knn import KNN

    count = knn = 0.0
    ours = {"residual": 0.0, "ims": 0.0}
    for grid in tables:
        split = grid.index(grid.start + SMD_WARMUP)
        for values in grid.values:
            known = values[split:][~np.isnan(values[split:]).any(axis=1)]
            model = KNN().fit(values[:split])
            knn += seconds(lambda: model.decision_function(known))  # noqa: B023
            count += len(known)
        for name in ours:
            choice = {"name": name, "training": "17d"}
            ours[name] += our_seconds(grid, SMD_WARMUP, kind="telemetry", detector=choice)
    report("PyOD's KNN on smd", f"{count:,.0f} vectors in {knn:.2f} s, {count / knn:,.0f}/s")
    for name, took in ours.items():
        measured = f"{took:.2f} s, {count / took:,.0f}/s, {knn / took:.1f}x"
        report(f"  {name}, with its daily retraining", measured, "10x", knn / took >= 10)


def load(folder: Path) -> list[Grid]:
    return [table.grid for table in grids(read([folder], FileOptions()), align=True)]


if __name__ == "__main__":
    network = simulate_network(seed=7, days=35, cells=270, kpis=15)
    against_river("simulated hourly cells", [network.grid], **network.monitor.variables)
    for data in map(Path, sys.argv[1:]):
        against_river("lte-58-cells", load(data / "cells/lte-58-cells"))
        against_river("aiops2018", load(data / "kpi/aiops2018"))
        against_pyod(load(data / "telemetry/smd"))
