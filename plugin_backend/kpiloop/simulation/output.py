"""Simulated data for trying the rest on: as labelled files, or as a live feed into InfluxDB."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Flags
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, SECOND, now
from kpiloop.simulation.flights import simulate_flights
from kpiloop.simulation.network import simulate_network, with_counters
from kpiloop.sources.influxdb import line_protocol
from kpiloop.sources.influxdb.client import InfluxClient

SEASON = 91 * DAY  # a feed is simulated this far at a time, so that a restart writes the same values
ROWS_AT_ONCE = 20_000


def write_cells(folder: Path, cells: int, days: int, step: int, seed: int) -> int:
    network = simulate_network(seed, days, cells, step)
    fields = with_counters(network.grid)
    return _write_files(folder, [(fields, row, network.labels[row].any(axis=1)) for row in range(cells)])


def write_flights(folder: Path, count: int, seed: int) -> int:
    fleet = simulate_flights(count, count // 2, seed)
    return _write_files(
        folder, [(flight.grid, 0, flight.labels) for flight in (*fleet.nominal, *fleet.flights)]
    )


def _write_files(folder: Path, series: Sequence[tuple[Grid, int, Flags]]) -> int:
    if folder.exists() and any(folder.iterdir()):
        raise InvalidInput(
            f"{folder} is not empty; name a new folder, so that nothing is overwritten or mixed"
        )
    folder.mkdir(parents=True, exist_ok=True)
    for grid, row, labels in series:
        frame = pl.DataFrame(grid.values[row], list(grid.variables), orient="row", nan_to_null=True)
        frame.insert_column(0, pl.Series("time", grid.times).cast(pl.Datetime("ms")))
        layout = "%Y-%m-%dT%H:%M:%S%.3fZ" if grid.step % SECOND else "%Y-%m-%dT%H:%M:%SZ"
        frame.with_columns(label=labels.astype(np.int8)).write_csv(
            folder / f"{grid.entities[row].name}.csv", datetime_format=layout
        )
    return len(series)


def feed(client: InfluxClient, monitor: Monitor, cells: int, days: int, seed: int) -> Iterator[int]:
    """Each turn writes the periods that have closed since the last, and gives the number of points."""
    client.ensure_database(client.settings.database)
    written = monitor.floor(now() - days * DAY)
    while True:
        end = (now() // SEASON + 1) * SEASON
        grid = simulate_network(seed, SEASON // DAY + days + 7, cells, monitor.step, end).grid
        while (closed := monitor.floor(now())) < end:
            yield write_grid(client, monitor.measurements[0], grid.between(written, closed))
            written = closed


def write_grid(client: InfluxClient, measurement: str, grid: Grid) -> int:
    """In the order of time, as a live feed would."""
    keys = pl.Series([line_protocol.series_key(measurement, entity.tags) for entity in grid.entities])
    points = 0
    span = max(ROWS_AT_ONCE // max(len(keys), 1), 1) * grid.step
    for start in range(grid.start, grid.end, span):
        part = with_counters(grid.between(start, start + span))
        fields = pl.DataFrame(
            part.values.reshape(-1, len(part.variables)), list(part.variables), orient="row", nan_to_null=True
        )
        # Through text, so that 99.7 is not stored as 99.69999694824219.
        fields = fields.cast(pl.String).cast(pl.Float64)
        rows, times = np.repeat(np.arange(len(keys)), part.length), np.tile(part.times, len(keys))
        lines = line_protocol.lines(keys.gather(rows), fields, pl.Series(times))
        client.write(lines)
        points += len(lines)
    return points
