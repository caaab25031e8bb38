"""Where samples come from: InfluxDB and files, put onto one regular grid."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kpiloop.config import InfluxDB
    from kpiloop.domain.grid import Entity
    from kpiloop.domain.monitor import Monitor
    from kpiloop.sources.influxdb.source import InfluxSource


def open_source(
    monitor: "Monitor", settings: "InfluxDB", stored: Iterable[tuple["Entity", int]] = ()
) -> "InfluxSource":
    """The monitor's source. Nothing is asked of the server until it is used.

    `stored` holds the entities of earlier runs, each with a time at which it existed.
    """
    from kpiloop.sources.influxdb.client import InfluxClient
    from kpiloop.sources.influxdb.flux import FluxSource
    from kpiloop.sources.influxdb.influxql import InfluxQLSource

    return (FluxSource if monitor.flux else InfluxQLSource)(monitor, InfluxClient(settings), stored)
