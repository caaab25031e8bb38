"""The loop as a config describes it, on InfluxDB and Grafana."""

import logging
import os
import secrets
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from kpiloop import detectors
from kpiloop.config import Config
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import SECOND
from kpiloop.grafana.client import GrafanaClient
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.monitors import Loop
from kpiloop.loop.publish.alerts.paging import Pager
from kpiloop.loop.publish.annotations.read import read_tags
from kpiloop.loop.publish.annotations.write import publish
from kpiloop.loop.publish.expected import export_expected
from kpiloop.service.schedule import Schedule
from kpiloop.sources import open_source
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.parts import is_divisible
from kpiloop.sources.influxdb.source import InfluxSource
from kpiloop.store import monitors, renaming
from kpiloop.store.database import Store

if TYPE_CHECKING:
    from kpiloop.loop.detect.cluster import Cluster

log = logging.getLogger(__name__)
PAGING_INTERVAL = 5 * SECOND


def open_store(config: Config) -> Store:
    return Store(config.data_dir, config.store.get_secret_value() if config.store else None)


def api_token(config: Config) -> str:
    if config.server.token:
        return config.server.token.get_secret_value()
    return kept_token(config.data_dir)


def kept_token(folder: Path) -> str:
    """Made once, and kept where only this user can read it."""
    path = folder / "token"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "a+", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
            if not file.tell():
                file.write(secrets.token_urlsafe(32))
            file.seek(0)
            token = file.readline().strip()
    except OSError as error:
        raise InvalidInput(f"cannot keep the API token in {path}: {error.strerror}") from None
    if len(token) < 16:
        raise InvalidInput(f"the token in {path} is too short; delete the file to get a new one")
    return token


def open_loop(config: Config, store: Store | None = None) -> Loop:
    for monitor in config.monitors:
        detectors.options_of(monitor)  # a mistake in them stops the start, and not each cycle
    cluster, store = open_cluster(config), store or open_store(config)
    with store.write() as db:
        for old, new in renaming.follow(db, config.monitors):
            log.info("the monitor %s is now called %s, and keeps its verdicts and model versions", old, new)
    return Loop(
        store, [(monitor, [_live_feed(monitor, config, store, cluster)]) for monitor in config.monitors]
    )


def open_cluster(config: Config) -> "Cluster | None":
    if config.cluster is None:
        return None
    if not find_spec("distributed"):
        raise InvalidInput("cluster: Dask is not installed; install kpiloop with its extra `cluster`")
    from kpiloop.loop.detect.cluster import Cluster

    return Cluster(config.cluster)


def feed_of(source: InfluxSource, cluster: "Cluster | None") -> Feed:
    feed = Feed(
        source,
        problems=source.problems,
        period_start=source.floor,
        totals=lambda: sorted(source.plan.totals),
        read_variable=source.read_variable,
        earliest=source.earliest,
        received=lambda: source.received,
    )
    if cluster is None or not is_divisible(source.monitor):
        return feed
    from kpiloop.loop.detect.remote import RemoteShards

    return replace(feed, shards=partial(RemoteShards, cluster, source), workers=lambda: cluster.workers)


def _live_feed(monitor: Monitor, config: Config, store: Store, cluster: "Cluster | None") -> Feed:
    with store.read() as db:
        source = open_source(monitor, config.influxdb, monitors.registered(db, monitor.name))
    return feed_of(source, cluster)


def schedule_for(loop: Loop, config: Config) -> Schedule:
    schedule, influx = Schedule(loop), InfluxClient(config.influxdb)
    schedule.expire(config.retention)
    schedule.deliver(PAGING_INTERVAL, "alert state", Pager(loop, influx, config).page)
    if config.influxdb.write_expected:
        for scorer in loop.scorers.values():
            export_expected(scorer, influx, config)
    if config.grafana:
        # Tags are read first, so that nothing a person typed is written over.
        shared = loop, GrafanaClient(config.grafana), config.grafana
        schedule.deliver(
            config.grafana.poll, "annotations", partial(read_tags, *shared), partial(publish, *shared)
        )
    return schedule
