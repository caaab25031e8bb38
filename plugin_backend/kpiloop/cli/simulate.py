"""kpiloop simulate"""

import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from kpiloop.cli.options import MonitorName, Seed, duration_option, option
from kpiloop.cli.transfer import target
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import HOUR, SECOND
from kpiloop.domain.words import counted


def simulate(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path("simulated"),
    kind: Annotated[Literal["kpi", "telemetry"], option("kpi writes cells; telemetry, flights.")] = "kpi",
    entities: Annotated[int, typer.Option("--entities", "--cells", min=1, help="Cells or flights.")] = 13,
    days: Annotated[int, typer.Option(min=1, help="Days of history for each cell.")] = 28,
    step: Annotated[int | None, duration_option("The time between KPI samples. Default: 1h.")] = None,
    seed: Seed = 0,
    config: Annotated[Path | None, option("Write cells to this config's InfluxDB, not to files.")] = None,
    monitor: MonitorName = None,
    follow: Annotated[bool, typer.Option("--follow", help="With --config: keep writing new data.")] = False,
) -> None:
    """Write labelled files of a simulated network, or of simulated drone flights."""
    from kpiloop.simulation import output

    if config is None:
        if follow:
            raise InvalidInput("--follow needs --config")
        written = (
            output.write_cells(folder, entities, days, step or HOUR, seed)
            if kind == "kpi"
            else output.write_flights(folder, entities, seed)
        )
        runs = "" if kind == "kpi" else " --nominal-runs 'nominal-*'"
        print(f"Wrote {counted(written, 'simulated file')} to {folder}. Next: kpiloop detect {folder}{runs}")
        return

    from kpiloop.config import load
    from kpiloop.sources.influxdb.client import InfluxClient

    settings = load(config)
    chosen = target(settings, monitor)
    if len(chosen.entity) > 1:
        raise InvalidInput(f"cannot simulate for {chosen.name}: give it one entity tag")
    if kind != "kpi" or not chosen.measurements[0].startswith("simulated"):
        raise InvalidInput(
            "to protect real data, --config needs --kind kpi and a measurement named `simulated...`"
        )
    for points in output.feed(InfluxClient(settings.influxdb), chosen, entities, days, seed):
        if points:
            print(f"Wrote {counted(points, 'simulated point')} to {chosen.measurement}.", flush=True)
        if not follow:
            return
        time.sleep(min(chosen.step / SECOND, 10))
