"""A metropolitan network in a real InfluxDB: the first start, a restart and live cycles.

python -m benchmarks.metro [--cells N ...] [--kpis N] [--step 15m] [--days N] [--workers N ...]
    [--keep FOLDER]

At 24,725 cells, loading InfluxDB takes about 5 minutes and 2.3 GB of disk, and each run about 7 minutes.
"""

import argparse
import json
import logging
import multiprocessing
import os
import socket
import struct
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import psutil
from sqlalchemy import func, select

from benchmarks.measure import peak_memory, report
from kpiloop.api.server import SWITCH_INTERVAL
from kpiloop.cli import tune_memory
from kpiloop.config import Config
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, MINUTE, format_duration, parse_duration
from kpiloop.evaluation.replay import SimulatedClock
from kpiloop.loop.detect import progress
from kpiloop.loop.detect.checkpoint import save_checkpoints
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.monitors import Loop
from kpiloop.loop.publish.alerts.paging import Pager
from kpiloop.service import wiring
from kpiloop.simulation.network import simulate_network
from kpiloop.simulation.output import write_grid
from kpiloop.sources import open_source
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.transport import JSON, MESSAGEPACK
from kpiloop.store import tables
from kpiloop.store.database import Store
from tests.servers.influxdb import InfluxServer

KPIS, CYCLES = 15, 5
LIVE_STEPS = 24  # the newest, which are written in the order of time
END = 1_782_482_400_000  # a Friday afternoon


class Cost(NamedTuple):
    """In seconds: by the clock, and of each process's CPU."""

    wall: float
    service: float
    influxdb: float
    dask: float


def processor_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def received(influxdb_port: int) -> int:
    """The bytes that this process's open connections have received, but for those from InfluxDB."""
    total = 0
    for number in Path("/proc/self/fd").iterdir():
        with suppress(OSError), socket.fromfd(int(number.name), socket.AF_INET, socket.SOCK_STREAM) as one:
            info = one.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
            total += struct.unpack_from("Q", info, 128)[0] * (one.getpeername()[1] != influxdb_port)
    return total


def download(config: Config, names: Sequence[str], start: int, end: int, accept: str = JSON) -> None:
    """The raw chunked reply, read and dropped."""
    (monitor,) = config.monitors
    fields = ",".join(f'"{name}"' for name in names)
    during = f"time >= {start}ms AND time < {end}ms"
    query = f"SELECT {fields} FROM {monitor.measurement} WHERE {during} GROUP BY cell, site"
    form = urlencode({"db": config.influxdb.database, "epoch": "ms", "chunked": "true", "q": query})
    request = Request(f"{config.influxdb.url}/query", form.encode(), {"Accept": accept})
    with build_opener(ProxyHandler({})).open(request) as reply:
        while reply.read(1 << 20):
            pass


def compare(work: str, ours: Cost, bare: Cost, packed: Cost) -> None:
    """The bare download is of JSON, InfluxDB's default. The service asks for MessagePack."""
    ratio = ours.wall / bare.wall
    measured = f"{ours.wall:.2f} s against a bare download of {bare.wall:.2f} s, {ratio:.2f}x"
    report(f"  {work}", measured, "1.3x", ratio <= 1.3)
    report("    against one of MessagePack", f"{packed.wall:.2f} s, {ours.wall / packed.wall:.2f}x")
    others = f"Dask {ours.dask:.2f} s, InfluxDB {ours.influxdb:.2f} s (bare: {bare.influxdb:.2f} s)"
    report("    CPU", f"service {ours.service:.2f} s, {others}")


