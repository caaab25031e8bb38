"""Pages: which incidents Grafana Alerting is to report, reconciled from the store into InfluxDB.

What was written is read back each time, so a restart or a failed write neither loses nor doubles a page.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from kpiloop.config import Config, Paging
from kpiloop.domain.anomalies import FEED, Incident
from kpiloop.domain.errors import NotFound, Unavailable
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.thresholds import SEVERITIES
from kpiloop.domain.time import HOUR, MINUTE
from kpiloop.grafana import alert_state
from kpiloop.grafana.alert_state import Labels, Page, Words
from kpiloop.loop.monitors import Loop
from kpiloop.loop.publish.alerts import page_text
from kpiloop.loop.publish.alerts.heartbeat import Heartbeat
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.store import incidents, monitors, pages

log = logging.getLogger(__name__)
STORM = "(storm)"  # the summary's group and incident
# By default Grafana notifies a group every five minutes, and never pages for what came and went in between.
SHORTEST = 6 * MINUTE
REWRITTEN = MINUTE
PRUNED = 6 * HOUR


class Pager:
    def __init__(self, loop: Loop, client: InfluxClient, config: Config) -> None:
        self.loop, self.client, self.config = loop, client, config
        self._heartbeat: Heartbeat | None = None
        self._ready = False  # the database was there at the last try
        self._pruned = 0

    def page(self) -> int:
        """Says how many incidents a storm keeps waiting for a page."""
        loop, client, now = self.loop, self.client, self.loop.clock()
        self._heartbeat = self._heartbeat or Heartbeat(now)
        if not self._ready:
            client.ensure_database(self.config.influxdb.alerts_database, self.config.alerts_retention)
        self._ready = False
        known = alert_state.read_pages(client, now)
        self._ready = True

        waiting, failure = 0, None
        with loop.store.read() as db:
            names = pages.monitor_names(db)
        for name in names:
            own = {labels: one for labels, one in known.items() if labels.monitor == name}
            try:
                waiting += _reconcile(loop, client, self.config, name, own, now)
                self._heartbeat.beat(loop, client, name, now)
            except Exception as error:  # its heartbeat stops, and the other monitors go on
                failure = error
        if failure:
            raise failure
        if abs(now - self._pruned) > PRUNED and client.major != 3:  # there the retention period does it
            self._pruned = now
            _prune(client, self.config, now)
        return waiting


def _reconcile(
    loop: Loop, client: InfluxClient, config: Config, name: str, known: Mapping[Labels, Page], now: int
) -> int:
    wanted: dict[Labels, Incident | Sequence[Incident]] = {}
    waiting: list[Incident] = []
    with loop.store.read() as db:
        cursor, latest = pages.cursor(db, name), pages.last_decision(db)
        if monitor := loop.monitors.get(name):
            settings = config.grafana or Paging()
            paged = _still_paged(db, known, now)
            due = _due(db, monitor, known, (cursor, latest), now)
            chosen, waiting = _choose(paged, due, settings.max_pages)
            for incident in chosen:
                labels = Labels(name, incident.group, str(incident.id), SEVERITIES[incident.severity])
                if incident.id in paged:
                    first = paged[incident.id][1].labels
                    risen = settings.escalate and incident.severity > SEVERITIES.index(first.severity)
                    labels = labels if risen or labels.group != first.group else first
                wanted[labels] = incident
    storm = next((one for one in known.values() if one.firing and one.labels.incident == STORM), None)
    if waiting:
        wanted[storm.labels if storm else Labels(name, STORM, STORM, "high")] = waiting
    elif storm and now - storm.since < SHORTEST:
        wanted[storm.labels] = ()

    with loop.store.read() as db:
        over = [one for one in known.values() if one.firing and one.labels not in wanted]
        changed = [
            replace(x, words=page_text.at_end(x.words, _incident_of(db, x.labels)), firing=False, written=now)
            for x in over
        ]
    for labels, subject in wanted.items():
        before = known.get(labels)
        if before is None or not before.firing:
            changed.append(Page(labels, _words(loop, name, subject), True, now, now))
        elif now - before.written >= REWRITTEN:
            changed.append(
                replace(before, words=_words(loop, name, subject) if subject else before.words, written=now)
            )
    written = [text for one in changed for text in alert_state.page_lines(one, known.get(one.labels))]
    client.write(written, config.influxdb.alerts_database)
    if latest != cursor:
        with loop.store.write() as db:
            pages.move_cursor(db, name, latest)
    return len(waiting)


def _still_paged(db: Connection, known: Mapping[Labels, Page], now: int) -> dict[int, tuple[Incident, Page]]:
    """The incidents whose pages go on, by their present ids. Of pages that have merged, the oldest stays."""
    paged: dict[int, tuple[Incident, Page]] = {}
    for one in sorted(known.values(), key=lambda one: one.since):
        if one.firing and (incident := _incident_of(db, one.labels)):
            ongoing = incident.firing or (incident.alerted and incident.open)
            if incident.view != "gone" and not incident.muted and (ongoing or now - one.since < SHORTEST):
                paged.setdefault(incident.id, (incident, one))
    return paged


def _due(
    db: Connection, monitor: Monitor, known: Mapping[Labels, Page], decisions: tuple[int, int], now: int
) -> list[Incident]:
    """What calls for a page: incidents firing now, and any that came and went since the last look."""
    fresh = monitor.gap + monitor.step + monitor.cycle_interval + MINUTE
    # While history is read, the store says `firing` of what the next slice will end.
    state = monitors.state(db, monitor.name)
    # A feed that runs late still pages, but not what was firing when kpiloop last stopped.
    newest = (state.newest or now) if (state.cycled or 0) > now - fresh and not monitor.runs else now
    firing = [] if state.progress is not None else pages.firing(db, monitor.name, min(newest, now) - fresh)
    brief = pages.raised(db, monitor.name, *decisions, fresh, now - alert_state.LOOKBACK, monitor.step)
    if brief := [incident for incident in brief if not incident.firing]:
        already = {incident.id for labels in known if (incident := _incident_of(db, labels))}
        brief = [incident for incident in brief if incident.id not in already]
    return [*firing, *brief]


def _choose(
    paged: Mapping[int, tuple[Incident, Page]], due: Sequence[Incident], most: int
) -> tuple[list[Incident], list[Incident]]:
    """Those that get a page, and the rest. A page gives way only to a more severe incident."""
    candidates = {incident.id: incident for incident in due} | {key: x for key, (x, _) in paged.items()}
    ranked = sorted(
        candidates.values(),
        key=lambda one: (-one.severity, one.id not in paged, one.cause != "dead_feed", -one.impact, one.id),
    )
    return ranked[:most], ranked[most:]


def _incident_of(db: Connection, labels: Labels) -> Incident | None:
    """None also if the id is from a store that has since been replaced."""
    with suppress(NotFound, ValueError):
        monitor, incident = incidents.get(db, int(labels.incident), members=False)
        if monitor == labels.monitor and incident.group in (labels.group, FEED):  # it may have spread
            return incident
    return None


def _words(loop: Loop, name: str, subject: Incident | Sequence[Incident]) -> Words:
    if not isinstance(subject, Incident):
        return page_text.of_storm(name, subject)
    try:
        return page_text.of_incident(loop, subject.id)
    except Exception:  # a plain page is better than none
        log.exception("%s: incident %d is paged without its details", name, subject.id)
        return Words(f"An anomaly in {name}", "See the review page.")


def _prune(client: InfluxClient, config: Config, now: int) -> None:
    expected = {alert_state.expected_measurement(one.name): config.retention for one in config.monitors}
    try:
        for measurement, kept in (alert_state.KEPT | expected).items():
            alert_state.prune(client, measurement, now - kept)
    except Unavailable as error:
        log.warning("cannot delete old alert state; give its database a retention period: %s", error)
