"""Bringing the store in line with a scan. Ids are given once, and matched by overlap."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from kpiloop.domain.anomalies import FEED, LASTING, Anomaly, Decision, Incident, switch_off
from kpiloop.domain.grouping import RECURS, combine, regroup
from kpiloop.domain.monitor import Monitor
from kpiloop.loop.detect.findings import Finding, Scan
from kpiloop.store import incidents as stored
from kpiloop.store.blobs import pack_each
from kpiloop.store.database import Store, batches

MOST_GROUPS, MOST_FINDINGS = 500, 150  # at once: a verdict may have to wait for these
LONGEST_TRACE = 1000  # rows that are stored
COST = ("severity", "impact", "loss", "measure")
# By each scan that finds the anomaly.
REVISED = ("end", "reach", "open", "ending", "peak", "expected", "observed", *COST)


@dataclass(frozen=True)
class Scanned:
    """A scan, and what else decides how it is stored."""

    monitor: str
    layout: str
    scan: Scan
    groups: Mapping[str, str]  # of each entity that was scanned
    gap: int
    decided: int  # the log is final for samples before this time
    now: int
    offset: int
    past: bool = False  # its samples were all decided on before, so it turns no alert on
    trained: Container[str] | None = None  # if so, the entities whose detector was ready at its start
    muted: bool = False  # most entities are under planned works now

    @property
    def since(self) -> int:
        """What reaches this time may go on in the scan."""
        return self.scan.start - self.gap


def reconcile(store: Store, scanned: Scanned, findings: Sequence[Finding]) -> None:
    by_group: dict[str, list[Finding]] = {group: [] for group in scanned.groups.values()}
    wide = defaultdict(list)
    with store.read() as db:
        for entity, variable, cause, start, reach in stored.wide_members(db, scanned.monitor, scanned.since):
            wide[entity, variable, cause].append((start, reach))
    if wide:
        by_group.setdefault(FEED, [])
    for finding in findings:
        found = finding.anomaly
        spans = wide.get((found.entity, found.variable, found.cause))
        taken = spans and any(_matches(*span, finding) for span in spans)
        by_group[FEED if taken else scanned.groups[found.entity]].append(finding)

    def save(db: Connection, groups: list[str]) -> None:
        known, changes = defaultdict(list), _Changes(scanned)
        for incident in stored.recent_or_withdrawn(db, scanned.monitor, groups, scanned.since):
            known[incident.group].append(incident)
        for group in groups:
            if by_group[group] or group in known:
                changes.apply(group, known[group], by_group[group])
        changes.save(db)

    store.write_each(_chunks(by_group), save)


def _matches(start: int, reach: int, finding: Finding) -> bool:
    return start <= finding.anomaly.reach and finding.onset <= reach


def combine_recent(store: Store, monitor: Monitor, scanned: Scanned) -> None:
    """Merge the alerts that span many groups, or that keep coming back.

    Verdicts do not wait while this is worked out. If one comes for an alert that merges, it starts again.
    """
    while True:
        with store.read() as db:
            near = stored.alerts_near(db, monitor.name, scanned.since, scanned.offset, RECURS)
        if not (merged := combine(near, monitor, scanned.groups)):
            return
        changed = list({id(one): one for pair in merged for one in pair}.values())
        for absorbed, keeper in merged:
            absorbed.merged_into = keeper.id
        for incident in changed:
            incident.seen = incident.reach - scanned.offset
        with store.write(durable=False) as db:
            if stored.are_current(db, changed):
                stored.save(db, monitor.name, changed, [])
                return


def close_unreached(store: Store, scanned: Scanned) -> None:
    """End alerts that no scan will reach again, as after a change to an entity's group or to the config."""

    def is_lost(group: str, reach: int, entity: str) -> bool:
        return reach < scanned.since or group not in (scanned.groups.get(entity), FEED)

    with store.write() as db:
        ids = {number for number, *member in stored.firing_members(db, scanned.monitor) if is_lost(*member)}
        for incident in (one for some in batches(sorted(ids)) for one in stored.by_ids(db, some)):
            lost = [x for x in incident.members if is_lost(incident.group, incident.reach, x.entity)]
            if decisions := switch_off(lost):
                for member in lost:
                    member.open = False
                incident.summarise()
                stored.save(db, scanned.monitor, [incident], lost)
                stored.log(db, scanned.monitor, scanned.now, decisions)


