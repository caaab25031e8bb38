"""A metropolitan network in a real InfluxDB: the first start, a restart and live cycles.

python -m benchmarks.metro [--cells N ...] [--days N] [--keep FOLDER]
"""

import argparse
import multiprocessing
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from benchmarks.measure import peak_memory, report, seconds
from kpiloop.api.server import SWITCH_INTERVAL
from kpiloop.config import Config
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, MINUTE
from kpiloop.evaluation.replay import SimulatedClock
from kpiloop.loop.detect.checkpoint import save_checkpoints
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.monitors import Loop
from kpiloop.loop.publish.alerts.paging import Pager
from kpiloop.simulation.network import simulate_network
from kpiloop.simulation.output import write_grid
from kpiloop.sources import open_source
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.store.database import Store
from tests.servers.influxdb import InfluxServer

KPIS, CYCLES = 15, 5
END = 1_782_482_400_000  # a Friday afternoon


def download(config: Config, start: int, end: int) -> None:
    """The raw chunked reply, read and dropped."""
    (monitor,) = config.monitors
    fields = ",".join(f'"{name}"' for name in monitor.variables)
    during = f"time >= {start}ms AND time < {end}ms"
    query = f"SELECT {fields} FROM {monitor.measurement} WHERE {during} GROUP BY cell, site"
    form = urlencode({"db": config.influxdb.database, "epoch": "ms", "chunked": "true", "q": query})
    with build_opener(ProxyHandler({})).open(f"{config.influxdb.url}/query", form.encode()) as reply:
        while reply.read(1 << 20):
            pass


def backend(config: Config, days: int) -> None:
    (monitor,), clock = config.monitors, SimulatedClock(END - CYCLES * HOUR + MINUTE)
    influx = InfluxClient(config.influxdb)
    sys.setswitchinterval(SWITCH_INTERVAL)  # as the service does

    def start(store: Store) -> Loop:
        return Loop(store, [(monitor, [Feed(open_source(monitor, config.influxdb))])], clock)

    def turn(loop: Loop) -> None:
        cycle(loop.scorers[monitor.name])
        Pager(loop, influx, config).page()

    with closing(Store(config.data_dir)) as store:
        bare = seconds(lambda: download(config, END - days * DAY, monitor.floor(clock.now)))
        loop = start(store)
        first = seconds(lambda: turn(loop))
        report(
            "  first start",
            f"{first:.1f} s against a bare download of {bare:.1f} s, {first / bare:.2f}x",
            "1.5x",
            first <= 1.5 * bare,
        )
        loop = start(store)
        report("  restart", f"{seconds(lambda: turn(loop)):.1f} s")
        ours, bares = [], []
        for _ in range(CYCLES):
            clock.now += HOUR
            closed = monitor.floor(clock.now)
            bares.append(seconds(lambda: download(config, closed - HOUR - monitor.late_window, closed)))  # noqa: B023
            ours.append(seconds(lambda: turn(loop)))
        took, bare = median(ours), median(bares)
        report(
            "  live cycle",
            f"{took:.2f} s against a bare download of {bare:.2f} s, {took / bare:.2f}x",
            "2x",
            took <= 2 * bare,
        )
        whole = took + seconds(lambda: save_checkpoints(loop.scorers[monitor.name]))
        report("  with the checkpoint", f"{whole:.1f} s", "60 s", whole < 60)
        sizes = {
            kind: sum(path.stat().st_size for path in config.data_dir.glob(f"*.{kind}*")) / 1e9
            for kind in ("checkpoint", "db")
        }
        report("  on disk", f"checkpoint {sizes['checkpoint']:.2f} GB, store {sizes['db']:.2f} GB")
        report("  peak memory", f"{peak_memory():.2f} GB", "3 GB", peak_memory() < 3)


def load(server: InfluxServer, cells: int, days: int) -> tuple[Monitor, str]:
    database, network = f"cells_{cells}_{days}", simulate_network(5, days, cells, end=END, kpis=KPIS)
    client, loaded = InfluxClient(server.settings(database)), server.folder / f"{database}.loaded"
    if not loaded.exists():
        client.ensure_database(database)
        write_grid(client, network.monitor.measurement or "", network.grid)
        loaded.touch()
    return network.monitor, database


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[2472, 24_725])
    parser.add_argument("--days", type=int, default=14)
    parser.add_argument("--keep", help="a folder for InfluxDB's data, so that a second run need not load it")
    given = parser.parse_args()
    with ExitStack() as stack:
        server = stack.enter_context(InfluxServer(given.keep or stack.enter_context(TemporaryDirectory())))
        for cells in given.cells:
            monitor, database = load(server, cells, given.days)
            data_dir = Path(stack.enter_context(TemporaryDirectory()))
            config = Config(influxdb=server.settings(database), data_dir=data_dir, monitors=(monitor,))
            print(f"{cells * KPIS:,} simulated hourly series, {given.days} days", flush=True)
            # Spawned, so that the simulation's memory is not counted as the backend's.
            process = multiprocessing.get_context("spawn").Process(target=backend, args=(config, given.days))
            process.start()
            process.join()
            if process.exitcode:
                raise SystemExit(process.exitcode)
