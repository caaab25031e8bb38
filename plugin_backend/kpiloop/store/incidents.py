"""Incidents with their anomalies, and the log of alert decisions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Row,
    bindparam,
    case,
    delete,
    exists,
    func,
    literal_column,
    select,
)

from kpiloop.domain.anomalies import FEED, Anomaly, Decision, Incident
from kpiloop.domain.errors import NotFound
from kpiloop.domain.time import LATEST
from kpiloop.domain.traces import Series, Traces
from kpiloop.store.blobs import unpack_traces
from kpiloop.store.database import batches, new_ids, upsert_plain
from kpiloop.store.notes import follow_merges
from kpiloop.store.tables import anomalies, decisions, evidence, incidents, notes, traces, verdicts

Rows = Sequence[Row[*tuple[Any, ...]]]

MOST_REGIONS, FEW_GROUPS = 500, 500
ANOMALY = [field.name for field in fields(Anomaly)]
INCIDENT = [field.name for field in fields(Incident) if field.name != "members"]
anomaly_row = attrgetter(*anomalies.c.keys())
_incident_row = attrgetter(*incidents.c.keys()[2:-1])  # between its monitor and `unpublished`

SUMMARIES = select(*(incidents.c[name] for name in INCIDENT))
_OF_INCIDENTS = select(*(anomalies.c[name] for name in ANOMALY)).where(
    anomalies.c.incident.in_(bindparam("ids", expanding=True))
)
MEMBERS = _OF_INCIDENTS.where(~anomalies.c.withdrawn)
UNMERGED = _OF_INCIDENTS.where(anomalies.c.merged_into.is_(None) | ~anomalies.c.withdrawn)
REACHING = SUMMARIES.where(
    incidents.c.monitor == bindparam("monitor"),
    incidents.c.group.in_(bindparam("groups", expanding=True)),
    incidents.c.reach >= bindparam("since"),
    incidents.c.start <= bindparam("until"),
)
RECENT = REACHING.where(incidents.c.view != "gone")
RECENT_OR_WITHDRAWN = REACHING.where(incidents.c.merged_into.is_(None))
WITH_MONITOR = SUMMARIES.add_columns(incidents.c.monitor).where(incidents.c.id == bindparam("id"))
_PRESENT = (
    anomalies.c.incident == incidents.c.id,
    incidents.c.monitor == bindparam("monitor"),
    ~anomalies.c.withdrawn,
)
WIDE_MEMBERS = select(*anomalies.c["entity", "variable", "cause", "start", "reach"]).where(
    *_PRESENT, incidents.c.group == FEED, incidents.c.reach >= bindparam("since"), incidents.c.view != "gone"
)
FIRING_MEMBERS = select(*incidents.c["id", "group", "reach"], anomalies.c.entity).where(
    *_PRESENT, incidents.c.firing, anomalies.c.firing
)
_WAITING = incidents.c.monitor == bindparam("monitor"), incidents.c.verdict.is_(None)
WAITING_SINCE = SUMMARIES.where(
    *_WAITING,
    incidents.c.view == "queue",
    incidents.c.seen >= bindparam("seen"),  # for its index
    incidents.c.reach >= bindparam("since"),
)
WAITING_IN_GROUPS = select(*incidents.c["id", "entity", "variable"]).where(
    *_WAITING,
    incidents.c.view + "" == "queue",  # or SQLite would walk the whole queue
    incidents.c.group.in_(bindparam("groups", expanding=True)),
    incidents.c.reach >= bindparam("since"),
    incidents.c.reach < bindparam("until"),
)
# An anomaly's start and end, or the times that an expert gave its incident.
SHOWN_EDGES = [
    case((incidents.c.window_start.is_(None), anomalies.c[edge]), else_=incidents.c[edge]).label(edge)
    for edge in ("start", "end")
]
ONE_MORE = {name: incidents.c[name] + literal_column("1") for name in ("revision", "unpublished")}
REVIEWED = incidents.c.verdict.is_not(None)
TRACES = select(traces).where(traces.c.anomaly.in_(bindparam("ids", expanding=True)))


def with_members(db: Connection, found: Sequence[Incident], which: Executable = MEMBERS) -> list[Incident]:
    by_id = {incident.id: incident for incident in found}
    for ids in batches(list(by_id)):
        for row in db.execute(which, {"ids": ids}).all():
            member = Anomaly(*row)
            by_id[member.incident].members.append(member)
    return list(found)


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[Incident]:
    return with_members(db, [Incident(*row) for row in db.execute(SUMMARIES.where(*conditions))])


def recent(
    db: Connection, monitor: str, groups: Sequence[str], since: int, until: int = LATEST
) -> list[Incident]:
    rows = db.execute(RECENT, {"monitor": monitor, "groups": groups, "since": since, "until": until})
    return with_members(db, [Incident(*row) for row in rows])


def recent_or_withdrawn(db: Connection, monitor: str, groups: Sequence[str], since: int) -> list[Incident]:
    """With the members that were withdrawn, so that one that is found again gets its id back."""
    wanted = {"monitor": monitor, "groups": groups, "since": since, "until": LATEST}
    found = [Incident(*row) for row in db.execute(RECENT_OR_WITHDRAWN, wanted)]
    for incident in with_members(db, found, UNMERGED):
        if incident.muted:
            incident.members = incident.present
    return found


def wide_members(db: Connection, monitor: str, since: int) -> Rows:
    """The entity, variable, cause, start and reach of each, in the recent incidents that span many groups."""
    return db.execute(WIDE_MEMBERS, {"monitor": monitor, "since": since}).all()


def open_since(db: Connection, monitor: str, entities: Sequence[str] | None) -> int | None:
    """When the oldest anomaly of an open incident began, of these entities or of any."""
    query = select(func.min(anomalies.c.start)).where(
        anomalies.c.incident == incidents.c.id,
        incidents.c.monitor == monitor,
        incidents.c.open,
        anomalies.c.open,
    )
    if entities is not None:
        query = query.where(anomalies.c.entity.in_(entities))
    start: int | None = db.scalar(query)
    return start


def firing_members(db: Connection, monitor: str) -> Rows:
    """For each, its incident's id, group and reach, and its own entity."""
    return db.execute(FIRING_MEMBERS, {"monitor": monitor}).all()


