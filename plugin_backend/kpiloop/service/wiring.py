"""The loop as a config describes it, on InfluxDB and Grafana."""

import logging
import os
import secrets
from functools import partial
from pathlib import Path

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
from kpiloop.store import monitors, renaming
from kpiloop.store.database import Store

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
    store = store or open_store(config)
    with store.write() as db:
        for old, new in renaming.follow(db, config.monitors):
            log.info("the monitor %s is now called %s, and keeps its verdicts and model versions", old, new)
    return Loop(store, [(monitor, [_live_feed(monitor, config, store)]) for monitor in config.monitors])


def _live_feed(monitor: Monitor, config: Config, store: Store) -> Feed:
    with store.read() as db:
        source = open_source(monitor, config.influxdb, monitors.registered(db, monitor.name))
    return Feed(source, problems=source.problems, period_start=source.floor)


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
