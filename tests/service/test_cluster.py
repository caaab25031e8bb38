"""Shards on a real Dask cluster, beside one machine that reads the same InfluxDB."""

import os
import signal
import subprocess
from contextlib import closing
from dataclasses import replace
from threading import Timer

import numpy as np
import pytest
from pydantic import ValidationError

from kpiloop.api.metrics import Metrics
from kpiloop.config import Config, InfluxDB
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.time import DAY, HOUR, MINUTE, now
from kpiloop.domain.verdicts import Opinion
from kpiloop.loop.detect import cluster as connection
from kpiloop.loop.detect.checkpoint import save_checkpoints
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.detect.remote import RemoteShards
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.verdicts import record
from kpiloop.service import check, wiring
from kpiloop.service.status import health
from kpiloop.simulation.network import simulate_network
from kpiloop.simulation.output import write_grid
from kpiloop.sources import open_source
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import line
from kpiloop.store import incidents
from kpiloop.store.database import Store
from kpiloop.store.tables import incidents as table
from tests.servers.dask import DaskCluster
from tests.waiting import eventually

END = 1_782_482_400_000
CELLS = {"name": "cells", "measurement": "lte", "entity": "cell", "group": "site", "step": "1h"}


class Backend:
    def __init__(self, folder, influxdb, address, clock):
        config = Config(influxdb=influxdb, monitors=[CELLS], cluster=address)
        (monitor,), self.cluster = config.monitors, wiring.open_cluster(config)
        self.store = Store(folder, durable=False)
        feed = wiring.feed_of(open_source(monitor, influxdb), self.cluster)
        self.loop = Loop(self.store, [(monitor, [feed])], clock)
        self.scorer = self.loop.scorers["cells"]

    def close(self):
        self.store.close()
        if self.cluster:
            self.cluster.close()

    @property
    def status(self):
        return health(self.loop).monitors[0]

    def stored(self):
        with self.store.read() as db:
            found = sorted(incidents.where(db, table.c.view != "gone"), key=lambda one: one.id)
            return found, incidents.decision_log(db)


@pytest.fixture
def dask(tmp_path):
    with DaskCluster(tmp_path / "dask") as cluster:
        yield cluster


def test_a_cluster_stores_what_one_machine_does_whatever_befalls_it(tmp_path, influxdb, dask, monkeypatch):
    grid = replace(simulate_network(1, 16, 12, end=END).grid, volumes=None)
    writer, time = InfluxClient(influxdb), END - 2 * DAY
    grid.values[3, -44:-30] = np.nan  # a silent cell
    grid.values[5, -40:-10] *= 0.1  # an outage that lasts through all that follows
    grid.values[11, :-42] = np.nan  # a new cell
    write_grid(writer, "lte", grid.between(grid.start, time))
    monkeypatch.setattr(connection, "TIMEOUT", 3)

    def run(hours, mishap=None):
        nonlocal time
        write_grid(writer, "lte", grid.between(time, time + hours * HOUR))
        time += hours * HOUR
        cycle(alone.scorer)
        if mishap:
            with pytest.raises(Unavailable, match=mishap):
                cycle(spread.scorer)
            assert spread.status.state == "failing"
        else:
            cycle(spread.scorer)
            assert spread.stored() == alone.stored()
            assert spread.status.model_dump(exclude={"workers", "seconds"}) == alone.status.model_dump(
                exclude={"workers", "seconds"}
            )

    def kill_during(method, worker):
        def dying(*arguments):
            monkeypatch.setattr(RemoteShards, method, real)
            os.kill(worker.pid, signal.SIGSTOP)
            Timer(0.3, worker.kill).start()
            return real(*arguments)

        real = getattr(RemoteShards, method)
        monkeypatch.setattr(RemoteShards, method, dying)

    with (
        closing(Backend(tmp_path / "alone", influxdb, None, lambda: time + MINUTE)) as alone,
        closing(Backend(tmp_path / "spread", influxdb, dask.address, lambda: time + MINUTE)) as spread,
    ):
        first = dask.add_worker()
        run(0)
        run(5)

        dask.add_worker()
        for _ in range(3):
            run(2)
        assert len([*spread.scorer.streams["live"].shards]) == 4, "they have doubled"
        assert b'kpiloop_workers{monitor="cells"} 2.0' in Metrics(spread.loop).text()
        with spread.cluster.client() as client:
            assert eventually(
                lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) == 4, 20
            )

        outage = next(one for one in alone.stored()[0] if one.firing and one.members[0].cause == "deviation")
        for backend in (alone, spread):
            record(backend.loop, [Opinion(key="a-verdict", kind="confirmed", incident=outage.id)], "noc")
        run(4)
        ours, theirs = (one.scorer.streams["live"].state_of(grid.entities[5]) for one in (alone, spread))
        np.testing.assert_equal(theirs, ours)

        save_checkpoints(spread.scorer)
        run(2)
        kill_during("score", first)
        run(3, "lost a worker")
        run(0)
        assert len(spread.status.workers) == 1
        run(4)

        dask.stop()
        run(3, "could not be reached|lost a worker")
        dask.start()
        run(0, "has no workers")
        assert spread.status.workers == []
        dask.add_worker()
        run(0)
        run(18)

        members = [member for one in spread.stored()[0] for member in one.members]
        assert {x.entity for x in members if x.cause in ("silent", "dead_feed")} == {grid.entities[3].name}
        assert sum(member.alerted for member in members) > 5