def dead_since(db: Connection, monitor: str) -> int | None:
    """The start of a dead feed that is still alerted."""
    dead = incidents.c.monitor == monitor, incidents.c.firing, incidents.c.cause == "dead_feed"
    start: int | None = db.scalar(select(func.min(incidents.c.start)).where(*dead))
    return start


def by_ids(db: Connection, ids: Iterable[int]) -> list[Incident]:
    return where(db, incidents.c.id.in_(ids))


def are_current(db: Connection, found: Sequence[Incident]) -> bool:
    """Whether nobody has changed or removed these since they were read. One may have been read twice."""
    query, wanted = select(*incidents.c["id", "revision"]), [one.id for one in found]
    rows = (row for ids in batches(wanted) for row in db.execute(query.where(incidents.c.id.in_(ids))))
    return {(row.id, row.revision) for row in rows} == {(one.id, one.revision) for one in found}


def involving(db: Connection, monitor: str, entities: Sequence[str]) -> list[Incident]:
    """Those with an anomaly on any of these entities."""
    found: dict[int, Incident] = {}
    for names in batches(entities):
        owners = select(anomalies.c.incident).where(anomalies.c.entity.in_(names))
        conditions = incidents.c.monitor == monitor, incidents.c.view != "gone", incidents.c.id.in_(owners)
        found |= {one.id: one for one in where(db, *conditions)}
    return list(found.values())


def listed(db: Connection) -> Iterator[tuple[str, Incident]]:
    """Every alert and every reviewed incident, oldest first, each with its monitor and without members."""
    query = SUMMARIES.add_columns(incidents.c.monitor).where(incidents.c.view.in_(["queue", "reviewed"]))
    for row in db.execute(query.order_by(incidents.c.start, incidents.c.id)):
        yield row.monitor, Incident(*row[:-1])


