"""Grafana's annotations: what each should show, and what has been sent and read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Index,
    Integer,
    Row,
    Table,
    Text,
    bindparam,
    delete,
    exists,
    func,
    literal_column,
    select,
    update,
)

from kpiloop.store.database import batches, counter, set_counter, upsert
from kpiloop.store.incidents import SHOWN_EDGES
from kpiloop.store.tables import Whole, anomalies, incidents, key, metadata, partial, required

annotations = Table(
    "annotations",
    metadata,
    key("key", Text),
    required("monitor", Text),
    Column("anomaly", Whole),
    required("drawn", Boolean),
    required("start", Whole),
    required("end", Whole),
    required("tags", JSON),
    required("text", Text),
    required("digest", Text),
    required("rank", Integer),
    required("due", Integer),
    required("failures", Integer),
    Column("annotation", Whole),
    Column("posted", Whole),
    Column("made", Whole),
    required("lines", JSON),
    Column("reading", JSON(none_as_null=True)),
    required("unacknowledged", Boolean),
    Column("doubt", JSON(none_as_null=True)),
    Index("annotations_by_anomaly", "anomaly"),
    Index("annotations_by_age", "monitor", "made"),
    partial("annotations_due", "monitor", "annotation", "posted", "end", where="due > 0"),
    partial("annotations_doubted", "annotation", where="doubt IS NOT NULL"),
)
column = annotations.c


@dataclass
class Entry:
    key: str  # the annotation carries it too
    monitor: str = ""
    anomaly: int | None = None
    drawn: bool = False  # a person's own region, which only takes a status

    # What it should show. With no tags, it should go.
    start: int = 0
    end: int = 0
    tags: list[str] = field(default_factory=list)
    text: str = ""
    digest: str = ""  # a digest of what it shows, apart from times and figures
    rank: int = 0  # the highest are made first

    # What has been sent.
    due: int = 0  # changes that Grafana does not show yet
    failures: int = 0
    annotation: int | None = None
    posted: int | None = None  # a time within an annotation that was sent, and whose id has not come back
    made: int | None = None
    lines: list[str] = field(default_factory=list)  # every line of text that it ever had from us

    # What has been read.
    reading: dict[str, Any] | None = None  # the verdict tags, typed text and status of the last edit
    unacknowledged: bool = False  # those tags are in the store, and may still be on the annotation
    doubt: dict[str, Any] | None = None

    @property
    def sent(self) -> bool:
        return self.annotation is not None or self.posted is not None

    @property
    def wanted(self) -> bool:
        """It is to be made if Grafana lacks it."""
        return bool(self.tags) and not self.drawn


ENTRIES = select(*(column[one.name] for one in fields(Entry)))
# A literal, since SQLite matches a partial index to no parameter.
ZERO: ColumnElement[int] = literal_column("0")
DUE = column.due > ZERO
UNSENT = column.annotation.is_(None) & column.posted.is_(None)
DOUBTED = column.doubt.is_not(None)
CONTENT = "start", "end", "tags", "text", "digest", "rank"
SWEEP = "annotation_sweep"


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[Entry]:
    return [Entry(*row) for row in db.execute(ENTRIES.where(*conditions))]


def by_keys(db: Connection, keys: Sequence[str]) -> dict[str, Entry]:
    return {entry.key: entry for some in batches(keys) for entry in where(db, column.key.in_(some))}


def unclear(db: Connection) -> list[Entry]:
    return where(db, DOUBTED)


def of_anomaly(db: Connection, anomaly: int) -> list[Entry]:
    return where(db, column.anomaly == anomaly)


def of_incidents(db: Connection, ids: Sequence[int]) -> list[Entry]:
    """Those of withdrawn members too."""
    return where(db, column.anomaly.in_(select(anomalies.c.id).where(anomalies.c.incident.in_(ids))))


def save(db: Connection, *entries: Entry) -> None:
    upsert(db, annotations, [vars(entry) for entry in entries])


def save_content(db: Connection, entries: Sequence[Entry]) -> None:
    """Write only what they should show, since a doubt may have been settled meanwhile."""
    for idle in (False, True):
        some = [entry for entry in entries if idle != (entry.sent or entry.wanted)]
        rows = [{"which": entry.key} | {name: getattr(entry, name) for name in CONTENT} for entry in some]
        if rows:
            step = update(annotations).where(column.key == bindparam("which"))
            db.execute(step.values(due=0 if idle else column.due + 1), rows)


def note(db: Connection, entry: Entry, **values: object) -> None:
    db.execute(update(annotations).filter_by(key=entry.key).values(values))


def mark_outdated(db: Connection, entry: Entry, annotation: int) -> None:
    note(db, entry, annotation=annotation, posted=None, doubt=None, due=column.due + 1)


def delivered(db: Connection, entry: Entry, **values: object) -> None:
    """Unless it has changed since it was loaded."""
    step = update(annotations).filter_by(key=entry.key, due=entry.due)
    db.execute(step.values(due=0, failures=0, **values))


def outdated(db: Connection, most: int) -> list[Entry]:
    """Of those that Grafana has or may have. Acknowledgements come first, and those that fail last."""
    order = column.failures, column.unacknowledged.desc(), column.rank.desc(), column.end.desc()
    return [Entry(*row) for row in db.execute(ENTRIES.where(DUE, ~UNSENT).order_by(*order).limit(most))]


def waiting(db: Connection, monitor: str, most: int, since: int, rank: int, urgent: bool) -> list[Entry]:
    """Anomalies with no annotation yet. The urgent ones end after `since`, or have this rank."""
    pressing = (column.end > since) | (column.rank == rank)
    query = ENTRIES.where(
        DUE, UNSENT, column.monitor == monitor, column.anomaly > 0, pressing if urgent else ~pressing
    )
    order = column.failures, column.rank.desc(), column.end.desc(), column.anomaly
    return [Entry(*row) for row in db.execute(query.order_by(*order).limit(max(most, 0)))]


def queue(db: Connection, monitor: str) -> Row[int, int]:
    """How many anomalies wait for an annotation, and when the latest of them ends."""
    query = select(func.count(), func.max(column.end)).where(column.anomaly.is_not(None))
    return db.execute(query.where(DUE, UNSENT, column.monitor == monitor)).one()


def made_since(db: Connection, monitor: str, since: int, until: int) -> int:
    query = select(func.count()).where(column.monitor == monitor, column.made > since, column.made <= until)
    return db.scalar(query.where(column.anomaly.is_not(None))) or 0


def backlog(db: Connection, monitors: Sequence[str]) -> int:
    return db.scalar(select(func.count()).where(DUE, ~UNSENT | column.monitor.in_(monitors))) or 0


def unpublished(db: Connection, monitor: str, after: int, most: int) -> dict[int, int]:
    """Incidents that have changed, each with its count of changes."""
    query = select(incidents.c.id, incidents.c.unpublished).where(
        incidents.c.monitor == monitor, incidents.c.unpublished > ZERO, incidents.c.id > after
    )
    return dict(db.execute(query.order_by(incidents.c.id).limit(most)).all())


def published(db: Connection, counts: Mapping[int, int]) -> None:
    """One that has changed again in the meantime stays unpublished."""
    same = incidents.c.id == bindparam("number"), incidents.c.unpublished == bindparam("count")
    rows = [{"number": number, "count": count} for number, count in counts.items()]
    db.execute(update(incidents).where(*same).values(unpublished=0), rows)


def incident_of(db: Connection, anomaly: int | None) -> int | None:
    """Of this anomaly, or of the one that it was merged into."""
    query, incident = select(anomalies.c.incident, anomalies.c.merged_into, anomalies.c.withdrawn), None
    while anomaly and (row := db.execute(query.filter_by(id=anomaly)).first()):
        incident, anomaly = row.incident, row.merged_into if row.withdrawn else None
    return incident


def shown(db: Connection, monitor: str, start: int, end: int) -> Sequence[Row[int, str, str]]:
    """The incident, entity and variable of each alerted or reviewed anomaly with a sample in this span."""
    first, last = SHOWN_EDGES
    query = select(anomalies.c.incident, anomalies.c.entity, anomalies.c.variable).where(
        anomalies.c.incident == incidents.c.id,
        incidents.c.monitor == monitor,
        incidents.c.view.in_(["queue", "reviewed"]),
        incidents.c.reach >= start,
        anomalies.c.alerted | ~incidents.c.alerted,
        ~anomalies.c.withdrawn,
        first <= end,
        last >= start,
    )
    return db.execute(query.order_by(incidents.c.severity.desc(), incidents.c.id)).all()


def expired(db: Connection, most: int) -> list[Entry]:
    """Those whose anomaly has passed the retention period, unless their annotation is on its way out."""
    gone = column.anomaly.is_not(None) & ~exists().where(anomalies.c.id == column.anomaly)
    return [
        Entry(*row) for row in db.execute(ENTRIES.where(gone, UNSENT | (column.digest != "")).limit(most))
    ]


def forget(db: Connection, entries: Sequence[Entry]) -> None:
    db.execute(delete(annotations).where(column.key.in_([entry.key for entry in entries])))


def cursor(db: Connection) -> int:
    return counter(db, SWEEP)


def move_cursor(db: Connection, value: int) -> None:
    set_counter(db, SWEEP, value)
