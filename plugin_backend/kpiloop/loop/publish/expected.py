"""Expected values in InfluxDB, to overlay on existing panels."""

import logging
from contextlib import suppress
from time import monotonic

import numpy as np
import polars as pl

from kpiloop.config import Config
from kpiloop.domain.arrays import Floats
from kpiloop.domain.errors import KpiloopError, Unavailable, cause_of
from kpiloop.domain.grid import Grid
from kpiloop.grafana.alert_state import expected_measurement
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import lines, series_key
from kpiloop.store import monitors

log = logging.getLogger(__name__)
PAUSE = 60.0  # seconds after a failure, so that timeouts do not hold up every slice


def export_expected(scorer: Scorer, client: InfluxClient, config: Config) -> None:
    """From now on, write what each scan expects. A failure leaves a gap there, and detection goes on."""
    database, measurement = config.influxdb.alerts_database, expected_measurement(scorer.name)
    resume, noted, ready = 0.0, 0.0, False

    def write(grid: Grid, expected: Floats, spread: Floats) -> None:
        nonlocal resume, noted, ready
        if monotonic() < resume:
            return
        outcome: dict[str, object] = {"error": "", "last_success": scorer.clock()}
        try:
            if not ready:
                client.ensure_database(database, config.alerts_retention)
            ready = False
            client.write(_lines(measurement, grid, expected, spread, scorer), database)
            ready = True
        except Exception as error:
            unexpected = not isinstance(error, KpiloopError)
            log.error("%s: expected values failed: %s", scorer.name, error, exc_info=unexpected)
            resume, noted, outcome = monotonic() + PAUSE, 0.0, {"error": cause_of(error)}
        if monotonic() >= noted:
            noted = monotonic() + PAUSE
            with suppress(Unavailable), scorer.store.write() as db:
                monitors.note_delivery(db, f"expected values of {scorer.name}", **outcome)

    scorer.listeners.append(write)


def _lines(measurement: str, grid: Grid, expected: Floats, spread: Floats, scorer: Scorer) -> list[str]:
    """Stamped as the samples are, so that they line up in a panel."""
    keys = pl.Series([series_key(measurement, entity.tags) for entity in grid.entities], dtype=pl.String)
    times = grid.times + (grid.step if scorer.monitor.stamped == "end" else 0)
    with np.errstate(all="ignore"):
        bands = {"": expected, "_lower": expected - spread, "_upper": expected + spread}
    fields = {
        name + suffix: values[:, :, column].ravel()
        for column, name in enumerate(grid.variables)
        for suffix, values in bands.items()
    }
    rows = np.repeat(np.arange(len(keys)), grid.length)
    return lines(keys.gather(rows), pl.DataFrame(fields), pl.Series(np.tile(times, len(keys))))