def backend(config: Config, days: int, influxdb: int, dask: list[int], restarted: bool) -> None:
    """`influxdb` and `dask` are the ids of their processes: the scheduler's, and then the workers'."""
    (monitor,), cluster = config.monitors, wiring.open_cluster(config)
    clock, influx = SimulatedClock(END - CYCLES * monitor.step + MINUTE), InfluxClient(config.influxdb)
    fields = open_source(monitor, config.influxdb).plan.variables.fields
    sys.setswitchinterval(SWITCH_INTERVAL)  # as the service does
    tune_memory()
    said: list[logging.LogRecord] = []
    progress.log.setLevel(logging.INFO)
    progress.log.addFilter(said.append)

    def cost(work: Callable[..., object], *arguments: object) -> Cost:
        def clocks() -> tuple[float, ...]:
            others = processor_seconds(influxdb), sum(map(processor_seconds, dask))
            return time.perf_counter(), time.process_time(), *others

        before = clocks()
        work(*arguments)
        return Cost(*(after - first for first, after in zip(before, clocks(), strict=True)))

    def downloads(start: int, end: int) -> list[Cost]:
        return [cost(download, config, fields, start, end, accept) for accept in (JSON, MESSAGEPACK)]

    def turn() -> None:
        cycle(loop.scorers[monitor.name])
        Pager(loop, influx, config).page()

    def traffic() -> list[int]:
        port = urlsplit(config.influxdb.url).port
        with cluster.client() as client:
            workers = sum(client.run(received, port).values())
        return [psutil.Process(influxdb).io_counters().write_chars, workers, received(port)]

    def anomalies() -> int:
        with store.read() as db:
            return db.scalar(select(func.count()).select_from(tables.anomalies))

    def first_start() -> None:
        report("  memory at the start", f"{peak_memory():.2f} GB")
        bare, began = downloads(END - days * DAY, monitor.floor(clock.now)), time.time()
        compare("first start", cost(turn), *bare)
        for first in said[:1]:
            report("    first progress", f"after {first.created - began:.1f} s: {first.getMessage()}")
        report("    stored", f"{anomalies():,} anomalies")

    def live_cycles() -> None:
        report("  restart", f"{cost(turn).wall:.1f} s")
        costs, moved, known = [], [], anomalies()
        for _ in range(CYCLES):
            clock.now += monitor.step
            closed = monitor.floor(clock.now)
            bare = downloads(closed - monitor.step - monitor.late_window, closed)
            before = traffic() if cluster else []
            costs.append([cost(turn), *bare])
            moved.append([b - a for a, b in zip(before, traffic() if cluster else [], strict=True)])
        compare("live cycle", *(Cost(*each) for each in np.median(costs, axis=0)))
        report("    stored", f"{(anomalies() - known) // CYCLES:,} new anomalies")
        if cluster:
            read, to_workers, to_service = (median(each) / 1e6 for each in zip(*moved, strict=True))
            sizes = f"{to_workers:.2f} MB from Dask; the service {to_service:.2f} MB"
            report("    received", f"the workers {read:.1f} MB from InfluxDB and {sizes}")
        report("  a checkpoint", f"{cost(save_checkpoints, loop.scorers[monitor.name]).wall:.1f} s")
        sizes = {
            kind: sum(path.stat().st_size for path in config.data_dir.glob(f"*.{kind}*")) / 1e9
            for kind in ("checkpoint", "db")
        }
        report("  on disk", f"checkpoint {sizes['checkpoint']:.3f} GB, store {sizes['db']:.3f} GB")

    with closing(Store(config.data_dir)) as store:
        loop = Loop(
            store, [(monitor, [wiring.feed_of(open_source(monitor, config.influxdb), cluster)])], clock
        )
        (live_cycles if restarted else first_start)()
        report("    peak memory", f"{peak_memory():.2f} GB", "2 GB", peak_memory() < 2)
        if cluster:
            report(
                "    the scheduler and each worker", ", ".join(f"{peak_memory(one):.2f} GB" for one in dask)
            )
            cluster.close()


def load(
    server: InfluxServer, cells: int, days: int, step: int = HOUR, kpis: int = KPIS
) -> tuple[Monitor, str]:
    database = f"cells_{cells}_{kpis}_{days}_{step}"
    client, loaded = (
        InfluxClient(server.settings(database, timeout="5m")),
        server.folder / f"{database}.loaded",
    )
    if not loaded.exists():
        network = simulate_network(5, days, cells, step, END, kpis)
        client.ensure_database(database)
        # History goes in cell by cell, which is quicker and is how InfluxDB compacts it anyway.
        grid, write = network.grid, partial(write_grid, client, network.monitor.measurement or "")
        history = grid.between(grid.start, END - LIVE_STEPS * step)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(write, (history.of(slice(at, at + 25)) for at in range(0, cells, 25))))
        write(grid.between(history.end, END))
        loaded.write_text(
            json.dumps(network.monitor.model_dump(mode="json", exclude_unset=True) | {"step": f"{step}ms"})
        )
    return Monitor.model_validate_json(loaded.read_text()), database


def run(server: InfluxServer, monitor: Monitor, database: str, days: int, workers: int) -> None:
    with ExitStack() as stack:
        folder, address, others = Path(stack.enter_context(TemporaryDirectory())), None, []
        if workers:
            from tests.servers.dask import DaskCluster

            dask = stack.enter_context(DaskCluster(folder / "dask"))
            address, others = (
                dask.address,
                [dask.scheduler.pid, *(dask.add_worker().pid for _ in range(workers))],
            )
        settings = server.settings(database, timeout="5m")
        config = Config(influxdb=settings, data_dir=folder, monitors=(monitor,), cluster=address)
        # Spawned, so that the simulation's memory is not counted as the backend's.
        for restarted in False, True:
            arguments = config, days, server.process.pid, others, restarted
            process = multiprocessing.get_context("spawn").Process(target=backend, args=arguments)
            process.start()
            process.join()
            if process.exitcode:
                raise SystemExit(process.exitcode)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[2472])
    parser.add_argument("--kpis", type=int, default=KPIS)
    parser.add_argument("--step", type=parse_duration, default="15m")
    parser.add_argument("--days", type=int, default=8)
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, 2], help="of Dask; 0 is one machine")
    parser.add_argument("--keep", help="a folder for InfluxDB's data, so that a second run need not load it")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch, InfluxServer(given.keep or scratch) as server:
        print("A small network first, so that the detector is compiled", flush=True)
        run(server, *load(server, 13, given.days, given.step), given.days, 0)
        for cells in given.cells:
            monitor, database = load(server, cells, given.days, given.step, given.kpis)
            for workers in given.workers:
                size = f"{cells * given.kpis:,} simulated series"
                size += f", {given.days} days at {format_duration(given.step)}"
                print(f"{size}, {workers or 'no'} workers", flush=True)
                run(server, monitor, database, given.days, workers)
