"""Whole processes, as a user runs them.

python -m benchmarks.commands [DATA]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.detectors import river_seconds
from benchmarks.measure import kpiloop, report, seconds
from kpiloop.domain.grid import Grid
from kpiloop.simulation.network import simulate_network
from tests.cli.test_review import started


def timed(*arguments: object, runs: int = 1, **variables: str) -> float:
    return seconds(lambda: kpiloop(*arguments, folder=None, **variables), runs)


def write_export(grid: Grid, path: Path) -> None:
    """One file of all cells, in the order of time, as an OSS exports it."""
    names = pl.Series([entity.name for entity in grid.entities])
    values = grid.values.transpose(1, 0, 2).reshape(-1, len(grid.variables))
    pl.DataFrame(values, list(grid.variables), orient="row").select(
        pl.Series("time", np.repeat(grid.times, len(names))).cast(pl.Datetime("ms")),
        names.gather(np.tile(np.arange(len(names)), grid.length)).alias("cell"),
        pl.all(),
    ).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def first_queue(folder: Path) -> float:
    """Seconds for the first request to `kpiloop review`, once it has printed its address."""
    folder.mkdir()
    write_export(simulate_network(seed=11, days=28, cells=13, kpis=15).grid, folder / "cells.csv")
    with started(folder, "review", "cells.csv", "--entity-column", "cell") as call:
        return seconds(lambda: call("/queue"))


if __name__ == "__main__":
    helped = timed("--help", runs=5)
    report("kpiloop --help", f"{helped:.2f} s", "0.3 s", helped < 0.3)
    with TemporaryDirectory() as folder:
        queued = first_queue(Path(folder, "review"))
        report("The first queue request after a start", f"{queued:.2f} s", "0.2 s", queued < 0.2)
        for cells in (13, 129, 1290):
            grid, path = (
                simulate_network(seed=11, days=28, cells=cells, kpis=15).grid,
                Path(folder, "cells.csv"),
            )
            write_export(grid, path)
            ours = timed("detect", path, "--entity-column", "cell", "--format", "csv", runs=3)
            report(f"kpiloop detect, {grid.values.size:,} simulated values", f"{ours:.2f} s")
        first = timed("detect", path, "--entity-column", "cell", "--format", "csv", NUMBA_CACHE_DIR=folder)
        report("  the first run's wait for the compiler", f"{first - ours:.1f} s", "2 s", first - ours < 2)
        river = river_seconds(grid)
        report(
            "  River's scoring loop alone",
            f"{river:.1f} s, {river / ours:.1f}x as long",
            "8x",
            river / ours >= 8,
        )
    for data in map(Path, sys.argv[1:]):
        replayed = timed("replay", data / "kpi/aiops2018")
        report("kpiloop replay of aiops2018", f"{replayed:.0f} s", "30 s", replayed < 30)