def read_both_ways(influxdb, cluster, **keys):
    """Each way's entities, and whether it has problems and volumes."""
    for one in (None, cluster):
        source = open_source(Config(influxdb=influxdb, monitors=[CELLS | keys]).monitors[0], influxdb)
        grid = wiring.feed_of(source, one).shards().reading(source).read(END, END + 2 * HOUR)
        yield [entity.name for entity in grid.entities], bool(source.problems()), grid.volumes is None


@pytest.mark.parametrize(
    ("server", "flux"),
    [("influxdb", False), ("influxdb_v2", False), ("influxdb_v2", True), ("influxdb_v3", False)],
)
def test_workers_name_entities_as_one_machine_does_and_log_no_secret(request, server, flux):
    influxdb, dask = request.getfixturevalue(server), request.getfixturevalue("dask")
    tags = [{"site": site, "cell": cell} for site in ("n", "s") for cell in ("1", "it's", "a\\", "x|y")]
    tags += [{"site": "e", "cell": "9", "carrier": one} for one in "12"] + [{"site": "w"}, {"cell": "lone"}]
    tags += [{"site": "m", "cell": f"m{number}"} for number in range(600)]
    InfluxClient(influxdb).write(line("lte", one, {"x": 1.0}, END) for one in tags)
    dask.add_worker()
    with closing(
        wiring.open_cluster(Config(influxdb=influxdb, monitors=[CELLS], cluster=dask.address))
    ) as one:
        for keys in (
            {"variables": {"x": {}, "ratio": {"formula": "x / x"}}},
            {"entity": ["site", "cell"]},
            {"where": {"cell": "1"}},
            {"where": {"cell": "none"}},
        ):
            alone, spread = read_both_ways(influxdb, one, flux=flux, **keys)
            assert spread == alone

        secret = influxdb.token.get_secret_value() if influxdb.token else "a-secret-token"
        settings = InfluxDB(url=influxdb.url, database=influxdb.database, token=secret)
        source = open_source(Config(influxdb=settings, monitors=[CELLS]).monitors[0], settings)
        source._plan = source.plan._replace(schema=replace(source.plan.schema, tags={"lte": []}))
        with pytest.raises(InvalidInput, match="no series has the tag cell"):  # raised on the worker
            RemoteShards(one, source).read(END, END + HOUR)
        with one.client() as client:
            shown = client.get_scheduler_logs(), client.get_worker_logs(), client.get_events()
        assert "Compute Failed" in dask.log
        assert secret not in dask.log + repr(shown)


def test_check_reads_through_a_tls_cluster_and_names_a_worker_of_another_version(tmp_path, influxdb):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=dask"
    subprocess.run([*command.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    InfluxClient(influxdb).write(
        line("lte", {"cell": cell, "site": "s"}, {"x": 1.0}, now() - HOUR) for cell in "ab"
    )

    def findings(cluster):
        config = Config(influxdb=influxdb, monitors=[CELLS], cluster=cluster, data_dir=tmp_path)
        return "\n".join(f"{one.level} {one.text}" for one in check.findings(config, None, None))

    with DaskCluster(tmp_path / "dask", (cert, cert, key)) as dask:
        secured = {"address": dask.address, "ca_file": cert, "cert_file": cert, "key_file": key}
        dask.add_worker()
        assert "ok 2 x 1 series" in findings(secured)
        assert "problem cluster: a tls:// address needs ca_file" in findings(dask.address)
        older = dask.add_worker(kpiloop="0.0.9")
        assert "has kpiloop 0.0.9, and this service kpiloop" in findings(secured)
        older.kill()
        dask.add_worker(kpiloop=None)
        assert "has no kpiloop[cluster]" in findings(secured)
    with pytest.raises(ValidationError, match="not encrypted"):
        findings(secured | {"address": "tcp://127.0.0.1:8786"})
