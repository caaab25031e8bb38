"""Diagnosing a set-up. Nothing is changed, and each finding says how to mend what it found."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpiloop import detectors
from kpiloop.config import Config
from kpiloop.domain.errors import KpiloopError, Unavailable
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import format_duration, iso, now
from kpiloop.domain.words import some
from kpiloop.grafana import check as grafana
from kpiloop.grafana.client import GrafanaClient
from kpiloop.grafana.provisioning import Level, Results
from kpiloop.loop.detect import memory
from kpiloop.service.wiring import feed_of, open_cluster
from kpiloop.sources import counters, open_source
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.parts import is_divisible
from kpiloop.sources.influxdb.source import InfluxSource
from kpiloop.store import renaming
from kpiloop.store.database import FILE, Store


class Finding(NamedTuple):
    level: Level
    topic: str
    text: str


def findings(config: Config, grafana_ini: Path | None, admin: GrafanaClient | None) -> Iterator[Finding]:
    """With an admin's client, also what the service account cannot see."""
    yield from _run("config", partial(_config, config))
    yield from _run("store", partial(_store, config))
    influxdb = list(_run("InfluxDB", partial(_influxdb, config)))
    yield from influxdb
    cluster = list(_run("cluster", partial(_cluster, config)))
    yield from cluster
    if influxdb[0].level == "ok" and all(finding.level != "problem" for finding in cluster):
        for monitor in config.monitors:
            yield from _run(f"monitor {monitor.name}", partial(_monitor, config, monitor))
    if config.grafana is None:
        yield Finding("warning", "Grafana", "the config has no grafana section, so nothing is annotated")
        return
    if influxdb[0].level == "ok":
        yield from _run("Grafana's files", partial(grafana.files, config, grafana_ini))
    with closing(GrafanaClient(config.grafana)) as client:
        account = list(_run("Grafana", partial(grafana.account, client)))
        yield from account
        if all(finding.level != "problem" for finding in account):
            yield from _run("Grafana", partial(grafana.data_sources, client, config))
            yield from _run("Grafana", partial(grafana.plugin, client, config))
            yield from _run("Grafana", partial(grafana.rules, client))
            yield from _run("Grafana", partial(grafana.dashboards, client, admin, config))


def _run(topic: str, probe: Callable[[], Results]) -> Iterator[Finding]:
    try:
        yield from (Finding(level, topic, text) for level, text in probe())
    except KpiloopError as error:
        yield Finding("problem", topic, str(error))
    except OSError as error:
        yield Finding("problem", topic, f"cannot read {error.filename}: {error.strerror}")


def _config(config: Config) -> Results:
    for monitor in config.monitors:
        detectors.options_of(monitor)
    yield "ok", f"its monitors are {', '.join(monitor.name for monitor in config.monitors)}"
    folder = config.data_dir.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        yield "problem", f"data_dir: this user cannot write to {nearest}"
    if config.influxdb.alerts_database == config.influxdb.database:
        yield "warning", "influxdb.alerts_database is the KPI database; with its own, kpiloop only reads that"


def _store(config: Config) -> Results:
    if config.store or (config.data_dir / FILE).exists():
        url = config.store.get_secret_value() if config.store else None
        with closing(Store(config.data_dir, url, read_only=True)) as store, store.read() as db:
            for text in renaming.unused_verdicts(db, [monitor.name for monitor in config.monitors]):
                yield "warning", text


def _influxdb(config: Config) -> Results:
    client, alerts = InfluxClient(config.influxdb), config.influxdb.alerts_database
    version = client.version()
    client.query("SHOW MEASUREMENTS LIMIT 1")
    yield "ok", f"version {version} at {config.influxdb.url}"
    try:
        written = client.query("SHOW MEASUREMENTS LIMIT 1", alerts)
    except Unavailable as error:
        yield (
            "warning",
            f"cannot read {alerts}; `kpiloop serve` creates it, if it has the permission ({error})",
        )
        return
    if written:
        yield "ok", f"alert state goes to {alerts}"
    else:
        yield "warning", f"{alerts} holds no alert state yet; `kpiloop serve` creates and writes it"
    if client.major == 3 and _keeps_for_ever(client, alerts):
        yield "warning", f"InfluxDB 3 cannot delete points, so give {alerts} a retention period"


def _keeps_for_ever(client: InfluxClient, database: str) -> bool:
    for series in client.query("SHOW RETENTION POLICIES", database):
        for row in series["values"]:
            if dict(zip(series["columns"], row, strict=True)).get("duration") in (None, 0, "0s"):
                return True
    return False


def _cluster(config: Config) -> Results:
    if cluster := open_cluster(config):
        with closing(cluster):
            workers = cluster.check()
        yield "ok", f"{cluster.name} has the workers {some([one.name for one in workers])}"
        if others := [monitor.name for monitor in config.monitors if not is_divisible(monitor)]:
            yield "ok", f"the service itself scores {some(others)}: runs, a Flux query or a single entity"


def _recent(config: Config, source: InfluxSource, closed: int) -> Grid:
    """As the service reads it, so that workers which cannot reach InfluxDB show."""
    cluster = open_cluster(config)
    with closing(cluster) if cluster else nullcontext():
        return feed_of(source, cluster).shards().reading(source).read(closed - source.monitor.gap, closed)


def _monitor(config: Config, monitor: Monitor) -> Results:
    source = open_source(monitor, config.influxdb)
    detector = detectors.with_harm(monitor, source.variables())
    closed = source.floor(now())
    recent = _recent(config, source, closed)
    yield from (("problem", text) for text in source.problems())
    if left_out := source.left_out():
        yield "ok", f"fields that are not monitored: {some(left_out, 200)}; to add one, name it in variables"
    if source.plan.totals:
        yield "ok", counters.described(source.plan.totals)
    if not recent.entities:
        silence = f"no sample in the last {format_duration(monitor.gap)}"
        if monitor.runs:
            yield "ok", f"{silence}, so no run is under way"
        else:
            yield "problem", f"{silence}; check the collector, and the keys measurement, where and late"
        return
    size = f"{len(recent.entities):,} x {len(recent.variables):,} series"
    yield "ok", f"{size}, with samples up to {iso(recent.times[recent.reported][-1])}"
    if not config.cluster:
        memory.require(detector, len(recent.entities), detector.memory // monitor.step)
    if monitor.runs:
        return
    past = source.read(source.floor(closed - detector.training) - monitor.gap, closed, recent.entities[0])
    times = past.times[past.reported]
    if len(times) > 2 and (spacing := int(np.median(np.diff(times)))) > monitor.step:
        yield "problem", f"samples come every {format_duration(spacing)}; set step to that"
    if len(times) and closed - times[0] < detector.training:
        needed = format_duration(detector.training)
        yield (
            "warning",
            f"{past.entities[0].name} starts at {iso(times[0])}; scoring needs {needed} of history",
        )