def all_reviewed(db: Connection) -> list[Incident]:
    return sorted(where(db, REVIEWED), key=lambda incident: incident.id)


def alerts_near(db: Connection, monitor: str, since: int, offset: int, before: int) -> list[Incident]:
    """The unreviewed alerts that reach past a time, and those on their series for a while `before` it."""
    wanted = {"monitor": monitor, "since": since, "seen": since - offset}
    found = [Incident(*row) for row in db.execute(WAITING_SINCE, wanted)]
    series = {(x.entity, x.variable) for one in with_members(db, found) for x in one.members}
    wanted, earlier = {"monitor": monitor, "since": since - before, "until": since}, []
    for groups in batches(list({one.group for one in found} - {FEED})):
        rows = db.execute(WAITING_IN_GROUPS, wanted | {"groups": groups}).all()
        earlier += [row.id for row in rows if (row.entity, row.variable) in series]
    return found + [one for ids in batches(earlier) for one in by_ids(db, ids)]


def reviewed(
    db: Connection,
    monitor: str,
    groups: Sequence[str],
    since: int,
    until: int,
    also: Sequence[int],
    entity: str | None = None,
) -> list[Incident]:
    """Those with a verdict that reach into a span, and `also` these from before it."""
    during = [REVIEWED, incidents.c.reach >= since, incidents.c.start < until]
    if entity is not None:
        during.append(exists().where(anomalies.c.incident == incidents.c.id, anomalies.c.entity == entity))
    found = where(db, *_of(monitor, groups), *during)
    return found + (where(db, incidents.c.id.in_(also), REVIEWED, incidents.c.reach < since) if also else [])


def new_normals(
    db: Connection, monitor: str, groups: Sequence[str], since: int, until: int
) -> list[Incident]:
    return where(db, *_of(monitor, groups), incidents.c.reset_at >= since, incidents.c.reset_at < until)


def _of(monitor: str, groups: Sequence[str]) -> list[ColumnElement[bool]]:
    """With many groups it is quicker to take the whole monitor's."""
    few = 0 < len(groups) <= FEW_GROUPS
    return [incidents.c.monitor == monitor, *([incidents.c.group.in_([*groups, FEED])] if few else [])]


def revived(db: Connection, of: Sequence[int], ids: Sequence[int]) -> list[Anomaly]:
    """Those of these anomalies that rescoring withdrew from these incidents, as they were before."""
    wanted = anomalies.c.id.in_(ids), anomalies.c.incident.in_(of), anomalies.c.withdrawn
    found = [Anomaly(*row) for row in db.execute(select(*MEMBERS.selected_columns).where(*wanted))]
    return [replace(anomaly, withdrawn=False, merged_into=None) for anomaly in found]


def summary(db: Connection, number: int) -> Incident:
    """Without members, and as it last stood if it was merged."""
    if row := db.execute(SUMMARIES.where(incidents.c.id == number)).first():
        return Incident(*row)
    raise NotFound(f"there is no incident {number}")


def get(db: Connection, number: int, members: bool = True) -> tuple[str, Incident]:
    """The monitor and the incident that answers to this id now, after any merges."""
    while row := db.execute(WITH_MONITOR, {"id": number}).first():
        incident = Incident(*row[:-1])
        successor = incident.merged_into
        wanted = successor is None and (members or not incident.size)
        if wanted and not with_members(db, [incident])[0].members:
            # Rescoring took its anomalies away, perhaps while somebody was looking at them.
            former = select(*MEMBERS.selected_columns).where(anomalies.c.incident == number)
            incident.members = [Anomaly(*one) for one in db.execute(former)]
            heirs = [member.merged_into for member in incident.members if member.merged_into]
            successor = db.scalar(
                select(anomalies.c.incident).where(anomalies.c.id.in_(heirs), anomalies.c.incident != number)
            )
        if successor is None:
            return row.monitor, incident
        number = successor
    raise NotFound(f"there is no incident {number}; unreviewed ones are removed after the retention period")


