"""A real Dask cluster on loopback, for tests and benchmarks. Each of its members is a process."""

import asyncio
import multiprocessing
import os
import sys
from pathlib import Path

from tests.servers.influxdb import free_port

# Forked from a process that has done the imports, which would take longer than the tests.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["kpiloop.loop.detect.remote", "kpiloop.sources.influxdb.influxql"])


class DaskCluster:
    """`with DaskCluster(folder) as dask: dask.add_worker()`. `tls` names a CA, a certificate and its key."""

    def __init__(self, folder, tls=None):
        self.folder, self.tls, self.port = Path(folder), tls, free_port()
        self.address = f"{'tls' if tls else 'tcp'}://127.0.0.1:{self.port}"
        self.scheduler, self.workers = None, []

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.scheduler = self._run("scheduler", {"port": self.port})

    def add_worker(self, **versions):
        """It claims to have these versions. With `kpiloop=None`, it cannot import kpiloop."""
        options = {"scheduler_ip": self.address, "nthreads": 1, "local_directory": str(self.folder)}
        self.workers.append(self._run("worker", options, versions))
        return self.workers[-1]

    def stop(self):
        for process in (self.scheduler, *self.workers):
            process.kill()
            process.join()
        self.workers = []

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def _run(self, role, options, versions=None):
        started = PROCESSES.Event()
        arguments = role, options, self.tls, versions or {}, self.folder / "log", started
        process = PROCESSES.Process(target=_member, args=arguments, daemon=True)
        process.start()
        if not started.wait(120):
            process.kill()
            raise RuntimeError(f"the Dask {role} did not start:\n{self.log[-2000:]}")
        return process


def _member(role, options, tls, versions, log, started):
    from distributed import Scheduler, Security, Worker

    from kpiloop.loop.detect.cluster import VERSIONS

    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    VERSIONS.update(versions)
    if VERSIONS["kpiloop"] is None:
        sys.modules["kpiloop.loop.detect.cluster"] = None
    if tls:
        files = dict(zip(("tls_ca_file", f"tls_{role}_cert", f"tls_{role}_key"), map(str, tls), strict=True))
        options |= {"protocol": "tls", "security": Security(require_encryption=True, **files)}

    async def serve():
        kind = Scheduler if role == "scheduler" else Worker
        async with kind(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0", **options) as one:
            started.set()
            await one.finished()

    asyncio.run(serve())
