"""The store's tables. A change here needs a migration."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()

# SQLite keeps a table in the order of its key only if that is a plain INTEGER, which has 64 bits there.
Whole = BigInteger().with_variant(Integer, "sqlite")


def key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def partial(name: str, *columns: str, where: str) -> Index:
    """SQLite uses one only if a query spells its condition alike, and there a flag is spelt `= 1`."""
    spelt = f"{where} = 1" if where.isidentifier() else where
    return Index(name, *columns, sqlite_where=text(spelt), postgresql_where=text(where))


# Named numbers. Ids are given from here, and so never twice.
counters = Table("counters", metadata, key("name", Text), required("value", Whole))

monitors = Table(
    "monitors",
    metadata,
    key("name", Text),
    Column("version", Whole),  # the model version in force
    Column("learnt", Whole),  # the last verdict that an update has seen
    Column("updated", Whole),
    Column("variables", JSON),
    Column("cycled", Whole),
    Column("cycles", Whole),
    Column("seconds", Double),
    Column("newest", Whole),
    Column("progress", Double),
    Column("error", Text),
    Column("series", Whole),
    Column("unscored_count", Whole),
    Column("unscored", JSON),
    Column("source", Text),  # a digest of what it reads, by which it is known under a new name
    Column("late_samples", Whole),
    Column("too_late_samples", Whole),
    Column("ready", Whole),  # about when it will have read its history
    Column("workers", JSON),
)

# How far each feed's anomalies have been stored.
positions = Table(
    "positions",
    metadata,
    key("monitor", Text),
    key("feed", Text),
    required("settled", Whole),
    required("frontier", Whole),
)

gaps = Table(
    "gaps",
    metadata,
    key("monitor", Text),
    key("entity", Text),
    key("start", Whole),
    key("variable", Text),
    required("end", Whole),
    Column("read", Whole),  # when it was last read again
    Index("gaps_by_end", "monitor", "end"),
)

rescoring = Table(
    "rescoring",
    metadata,
    key("id", Whole),
    required("monitor", Text),
    required("entity", Text),
    required("since", Whole),
    required("revise", Boolean),
    required("done", Boolean),
)

entities = Table(
    "entities",
    metadata,
    key("monitor", Text),
    key("name", Text),
    required("feed", Text),
    required("group", Text),
    required("tags", JSON),
    required("words", Text),  # for search: its name and tag values, casefolded, each between line breaks
    required("first", Whole),
    required("last", Whole),
)

entity_tags = Table(
    "entity_tags", metadata, key("monitor", Text), key("tag", Text), key("value", Text), key("entity", Text)
)

incidents = Table(
    "incidents",
    metadata,
    key("id", Whole),
    required("monitor", Text),
    required("group", Text),
    Column("merged_into", Whole),
    required("status", Text),
    Column("verdict", Whole),
    required("disputed", Boolean),
    required("muted", Boolean),
    Column("window_start", Whole),
    Column("window_end", Whole),
    Column("reset_at", Whole),
    required("entity", Text),
    required("variable", Text),
    required("cause", Text),
    required("start", Whole),
    required("end", Whole),
    required("reach", Whole),
    required("severity", Integer),
    required("peak", Double),
    Column("expected", Double),
    Column("observed", Double),
    required("impact", Double),
    required("loss", Double),
    required("measure", Text),
    required("episodes", Integer),
    required("extent", Integer),
    required("size", Integer),
    required("alerted", Boolean),
    required("firing", Boolean),
    required("view", Text),
    required("seen", Whole),
    required("open", Boolean),
    Column("ending", Text),
    required("revision", Whole),
    required("unpublished", Integer),  # changes that Grafana's annotations do not show yet
    Index("incidents_by_group", "monitor", "group", "reach"),
    # One for each order of a list. Their last columns let a filter pass over rows without reading them.
    Index("incidents_by_view", "monitor", "view", "seen", "impact", "start", "end", "severity"),
    Index("incidents_by_impact", "monitor", "view", "impact", "seen", "start", "end", "severity"),
    partial("incidents_firing", "monitor", "firing", "view", "severity", "peak", where="firing"),
    partial("incidents_open", "monitor", "open", where="open"),
    partial("incidents_disputed", "monitor", "disputed", where="disputed"),
    partial("incidents_reviewed", "monitor", "reach", where="verdict IS NOT NULL"),
    partial("incidents_by_verdict", "monitor", "view", "verdict", where="verdict IS NOT NULL"),
    partial("incidents_reset", "monitor", "reset_at", where="reset_at IS NOT NULL"),
    partial("incidents_unpublished", "monitor", where="unpublished > 0"),
)

anomalies = Table(
    "anomalies",
    metadata,
    key("id", Whole),
    required("incident", Whole),
    required("entity", Text),
    required("variable", Text),
    required("cause", Text),
    required("start", Whole),
    required("end", Whole),
    required("severity", Integer),
    required("peak", Double),
    Column("expected", Double),
    Column("observed", Double),
    required("impact", Double),
    required("loss", Double),
    required("measure", Text),
    required("alerted", Boolean),
    required("open", Boolean),
    required("reach", Whole),
    required("firing", Boolean),
    required("decided", Whole),
    required("withdrawn", Boolean),
    Column("merged_into", Whole),
    Column("reviewed_end", Whole),
    Column("reviewed_peak", Double),
    Column("ending", Text),
    Index("anomalies_by_incident", "incident", "variable", "entity", "withdrawn"),
    Index("anomalies_by_variable", "variable", "incident"),
)

# Apart from the anomalies, so that reading those stays cheap.
traces = Table(
    "traces", metadata, key("anomaly", Whole), required("layout", Text), required("trace", LargeBinary)
)

# Append-only.
decisions = Table(
    "decisions",
    metadata,
    key("id", Whole),
    required("monitor", Text),
    required("anomaly", Whole),
    required("entity", Text),
    required("variable", Text),
    required("at", Whole),
    required("on", Boolean),
    required("made", Whole),
    Index("decisions_by_time", "monitor", "made"),
)

# Append-only. An undo is a row of its own.
verdicts = Table(
    "verdicts",
    metadata,
    key("id", Whole),
    required("key", Text),
    required("monitor", Text),
    required("incident", Whole),
    required("kind", Text),
    Column("undoes", Whole),
    Column("reason", Text),
    required("author", Text),
    required("at", Whole),
    Column("start", Whole),
    Column("end", Whole),
    required("rationale", Text),
    required("asked", Text),
    required("alerted", Boolean),
    required("layout", Text),  # of the detector that made the traces
    required("members", JSON),
    Column("traces", LargeBinary),
    Index("verdicts_by_key", "key", unique=True),
    Index("verdicts_by_incident", "incident"),
    Index("verdicts_by_time", "monitor", "at"),
)

# The raw samples around a verdict, which outlive InfluxDB's retention, and their scores.
evidence = Table(
    "evidence",
    metadata,
    key("verdict", Whole),
    required("monitor", Text),
    required("layout", Text),  # empty until it has been gathered
    Column("context", LargeBinary),
    Column("around", LargeBinary),
    Index("evidence_by_layout", "monitor", "layout"),
)

versions = Table(
    "versions",
    metadata,
    key("monitor", Text),
    key("number", Whole),
    required("at", Whole),
    required("author", Text),
    required("outcome", Text),
    required("why", Text),
    required("since", Whole),  # the verdicts behind it are those after `since`, up to `through`
    required("through", Whole),
    required("verdicts", Integer),
    required("thresholds", JSON),
    required("layout", Text),
    required("model", Text),
)

# How each delivery from the store last went.
deliveries = Table(
    "deliveries",
    metadata,
    key("name", Text),
    Column("last_success", Whole),
    required("backlog", Whole),
    required("error", Text),
)

works = Table(
    "works",
    metadata,
    key("id", Whole),
    required("key", Text),
    required("monitor", Text),
    required("tags", JSON),
    required("start", Whole),
    required("end", Whole),
    required("note", Text),
    required("author", Text),
    required("cancelled", Boolean),
    required("variable", Text),
    Index("works_by_key", "key", unique=True),
)

notes = Table(
    "notes",
    metadata,
    key("id", Whole),
    required("incident", Whole),
    required("author", Text),
    required("at", Whole),
    required("text", Text),
    Index("notes_by_incident", "incident"),
)