def _chunks(by_group: Mapping[str, Sequence[Finding]]) -> Iterator[list[str]]:
    chunk: list[str] = []
    findings = 0
    for group, some in by_group.items():
        chunk.append(group)
        findings += len(some)
        if len(chunk) >= MOST_GROUPS or findings >= MOST_FINDINGS:
            yield chunk
            chunk, findings = [], 0
    if chunk:
        yield chunk


@dataclass
class _Changes:
    scanned: Scanned
    incidents: list[Incident] = field(default_factory=list)
    anomalies: list[Anomaly] = field(default_factory=list)
    traces: list[tuple[Anomaly, int]] = field(default_factory=list)
    switches: list[tuple[Anomaly, int, bool]] = field(default_factory=list)
    aliases: list[tuple[Incident, Incident] | tuple[Anomaly, Anomaly]] = field(default_factory=list)

    def apply(self, group: str, incidents: list[Incident], findings: Sequence[Finding]) -> None:
        unclaimed = defaultdict(list)
        for incident in incidents:
            for member in incident.members:
                unclaimed[member.entity, member.variable, member.cause].append((member, incident))
        before, touched = len(self.anomalies), {}
        for finding in findings:
            found = finding.anomaly
            rivals = unclaimed.get((found.entity, found.variable, found.cause), [])
            overlapping = rivals and [x for x in rivals if _matches(x[0].start, x[0].reach, finding)]
            if not overlapping:
                incidents.append(incident := Incident(group, members=[found]))
                self._switch(found, incident, finding, first_alert=True)
                self._keep(found, finding)
                self.anomalies.append(found)
                touched[id(incident)] = incident
                continue
            overlapping.sort(key=lambda pair: (pair[0].withdrawn, not pair[1].verdict, pair[0].id))
            kept = overlapping[0][0]
            for pair in overlapping:
                member, incident = pair
                rivals.remove(pair)
                if (
                    self._revise(member, incident, finding)
                    if member is kept
                    else self._end(member, incident, kept)
                ):
                    self.anomalies.append(member)
                    touched[id(incident)] = incident
        for member, incident in (pair for pairs in unclaimed.values() for pair in pairs):
            if self._was_scanned(member, self.scanned.groups) and self._end(member, incident):
                self.anomalies.append(member)
                touched[id(incident)] = incident
        if len(self.anomalies) == before:
            return
        for incident in touched.values():
            incident.summarise()
        for absorbed, keeper in regroup(incidents, self.scanned.groups) if len(incidents) > 1 else ():
            self.aliases.append((absorbed, keeper))
            touched |= {id(absorbed): absorbed, id(keeper): keeper}
        for incident in touched.values():
            incident.seen = incident.reach - self.scanned.offset
            if incident.id or incident.members:
                self.incidents.append(incident)

    def _was_scanned(self, anomaly: Anomaly, entities: Container[str]) -> bool:
        scan = self.scanned.scan
        if anomaly.cause in LASTING and scan.start == scan.end:  # with no sample, it has no day to judge
            return False
        reaches = anomaly.open or anomaly.reach >= scan.start
        if self.scanned.past:  # the source may no longer have the history with which it was found
            reaches &= (
                not anomaly.open
                and anomaly.reach < scan.end
                and anomaly.entity in (self.scanned.trained or ())
            )
        return reaches and anomaly.entity in entities and (anomaly.start < scan.end or anomaly.entity == FEED)

    def _revise(self, anomaly: Anomaly, incident: Incident, finding: Finding) -> bool:
        found, before = finding.anomaly, stored.anomaly_row(anomaly)
        # What began before this scan may have been rebuilt from less history than it was found with.
        if anomaly.start >= self.scanned.scan.start or finding.onset <= anomaly.start:
            anomaly.start = found.start
        outlasts = self.scanned.past and anomaly.reach >= self.scanned.scan.end and found.open
        anomaly.withdrawn = False
        for name in () if outlasts else REVISED:
            setattr(anomaly, name, getattr(found, name))
        first_alert = not (anomaly.alerted or incident.verdict)
        anomaly.alerted |= found.alerted
        self._switch(anomaly, incident, finding, first_alert)
        if changed := stored.anomaly_row(anomaly) != before:
            self._keep(anomaly, finding)
        return changed

    def _switch(self, anomaly: Anomaly, incident: Incident, finding: Finding, first_alert: bool) -> None:
        found, switches = finding.anomaly, finding.switches
        if incident.muted or anomaly.cause == "chronic":
            switches = ()
        elif incident.verdict and not incident.alerted and not anomaly.alerted:
            # Held back, but an expert says that it is real.
            switches = [(found.start, True), *([] if found.open else [(found.reach + 1, False)])]
        since = self.scanned.decided
        recent = not self.scanned.past and found.reach >= since - self.scanned.gap
        if first_alert and recent and switches and switches[-1][0] <= since and not switches[-1][1]:
            # It came late and is over. An alert of no length covers no sample, and still pages.
            self.switches += [(anomaly, since, True), (anomaly, since, False)]
        self._decide(anomaly, switches)

    def _keep(self, anomaly: Anomaly, finding: Finding) -> None:
        anomaly.decided = max(self.scanned.scan.end, anomaly.decided if self.scanned.past else 0)
        if finding.trace is not None:
            self.traces.append((anomaly, finding.trace))

    def _end(self, anomaly: Anomaly, incident: Incident, successor: Anomaly | None = None) -> bool:
        """It is no longer found. One that was reviewed stays, and so does a dead feed that came back."""
        before = stored.anomaly_row(anomaly)
        if anomaly.open:
            anomaly.open, anomaly.ending = False, None
            if anomaly.cause in ("dead_feed", *LASTING):
                anomaly.ending = "muted" if self.scanned.muted else "recovered"
        self._decide(anomaly, ())
        if not incident.verdict:
            if successor is not None:
                self.aliases.append((anomaly, successor))
            rescored = anomaly.start >= self.scanned.scan.start and anomaly.cause != "dead_feed"
            foreseen = anomaly.end > self.scanned.now + self.scanned.offset  # while the clock was ahead
            anomaly.withdrawn |= rescored or foreseen or successor is not None
        return stored.anomaly_row(anomaly) != before

    def _decide(self, anomaly: Anomaly, switches: Sequence[tuple[int, bool]]) -> None:
        """Log what changes from now on. Rescoring revises anomalies, never past decisions."""
        if not (switches or anomaly.firing) or (self.scanned.past and switches):
            return
        since = max(self.scanned.decided, anomaly.decided)
        due = next((on for at, on in reversed(switches) if at <= since), False)
        for at, on in [(since, due), *(switch for switch in switches if switch[0] > since)]:
            if on != anomaly.firing:
                anomaly.firing = on
                self.switches.append((anomaly, at, on))

    def save(self, db: Connection) -> None:
        scanned = self.scanned
        stored.name(db, self.incidents, self.anomalies)
        for alias, keeper in self.aliases:
            alias.merged_into = keeper.id
        stored.save(db, scanned.monitor, self.incidents, self.anomalies)
        blobs = pack_each(scanned.scan.traces, [index for _, index in self.traces], LONGEST_TRACE)
        stored.save_traces(db, scanned.layout, dict(zip((x.id for x, _ in self.traces), blobs, strict=True)))
        stored.log(
            db,
            scanned.monitor,
            scanned.now,
            [Decision(x.id, *x.series, at, on) for x, at, on in self.switches],
        )