def on_series(db: Connection, monitor: str, group: str, series: Series, start: int, end: int) -> Rows:
    """The latest anomalies of a series and its entity's silences, with any times that an expert gave."""
    query = select(anomalies.c.incident, *SHOWN_EDGES, incidents.c.status, anomalies.c.alerted).where(
        anomalies.c.incident == incidents.c.id,
        incidents.c.monitor == monitor,
        incidents.c.group.in_([group, FEED]),
        incidents.c.reach >= start,
        anomalies.c.start <= end,
        anomalies.c.entity == series.entity,
        anomalies.c.variable.in_([series.variable, ""]),
        ~anomalies.c.withdrawn,
    )
    return db.execute(query.order_by(incidents.c.reach.desc()).limit(MOST_REGIONS)).all()


def contexts(db: Connection, ids: Sequence[int]) -> Sequence[bytes]:
    """The raw samples that were kept with the latest verdicts on these incidents."""
    query = select(evidence.c.context).where(
        evidence.c.verdict == verdicts.c.id, verdicts.c.incident.in_(ids), evidence.c.context.is_not(None)
    )
    return db.scalars(query.order_by(verdicts.c.id.desc()).limit(5)).all()


def name(db: Connection, changed: Sequence[Incident], members: Sequence[Anomaly]) -> None:
    """Give ids to what is new."""
    for table, items in ((incidents, changed), (anomalies, members)):
        new = [item for item in items if not item.id]
        for item, number in zip(new, new_ids(db, table, len(new)), strict=True):
            item.id = number


def save(db: Connection, monitor: str, changed: Sequence[Incident], members: Iterable[Anomaly]) -> None:
    """Write these incidents, these members, and any others that have moved between them."""
    dirty = {member.id: member for member in members}
    for incident in changed:
        for member in incident.members:
            if member.incident != incident.id:
                member.incident, dirty[member.id] = incident.id, member
    upsert_plain(db, anomalies, list(map(anomaly_row, dirty.values())))
    rows = [(x.id, monitor, *_incident_row(x), int(x.alerted or x.verdict is not None)) for x in changed]
    upsert_plain(db, incidents, rows, replace=True, **ONE_MORE)
    follow_merges(db, changed)


def save_traces(db: Connection, layout: str, blobs: Mapping[int, bytes]) -> None:
    upsert_plain(db, traces, [(anomaly, layout, blob) for anomaly, blob in blobs.items()])


def traces_of(db: Connection, ids: Sequence[int], layout: str | None = None) -> dict[int, Traces]:
    """With a layout, only the traces that such a detector made."""
    rows = (row for some in batches(ids) for row in db.execute(TRACES, {"ids": some}))
    return {anomaly: unpack_traces(blob) for anomaly, made_by, blob in rows if layout in (None, made_by)}


def log(db: Connection, monitor: str, made: int, entries: Sequence[Decision]) -> None:
    numbered = zip(new_ids(db, decisions, len(entries)), entries, strict=True)
    upsert_plain(db, decisions, [(number, monitor, *entry, made) for number, entry in numbered], False)


def decision_log(db: Connection, after: int = 0) -> list[Decision]:
    """Of every monitor. Entries are numbered from one, without holes."""
    columns = (decisions.c[name] for name in Decision._fields)
    query = select(*columns).where(decisions.c.id > after).order_by(decisions.c.id)
    return [Decision(*row) for row in db.execute(query)]


def expire(db: Connection, monitor: str, before: int, most: int) -> int:
    """Remove some old incidents that nobody ever judged or wrote a note on, and say how many."""
    query = select(incidents.c.id).where(
        incidents.c.monitor == monitor,
        incidents.c.view.in_(["queue", "held_back", "gone"]),
        incidents.c.seen < before,
        ~incidents.c.open,
        ~exists().where(verdicts.c.incident == incidents.c.id),
        ~exists().where(notes.c.incident == incidents.c.id),
    )
    ids = db.scalars(query.limit(most)).all()
    members = anomalies.c.incident.in_(ids)
    db.execute(delete(traces).where(traces.c.anomaly.in_(select(anomalies.c.id).where(members))))
    db.execute(delete(anomalies).where(members))
    db.execute(delete(incidents).where(incidents.c.id.in_(ids)))
    return len(ids)
